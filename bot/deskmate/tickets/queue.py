"""Tickets and their states. A ticket is open while referrals wait in it, and staff settle it."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from deskmate.db.pool import Connection
from deskmate.tickets import sql

MAX_REMINDERS = 5


class Cause(StrEnum):
    ASKED = "asked"
    NOT_FOUND = "not_found"
    THUMBS_DOWN = "thumbs_down"
    DRAFT = "draft"


@dataclass(frozen=True)
class Referral:
    """One reason why a question is before staff. migrations/0004_desk.sql describes these fields, and the ticket's."""

    id: int
    question_id: int
    person_id: int
    cause: str
    comment: str
    is_personal: bool
    ticket_id: int | None
    is_waiting: bool


@dataclass(frozen=True)
class Ticket:
    id: int
    course_id: int
    person_id: int | None
    claimed_by: int | None
    raised_at: datetime | None
    reminders: int
    round: int
    is_reusable: bool | None
    stands_apart: bool
    """No other question joins the ticket, and its answer is not reused unless staff choose that."""
    settled_at: datetime | None
    settled_by: int | None
    undo: dict[str, Any] | None
    taught_question: str | None
    """Set if staff wrote the question themselves."""
    lesson_id: int | None

    @property
    def is_personal(self) -> bool:
        return self.person_id is not None

    @property
    def is_open(self) -> bool:
        return self.raised_at is not None


async def lock_queue(connection: Connection, course_id: int | None) -> None:
    """Every change starts with this lock. Without it, a question could join a ticket just as staff settle that."""
    await sql.lock_queue(connection, course_id=course_id or 0)


async def referrals_in(connection: Connection, ticket_id: int) -> list[Referral]:
    return [Referral(**row) for row in await sql.referrals_in(connection, ticket_id=ticket_id)]


async def referrals_of(connection: Connection, *question_ids: int | None) -> list[Referral]:
    return [Referral(**row) for row in await sql.referrals_of(connection, question_ids=list(question_ids))]


async def tickets_on(connection: Connection, question_ids: list[int]) -> list[int]:
    return sorted({one.ticket_id for one in await referrals_of(connection, *question_ids) if one.ticket_id})


async def load_ticket(connection: Connection, ticket_id: int | None) -> Ticket | None:
    row = await sql.ticket(connection, id=ticket_id)
    return Ticket(**row) if row else None


async def open_tickets(connection: Connection, course_id: int) -> list[Ticket]:
    return [Ticket(**row) for row in await sql.open_tickets(connection, course_id=course_id)]


async def settled_tickets(connection: Connection, course_id: int, places: range, *, personal_too: bool) -> list[Ticket]:
    """One page of the settled tickets, the latest first."""
    page = {"count": len(places), "skip": places.start, "personal_too": personal_too}
    return [Ticket(**row) for row in await sql.settled_tickets(connection, course_id=course_id, **page)]


async def unsent_answer(connection: Connection, ticket_id: int, person_id: int) -> str:
    return await sql.unsent_answer(connection, ticket_id=ticket_id, person_id=person_id) or ""


async def raise_overdue(connection: Connection) -> list[int]:
    """Returns the tickets that are due for a reminder, and ends their claims. Each wait is twice the one before."""
    return [row["id"] for row in await sql.raise_overdue(connection, most=MAX_REMINDERS)]
