"""The job that is handed to a training process, and the folder of files through which the two communicate."""

import json
import shutil
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

Row = dict[str, Any]


class Method(StrEnum):
    REWARD = "reward"
    SFT = "sft"
    PPO = "ppo"
    DPO = "dpo"
    KTO = "kto"
    RETRIEVER = "retriever"


@dataclass(frozen=True)
class TrainingJob:
    method: str
    base: str
    """The folder of the pretrained weights."""
    train: list[Row]
    held_out: list[Row] = field(default_factory=list)
    seed: int = 0
    steps: int | None = None
    """An upper limit on the number of steps."""
    adapter: str | None = None
    """The weights of an earlier stage's adapter, to start from."""
    reward: str | None = None
    """The weights of the reward model that PPO optimizes against."""
    imitates: bool = False
    """Adds an SFT loss to DPO, so that the model also learns to write the chosen reply."""


class JobFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.job_file = path / "job.json"
        self.checkpoints = path / "checkpoints"
        self.weights = path / "weights"
        self.curve_file = path / "curve.jsonl"  # It has a line for each step.
        self.scores_file = path / "scores.json"  # It is written last, so it marks the job as done.
        self.pause_file = path / "pause"  # While it exists, training takes no further step.
        self.log_file = path / "training.log"

    def job(self) -> TrainingJob:
        return TrainingJob(**json.loads(self.job_file.read_bytes()))

    def curve(self) -> list[Row]:
        """The logged steps. One that was repeated after a resume counts once, and a half-written line is skipped."""
        lines = self.curve_file.read_text("utf-8").split("\n")[:-1] if self.curve_file.exists() else []
        points = {point["step"]: point for point in map(json.loads, lines)}
        return [points[step] for step in sorted(points)]

    def finish(self, scores: Row) -> None:
        unfinished = self.scores_file.with_suffix(".unfinished")
        unfinished.write_text(json.dumps(scores), "utf-8")
        unfinished.replace(self.scores_file)
        shutil.rmtree(self.checkpoints, ignore_errors=True)

    def discard(self, served: Path) -> None:
        """Deletes the weights and checkpoints, and keeps the report."""
        for folder in (self.weights, self.checkpoints, served):
            shutil.rmtree(folder, ignore_errors=True)
        for file in (served, self.scores_file, self.job_file):
            file.unlink(missing_ok=True)
