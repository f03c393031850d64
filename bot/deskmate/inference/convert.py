"""Converts checkpoints and LoRA adapters to the GGUF files that llama.cpp loads."""

import json
import math
import re
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  It teaches numpy the bfloat16 that checkpoints use.
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import load_file

from deskmate.errors import DeskmateError
from deskmate.progress import progress_bar

# llama.cpp knows pre-tokenizers by name, and a wrong one spoils answers without any error.
_PRE_TOKENIZERS = {("llama", "Digits", "ByteLevel"): "smollm", ("smollm3", "Split", "ByteLevel"): "smaug-bpe"}
# SmolLM3 has Llama's tensors. llama.cpp knows by its name that every fourth layer has no rotary embedding.
_ARCHITECTURES = ("llama", "smollm3")
# The families whose adapters can be converted, by the name that both transformers and llama.cpp give them.
_TUNABLE = {
    "llama": gguf.MODEL_ARCH.LLAMA,
    "smollm3": gguf.MODEL_ARCH.SMOLLM3,
    "qwen2": gguf.MODEL_ARCH.QWEN2,
    "qwen3": gguf.MODEL_ARCH.QWEN3,
    "phi3": gguf.MODEL_ARCH.PHI3,
}
_LORA_TENSOR = re.compile(r"base_model\.model\.(?P<layer>.+)\.lora_(?P<half>[AB])\.weight")
_USE_A_GGUF = "Set DESKMATE_MODEL to a GGUF build of it instead."


def check_convertible(checkpoint: Path) -> None:
    """Raises DeskmateError if `write_gguf` would refuse the model. The folder need not hold the weights yet."""
    _llama_config(checkpoint)
    _tokenizer(checkpoint)


def tunable_config(checkpoint: Path) -> dict[str, Any]:
    """Raises DeskmateError if the model's adapters cannot be converted. The folder need not hold the weights yet."""
    config = _config(checkpoint)
    if (family := config.get("model_type")) not in _TUNABLE:
        raise DeskmateError(
            f"Adapters can be trained for Llama, SmolLM3, Qwen 2, Qwen 3 and Phi-3 models, but this one is {family}. "
            "Set DESKMATE_MODEL to one of those, or train only the retriever."
        )
    return config


def _config(checkpoint: Path) -> dict[str, Any]:
    try:
        config: dict[str, Any] = json.loads((checkpoint / "config.json").read_bytes())
    except ValueError as error:
        raise DeskmateError(f"{checkpoint / 'config.json'} is not JSON. Download the model again.") from error
    return {"num_key_value_heads": config.get("num_attention_heads")} | config


def _llama_config(checkpoint: Path) -> dict[str, Any]:
    config = _config(checkpoint)
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    is_scaled = rope.get("rope_type", rope.get("type", "default")) != "default"
    if config.get("model_type") not in _ARCHITECTURES or is_scaled:
        raise DeskmateError(f"Only Llama-family weights without RoPE scaling can be converted. {_USE_A_GGUF}")
    return {"rope_theta": 10_000.0} | config | rope


def write_gguf(checkpoint: Path, target: Path) -> int:
    """Writes a 16-bit GGUF, with one tensor in memory at a time. Returns the number of parameters."""
    config = _llama_config(checkpoint)
    heads, key_heads = config["num_attention_heads"], config["num_key_value_heads"]

    writer = gguf.GGUFWriter(target, config["model_type"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(key_heads)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // heads)
    add_vocabulary(writer, checkpoint, config["vocab_size"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    with ExitStack() as stack:
        shards = [stack.enter_context(safe_open(path, "np")) for path in sorted(checkpoint.glob("model*.safetensors"))]
        tensors = [(shard, name) for shard in shards for name in sorted(shard.keys())]
        parameters = 0
        for shard, name in tensors:
            shape = shard.get_slice(name).get_shape()
            if not (gguf_name := names.get_name(name, try_suffixes=(".weight", ".bias"))):
                raise DeskmateError(f"The weights hold a tensor that Llama lacks, {name}. {_USE_A_GGUF}")
            dtype = _stored_type(len(shape))
            writer.add_tensor_info(gguf_name, shape, dtype, math.prod(shape) * dtype.itemsize)
            parameters += math.prod(shape)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        print("Converting the weights (once)", file=sys.stderr)  # The bar does not show in a log.
        update = stack.enter_context(progress_bar("Converting", len(tensors)))
        for shard, name in tensors:
            update(advance=1)
            tensor = shard.get_tensor(name)
            if ".q_proj." in name or ".k_proj." in name:
                tensor = _interleave_rotary(tensor, heads if ".q_proj." in name else key_heads)
            writer.write_tensor_data(tensor.astype(np.float32).astype(_stored_type(tensor.ndim)))
    writer.close()
    return parameters


def write_adapter(adapter: Path, checkpoint: Path, target: Path) -> None:
    """Converts an adapter as peft saves it. `checkpoint` holds the weights that it was trained on."""
    config = tunable_config(checkpoint)
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    if config["model_type"] not in _ARCHITECTURES:
        heads = {}  # For Qwen and Phi-3, llama.cpp keeps the rows in the order that transformers has.
    names = gguf.get_tensor_name_map(_TUNABLE[config["model_type"]], config["num_hidden_layers"])
    writer = gguf.GGUFWriter(target, config["model_type"])
    writer.add_type(gguf.GGUFType.ADAPTER)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    alpha = json.loads((adapter / "adapter_config.json").read_bytes())["lora_alpha"]
    writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, alpha)
    for name, tensor in sorted(load_file(adapter / "adapter_model.safetensors").items()):
        layer, half = _LORA_TENSOR.findall(name)[0]
        if half == "B" and (count := heads.get(layer.rpartition(".")[2])):
            tensor = _interleave_rotary(tensor, count)
        writer.add_tensor(f"{names.get_name(layer)}.weight.lora_{half.lower()}", tensor.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _stored_type(dimensions: int) -> np.dtype[Any]:
    return np.dtype(np.float16 if dimensions > 1 else np.float32)


def _interleave_rotary(tensor: NDArray[Any], heads: int) -> NDArray[Any]:
    """transformers rotates a head's first half against its second; llama.cpp rotates neighbouring rows."""
    rows = np.arange(len(tensor)).reshape(heads, 2, -1).transpose(0, 2, 1)
    return tensor[rows.ravel()]


def _tokenizer(checkpoint: Path) -> tuple[dict[str, Any], str]:
    """The tokenizer's description, and llama.cpp's name for its pre-tokenizer."""
    file = checkpoint / "tokenizer.json"
    tokenizer = json.loads(file.read_bytes()) if file.exists() else {}
    family = _config(checkpoint)["model_type"]
    steps = (family, *(step["type"] for step in (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])))
    if steps not in _PRE_TOKENIZERS:
        raise DeskmateError(f"Only weights with SmolLM's kind of tokenizer can be converted. {_USE_A_GGUF}")
    return tokenizer, _PRE_TOKENIZERS[steps]


def add_vocabulary(writer: gguf.GGUFWriter, checkpoint: Path, size: int) -> None:
    tokenizer, pre_tokenizer = _tokenizer(checkpoint)
    tokens = [(f"[PAD{number}]", gguf.TokenType.UNUSED) for number in range(size)]
    for text, number in tokenizer["model"]["vocab"].items():
        tokens[number] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = added["content"], kind
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    gguf.SpecialVocab(checkpoint, load_merges=True).add_to_gguf(writer, quiet=True)
