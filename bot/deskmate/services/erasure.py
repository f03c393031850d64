"""Erases messages, people and expired chats from the database, and the bot's replies to erased ones from chat."""

from collections.abc import Sequence

from deskmate.answering.reuse import keep_fingerprints
from deskmate.app import App
from deskmate.courses.erasures import note_erasure
from deskmate.db.pool import Connection
from deskmate.delivery import inbox
from deskmate.delivery.inbox import MessageKind, Received
from deskmate.delivery.outbox import PostKind
from deskmate.inference.registry import forget_person
from deskmate.messages import Identity
from deskmate.services import sql
from deskmate.services.insights import update_tallies
from deskmate.tickets import queue
from deskmate.tickets.referrals import tidy_tickets

_EXPIRED_AT_ONCE = 5000


async def erase_questions(
    app: App, connection: Connection, question_ids: Sequence[int | None], successor: int | None = None
) -> None:
    """Deletes questions with their answers, ratings and referrals.

    When a question is edited, `successor` is its new version, which takes over the waiting requests for staff.
    """
    if not (ids := [question_id for question_id in question_ids if question_id]):
        return
    for course_id in await sql.courses_of_questions(connection, ids=ids):
        await queue.lock_queue(connection, course_id)
    tickets = await queue.tickets_on(connection, ids)
    await keep_fingerprints(connection, tickets)
    if successor:
        await sql.move_waiting_referrals(connection, ids=ids, successor=successor)
    messages = await inbox.find(connection, question_id=ids)
    await app.outbox.withdraw(connection, kind=PostKind.SOURCE, inbox_id=[message.id for message in messages])
    await sql.delete_questions(connection, ids=ids)
    await tidy_tickets(app.outbox, connection, tickets)


async def erase_messages(app: App, connection: Connection, messages: Sequence[Received]) -> None:
    for message in messages:
        await inbox.blank(connection, message.id, for_good=True)
    await app.outbox.withdraw(connection, inbox_id=[message.id for message in messages])
    await erase_questions(app, connection, [message.question_id for message in messages])


async def forget(app: App, person: Identity) -> tuple[int | None, list[str], list[str]]:
    """Erases a person from the database, the plugins and the trained models.

    Returns the number of their questions (None if nothing was stored), the plugins that failed to erase them, and the
    models that were withdrawn for having learnt from them.
    """
    async with app.pool.connection() as connection:
        withdrawn = [model.name for model in await app.registry.taught_by(connection, person)]
        count = await erase_person(app, connection, person)
        if count is not None:
            await note_erasure(connection, app.settings.home, person)
    for training_set in app.registry.folder.glob("*/job.json") if count is not None else ():
        training_set.unlink(missing_ok=True)  # A training job that is running or was killed holds their text.
    return count, await app.plugins.erased(person), withdrawn


async def erase_person(app: App, connection: Connection, person: Identity) -> int | None:
    """Returns the number of their questions, or None for a stranger. Their documents and rulings as staff stay."""
    messages = await inbox.find(connection, platform=person.platform, author=person.user)
    stored = await sql.person_to_erase(connection, **vars(person))
    if not (stored or messages):
        return None
    person_id, count, ticket_ids = stored.values() if stored else (None, 0, [])
    await keep_fingerprints(connection, ticket_ids)
    await app.outbox.refresh(connection, ticket_id=ticket_ids)
    await app.outbox.withdraw(connection, platform=person.platform, recipient=person.user)
    await sql.erase_mentions_of_person(connection, **vars(person), rater=person.id)
    await erase_messages(app, connection, [message for message in messages if message.kind == MessageKind.QUESTION])
    for message in (message for message in messages if message.kind != MessageKind.QUESTION):
        await inbox.blank(connection, message.id, for_good=False)
    await forget_person(connection, person_id)
    await sql.delete_person(connection, id=person_id)
    await tidy_tickets(app.outbox, connection, ticket_ids)
    return int(count)


async def expire_chats(app: App, connection: Connection) -> None:
    """Deletes what is older than the setting keep_days. The counts in the insights and the posts in chat stay."""
    await sql.purge_blanks(connection)
    if not (days := app.settings.keep_days):
        return
    rows = await sql.expired_questions(connection, days=days, most=_EXPIRED_AT_ONCE)
    for course_id in sorted({row["course_id"] for row in rows} - {None}):
        await queue.lock_queue(connection, course_id)
        await update_tallies(connection, course_id)
    tickets = await queue.tickets_on(connection, ids := [row["id"] for row in rows])
    await keep_fingerprints(connection, tickets)
    await sql.delete_expired_messages(connection, ids=ids, days=days)
    await sql.delete_questions(connection, ids=ids)
    await sql.delete_expired_notices(connection, days=days)
    await tidy_tickets(app.outbox, connection, tickets)
