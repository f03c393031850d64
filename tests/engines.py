"""Prompts, a runner whose logits can be seen, and tiny models of other families."""

import gguf
import numpy as np

from conftest import TEST_MODEL
from deskmate.inference import hub
from deskmate.inference.convert import add_vocabulary
from deskmate.inference.engine.context import EngineConfig
from deskmate.inference.engine.protocol import Generation
from deskmate.inference.engine.runner import ModelRunner

WIDTH, WORDS = 32, 49152
_ATTENTION = {f"attn_{name}.weight": (WIDTH, WIDTH) for name in ("q", "k", "v", "output")}
_ATTENTION |= {f"attn_{name}.weight": WIDTH for name in ("norm", "q_norm", "k_norm")}
_FEED_FORWARD = {f"ffn_{name}.weight": (WIDTH, WIDTH) for name in ("gate", "up", "down")} | {"ffn_norm.weight": WIDTH}


def asking(question, system="You are a helpful assistant.", tokens=12, passage="", **options):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": passage + question}]
    return Generation(messages, tokens, fixed_messages=1, shared_characters=len(passage) or None, **options)


async def reply(engine, generation):
    return "".join([piece async for piece in engine.generate(generation)])


class Watched(ModelRunner):
    def __init__(self, path, files=None, **config):
        usual = {"context_tokens": 512, "gpu_layers": 0, "threads": 1, "slots": 4, "cache_mb": 50}
        super().__init__(path, EngineConfig(**usual | config), files)

    def run(self, *generations):
        """Each joins a step after the one before. Gives their replies; `logits`, `reused` and `steps` say more."""
        self.logits, self.reused, self.steps = [[] for _ in generations], {}, 0
        replies, pending = [""] * len(generations), list(enumerate(generations))
        while pending or self.is_busy:
            if pending:
                self.add(*pending.pop(0))
            self.steps += 1
            for event in self.step():
                replies[event["id"]] += event.get("piece", "")
                if "result" in event:
                    self.reused[event["id"]] = event["result"]["reused_tokens"]
        if self.disk:
            self.disk.flush()
        return replies

    def forget(self):
        for sequence in list(self._prefixes.cached):
            self._prefixes.drop(sequence)

    def _choose(self, active, row):
        logits = np.ctypeslib.as_array(self.context.logits(row), (self.vocabulary.size,))
        self.logits[active.request.id].append(logits.astype(float))
        return super()._choose(active, row)


def divergence(expected, got):
    expected, got = (logits - np.logaddexp.reduce(logits) for logits in (expected, got))
    return np.exp(expected) @ (expected - got)


def tiny_mamba(path):
    """A recurrent model. Its state fades slowly, so that every token of a prompt bears on the logits."""
    inner, state, rank, kernel = 64, 8, 4, 4
    sizes = {"feed_forward_length": 0, "head_count": 0, "ssm_conv_kernel": kernel, "ssm_inner_size": inner}
    sizes |= {"ssm_state_size": state, "ssm_time_step_rank": rank}
    shapes = {"attn_norm.weight": WIDTH, "ssm_in.weight": (2 * inner, WIDTH), "ssm_conv1d.weight": (inner, kernel)}
    shapes |= {"ssm_conv1d.bias": inner, "ssm_x.weight": (rank + 2 * state, inner), "ssm_dt.weight": (inner, rank)}
    shapes |= {"ssm_dt.bias": inner, "ssm_a": (inner, state), "ssm_d": inner, "ssm_out.weight": (WIDTH, inner)}
    return _random_model(path, "mamba", sizes, [shapes] * 2)


def tiny_gemma(path):
    """A model whose layers attend to a sliding window of 32 tokens."""
    sizes = {"feed_forward_length": WIDTH, "head_count": 1, "head_count_kv": 1, "sliding_window": 32}
    shapes = _ATTENTION | _FEED_FORWARD | {"post_attention_norm.weight": WIDTH, "post_ffw_norm.weight": WIDTH}
    return _random_model(path, "gemma3", sizes, [shapes] * 2)


def tiny_hybrid(path):
    """A recurrent layer under one that attends."""
    sizes = {"feed_forward_length": WIDTH, "head_count": 1, "head_count_kv": [0, 1], "shortconv_l_cache": 3}
    shapes = {"shortconv.conv.weight": (WIDTH, 3), "shortconv.in_proj.weight": (3 * WIDTH, WIDTH)}
    shapes |= {"shortconv.out_proj.weight": (WIDTH, WIDTH), "attn_norm.weight": WIDTH}
    return _random_model(path, "lfm2", sizes, [shapes | _FEED_FORWARD, _ATTENTION | _FEED_FORWARD], "token_embd_norm")


def _random_model(path, family, sizes, layers, last_norm="output_norm"):
    writer, chance = gguf.GGUFWriter(path, family), np.random.default_rng(0)
    usual = {"context_length": 4096, "embedding_length": WIDTH, "block_count": len(layers), "layer_norm_rms_eps": 1e-5}
    for name, size in (usual | sizes).items():
        getattr(writer, f"add_{name}")(size)
    add_vocabulary(writer, hub.download(TEST_MODEL, hub.WEIGHT_FILES), WORDS)
    shapes = {f"blk.{number}.{name}": shape for number, layer in enumerate(layers) for name, shape in layer.items()}
    for name, shape in (shapes | {"token_embd.weight": (WORDS, WIDTH), f"{last_norm}.weight": WIDTH}).items():
        values = np.full(shape, -0.01) if name.endswith("ssm_a") else chance.normal("norm" in name, 0.3, shape)
        writer.add_tensor(name, values.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
