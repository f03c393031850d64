"""Tunes a layer on the embedder to choose among the lines that search ranks highest, so its negatives are hard ones.

A row holds a `question`, those `lines` with their `priors` (see search/tuned_rerank.py), a `weight`, and the lines
that were `rated` with whether that `is_up`. A rating does not say which of its lines earned it, so their
probabilities are added up. The row's `right_lines` are remembered with its question, even if search ranked them low.

Beside the layer that is served, one is trained without each `fold` of the rows, for the gate.
"""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from deskmate.inference.encoders import EMBEDDER, Embedder, Vector
from deskmate.learning.corpus import FOLDS
from deskmate.learning.job_folder import Row
from deskmate.learning.rated_questions import STAFF_WEIGHT
from deskmate.learning.trainers.loop import Objective, TrainingLoop
from deskmate.search.tuned_rerank import COSINE_WEIGHT, LAYER_FILE, centred, line_key

QUESTIONS_A_STEP = 1024
EPOCHS = 120
LEARNING_RATE = 0.01
_DECAY = 0.15  # Weight decay is set against the summed loss, so that more ratings move the layer further.
_LAYERS = range(FOLDS + 1)  # Each leaves out the fold of its number, so the last leaves out none.


class RetrieverObjective(Objective):
    def __init__(self, width: int, questions: int) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(len(_LAYERS), width, width))
        self._questions = questions

    def forward(self, rows: Sequence[Row]) -> dict[str, Tensor]:
        def column(name: str, padding: float = 0) -> Tensor:
            return pad_sequence([row[name] for row in rows], True, padding).to(self.weight.device)

        learnt = torch.einsum("rld,krd->krl", column("lines"), column("question") @ self.weight)
        logprobs, wanted = (column("logits", -1e4) + learnt).log_softmax(2), column("wanted")
        losses = -logprobs.masked_fill(~wanted, -1e4).logsumexp(2) * column("weights").T
        return {
            "loss": losses.mean() + _DECAY / 2 * self.weight.square().sum((1, 2)).mean() / self._questions,
            "agreement": wanted.gather(1, logprobs[-1].argmax(1, keepdim=True)).float().mean(),
        }


def train(loop: TrainingLoop) -> Row:
    questions, lines = asyncio.run(_embedded(loop))
    means = {"question_mean": np.mean(questions, 0), "line_mean": np.concatenate(lines).mean(0)}
    for row, question, own in zip(loop.job.train, questions, lines, strict=True):
        wanted = [(line in row["rated"]) == row["is_up"] for line in range(len(own))]
        weight = row["weight"] / STAFF_WEIGHT * (0 < len(row["rated"]) < len(own))
        columns = {
            "question": centred(question, means["question_mean"]),
            "lines": centred(own, means["line_mean"]),
            "logits": np.float32(row["priors"]) + COSINE_WEIGHT * own @ question,
            "wanted": wanted,
            "weights": [weight * (row["fold"] != layer) for layer in _LAYERS],
        }
        row.update({name: torch.tensor(values) for name, values in columns.items()})
    objective = RetrieverObjective(len(questions[0]), len(questions))
    loop.fit(objective, loop.batches(min(QUESTIONS_A_STEP, len(questions)), EPOCHS), LEARNING_RATE)
    for layer in _LAYERS if loop.accelerator.is_main_process else ():
        folder = loop.folder.weights / (f"without-{layer}" if layer < FOLDS else "")
        folder.mkdir(parents=True, exist_ok=True)
        remembered = _remembered([row for row in loop.job.train if row["fold"] != layer])
        save_file({"weight": objective.weight[layer].numpy(force=True), **means, **remembered}, folder / LAYER_FILE)
    return {}


def _remembered(rows: Sequence[Row]) -> dict[str, Vector]:
    """An entry for each right line of each question. Staff's word is trusted fully, and one student's less."""
    entries = [(number, row, line) for number, row in enumerate(rows) for line in row["right_lines"]]
    return {
        "numbers": np.array([number for number, _, _ in entries], np.int64),
        "line_keys": np.array([line_key(line) for _, _, line in entries], np.int64),
        "asked": np.array([row["question"].numpy() for _, row, _ in entries], np.float32),
        "trust": np.sqrt([row["weight"] / STAFF_WEIGHT for _, row, _ in entries], dtype=np.float32),
    }


async def _embedded(loop: TrainingLoop) -> tuple[list[Vector], list[Vector]]:
    """Embeds the questions and lines with the same encoder that search uses."""
    questions, lines = [], []
    with ThreadPoolExecutor(torch.get_num_threads()) as executor:
        embedder = Embedder(EMBEDDER, Path(loop.job.base), executor)
        for row in loop.job.train:
            loop.give_way()
            questions.append(await embedder.question(row["question"]))
            lines.append(await embedder.lines(row["lines"]))
    return questions, lines
