"""The models that were trained here: their data and scores, and which of them serve."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Any

from psycopg.types.json import Jsonb

from deskmate.db.pool import Connection, fetch_all, fetch_value
from deskmate.errors import DeskmateError
from deskmate.inference.chat_model import PRESETS, ChatModel
from deskmate.inference.encoders import EMBEDDER, RERANKER
from deskmate.messages import Identity
from deskmate.settings import Settings

log = logging.getLogger(__name__)


class Kind(StrEnum):
    REWARD = "reward"
    SAFETY_REWARD = "safety reward"
    ADAPTER = "adapter"
    """For answers from the documents."""
    SAFETY_ADAPTER = "safety adapter"
    """For general replies, the only ones in which the model speaks freely."""
    RETRIEVER = "retriever"

    @property
    def is_served(self) -> bool:
        """Whether students meet it, so that it has to be promoted."""
        return self not in (Kind.REWARD, Kind.SAFETY_REWARD)

    @property
    def is_adapter(self) -> bool:
        return self in (Kind.ADAPTER, Kind.SAFETY_ADAPTER)


class Verdict(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    WAITING = "waiting"


@dataclass(frozen=True)
class Model:
    id: int
    course_id: int | None
    kind: Kind
    stage: str
    base: str
    parents: Sequence[int]
    seed: int
    fingerprint: str
    data: Mapping[str, Any]
    needs_retraining: bool
    scores: Mapping[str, Any]
    confidence: Mapping[str, float] | None
    verdict: str | None
    reason: str
    measures: Sequence[Mapping[str, Any]]
    judged_against: int | None
    started_at: datetime
    finished_at: datetime | None
    folder: Path

    @property
    def name(self) -> str:
        return f"{self.kind} {self.id}"

    @property
    def path(self) -> Path:
        """What is served: a GGUF, a layer for the embedder, or an encoder's folder."""
        other = "layer.safetensors" if self.kind is Kind.RETRIEVER else "encoder"
        return self.folder / ("adapter.gguf" if self.kind.is_adapter else other)

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def state(self) -> str:
        if self.needs_retraining:
            return "needs retraining after an erasure, and is withdrawn"
        if not (self.finished_at and self.path.exists()):
            return "weights removed" if self.finished_at else "unfinished"
        return f"gate: {self.verdict}" if self.verdict else "trained"


@dataclass(frozen=True)
class Tuning:
    """What serves one course, beside the pretrained models."""

    adapter: Model | None = None
    safety_adapter: Model | None = None
    retriever: Model | None = None

    def of_kind(self, kind: Kind) -> Model | None:
        model: Model | None = getattr(self, kind.name.lower())
        return model

    def with_model(self, model: Model) -> "Tuning":
        return replace(self, **{model.kind.name.lower(): model})


_COLUMNS = ", ".join(f"models.{field.name}" for field in fields(Model) if field.name != "folder")
_USABLE = "finished_at IS NOT NULL AND NOT needs_retraining"
"""Weights cannot forget, so a model that learnt from an erased person is withdrawn from every use."""
_STANDING = """FROM promotions JOIN models ON models.id = model_id
               WHERE rolled_back_at IS NULL AND NOT needs_retraining AND base = ANY(%s)"""


