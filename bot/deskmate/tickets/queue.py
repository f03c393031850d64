"""The staff's queue. A referral puts a question before staff, and a ticket holds the referrals of like questions."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from psycopg.types.json import Jsonb

from deskmate.db.pool import Connection, fetch_all, fetch_one, fetch_value
from deskmate.errors import DeskmateError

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
    stands_apart: bool
    settled_at: datetime | None
    settled_by: int | None
    undo: dict[str, Any] | None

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


async def settled_tickets(connection: Connection, course_id: int, places: range, *, personal_too: bool) -> list[Ticket]:
    """Those at these places in the list, which has the latest first."""
    query = """SELECT * FROM tickets WHERE course_id = %s AND raised_at IS NULL AND settled_at IS NOT NULL
               AND (person_id IS NULL OR %s) ORDER BY settled_at DESC, id LIMIT %s OFFSET %s"""
    rows = await fetch_all(connection, query, [course_id, personal_too, len(places), places.start])
    return [Ticket(**row) for row in rows]


async def new_ticket(connection: Connection, course_id: int, person_id: int | None, *, stands_apart: bool) -> int:
    """One that `stands_apart` is joined by no other question, and its answer is not reused unless staff say so."""
    query = "INSERT INTO tickets (course_id, person_id, stands_apart, is_reusable) VALUES (%s, %s, %s, %s) RETURNING id"
    ticket_id: int = await fetch_value(
        connection, query, [course_id, person_id, stands_apart, False if stands_apart else None]
    )
    return ticket_id


async def file_under(connection: Connection, referral_id: int, ticket_id: int) -> None:
    """Opens the ticket again if it was settled."""
    await connection.execute(
        """UPDATE tickets SET raised_at = now(), reminders = 0, round = round + 1, claimed_by = NULL, undo = NULL
           WHERE id = %s AND raised_at IS NULL""",
        [ticket_id],
    )
    await connection.execute("UPDATE referrals SET ticket_id = %s WHERE id = %s", [ticket_id, referral_id])


async def split_off_waiting(connection: Connection, ticket: Ticket) -> Ticket:
    """Moves those who wait to a new ticket, and leaves this one settled as it was before they came."""
    query = "INSERT INTO tickets (course_id) VALUES (%s) RETURNING *"
    [row] = await fetch_all(connection, query, [ticket.course_id])
    query = "UPDATE referrals SET ticket_id = %s WHERE ticket_id = %s AND is_waiting"
    await connection.execute(query, [row["id"], ticket.id])
    await connection.execute("UPDATE tickets SET raised_at = NULL, claimed_by = NULL WHERE id = %s", [ticket.id])
    return Ticket(**row)


async def settle(
    connection: Connection, before: Ticket, person_id: int, ruling_id: int | None = None, **overruled: list[int]
) -> None:
    """Closes the ticket, and notes for `unsettle` its state `before` and the `answers` and `rulings` overruled."""
    query = "UPDATE referrals SET is_waiting = false WHERE ticket_id = %s AND is_waiting RETURNING id"
    undo = {
        "referrals": [row["id"] for row in await fetch_all(connection, query, [before.id])],
        "ruling_id": ruling_id,
        "is_reusable": before.is_reusable,
        "stands_apart": before.stands_apart,
        **{"answers": [], "rulings": [], **overruled},
    }
    await connection.execute(
        """UPDATE tickets SET raised_at = NULL, claimed_by = NULL, settled_at = now(), settled_by = %s, undo = %s
           WHERE id = %s""",
        [person_id, Jsonb(undo), before.id],
    )


async def note_overruled(connection: Connection, ticket: Ticket, answer_ids: list[int]) -> None:
    """Adds answers that the ticket's last ruling overruled later, so that undoing the ruling restores them too."""
    query = "UPDATE tickets SET undo = jsonb_set(undo, '{answers}', undo -> 'answers' || %s) WHERE id = %s"
    await connection.execute(query, [Jsonb(answer_ids), ticket.id])


