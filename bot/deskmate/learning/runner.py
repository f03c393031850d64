"""What every stage does alike: enter a job in the registry, run or resume it, and convert the result for serving."""

import asyncio
import hashlib
import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from deskmate.db.pool import Pool
from deskmate.errors import DeskmateError
from deskmate.inference import hub
from deskmate.inference.chat_model import HUB_NAME, ChatModel
from deskmate.inference.convert import llama_config
from deskmate.inference.encoders import EMBEDDER, RERANKER, encoder_folder, write_encoder
from deskmate.inference.engine.protocol import Engine
from deskmate.inference.lora_export import write_adapter
from deskmate.inference.registry import Kind, Model, Registry
from deskmate.learning.examples import Example
from deskmate.learning.job_folder import Job, Method, Row, Workshop
from deskmate.learning.process import run_job
from deskmate.search.tuned_rerank import LAYER_FILE
from deskmate.settings import Settings

_KEPT = 3  # Of each stage and course, besides those that were promoted.


@dataclass(frozen=True)
class Plan:
    stage: str
    kind: Kind
    method: Method
    train: Sequence[Example]
    held_out: Sequence[Example] = ()
    left_out: Mapping[str, int] = field(default_factory=dict)
    start: Model | None = None
    reward: Model | None = None
    imitates: bool = False
    also_used: Sequence[Example] = ()
    """For a part of the stage that follows the job."""


@dataclass(frozen=True)
class Runner:
    pool: Pool
    registry: Registry
    engine: Engine
    settings: Settings
    course_id: int | None
    seed: int
    steps: int | None

    async def train(self, plan: Plan) -> Model:
        """A job that was done before is not done again, and one that was cut short goes on."""
        train, held_out = [[await self._row(example) for example in rows] for rows in (plan.train, plan.held_out)]
        weights = await asyncio.to_thread(self._weights, plan.kind)
        start, reward = (str(Workshop(model.folder).weights) if model else None for model in (plan.start, plan.reward))
        job = Job(plan.method, str(weights), train, held_out, self.seed, self.steps, start, reward, plan.imitates)
        model = await self._entered(plan, job)
        workshop = Workshop(model.folder)
        if model.finished_at and model.path.exists():
            return model
        if not workshop.scores_file.exists():
            await self.engine.aclose()  # Its memory is needed.
            await run_job(job, workshop, self.pool, self.settings)
        await asyncio.to_thread(hub.build_once, model.path, lambda scratch: _converted(model, weights, scratch))
        async with self.pool.connection() as connection:
            scores = json.loads(workshop.scores_file.read_bytes())
            model = await self.registry.update(connection, model, scores=scores, finished_at=datetime.now(UTC))
            promoted = await self.registry.promoted_ids(connection)
            alike = await self.registry.find(connection, kind=model.kind, stage=model.stage, course_id=self.course_id)
        older = [other for other in alike if other.id < model.id and other.id not in promoted]
        for old in older[_KEPT - 1 :]:
            Workshop(old.folder).discard(old.path)
        return model

    async def _row(self, example: Example) -> Row:
        row = {**example.fields, "weight": example.weight}
        return row | {"prompt": await self.engine.render(row["prompt"])} if "prompt" in row else row

    async def _entered(self, plan: Plan, job: Job) -> Model:
        base = self.registry.base_for(plan.kind)
        fingerprint = hashlib.sha256(json.dumps(asdict(replace(job, base=base, held_out=[]))).encode()).hexdigest()
        topics = [example.topic for example in (*plan.train, *plan.also_used)]
        async with self.pool.connection() as connection:
            same = {"fingerprint": fingerprint, "stage": plan.stage, "course_id": self.course_id}
            for model in await self.registry.find(connection, needs_retraining=False, **same):
                if not model.finished_at or model.path.exists():
                    return model
            model = await self.registry.begin(
                connection,
                [topic.digest for topic in topics],
                [person for topic in topics for person in topic.people],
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
                    "questions": len({topic.digest for topic in topics}),
                    "held_out_examples": len(plan.held_out),
                    "left_out": plan.left_out,
                },
            )
        if model.folder.exists():  # Of another database that this home has served.
            model.folder.replace(model.folder.with_suffix(f".{datetime.now():%Y%m%d%H%M%S}"))
        return model

    def _weights(self, kind: Kind) -> Path:
        if kind is Kind.RETRIEVER:
            return encoder_folder(EMBEDDER, self.settings.cache)
        if not kind.is_adapter:
            return hub.download(RERANKER, hub.WEIGHT_FILES)
        source = self.settings.learning.weights or ChatModel.named(self.settings.model, self.settings.cache).source
        folder, name = Path(source).expanduser().absolute(), HUB_NAME.fullmatch(source)
        if not folder.exists() and name and not name["file"]:
            folder = hub.download(name["repository"], hub.WEIGHT_FILES)
        if not (folder.is_dir() and any(folder.glob("*.safetensors"))):
            raise DeskmateError(
                f"{source} has no weights that can be trained. Set learning.weights to the hub name or the folder of "
                "the safetensors that your GGUF was made from."
            )
        llama_config(folder)  # Refuses a family whose adapters we could not convert, before hours are spent.
        return folder


def _converted(model: Model, base: Path, scratch: Path) -> Path:
    weights = Workshop(model.folder).weights
    if model.kind.is_adapter:
        write_adapter(weights, base, scratch / model.path.name)
        return scratch / model.path.name
    if model.kind is Kind.RETRIEVER:
        return Path(shutil.copy(weights / LAYER_FILE, scratch))
    return write_encoder(weights, scratch)