class Registry:
    def __init__(self, settings: Settings) -> None:
        self.folder = settings.home / "models"
        self.chat_base = ""
        with suppress(DeskmateError):  # Quotes need no chat model, and the engine says what is wrong with it.
            self.chat_base = "" if settings.engine_url else ChatModel.named(settings.model, settings.cache).name
        self._bases = [self.chat_base, EMBEDDER, RERANKER]

    def base_for(self, kind: Kind) -> str:
        return self.chat_base if kind.is_adapter else EMBEDDER if kind is Kind.RETRIEVER else RERANKER

    async def find(self, connection: Connection, condition: str = "true", *values: object) -> list[Model]:
        """Newest first."""
        return await self._models(connection, f"FROM models WHERE {condition} ORDER BY id DESC", *values)

    async def get(self, connection: Connection, model_id: int) -> Model:
        for model in await self.find(connection, "id = %s", model_id):
            return model
        raise DeskmateError(f"There is no model {model_id}. Take a number from the list of models.")

    async def newest(
        self, connection: Connection, course_id: int | None, kind: Kind, stage: str | None = None
    ) -> Model | None:
        """The course's own, or else a shared one."""
        found = await self._models(
            connection,
            f"""FROM models WHERE kind = %s AND stage = coalesce(%s, stage) AND base = ANY(%s)
                   AND (course_id = %s OR course_id IS NULL) AND {_USABLE}
               ORDER BY course_id IS NULL, id DESC""",
            *(kind, stage, self._bases, course_id),
        )
        return next((model for model in found if model.path.exists()), None)

    async def tuning(self, connection: Connection, course_id: int | None) -> Tuning:
        """Read for each question, so that a promotion needs no restart."""
        query = f"{_STANDING} AND (course_id = %s OR course_id IS NULL) ORDER BY course_id IS NOT NULL, promotions.id"
        tuning = Tuning()
        for model in await self._models(connection, query, self._bases, course_id):
            if model.path.exists():
                tuning = tuning.with_model(model)
            else:
                log.warning("%s is gone, so %s is not used. Put it back, or roll it back.", model.path, model.name)
        return tuning

    async def in_use(self, connection: Connection) -> set[int]:
        standing = await self._models(connection, f"{_STANDING} ORDER BY promotions.id", self._bases)
        rewards = [m for m in await self.find(connection, _USABLE) if not m.kind.is_served]
        return {*{(model.course_id, model.kind): model.id for model in (*standing, *reversed(rewards))}.values()}

    async def taught_by(self, connection: Connection, person: Identity) -> list[Model]:
        """The models that erasing this person will withdraw."""
        condition = """NOT needs_retraining AND people && ARRAY(
                           SELECT person_id FROM identities WHERE (platform, platform_user) = (%s, %s))"""
        return await self.find(connection, condition, person.platform, person.user)

    async def candidate(self, connection: Connection) -> Model:
        """Of those that were trained since the latest promotion, the newest that has passed, or else the newest."""
        condition = f"""{_USABLE}
                       AND id > (SELECT coalesce(max(model_id), 0) FROM promotions WHERE rolled_back_at IS NULL)"""
        if not (found := [model for model in await self.find(connection, condition) if model.kind.is_served]):
            raise DeskmateError("No new model is there to promote. Run `deskmate train all`, or name an older one.")
        return next((model for model in found if model.verdict == Verdict.PASSED), found[0])

    async def promote(self, connection: Connection, model: Model, *, force: bool = False) -> None:
        await _lock(connection)
        if not model.kind.is_served:
            raise DeskmateError(f"Students never meet {model.name}, so it needs no promotion. The newest one is used.")
        if (await self.get(connection, model.id)).needs_retraining:
            raise DeskmateError(f"{model.name} learnt from somebody who has been erased since. Train it again.")
        if not (model.finished_at and model.path.exists()):
            raise DeskmateError(f"There are no weights for {model.name}. Train it again.")
        if model.base not in self._bases:
            raise DeskmateError(f"{model.name} was trained for {model.base}. Set DESKMATE_MODEL to that, or retrain.")
        current = (await self.tuning(connection, model.course_id)).of_kind(model.kind)
        if current and current.id == model.id:
            raise DeskmateError(f"{model.name} is in service already.")
        if not force and (objection := _objection(model, current)):
            raise DeskmateError(
                f"{objection} To serve it all the same, the operator runs: deskmate models promote {model.id} --force"
            )
        await connection.execute("INSERT INTO promotions (model_id) VALUES (%s)", [model.id])

    async def last_promoted(self, connection: Connection, scopes: Sequence[int | None] | None) -> Model | None:
        """Among those courses, or among all. No other promotion or rollback happens until the transaction ends."""
        await _lock(connection)
        standing = await self._models(connection, f"{_STANDING} ORDER BY promotions.id DESC", self._bases)
        return next((model for model in standing if scopes is None or model.course_id in scopes), None)

    async def roll_back(self, connection: Connection, scopes: Sequence[int | None] | None) -> Model:
        """Undoes the latest promotion among those courses, or among all. Gives the model that was taken out."""
        if not (model := await self.last_promoted(connection, scopes)):
            raise DeskmateError("No promotion is left to undo.")
        await connection.execute(
            """UPDATE promotions SET rolled_back_at = now()
               WHERE id = (SELECT max(id) FROM promotions WHERE model_id = %s AND rolled_back_at IS NULL)""",
            [model.id],
        )
        return model

    async def begin(
        self, connection: Connection, trained_on: Sequence[str], people: Sequence[int], **columns: Any
    ) -> Model:
        """The model is withdrawn from the start if one of the `people` was erased while their examples were read."""
        await _lock(connection)
        model_id = await fetch_value(
            connection,
            """INSERT INTO models (course_id, kind, stage, base, parents, seed, fingerprint, data, trained_on, people,
                                   needs_retraining)
               WITH parents AS (SELECT * FROM models WHERE id = ANY(%(parents)s))
               SELECT %(course_id)s, %(kind)s, %(stage)s, %(base)s, %(parents)s, %(seed)s, %(fingerprint)s, %(data)s,
                      ARRAY(SELECT unnest(%(trained_on)s::text[]) UNION SELECT unnest(trained_on) FROM parents),
                      ARRAY(SELECT unnest(%(people)s::bigint[]) UNION SELECT unnest(people) FROM parents),
                      EXISTS (SELECT FROM parents WHERE needs_retraining)
                          OR NOT %(people)s::bigint[] <@ ARRAY(SELECT id FROM people WHERE id = ANY(%(people)s))
               RETURNING id""",
            {**columns, "data": Jsonb(columns["data"]), "trained_on": list(trained_on), "people": list(people)},
        )
        return await self.get(connection, model_id)

    async def update(self, connection: Connection, model: Model, **columns: Any) -> Model:
        values = [Jsonb(v) if name in ("scores", "confidence", "measures") else v for name, v in columns.items()]
        assignments = ", ".join(f"{name} = %s" for name in columns)
        await connection.execute(f"UPDATE models SET {assignments} WHERE id = %s", [*values, model.id])
        return await self.get(connection, model.id)

    async def _models(self, connection: Connection, source: str, *values: object) -> list[Model]:
        rows = await fetch_all(connection, f"SELECT {_COLUMNS} {source}", values)
        return [Model(kind=Kind(row.pop("kind")), folder=self.folder / str(row["id"]), **row) for row in rows]


