"""The registry of models that were trained on this installation: their data, their scores and their promotions."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Any

from psycopg.types.json import Jsonb

from deskmate.db.pool import Connection
from deskmate.errors import DeskmateError
from deskmate.inference import sql
from deskmate.inference.chat_model import PRESETS, ChatModel
from deskmate.inference.encoders import EMBEDDER, RERANKER
from deskmate.messages import Identity
from deskmate.settings import Settings

log = logging.getLogger(__name__)


class Kind(StrEnum):
    REWARD = "reward"
    SAFETY_REWARD = "safety reward"
    ADAPTER = "adapter"
    """A LoRA adapter for answers from the documents."""
    SAFETY_ADAPTER = "safety adapter"
    """A LoRA adapter for general replies, which no document constrains."""
    RETRIEVER = "retriever"

    @property
    def is_served(self) -> bool:
        """Whether a model of this kind shapes students' answers, and so has to be promoted before it is used."""
        return self is not Kind.SAFETY_REWARD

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
        """The weights in the form that is served: a GGUF adapter, a layer for the embedder, or an encoder's folder."""
        other = "layer.safetensors" if self.kind is Kind.RETRIEVER else "encoder"
        return self.folder / ("adapter.gguf" if self.kind.is_adapter else other)

    def without_fold(self, fold: int) -> "Model":
        """A retriever's twin that has not seen one fold of the questions, so that the gate can try it on those."""
        return replace(self, folder=self.folder / "weights" / f"without-{fold}")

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
    """The promoted models that one course uses on top of the pretrained ones."""

    adapter: Model | None = None
    safety_adapter: Model | None = None
    retriever: Model | None = None
    reward: Model | None = None

    def of_kind(self, kind: Kind) -> Model | None:
        model: Model | None = getattr(self, kind.name.lower())
        return model

    def with_model(self, model: Model) -> "Tuning":
        return replace(self, **{model.kind.name.lower(): model})


