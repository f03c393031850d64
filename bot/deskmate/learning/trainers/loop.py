"""The training loop that all methods share, with its seed, loss curve, checkpoints and pauses for students."""

import json
import math
import random
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from statistics import fmean
from typing import Any

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.utils import set_seed

from deskmate.learning.job_folder import JobFolder, Row

CHECKPOINT_SECONDS = 30
_WARM_UP_SHARE = 0.1


@cache
def has_bfloat16() -> bool:
    """bfloat16 is twice as fast where the hardware has it, and many times slower where it is emulated."""
    if torch.cuda.is_available():
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))


class Objective(torch.nn.Module):
    """A model with its loss. `forward` takes a minibatch and gives `loss`, and whatever else is to be plotted."""

    def minibatches(self, batch: Sequence[Row]) -> Iterator[Any]:
        """Splits a batch into minibatches, each of which gets one optimizer update."""
        yield batch


class TrainingLoop:
    def __init__(self, folder: JobFolder) -> None:
        self.folder = folder
        self.job = folder.job()
        self.accelerator = Accelerator(kwargs_handlers=[DistributedDataParallelKwargs(broadcast_buffers=False)])
        self._saved_at = time.monotonic()
        set_seed(self.job.seed)

    def batches(self, size: int, epochs: int) -> list[list[Row]]:
        """Shuffled batches, all of the same size, so that several processes keep in step."""
        rng, rows = random.Random(self.job.seed), self.job.train
        order = [row for _ in range(epochs) for row in rng.sample(rows, len(rows))]
        return [[order[(at + n) % len(order)] for n in range(size)] for at in range(0, len(order), size)]

    def fit(self, objective: Objective, batches: Sequence[Sequence[Row]], learning_rate: float) -> None:
        """Resumes from the checkpoint if there is one, and ends with the same weights as an uninterrupted run."""
        accelerator = self.accelerator
        steps = min(math.ceil(len(batches) / accelerator.num_processes), self.job.steps or len(batches))
        trained = {name: weight for name, weight in objective.named_parameters() if weight.requires_grad}
        model, optimizer = accelerator.prepare(objective, torch.optim.AdamW(trained.values(), learning_rate))
        checkpoint, first = self.folder.checkpoints / "latest.pt", 0
        if checkpoint.exists():
            state = torch.load(checkpoint, map_location=accelerator.device)
            objective.load_state_dict(state["weights"], strict=False)
            optimizer.load_state_dict(state["optimizer"])
            first = state["steps"]
        for step in range(first, steps):
            self.give_way()
            number = step * accelerator.num_processes + accelerator.process_index
            torch.manual_seed(self.job.seed * 1_000_003 + number)  # So checkpoints need no random state.
            for group in optimizer.param_groups:
                group["lr"] = learning_rate * min((step + 1) / (1 + _WARM_UP_SHARE * steps), 1.1 - step / steps, 1)
            measured: list[dict[str, float]] = []
            for minibatch in objective.minibatches(batches[number % len(batches)]):
                measures = model(minibatch)
                accelerator.backward(measures["loss"])
                accelerator.clip_grad_norm_(list(trained.values()), 1.0)
                optimizer.step()
                optimizer.zero_grad()
                measured.append({name: value.item() for name, value in measures.items()})
            if accelerator.is_main_process and self.is_checkpoint_due(step + 1):
                checkpoint.parent.mkdir(exist_ok=True)
                unfinished = checkpoint.with_suffix(".unfinished")
                torch.save({"weights": trained, "optimizer": optimizer.state_dict(), "steps": step + 1}, unfinished)
                unfinished.replace(checkpoint)
            self.record(step + 1, steps, {name: fmean(row[name] for row in measured) for name in measured[0]})
        objective.eval()

    def is_checkpoint_due(self, step: int) -> bool:
        """The first checkpoint comes after one step, so that a full disk shows before hours are spent."""
        if is_due := step == 1 or time.monotonic() - self._saved_at >= CHECKPOINT_SECONDS:
            self._saved_at = time.monotonic()
        return is_due

    def record(self, step: int, steps: int, measures: Mapping[str, float]) -> None:
        if not all(map(math.isfinite, measures.values())):
            raise FloatingPointError(f"the loss is no longer a number at step {step}")
        if self.accelerator.is_main_process:
            with self.folder.curve_file.open("a", encoding="utf-8") as curve:
                rounded = {name: round(value, 5) for name, value in measures.items()}
                curve.write(json.dumps({"step": step, "steps": steps, **rounded}) + "\n")

    def give_way(self) -> None:
        while self.folder.pause_file.exists():
            time.sleep(0.2)
