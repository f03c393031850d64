"""The staff's queue. A referral puts a question before staff, and a ticket holds the referrals of like questions."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from deskmate.errors import DeskmateError
from deskmate.store.database import Connection, fetch_all, fetch_one, fetch_value

MAX_WAITING_REFERRALS = 30  # Of one person.
MAX_REMINDERS = 5


class Cause(StrEnum):
    ASKED = "asked"
    NOT_FOUND = "not_found"
    THUMBS_DOWN = "thumbs_down"
    DRAFT = "draft"


@dataclass(frozen=True)
class Referral:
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

    @property
    def is_personal(self) -> bool:
        return self.person_id is not None

    @property
    def is_open(self) -> bool:
        return self.raised_at is not None


async def lock_queue(connection: Connection, course_id: int | None) -> None:
    """Before any change. Or a question could join a ticket as it is settled, or a personal comment a public one."""
    await connection.execute("SELECT pg_advisory_xact_lock(hashtextextended('queue', %s))", [course_id or 0])


async def refer(
    connection: Connection, question_id: int, person_id: int, cause: Cause, comment: str = "", is_personal: bool = False
) -> None:
    """It has yet to be filed. A comment that `is_personal` takes it out of its ticket at once."""
    waiting = await fetch_value(
        connection,
        "SELECT count(*) FROM referrals WHERE person_id = %s AND is_waiting AND question_id <> %s",
        [person_id, question_id],
    )
    if waiting >= MAX_WAITING_REFERRALS:
        raise DeskmateError(f"{waiting} of your questions are waiting for staff. Send this one when they have replied.")
    await connection.execute(
        """INSERT INTO referrals (question_id, person_id, cause, comment, is_personal) VALUES (%s, %s, %s, %s, %s)
           ON CONFLICT (question_id, person_id, cause) DO UPDATE SET is_waiting = true,
               ticket_id = CASE WHEN NOT excluded.is_personal THEN referrals.ticket_id END,
               is_personal = referrals.is_personal OR excluded.is_personal,
               comment = coalesce(nullif(excluded.comment, ''), referrals.comment)""",
        [question_id, person_id, cause, comment, is_personal],
    )


async def load_referral(connection: Connection, referral_id: int) -> Referral | None:
    row = await fetch_one(connection, "SELECT * FROM referrals WHERE id = %s", [referral_id])
    return Referral(**row) if row else None


async def referrals_in(connection: Connection, ticket_id: int) -> list[Referral]:
    query = "SELECT * FROM referrals WHERE ticket_id = %s ORDER BY question_id, id"
    return [Referral(**row) for row in await fetch_all(connection, query, [ticket_id])]


async def tickets_on(connection: Connection, question_ids: list[int]) -> list[int]:
    query = "SELECT ticket_id FROM referrals WHERE question_id = ANY(%s)"
    return sorted({row["ticket_id"] for row in await fetch_all(connection, query, [question_ids]) if row["ticket_id"]})


async def load_ticket(connection: Connection, ticket_id: int | None) -> Ticket | None:
    row = await fetch_one(connection, "SELECT * FROM tickets WHERE id = %s", [ticket_id])
    return Ticket(**row) if row else None


async def open_tickets(connection: Connection, course_id: int) -> list[Ticket]:
    query = "SELECT * FROM tickets WHERE course_id = %s AND raised_at IS NOT NULL ORDER BY id"
    return [Ticket(**row) for row in await fetch_all(connection, query, [course_id])]


async def new_ticket(connection: Connection, course_id: int, person_id: int | None, *, stands_apart: bool) -> int:
    """One that `stands_apart` is joined by no other question, and its answer is not reused unless staff say so."""
    query = "INSERT INTO tickets (course_id, person_id, is_reusable) VALUES (%s, %s, %s) RETURNING id"
    ticket_id: int = await fetch_value(connection, query, [course_id, person_id, False if stands_apart else None])
    return ticket_id


async def file_under(connection: Connection, referral_id: int, ticket_id: int) -> None:
    """Opens the ticket again if it was settled."""
    await connection.execute(
        """UPDATE tickets SET raised_at = now(), reminders = 0, round = round + 1, claimed_by = NULL
           WHERE id = %s AND raised_at IS NULL""",
        [ticket_id],
    )
    await connection.execute("UPDATE referrals SET ticket_id = %s WHERE id = %s", [ticket_id, referral_id])


async def close(connection: Connection, ticket_id: int) -> None:
    await connection.execute("UPDATE tickets SET raised_at = NULL, claimed_by = NULL WHERE id = %s", [ticket_id])
    await connection.execute("UPDATE referrals SET is_waiting = false WHERE ticket_id = %s", [ticket_id])


async def tidy(connection: Connection, ticket_id: int) -> None:
    """After referrals have left it. What staff answered stays as long as somebody has been given it."""
    await connection.execute(
        """WITH gone AS (
               DELETE FROM tickets WHERE id = %(id)s AND NOT EXISTS (SELECT FROM referrals WHERE ticket_id = %(id)s)
                   AND NOT EXISTS (SELECT FROM rulings WHERE ticket_id = %(id)s AND (
                       EXISTS (SELECT FROM answers WHERE ruling_id = rulings.id)
                       OR EXISTS (SELECT FROM outbox WHERE ruling_id = rulings.id AND NOT is_withdrawn)))
               RETURNING id)
           UPDATE tickets SET raised_at = NULL WHERE id = %(id)s AND NOT EXISTS (SELECT FROM gone)
               AND NOT EXISTS (SELECT FROM referrals WHERE ticket_id = %(id)s AND is_waiting)""",
        {"id": ticket_id},
    )


async def set_claim(connection: Connection, ticket_id: int, person_id: int | None) -> None:
    await connection.execute("UPDATE tickets SET claimed_by = %s WHERE id = %s", [person_id, ticket_id])


async def set_reusable(connection: Connection, ticket_id: int, is_reusable: bool) -> None:
    query = "UPDATE tickets SET is_reusable = %s AND person_id IS NULL WHERE id = %s"
    await connection.execute(query, [is_reusable, ticket_id])


async def raise_overdue(connection: Connection) -> list[int]:
    """Each reminder waits twice as long as the one before, and frees the ticket for others to claim."""
    rows = await fetch_all(
        connection,
        f"""UPDATE tickets SET raised_at = now(), reminders = reminders + 1, round = round + 1, claimed_by = NULL
            FROM courses WHERE courses.id = course_id AND reminders < {MAX_REMINDERS}
              AND raised_at + overdue_hours * 2 ^ reminders * interval '1 hour' < now()
            RETURNING tickets.id""",
    )
    return [row["id"] for row in rows]