async def with_tuned_model(connection: Connection, settings: Settings) -> Settings:
    """An adapter fits one model only. So where the operator has named none, the model under a serving adapter stays."""
    if "model" in settings.model_fields_set or settings.engine_url:
        return settings
    presets = {source: name for name, source in PRESETS.items()}
    base = await fetch_value(connection, f"SELECT base {_STANDING} ORDER BY promotions.id DESC", [list(presets)])
    return settings.model_copy(update={"model": presets[base]}) if base else settings


async def forget_person(connection: Connection, person_id: int | None) -> None:
    """Withdraws the models that learnt from them. A model's `people` include those of the models it was built on."""
    await _lock(connection)
    await connection.execute(
        """UPDATE models SET needs_retraining = true, people = array_remove(people, %(id)s)
           WHERE %(id)s = ANY(people)""",
        {"id": person_id},
    )


def _objection(model: Model, current: Model | None) -> str:
    if model.verdict != Verdict.PASSED:
        return f"{model.name} has not passed the gate. {model.reason}".strip()
    if model.judged_against != (current.id if current else None):
        return f"{model.name} was compared with another model than the one that serves now."
    return ""


async def _lock(connection: Connection) -> None:
    await connection.execute("SELECT pg_advisory_xact_lock(hashtextextended('promotion', 0))")
