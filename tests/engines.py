"""Prompts, a runner whose logits can be seen, and a tiny recurrent model."""

import gguf
import numpy as np

from conftest import TEST_MODEL
from deskmate.inference import hub
from deskmate.inference.convert import add_vocabulary
from deskmate.inference.engine.context import EngineConfig
from deskmate.inference.engine.protocol import Generation
from deskmate.inference.engine.runner import ModelRunner


def asking(question, system="You are a helpful assistant.", tokens=12, passage="", **options):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": passage + question}]
    return Generation(messages, tokens, fixed_messages=1, shared_characters=len(passage) or None, **options)


async def reply(engine, generation):
    return "".join([piece async for piece in engine.generate(generation)])


class Watched(ModelRunner):
    def __init__(self, path, **config):
        usual = {"context_tokens": 512, "gpu_layers": 0, "threads": 1, "slots": 4, "cache_mb": 50}
        super().__init__(path, EngineConfig(**usual | config))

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
        return replies

    def _choose(self, active, first_row, output):
        row = np.ctypeslib.as_array(self.context.logits(first_row + output), (self.vocabulary.size,))
        self.logits[active.request.id].append(row.astype(float))
        return super()._choose(active, first_row, output)


def divergence(expected, got):
    expected, got = (logits - np.logaddexp.reduce(logits) for logits in (expected, got))
    return np.exp(expected) @ (expected - got)


def tiny_mamba(path):
    """Random weights, whose state fades slowly, so that every token of a prompt bears on the logits."""
    width, inner, state, rank, kernel, words = 32, 64, 8, 4, 4, 49152
    writer, chance = gguf.GGUFWriter(path, "mamba"), np.random.default_rng(0)
    sizes = {"context_length": 4096, "embedding_length": width, "block_count": 2, "feed_forward_length": 0}
    sizes |= {"head_count": 0, "ssm_conv_kernel": kernel, "ssm_inner_size": inner, "ssm_state_size": state}
    for name, size in (sizes | {"ssm_time_step_rank": rank, "layer_norm_rms_eps": 1e-5}).items():
        getattr(writer, f"add_{name}")(size)
    add_vocabulary(writer, hub.download(TEST_MODEL, hub.WEIGHT_FILES), words)
    shapes = {"attn_norm.weight": width, "ssm_in.weight": (2 * inner, width), "ssm_conv1d.weight": (inner, kernel)}
    shapes |= {"ssm_conv1d.bias": inner, "ssm_x.weight": (rank + 2 * state, inner), "ssm_dt.weight": (inner, rank)}
    shapes |= {"ssm_dt.bias": inner, "ssm_a": (inner, state), "ssm_d": inner, "ssm_out.weight": (width, inner)}
    shapes = {f"blk.{layer}.{name}": shape for layer in range(2) for name, shape in shapes.items()}
    for name, shape in (shapes | {"token_embd.weight": (words, width), "output_norm.weight": width}).items():
        values = np.full(shape, -0.01) if name.endswith("ssm_a") else chance.normal("norm" in name, 0.3, shape)
        writer.add_tensor(name, values.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
