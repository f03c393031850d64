"""The reward model: a pairwise loss on preferences, and a pointwise one on thumbs.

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
from deskmate.learning.trainers.judge import Judge
from deskmate.learning.trainers.loop import Objective, Run

QUESTIONS_A_STEP = 4
LEARNING_RATE = 4e-5
_ANSWERS_READ, _MOST_EPOCHS = 2500, 6  # Little data is gone through more often.
_FIRST_SCALE = 0.25  # The reranker's logits span 22, at which the loss would start out saturated.


class Rewarding(Objective):
    def __init__(self, judge: Judge) -> None:
        super().__init__()
        self.judge = judge

    def forward(self, rows: Sequence[Row]) -> dict[str, Tensor]:
        scores = self.judge([(row["question"], answer) for row in rows for answer in row["answers"]])
        losses, right = [], []
        for row, own in zip(rows, scores.split([len(row["answers"]) for row in rows]), strict=True):
            margins = [(own[winner] - own[loser], weight) for winner, loser, weight in row["pairs"]]
            margins += [(own[answer] if is_up else -own[answer], weight) for answer, is_up, weight in row["thumbs"]]
            losses += [-weight * logsigmoid(margin) for margin, weight in margins]
            right += [margin > 0 for margin, _ in margins]
        return {"loss": torch.stack(losses).sum() / len(rows), "agreement": torch.stack(right).float().mean()}


def train(run: Run) -> Row:
    judge = Judge(run.job.base).to(run.accelerator.device).eval()
    untuned = _scores(run, judge)
    judge.rescale(_FIRST_SCALE)
    epochs = min(math.ceil(_ANSWERS_READ / sum(len(row["answers"]) for row in run.job.train)), _MOST_EPOCHS)
    run.fit(Rewarding(judge).train(), run.batches(QUESTIONS_A_STEP, epochs), LEARNING_RATE)
    if run.accelerator.is_main_process:
        judge.save(run.workshop.weights)
    rows = run.job.held_out
    lengths = [[float(len(answer)) for answer in row["answers"]] for row in rows]
    rivals = {"accuracy": _scores(run, judge), "untuned_accuracy": untuned, "longer_wins_accuracy": lengths}
    pairs = _held_out_pairs(rows)
    return {"held_out_pairs": len(pairs)} | {name: _accuracy(pairs, scores) for name, scores in rivals.items() if pairs}


@torch.no_grad()
def _scores(run: Run, judge: Judge) -> list[list[float]]:
    scores = []
    for row in run.job.held_out:
        run.give_way()
        scores.append(judge([(row["question"], answer) for answer in row["answers"]]).tolist())
    return scores


Place = tuple[int, int]


def _held_out_pairs(rows: Sequence[Row]) -> list[tuple[Place, Place]]:
    """Where no question has two answers, each one that was rated up is set against each one rated down."""
    pairs = [((n, winner), (n, loser)) for n, row in enumerate(rows) for winner, loser, _ in row["pairs"]]
    thumbs = [((n, answer), is_up) for n, row in enumerate(rows) for answer, is_up, _ in row["thumbs"]]
    return pairs or [(up, down) for up, is_up in thumbs if is_up for down, is_also in thumbs if not is_also]


def _accuracy(pairs: Sequence[tuple[Place, Place]], scores: Sequence[Sequence[float]]) -> float:
    margins = (scores[winner[0]][winner[1]] - scores[loser[0]][loser[1]] for winner, loser in pairs)
    return round(fmean(1.0 if margin > 0 else 0.5 if margin == 0 else 0.0 for margin in margins), 4)
