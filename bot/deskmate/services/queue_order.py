"""The order in which staff are shown their queue."""

import math
from typing import TYPE_CHECKING

from deskmate.answering.follow_up import gist
from deskmate.db.pool import Connection
from deskmate.inference.registry import Kind
from deskmate.tickets import queue
from deskmate.tickets.questions import TicketQuestion, questions_in
from deskmate.tickets.queue import Ticket

if TYPE_CHECKING:
    from deskmate.app import App


async def queue_for(
    app: "App", connection: Connection, course_id: int, *, is_instructor: bool
) -> tuple[list[tuple[Ticket, TicketQuestion | None]], str]:
    """The open tickets, each with its first question, and a description of their order.

    Once the course has a reward model, the answers that it scores lowest come first, since a wrong answer that
    students were given is more pressing than no answer.
    """
    rows = [
        (ticket, next(iter(await questions_in(connection, ticket, 1)), None))
        for ticket in await queue.open_tickets(connection, course_id)
        if is_instructor or not ticket.is_personal
    ]
    if not (model := await app.registry.newest(connection, course_id, Kind.REWARD)):
        return rows, "oldest first"
    given = {t.id: (gist(c.question.text), c.answer.text or c.answer.quote) for t, c in rows if c and c.was_answered}
    scores = await app.encoders.tuned(model.path).run(list(given.values()))
    rewards = {ticket_id: float(reward) for ticket_id, [reward] in zip(given, scores, strict=True)}
    return sorted(rows, key=lambda row: rewards.get(row[0].id, math.inf)), "my most doubtful answers first"
