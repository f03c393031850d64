"""Tunes a layer on the embedder to choose among the lines that search ranks highest, so its negatives are hard ones.

A row holds a `question`, those `lines` with their `priors` (see search/tuned_rerank.py), a `weight`, and the lines
that were `rated` with whether that `is_up`. A rating does not say which of its lines earned it, so their
probabilities are added up.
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
from deskmate.learning.job_folder import Row
from deskmate.learning.rated_questions import STAFF_WEIGHT
from deskmate.learning.trainers.loop import Objective, TrainingLoop
from deskmate.search.tuned_rerank import COSINE_WEIGHT, LAYER_FILE, centred

QUESTIONS_A_STEP = 1024
EPOCHS = 120
LEARNING_RATE = 0.01
_DECAY = 0.15  # Weight decay is set against the summed loss, so that more ratings move the layer further.


class RetrieverObjective(Objective):
    def __init__(self, width: int, questions: int) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(width, width))
        self._questions = questions

    def forward(self, rows: Sequence[Row]) -> dict[str, Tensor]:
        def column(name: str, padding: float = 0) -> Tensor:
            return pad_sequence([row[name] for row in rows], True, padding).to(self.weight.device)

        learnt = (column("lines") @ (column("question") @ self.weight)[..., None])[..., 0]
        logprobs, wanted = (column("logits", -1e4) + learnt).log_softmax(1), column("wanted")
        losses = -logprobs.masked_fill(~wanted, -1e4).logsumexp(1) * column("weight")[:, 0]
        return {
            "loss": losses.mean() + _DECAY / 2 * self.weight.square().sum() / self._questions,
            "agreement": wanted.gather(1, logprobs.argmax(1, keepdim=True)).float().mean(),
        }


def train(loop: TrainingLoop) -> Row:
    questions, lines = asyncio.run(_embedded(loop))
    question_mean, line_mean = np.mean(questions, 0), np.concatenate(lines).mean(0)
    for row, question, own in zip(loop.job.train, questions, lines, strict=True):
        columns = {
            "question": centred(question, question_mean),
            "lines": centred(own, line_mean),
            "logits": np.float32(row["priors"]) + COSINE_WEIGHT * own @ question,
            "wanted": [(line in row["rated"]) == row["is_up"] for line in range(len(own))],
            "weight": [row["weight"] / STAFF_WEIGHT],
        }
        row.update({name: torch.tensor(values) for name, values in columns.items()})
    objective = RetrieverObjective(len(question_mean), len(questions))
    loop.fit(objective, loop.batches(min(QUESTIONS_A_STEP, len(questions)), EPOCHS), LEARNING_RATE)
    if loop.accelerator.is_main_process:
        loop.folder.weights.mkdir(exist_ok=True)
        layer = {"weight": objective.weight.numpy(force=True), "question_mean": question_mean, "line_mean": line_mean}
        save_file(layer, loop.folder.weights / LAYER_FILE)
    return {}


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
