"""Runs one training job: registers its model, starts or resumes the training process, and converts the result."""

import asyncio
import hashlib
import json
import os
import shutil
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path

from deskmate import machine
from deskmate.db.pool import Pool
from deskmate.errors import DeskmateError
from deskmate.inference import hub
from deskmate.inference.base_weights import base_weights
from deskmate.inference.convert import write_adapter
from deskmate.inference.encoders import EMBEDDER, RERANKER, encoder_folder, write_encoder
from deskmate.inference.engine.protocol import Engine
from deskmate.inference.registry import Kind, Model, Registry
from deskmate.learning import sql
from deskmate.learning.examples import POLL_SECONDS, Example
from deskmate.learning.job_folder import JobFolder, Method, Row, TrainingJob
from deskmate.progress import progress_bar
from deskmate.search.tuned_rerank import LAYER_FILE
from deskmate.settings import Settings

_KEPT = 3  # So many models of a stage and course keep their weights, besides those that were promoted.
LOWEST_PRIORITY = 19
_CHECKPOINT_BYTES = 300 * 10**6
_ENVIRONMENT = {
    "PYTHONSAFEPATH": "1",
    "HF_HUB_OFFLINE": "1",
    # Otherwise glibc hands each large tensor back to the kernel, and a fifth of the time goes on page faults.
    "MALLOC_MMAP_THRESHOLD_": str(2**28),
    "MALLOC_TRIM_THRESHOLD_": str(2**31),
}


@dataclass(frozen=True)
class JobPlan:
    stage: str
    kind: Kind
    method: Method
    train: Sequence[Example]
    held_out: Sequence[Example] = ()
    left_out: Mapping[str, int] = field(default_factory=dict)
    start: Model | None = None
    reward: Model | None = None
    imitates: bool = False


@dataclass(frozen=True)
class JobRunner:
    pool: Pool
    registry: Registry
    engine: Engine
    settings: Settings
    course_id: int | None
    seed: int
    steps: int | None

    async def train(self, plan: JobPlan) -> Model:
        """Reuses the model of an identical job that has finished, and resumes one that was interrupted."""
        train, held_out = [[await self._row(example) for example in rows] for rows in (plan.train, plan.held_out)]
        weights = str(await asyncio.to_thread(self._base_weights, plan.kind))
        start, reward = (str(JobFolder(model.folder).weights) if model else None for model in (plan.start, plan.reward))
        job = TrainingJob(plan.method, weights, train, held_out, self.seed, self.steps, start, reward, plan.imitates)
        model = await self._register(plan, job)
        folder = JobFolder(model.folder)
        if model.finished_at and model.path.exists():
            return model
        if not folder.scores_file.exists():
            await self.engine.aclose()  # Training needs the memory that the served model holds.
            await run_job(job, folder, self.pool, self.settings)
        await asyncio.to_thread(hub.build_once, model.path, lambda scratch: _convert(model, Path(weights), scratch))
        async with self.pool.connection() as connection:
            scores = json.loads(folder.scores_file.read_bytes())
            model = await self.registry.update(connection, model, scores=scores, finished_at=datetime.now(UTC))
            promoted = await self.registry.promoted_ids(connection)
            alike = await self.registry.find(connection, kind=model.kind, stage=model.stage, course_id=self.course_id)
        older = [other for other in alike if other.id < model.id and other.id not in promoted]
        for old in older[_KEPT - 1 :]:
            JobFolder(old.folder).discard(old.path)
        return model

    async def _row(self, example: Example) -> Row:
        row = {**example.fields, "weight": example.weight}
        return row | {"prompt": await self.engine.render(row["prompt"])} if "prompt" in row else row

    async def _register(self, plan: JobPlan, job: TrainingJob) -> Model:
        base = self.registry.base_for(plan.kind)
        fingerprint = hashlib.sha256(json.dumps(asdict(replace(job, base=base, held_out=[]))).encode()).hexdigest()
        questions = [example.question for example in plan.train]
        async with self.pool.connection() as connection:
            same = {"fingerprint": fingerprint, "stage": plan.stage, "course_id": self.course_id}
            for model in await self.registry.find(connection, needs_retraining=False, **same):
                if not model.finished_at or model.path.exists():
                    return model
            model = await self.registry.begin(
                connection,
                [question.digest for question in questions],
                [person for question in questions for person in question.people],
                course_id=self.course_id,
                kind=plan.kind,
                stage=plan.stage,
                base=base,
                parents=[parent.id for parent in (plan.start, plan.reward) if parent],
                seed=self.seed,
                fingerprint=fingerprint,
                data={
                    "method": plan.method,
                    "examples": len(plan.train),
                    "questions": len({question.digest for question in questions}),
                    "held_out_examples": len(plan.held_out),
                    "left_out": plan.left_out,
                },
            )
        if model.folder.exists():  # It is left from another database that this home was used with.
            model.folder.replace(model.folder.with_suffix(f".{datetime.now():%Y%m%d%H%M%S}"))
        return model

    def _base_weights(self, kind: Kind) -> Path:
        if kind is Kind.RETRIEVER:
            return encoder_folder(EMBEDDER, self.settings.cache)
        if not kind.is_adapter:
            return hub.download(RERANKER, hub.WEIGHT_FILES)
        return base_weights(self.settings)