async def unsettle(connection: Connection, ticket: Ticket) -> None:
    """Puts the ticket back as it was before `settle`, and deletes the ruling that was made then."""
    for statement in (
        "DELETE FROM rulings WHERE id = %(ruling_id)s",
        "UPDATE rulings SET is_overruled = false WHERE id = ANY(%(rulings)s)",
        "UPDATE answers SET is_overruled = false WHERE id = ANY(%(answers)s)",
        "UPDATE referrals SET is_waiting = true WHERE id = ANY(%(referrals)s) AND ticket_id = %(id)s",
        """DELETE FROM ruled_questions
           WHERE ticket_id = %(id)s AND NOT EXISTS (SELECT FROM rulings WHERE ticket_id = %(id)s)""",
        """UPDATE tickets SET undo = NULL, is_reusable = %(is_reusable)s, stands_apart = %(stands_apart)s,
               raised_at = (SELECT now() FROM referrals WHERE ticket_id = %(id)s AND is_waiting LIMIT 1),
               (settled_at, settled_by) = (
                   SELECT ruled_at, person_id FROM rulings WHERE ticket_id = %(id)s ORDER BY id DESC LIMIT 1)
           WHERE id = %(id)s""",
    ):
        await connection.execute(statement, {**(ticket.undo or {}), "id": ticket.id})


async def tidy(connection: Connection, ticket_id: int) -> None:
    """Deletes or closes a ticket that referrals have left.

    A correction or retraction that is reused stays for good. Any other ruling stays as long as somebody has it.
    """
    await connection.execute(
        """WITH gone AS (
               DELETE FROM tickets WHERE id = %(id)s AND NOT EXISTS (SELECT FROM referrals WHERE ticket_id = %(id)s)
                   AND NOT EXISTS (SELECT FROM rulings WHERE ticket_id = %(id)s AND (
                       (is_reusable AND kind <> 'approved'
                        AND EXISTS (SELECT FROM ruled_questions WHERE ticket_id = %(id)s))
                       OR EXISTS (SELECT FROM answers WHERE ruling_id = rulings.id)
                       OR EXISTS (SELECT FROM outbox WHERE ruling_id = rulings.id AND NOT is_withdrawn)))
               RETURNING id)
           UPDATE tickets SET raised_at = NULL WHERE id = %(id)s AND NOT EXISTS (SELECT FROM gone)
               AND NOT EXISTS (SELECT FROM referrals WHERE ticket_id = %(id)s AND is_waiting)""",
        {"id": ticket_id},
    )


async def set_claim(connection: Connection, ticket_id: int, person_id: int | None) -> None:
    await connection.execute("UPDATE tickets SET claimed_by = %s WHERE id = %s", [person_id, ticket_id])


async def set_reusable(connection: Connection, ticket_id: int, is_reusable: bool, *, is_chosen: bool) -> None:
    """If staff have chosen against reuse, that also holds for their later answers on this ticket."""
    await connection.execute(
        """UPDATE tickets SET is_reusable = %(is_reusable)s AND person_id IS NULL,
               stands_apart = CASE WHEN %(is_chosen)s THEN NOT %(is_reusable)s ELSE stands_apart END
           WHERE id = %(id)s""",
        {"id": ticket_id, "is_reusable": is_reusable, "is_chosen": is_chosen},
    )


async def unsent_answer(connection: Connection, ticket_id: int, person_id: int) -> str:
    query = "SELECT text FROM unsent_answers WHERE ticket_id = %s AND person_id = %s"
    return await fetch_value(connection, query, [ticket_id, person_id]) or ""


async def set_unsent_answer(connection: Connection, ticket_id: int, person_id: int, text: str) -> None:
    """An empty text only deletes the earlier one."""
    key = [ticket_id, person_id]
    await connection.execute("DELETE FROM unsent_answers WHERE ticket_id = %s AND person_id = %s", key)
    if text:
        await connection.execute("INSERT INTO unsent_answers VALUES (%s, %s, %s)", [*key, text])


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
