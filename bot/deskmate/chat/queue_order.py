"""The order in which staff are shown their queue."""

import math

from deskmate.answering.follow_up import gist
from deskmate.chat.desk import Desk
from deskmate.db.pool import Connection
from deskmate.inference.registry import Kind
from deskmate.services.ticket_questions import TicketQuestion, questions_in
from deskmate.tickets import queue
from deskmate.tickets.queue import Ticket


async def queue_for(
    desk: Desk, connection: Connection, course_id: int, *, is_instructor: bool
) -> tuple[list[tuple[Ticket, TicketQuestion | None]], str]:
    """The open tickets, each with its first case, and the name of their order.

    A wrong answer that students have been given is more pressing than none.
    """
    rows = [
        (ticket, next(iter(await questions_in(connection, ticket, 1)), None))
        for ticket in await queue.open_tickets(connection, course_id)
        if is_instructor or not ticket.is_personal
    ]
    if not (model := await desk.registry.newest(connection, course_id, Kind.REWARD)):
        return rows, "oldest first"
    given = {t.id: (gist(c.question.text), c.answer.text or c.answer.quote) for t, c in rows if c and c.was_answered}
    scores = await desk.encoders.tuned(model.path).run(list(given.values()))
    rewards = {ticket_id: float(reward) for ticket_id, [reward] in zip(given, scores, strict=True)}
    return sorted(rows, key=lambda row: rewards.get(row[0].id, math.inf)), "my most doubtful answers first"
