"""LoRA adapters of the test model, made without training."""

import torch

from conftest import TEST_MODEL
from deskmate.inference import hub
from deskmate.inference.convert import write_adapter
from deskmate.learning.job_folder import TrainingJob
from deskmate.learning.trainers.policy import load_adapted, save_adapter


def noisy_adapter(target, noise):
    """Writes the GGUF, and gives the model in torch. With no noise, it changes nothing."""
    base = hub.download(TEST_MODEL, hub.WEIGHT_FILES)
    torch.manual_seed(0)
    model = load_adapted(TrainingJob("sft", str(base), [])).float()
    for name, weight in model.named_parameters():
        if "lora_B" in name:
            weight.data.normal_(std=noise)
    save_adapter(model, target.parent / "weights")
    write_adapter(target.parent / "weights", base, target)
    return model
