"""Trains the reward model with a pairwise loss on preferences, and a pointwise one on thumbs.

A row holds a `question`, its `answers`, `pairs` of winner, loser and weight, and `thumbs` of answer, up and weight.
All pairs of a ranking are thus in one batch, where each answer is read once.
"""

import math
from collections.abc import Sequence
from statistics import fmean

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from deskmate.learning.job_folder import Row
from deskmate.learning.trainers.loop import Objective, TrainingLoop
from deskmate.learning.trainers.reward_model import RewardModel

QUESTIONS_A_STEP = 4
LEARNING_RATE = 4e-5
_ANSWERS_READ, _MOST_EPOCHS = 2500, 6  # A small data set gets more epochs.
_FIRST_SCALE = 0.25  # The reranker's logits span 22, at which the loss would start out saturated.


class RewardObjective(Objective):
    def __init__(self, reward_model: RewardModel) -> None:
        super().__init__()
        self.judge = reward_model  # Checkpoints store the weights under this attribute's name.

    def forward(self, rows: Sequence[Row]) -> dict[str, Tensor]:
        scores = self.judge([(row["question"], answer) for row in rows for answer in row["answers"]])
        losses, right = [], []
        for row, own in zip(rows, scores.split([len(row["answers"]) for row in rows]), strict=True):
            margins = [(own[winner] - own[loser], weight) for winner, loser, weight in row["pairs"]]
            margins += [(own[answer] if is_up else -own[answer], weight) for answer, is_up, weight in row["thumbs"]]
            losses += [-weight * logsigmoid(margin) for margin, weight in margins]
            right += [margin > 0 for margin, _ in margins]
        return {"loss": torch.stack(losses).sum() / len(rows), "agreement": torch.stack(right).float().mean()}


def train(loop: TrainingLoop) -> Row:
    reward_model = RewardModel(loop.job.base).to(loop.accelerator.device).eval()
    untuned = _scores(loop, reward_model)
    reward_model.rescale(_FIRST_SCALE)
    epochs = min(math.ceil(_ANSWERS_READ / sum(len(row["answers"]) for row in loop.job.train)), _MOST_EPOCHS)
    loop.fit(RewardObjective(reward_model).train(), loop.batches(QUESTIONS_A_STEP, epochs), LEARNING_RATE)
    if loop.accelerator.is_main_process:
        reward_model.save(loop.folder.weights)
    rows = loop.job.held_out
    lengths = [[float(len(answer)) for answer in row["answers"]] for row in rows]
    rivals = {"accuracy": _scores(loop, reward_model), "untuned_accuracy": untuned, "longer_wins_accuracy": lengths}
    pairs = _held_out_pairs(rows)
    return {"held_out_pairs": len(pairs)} | {name: _accuracy(pairs, scores) for name, scores in rivals.items() if pairs}


@torch.no_grad()
def _scores(loop: TrainingLoop, reward_model: RewardModel) -> list[list[float]]:
    scores = []
    for row in loop.job.held_out:
        loop.give_way()
        scores.append(reward_model([(row["question"], answer) for answer in row["answers"]]).tolist())
    return scores


Place = tuple[int, int]


def _held_out_pairs(rows: Sequence[Row]) -> list[tuple[Place, Place]]:
    """The held-out rankings. If there are none, each answer that was rated up is paired with each rated down."""
    pairs = [((n, winner), (n, loser)) for n, row in enumerate(rows) for winner, loser, _ in row["pairs"]]
    thumbs = [((n, answer), is_up) for n, row in enumerate(rows) for answer, is_up, _ in row["thumbs"]]
    return pairs or [(up, down) for up, is_up in thumbs if is_up for down, is_also in thumbs if not is_also]


def _accuracy(pairs: Sequence[tuple[Place, Place]], scores: Sequence[Sequence[float]]) -> float:
    margins = (scores[winner[0]][winner[1]] - scores[loser[0]][loser[1]] for winner, loser in pairs)
    return round(fmean(1.0 if margin > 0 else 0.5 if margin == 0 else 0.0 for margin in margins), 4)
