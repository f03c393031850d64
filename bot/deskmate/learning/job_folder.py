"""The folder through which a stage and its training process talk. It is all that the two share."""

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
class Job:
    method: str
    base: str
    """The folder of the pretrained weights."""
    train: list[Row]
    held_out: list[Row] = field(default_factory=list)
    seed: int = 0
    steps: int | None = None
    """At most."""
    adapter: str | None = None
    """The weights of an earlier stage to go on from."""
    reward: str | None = None
    """The weights of the reward model to please."""
    imitates: bool = False
    """DPO also learns to write the chosen reply, which a preference alone does not teach."""


@dataclass(frozen=True)
class Workshop:
    folder: Path

    @property
    def job_file(self) -> Path:
        return self.folder / "job.json"

    @property
    def checkpoints(self) -> Path:
        return self.folder / "checkpoints"

    @property
    def weights(self) -> Path:
        return self.folder / "weights"

    @property
    def curve_file(self) -> Path:
        """A line of JSON for each step."""
        return self.folder / "curve.jsonl"

    @property
    def scores_file(self) -> Path:
        """Written last, so it marks the job as done."""
        return self.folder / "scores.json"

    @property
    def pause_file(self) -> Path:
        """While it exists, training takes no further step."""
        return self.folder / "pause"

    @property
    def log_file(self) -> Path:
        return self.folder / "training.log"

    def job(self) -> Job:
        return Job(**json.loads(self.job_file.read_bytes()))

    def curve(self) -> list[Row]:
        """A step that was repeated after a resume counts once, and a line that is half written not at all."""
        lines = self.curve_file.read_text("utf-8").split("\n")[:-1] if self.curve_file.exists() else []
        points = {point["step"]: point for point in map(json.loads, lines)}
        return [points[step] for step in sorted(points)]

    def finish(self, scores: Row) -> None:
        unfinished = self.scores_file.with_suffix(".unfinished")
        unfinished.write_text(json.dumps(scores), "utf-8")
        unfinished.replace(self.scores_file)
        shutil.rmtree(self.checkpoints, ignore_errors=True)

    def discard(self, served: Path) -> None:
        """All that is large. The report stays."""
        for folder in (self.weights, self.checkpoints, served):
            shutil.rmtree(folder, ignore_errors=True)
        for file in (served, self.scores_file, self.job_file):
            file.unlink(missing_ok=True)
