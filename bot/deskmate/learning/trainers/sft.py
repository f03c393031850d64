"""Supervised fine-tuning. A row holds a `prompt`, a `completion` and a `weight`; only the completion is learnt."""

import math
import random
from collections.abc import Sequence
from statistics import fmean

import torch
from torch import Tensor

from deskmate.learning.job_folder import Row
from deskmate.learning.trainers.loop import Objective, TrainingLoop
from deskmate.learning.trainers.policy import Policy, save_adapter

ROWS_A_STEP = 4
LEARNING_RATE = 5e-4
_ROWS_READ, _MOST_EPOCHS = 240, 3
_HELD_OUT_ROWS = 16
_SORTED_STEPS = 8


class SFTObjective(Objective):
    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = policy

    def forward(self, rows: Sequence[Row]) -> dict[str, Tensor]:
        output = self.policy.evaluate(
            [self.policy.prompt_tokens(row["prompt"]) for row in rows],
            [self.policy.reply_tokens(row["completion"]) for row in rows],
        )
        weights = output.logprobs.new_tensor([row["weight"] for row in rows])[:, None] * output.mask
        return {"loss": -(output.logprobs * weights).sum() / weights.sum()}


def train(loop: TrainingLoop) -> Row:
    objective = SFTObjective(Policy(loop.job)).to(loop.accelerator.device)
    before = _held_out_loss(loop, objective)
    epochs = min(math.ceil(_ROWS_READ / len(loop.job.train)), _MOST_EPOCHS)
    # Rows of like length go together, since padding costs as much as text.
    rows = [row for batch in loop.batches(ROWS_A_STEP * _SORTED_STEPS, epochs) for row in sorted(batch, key=_length)]
    batches = [rows[start : start + ROWS_A_STEP] for start in range(0, len(rows), ROWS_A_STEP)]
    loop.fit(objective, random.Random(loop.job.seed).sample(batches, len(batches)), LEARNING_RATE)
    if loop.accelerator.is_main_process:
        save_adapter(objective.policy.model, loop.folder.weights)
    return {"held_out_loss_before": before, "held_out_loss": _held_out_loss(loop, objective)}


def _length(row: Row) -> int:
    return len(row["prompt"])


@torch.no_grad()
def _held_out_loss(loop: TrainingLoop, objective: SFTObjective) -> float | None:
    rows, losses = loop.job.held_out[:_HELD_OUT_ROWS], []
    for start in range(0, len(rows), ROWS_A_STEP):
        loop.give_way()
        losses.append(objective(rows[start : start + ROWS_A_STEP])["loss"].item())
    return round(fmean(losses), 4) if losses else None