class Registry:
    def __init__(self, settings: Settings) -> None:
        self.folder = settings.home / "models"
        self.chat_base = ""
        with suppress(DeskmateError):  # Quotes need no chat model, and the engine says what is wrong with it.
            self.chat_base = "" if settings.engine_url else ChatModel.named(settings.model, settings.cache).name
        self._bases = [self.chat_base, EMBEDDER, RERANKER]

    def base_for(self, kind: Kind) -> str:
        return self.chat_base if kind.is_adapter else EMBEDDER if kind is Kind.RETRIEVER else RERANKER

    async def find(self, connection: Connection, **columns: object) -> list[Model]:
        """The models whose columns have these values, newest first. `course_id=None` finds the shared ones."""
        return self._models(await sql.models(connection, wanted=Jsonb(columns)))

    async def usable(self, connection: Connection, **columns: object) -> list[Model]:
        """Like `find`, but without models that are unfinished, or were withdrawn after an erasure."""
        return [model for model in await self.find(connection, needs_retraining=False, **columns) if model.finished_at]

    async def get(self, connection: Connection, model_id: int) -> Model:
        for model in await self.find(connection, id=model_id):
            return model
        raise DeskmateError(f"There is no model {model_id}. Take a number from the list of models.")

    async def newest(
        self, connection: Connection, /, course_id: int | None, kind: Kind, **columns: str
    ) -> Model | None:
        """The course's newest usable model of this kind, or else the newest that all courses share."""
        for owner in (course_id, None):
            for model in await self.usable(connection, course_id=owner, kind=kind, **columns):
                if model.base in self._bases and model.path.exists():
                    return model
        return None

    async def tuning(self, connection: Connection, course_id: int | None) -> Tuning:
        """A course's own promotions override shared ones. Read this for each question, so they need no restart."""
        tuning, promoted = Tuning(), await self._promoted(connection)
        for model in (
            model for owner in dict.fromkeys((None, course_id)) for model in promoted if model.course_id == owner
        ):
            if model.path.exists():
                tuning = tuning.with_model(model)
            else:
                log.warning("%s is gone, so %s is not used. Put it back, or roll it back.", model.path, model.name)
        return tuning

    async def in_use(self, connection: Connection) -> set[int]:
        """For each course and kind, the id of the model that was promoted last, or of the newest safety reward."""
        rewards = [model for model in await self.usable(connection) if not model.kind.is_served]
        oldest_first = *await self._promoted(connection), *reversed(rewards)
        return {*{(model.course_id, model.kind): model.id for model in oldest_first}.values()}

    async def promoted_ids(self, connection: Connection) -> set[int]:
        """The models with a promotion that was not rolled back, including those that a later one has replaced."""
        return set(await sql.promoted_ids(connection))

    async def taught_by(self, connection: Connection, person: Identity) -> list[Model]:
        """The models that erasing this person will withdraw."""
        return self._models(await sql.models_taught_by(connection, **vars(person)))

    async def take_unannounced(self, connection: Connection) -> list[Model]:
        """The courses' models that have passed the gate since the last call, newest first. Each is returned once."""
        return sorted(self._models(await sql.mark_announced(connection)), key=lambda model: -model.id)

    async def candidate(self, connection: Connection) -> Model:
        """The model to promote by default: of those newer than any promoted one, the newest that passed the gate."""
        latest = max(await self.promoted_ids(connection), default=0)
        if not (found := [m for m in await self.usable(connection) if m.kind.is_served and m.id > latest]):
            raise DeskmateError("No new model is there to promote. Run `deskmate train all`, or name an older one.")
        return next((model for model in found if model.verdict == Verdict.PASSED), found[0])

    async def promote(self, connection: Connection, model: Model, *, force: bool = False) -> None:
        await sql.lock_promotions(connection)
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
        await sql.promote(connection, model_id=model.id)

    async def last_promoted(self, connection: Connection, scopes: Sequence[int | None] | None) -> Model | None:
        """The latest promotion among those courses, or all. It blocks other promotions until the transaction ends."""
        await sql.lock_promotions(connection)
        newest_first = reversed(await self._promoted(connection))
        return next((model for model in newest_first if scopes is None or model.course_id in scopes), None)

    async def roll_back(self, connection: Connection, scopes: Sequence[int | None] | None) -> Model:
        """Undoes the latest promotion among those courses, or among all. Returns the model that was taken out."""
        if not (model := await self.last_promoted(connection, scopes)):
            raise DeskmateError("No promotion is left to undo.")
        await sql.roll_back(connection, model_id=model.id)
        return model

    async def begin(
        self, connection: Connection, trained_on: Sequence[str], people: Sequence[int], **columns: Any
    ) -> Model:
        """Registers a model before it is trained. It starts out withdrawn if one of the `people` was just erased."""
        await sql.lock_promotions(connection)
        columns |= {"data": Jsonb(columns["data"]), "trained_on": list(trained_on), "people": list(people)}
        return await self.get(connection, await sql.insert_model(connection, **columns))

    async def update(self, connection: Connection, /, model: Model, **columns: Any) -> Model:
        values = [Jsonb(v) if name in ("scores", "measures") else v for name, v in columns.items()]
        assignments = ", ".join(f"{name} = %s" for name in columns)
        await connection.execute(f"UPDATE models SET {assignments} WHERE id = %s", [*values, model.id])
        return await self.get(connection, model.id)

    async def _promoted(self, connection: Connection) -> list[Model]:
        return self._models(await sql.promoted_models(connection, bases=self._bases))

    def _models(self, rows: list[dict[str, Any]]) -> list[Model]:
        return [Model(kind=Kind(row.pop("kind")), folder=self.folder / str(row["id"]), **row) for row in rows]


async def with_tuned_model(connection: Connection, settings: Settings) -> Settings:
    """If the operator named no model, keeps the one that the promoted adapter fits, though the default has changed."""
    if "model" in settings.model_fields_set or settings.engine_url:
        return settings
    presets = {source: name for name, source in PRESETS.items()}
    promoted = await sql.promoted_models(connection, bases=list(presets))
    return settings.model_copy(update={"model": presets[promoted[-1]["base"]]}) if promoted else settings


async def forget_person(connection: Connection, person_id: int | None) -> None:
    """Withdraws the models that learnt from an erased person, and those that were built on such a model."""
    await sql.lock_promotions(connection)
    await sql.withdraw_models(connection, person_id=person_id)


def _objection(model: Model, current: Model | None) -> str:
    if model.verdict != Verdict.PASSED:
        return f"{model.name} has not passed the gate. {model.reason}".strip()
    if model.judged_against != (current.id if current else None):
        return f"{model.name} was compared with another model than the one that serves now."
    return ""
