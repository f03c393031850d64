"""Takes a message or a person out of the database, and what the bot said of them out of the chat."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from deskmate.answering.reuse import keep_fingerprints
from deskmate.courses.erasures import note_erasure
from deskmate.db.pool import Connection, fetch_all, fetch_value
from deskmate.delivery import inbox
from deskmate.delivery.inbox import MessageKind, Received
from deskmate.inference.registry import forget_person
from deskmate.messages import Identity
from deskmate.tickets import queue
from deskmate.tickets.referrals import after_leaving

if TYPE_CHECKING:
    from deskmate.app import App


async def erase_questions(
    app: "App", connection: Connection, question_ids: Sequence[int | None], heir: int | None = None
) -> None:
    """With their answers, ratings and referrals. The `heir` takes over the requests for staff that are waiting."""
    if not (ids := [question_id for question_id in question_ids if question_id]):
        return
    for row in await fetch_all(
        connection, "SELECT DISTINCT course_id FROM questions WHERE id = ANY(%s) ORDER BY 1", [ids]
    ):
        await queue.lock_queue(connection, row["course_id"])
    left = await queue.tickets_on(connection, ids)
    await keep_fingerprints(connection, left)
    if heir:
        await connection.execute(
            """UPDATE referrals SET question_id = %s, ticket_id = NULL
               WHERE question_id = ANY(%s) AND cause = 'asked' AND is_waiting""",
            [heir, ids],
        )
    await app.outbox.withdraw(
        connection, "kind = 'source' AND inbox_id IN (SELECT id FROM inbox WHERE question_id = ANY(%s))", ids
    )
    await connection.execute("DELETE FROM questions WHERE id = ANY(%s)", [ids])
    await after_leaving(app.outbox, connection, left)


async def erase_messages(app: "App", connection: Connection, messages: Sequence[Received]) -> None:
    for message in messages:
        await inbox.blank(connection, message.id, for_good=True)
    await app.outbox.withdraw(connection, "inbox_id = ANY(%s)", [message.id for message in messages])
    await erase_questions(app, connection, [message.question_id for message in messages])


async def forget(app: "App", person: Identity) -> tuple[int | None, list[str], list[str]]:
    """How many questions went (None for a stranger), the plugins that failed to erase, and the models withdrawn."""
    async with app.pool.connection() as connection:
        withdrawn = [model.name for model in await app.registry.taught_by(connection, person)]
        count = await erase_person(app, connection, person)
        if count is not None:
            await note_erasure(connection, app.settings.home, person)
    for training_set in app.registry.folder.glob("*/job.json") if count is not None else ():
        training_set.unlink(missing_ok=True)  # Of a job that runs, or was killed.
    return count, await app.plugins.erased(person), withdrawn


async def erase_person(app: "App", connection: Connection, person: Identity) -> int | None:
    """What they gave a course as staff stays."""
    key = person.platform, person.user
    messages = await inbox.find(connection, "platform = %s AND author = %s", *key)
    query = "SELECT person_id FROM identities WHERE platform = %s AND platform_user = %s"
    person_id = await fetch_value(connection, query, key)
    if not (person_id or messages):
        return None
    count: int = await fetch_value(connection, "SELECT count(*) FROM questions WHERE person_id = %s", [person_id])
    touched = await fetch_all(
        connection,
        """SELECT id FROM tickets WHERE %(id)s IN (person_id, claimed_by)
           UNION SELECT ticket_id FROM referrals WHERE person_id = %(id)s AND ticket_id IS NOT NULL
           UNION SELECT ticket_id FROM rulings WHERE person_id = %(id)s""",
        {"id": person_id},
    )
    ticket_ids = [row["id"] for row in touched]
    await keep_fingerprints(connection, ticket_ids)
    await app.outbox.refresh(connection, "ticket_id = ANY(%s)", ticket_ids)
    await app.outbox.withdraw(connection, "platform = %s AND recipient = %s", *key)
    # Taking a post down needs no name.
    query = "UPDATE outbox SET recipient = NULL, key = 'erased:' || id WHERE platform = %s AND recipient = %s"
    await connection.execute(query, key)
    await connection.execute("DELETE FROM lessons WHERE rater = %s", [person.id])
    await erase_messages(app, connection, [message for message in messages if message.kind == MessageKind.QUESTION])
    for message in (message for message in messages if message.kind != MessageKind.QUESTION):
        await inbox.blank(connection, message.id, for_good=False)
    await forget_person(connection, person_id)
    await connection.execute("DELETE FROM people WHERE id = %s", [person_id])
    await after_leaving(app.outbox, connection, ticket_ids)
    return count
