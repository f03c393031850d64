"""Adapters of each family, on tiny random models: llama.cpp must give the logits that transformers and peft give."""

import gguf
import numpy as np
import pytest
import torch
import transformers

from deskmate.inference.convert import write_adapter
from deskmate.inference.engine.protocol import Generation
from deskmate.learning.job_folder import TrainingJob
from deskmate.learning.trainers.policy import load_adapted, save_adapter
from engines import Watched
from tiny_models import TOKENS, write_model

LLAMA_3_ROPE = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
FAMILIES = {
    "llama": {"rope_parameters": LLAMA_3_ROPE | {"original_max_position_embeddings": 64, "rope_theta": 1e4}},
    "smollm3": {},
    "qwen2": {},
    "qwen3": {"head_dim": 32},  # In Qwen 3 a head's size does not follow from the model's width.
    "phi3": {},
}


def published_gguf(path, model):
    """Lays the weights out as llama.cpp's converter does, without any of deskmate's code."""
    config, tensors = model.config, {}
    [architecture] = [key for key, name in gguf.MODEL_ARCH_NAMES.items() if name == config.model_type]
    names, head = gguf.get_tensor_name_map(architecture, 4), getattr(config, "head_dim", 16)
    for name, weight in model.state_dict().items():
        if config.model_type in ("llama", "smollm3") and name.endswith(("q_proj.weight", "k_proj.weight")):
            weight = weight.reshape(-1, 2, head // 2, 64).swapaxes(1, 2).reshape(weight.shape)
        tensors[names.get_name(name, (".weight", ".bias"))] = weight.float().numpy()
    theta = config.rope_parameters["rope_theta"]
    if config.model_type == "llama":
        tensors["rope_freqs.weight"] = (
            theta ** -(np.arange(0, head, 2) / head) / model.model.rotary_emb.inv_freq.numpy()
        )
    sizes = {"block_count": 4, "embedding_length": 64, "feed_forward_length": 96, "head_count": 4, "head_count_kv": 2}
    sizes |= {"key_length": head, "value_length": head, "rope_dimension_count": head, "rope_freq_base": theta}
    return write_model(path, config.model_type, tensors, layer_norm_rms_eps=config.rms_norm_eps, **sizes)


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
@torch.no_grad()
def test_an_adapter_is_served_as_it_was_trained(tmp_path, family):
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 4, "vocab_size": len(TOKENS)}
    sizes |= {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.12}
    sizes |= dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id"], 0)
    config = transformers.AutoConfig.for_model(family, **sizes, **FAMILIES[family])
    base = transformers.AutoModelForCausalLM.from_config(config).eval()
    for weight in base.parameters():
        weight.copy_(weight.bfloat16())  # Training may load the weights in this precision.
    base.save_pretrained(tmp_path / "base")
    tuned = load_adapted(TrainingJob("sft", str(tmp_path / "base"), [])).float().eval()
    for name, weight in tuned.named_parameters():
        if "lora_B" in name:
            weight.normal_(std=0.1)
    save_adapter(tuned, tmp_path / "adapter")
    write_adapter(tmp_path / "adapter", tmp_path / "base", tmp_path / "adapter.gguf")

    runner = Watched(published_gguf(tmp_path / "base.gguf", base))
    messages = [{"role": "user", "content": "When is the exam, and in which room will it be held?"}]
    runner.run(Generation(messages, 1), Generation(messages, 1, adapter=str(tmp_path / "adapter.gguf")))
    tokens = torch.tensor([runner.vocabulary.prompt(messages)])
    expected = [model(tokens).logits[0, -1].numpy() for model in (base, tuned)]
    assert np.abs(expected[0] - expected[1]).max() > 0.5
    np.testing.assert_allclose([logits for [logits] in runner.logits], expected, atol=0.03)