def check_installed() -> None:
    if not all(map(find_spec, ("accelerate", "datasets", "peft", "scipy", "torch", "transformers", "trl"))):
        raise DeskmateError(
            "Training needs torch and its companions. In deskmate's folder, run `make install-train`, "
            "or `pip install '.[train]'`."
        )


async def has_gpu() -> bool:
    """Asks torch in a process of its own, since this one must not import it."""
    probe = "import torch; raise SystemExit(not torch.accelerator.is_available())"
    process = await asyncio.create_subprocess_exec(sys.executable, "-P", "-c", probe, stderr=asyncio.subprocess.DEVNULL)
    return await process.wait() == 0


async def run_job(job: TrainingJob, folder: JobFolder, pool: Pool, settings: Settings) -> None:
    """Runs the training process, from the folder's checkpoint if it has one. The examples are deleted afterwards."""
    folder.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.job_file.write_text(json.dumps(asdict(job)), "utf-8")
    launch = ("-m", "accelerate.commands.launch", "--module", "deskmate.learning.trainers")
    with folder.log_file.open("wb") as log:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, *launch, folder.path, "--with-parent"),
            env={**os.environ, "OMP_NUM_THREADS": str(settings.threads), **_ENVIRONMENT},
            stdin=asyncio.subprocess.PIPE,
            stdout=log,
            stderr=log,
            process_group=0,  # In a session of its own, Linux would give it a full share whatever its priority.
        )
    try:
        os.setpriority(os.PRIO_PGRP, process.pid, LOWEST_PRIORITY)
        await _supervise(process, job, folder, pool, settings.min_free_mb)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        folder.job_file.unlink(missing_ok=True)
        folder.pause_file.unlink(missing_ok=True)
        await process.wait()
    if not folder.scores_file.exists():
        raise DeskmateError(
            f"Training stopped early: {_cause(folder)}. {folder.log_file} says more. "
            "Run the command again, and it goes on from its checkpoint."
        )


async def _supervise(
    process: asyncio.subprocess.Process, job: TrainingJob, folder: JobFolder, pool: Pool, floor_mb: int
) -> None:
    """Until the process ends: shows its progress, watches the disk, and pauses it while students wait."""
    with progress_bar(label := f"Training ({job.method})") as update:
        while process.returncode is None:
            machine.check_room(folder.path, floor_mb, _CHECKPOINT_BYTES)
            if is_paused := await pool.run(sql.students_are_waiting):
                folder.pause_file.touch()
            else:
                folder.pause_file.unlink(missing_ok=True)
            if curve := folder.curve():
                state = "waiting for students" if is_paused else f"loss {curve[-1]['loss']:.3f}"
                update(description=f"{label}, {state}", completed=curve[-1]["step"], total=curve[-1]["steps"])
            await asyncio.sleep(POLL_SECONDS)


def _cause(folder: JobFolder) -> str:
    """The first error in the log. The last is the launcher's own, which says only that its child failed."""
    lines = folder.log_file.read_text("utf-8", "replace").split("\n")
    errors = [line for line in lines if line.partition(":")[0].endswith("Error") and "CalledProcess" not in line]
    return errors[0][:300].rstrip(".") if errors else "it was killed, perhaps for lack of memory"


def _convert(model: Model, base: Path, scratch: Path) -> Path:
    weights = JobFolder(model.folder).weights
    if model.kind.is_adapter:
        write_adapter(weights, base, scratch / model.path.name)
        return scratch / model.path.name
    if model.kind is Kind.RETRIEVER:
        return Path(shutil.copy(weights / LAYER_FILE, scratch))
    return write_encoder(weights, scratch)
