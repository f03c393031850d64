"""GGUFs of a few kilobytes, with a token for each byte."""

import gguf
import numpy as np
from gguf.vocab import bytes_to_unicode

TAGS = ["<think>", "</think>", "<code>", "</code>"]
CONTROLS = ["<|im_start|>", "<|im_end|>", "<|channel|>", "<|message|>"]
_SPELT = bytes_to_unicode()
TOKENS = [*(_SPELT[byte] for byte in range(256)), _SPELT[10] * 2, *TAGS, *CONTROLS]


def write_model(path, architecture, tensors, template=None, parts=1, **sizes):
    writer = gguf.GGUFWriter(path, architecture, split_max_tensors=-(-len(tensors) // parts) if parts > 1 else 0)
    for name, size in ({"context_length": 512, "layer_norm_rms_eps": 1e-5} | sizes).items():
        getattr(writer, f"add_{name}")(size)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(TOKENS)
    kinds = dict.fromkeys(TAGS, gguf.TokenType.USER_DEFINED) | dict.fromkeys(CONTROLS, gguf.TokenType.CONTROL)
    writer.add_token_types([kinds.get(token, gguf.TokenType.NORMAL) for token in TOKENS])
    writer.add_token_merges([f"{_SPELT[10]} {_SPELT[10]}"])
    writer.add_bos_token_id(TOKENS.index("<|im_start|>"))
    writer.add_eos_token_id(TOKENS.index("<|im_end|>"))
    if template:
        writer.add_chat_template(template)
    for name, values in tensors.items():
        writer.add_tensor(name, np.asarray(values, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def chain_model(path, follows, architecture="llama", **options):
    """A model whose next token depends on its last alone. A token that `follows` lacks ends the reply."""
    width, size = 320, len(TOKENS)

    def number(text):
        return TOKENS.index(text if text in TAGS + CONTROLS else "".join(_SPELT[byte] for byte in text.encode()))

    output = np.zeros((size, width))
    output[number("<|im_end|>"), :size] = 0.5
    for last, following in follows.items():
        output[number(following), number(last)] = 1
    shapes = dict.fromkeys(["attn_q", "attn_k", "attn_v", "ffn_gate", "ffn_up"], (32, width))
    shapes |= {"attn_output": (width, 32), "ffn_down": (width, 32), "attn_norm": width, "ffn_norm": width}
    tensors = {f"blk.0.{name}.weight": np.zeros(shape) for name, shape in shapes.items()}
    tensors |= {"token_embd.weight": np.eye(size, width), "output_norm.weight": np.ones(width), "output.weight": output}
    sizes = {"block_count": 1, "embedding_length": width, "feed_forward_length": 32, "head_count": 1}
    return write_model(path, architecture, tensors, key_length=32, value_length=32, **sizes, **options)
