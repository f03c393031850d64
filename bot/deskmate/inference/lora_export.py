"""Writes a LoRA adapter, as peft saves it, as a GGUF that llama.cpp lays over the quantized model."""

import json
import re
from pathlib import Path

import gguf
import numpy as np
from safetensors.numpy import load_file

from deskmate.inference.convert import interleave_rotary, llama_config

_TENSOR = re.compile(r"base_model\.model\.(?P<layer>.+)\.lora_(?P<half>[AB])\.weight")


def write_adapter(adapter: Path, checkpoint: Path, target: Path) -> None:
    """`checkpoint` holds the weights that it was trained on."""
    config = llama_config(checkpoint)
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    writer = gguf.GGUFWriter(target, config["model_type"])
    writer.add_type(gguf.GGUFType.ADAPTER)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    alpha = json.loads((adapter / "adapter_config.json").read_bytes())["lora_alpha"]
    writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, alpha)
    for name, tensor in sorted(load_file(adapter / "adapter_model.safetensors").items()):
        layer, half = _TENSOR.findall(name)[0]
        if half == "B" and (count := heads.get(layer.rpartition(".")[2])):
            tensor = interleave_rotary(tensor, count)
        writer.add_tensor(f"{names.get_name(layer)}.weight.lora_{half.lower()}", tensor.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
