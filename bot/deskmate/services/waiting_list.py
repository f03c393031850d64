"""The open tickets of a course, in the order in which staff should take them."""

from dataclasses import dataclass

from deskmate.answering.follow_up import gist
from deskmate.app import App
from deskmate.db.pool import Connection
from deskmate.inference.registry import Kind, Model
from deskmate.services import sql
from deskmate.services.actor import Actor
from deskmate.tickets.questions import questions_in
from deskmate.tickets.queue import Ticket

_SCORED_AT_ONCE = 50  # After a new reward model, a long queue finds its order over several views.


@dataclass(frozen=True)
class WaitingEntry:
    id: int
    question: str
    """The start of the newest question that waits."""
    is_personal: bool
    is_direct: bool
    claimed_by: int | None


@dataclass(frozen=True)
class WaitingList:
    ids: list[int]
    order: str
    """Describes the order of `ids` to staff."""

    async def entries(self, connection: Connection, places: range) -> list[WaitingEntry]:
        rows = await sql.waiting_entries(connection, ids=self.ids[places.start : places.stop])
        return [WaitingEntry(**row) for row in rows]

    async def next_for(self, connection: Connection, person_id: int, after: int | None = None) -> int | None:
        """The next ticket that no colleague has claimed, going round to the first. Failing that, simply the next."""
        place = self.ids.index(after) if after is not None and after in self.ids else -1
        others = [*self.ids[place + 1 :], *self.ids[: max(place, 0)]]
        taken = set(await sql.claimed_by_others(connection, person_id=person_id))
        return next((one for one in others if one not in taken), others[0] if others else None)


async def waiting_list(connection: Connection, app: App, actor: Actor, course_id: int) -> WaitingList:
    """Only instructors get the personal tickets.

    Once the course has a reward model, the answers that it scores lowest come first, since a wrong answer that
    students were given is more pressing than no answer.
    """
    await actor.require_staff(connection, course_id)
    if model := await app.registry.newest(connection, course_id, Kind.REWARD):
        await _score(connection, app, course_id, model)
    ids = await sql.waiting_ids(
        connection,
        course_id=course_id,
        model_id=model.id if model else None,
        personal_too=await actor.is_instructor(connection, course_id),
    )
    return WaitingList(ids, "my most doubtful answers first" if model else "oldest first")


async def _score(connection: Connection, app: App, course_id: int, model: Model) -> None:
    rows = await sql.unscored_tickets(connection, course_id=course_id, model_id=model.id, most=_SCORED_AT_ONCE)
    given = {
        row["id"]: (gist(asked.question.text), asked.answer.text or asked.answer.quote)
        for row in rows
        for asked in await questions_in(connection, Ticket(**row), 1)
        if asked.was_answered
    }
    rewards = {}
    if given:
        scores = await app.encoders.tuned(model.path).run(list(given.values()))
        rewards = {ticket_id: float(reward) for ticket_id, [reward] in zip(given, scores, strict=True)}
    for row in rows:
        await sql.keep_reward(connection, id=row["id"], model_id=model.id, reward=rewards.get(row["id"]))
