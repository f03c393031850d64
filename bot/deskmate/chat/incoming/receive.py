"""Sorts what a platform heard, within the three seconds that Slack allows. What is not for the bot is not stored."""

import psycopg

from deskmate.app import App
from deskmate.courses.channels import Binding, Mode, Purpose
from deskmate.courses.staff import courses_run_by
from deskmate.db.pool import Connection, fetch_all, fetch_value
from deskmate.delivery import inbox
from deskmate.delivery.inbox import MessageKind, Received
from deskmate.delivery.jobs import Queue
from deskmate.delivery.platform import Incoming
from deskmate.errors import DeskmateError
from deskmate.services.erasure import erase_messages

MAX_WAITING = 50  # Questions of one person.


async def message_arrived(app: App, message: Incoming) -> None:
    """Takes a new message, an edit or a resend."""
    try:
        await _store(app, message)
    except psycopg.OperationalError:  # A full disk can outlast Slack's resends, and Discord has none.
        app.unstored_on.add(message.author.platform)
        raise


async def _store(app: App, message: Incoming) -> None:
    async with app.pool.connection() as connection:
        binding, refusal = None, None
        try:
            if message.home_channel:
                binding = await app.channels.in_effect(connection, message.author.platform, message.home_channel)
        except DeskmateError as error:
            refusal = str(error)
        runs = await courses_run_by(connection, message.author)
        is_staff = binding.course_id in runs if binding else bool(runs) and not message.home_channel
        kind = await _kind_of(connection, message, binding, is_staff)
        if not kind or not (received := await inbox.store(connection, message, kind)):
            return
        waiting, recent = await _load_from(connection, received)
        if waiting >= MAX_WAITING and received.kind == MessageKind.QUESTION:
            refusal = f"You have {waiting} questions waiting. Please ask this one again when they are answered."
        await inbox.update(
            connection,
            received,
            course_id=binding.course_id if binding else received.course_id,
            refusal=refusal,
            is_draft=bool(binding and binding.mode == Mode.DRAFTS and not is_staff),
            priority=-recent,
        )
        priority = -recent if received.kind == MessageKind.QUESTION else 0
        step = _first_step(received)
        await app.jobs.defer(connection, step, received.id, in_turn_with=received.line, priority=priority)


async def message_deleted(app: App, platform: str, channel: str, message: str) -> None:
    async with app.pool.connection() as connection:
        received = await inbox.mark_deleted(connection, platform, channel, message)
        if received.kind == MessageKind.QUESTION:
            await erase_messages(app, connection, [received])
        else:
            await app.jobs.defer(connection, _first_step(received), received.id, in_turn_with=received.line)


async def thread_deleted(app: App, platform: str, channel: str) -> None:
    """A thread was deleted with all that was in it."""
    async with app.pool.connection() as connection:
        messages = await inbox.find(connection, "platform = %s AND channel = %s", platform, channel)
    for message in messages:
        await message_deleted(app, platform, channel, message.message)


def _first_step(message: Received) -> str:
    if message.kind == MessageKind.QUESTION:
        return Queue.ROUTE.on(message.platform) if message.is_direct or message.files else Queue.QUOTE
    return Queue.ANNOUNCE if message.kind == MessageKind.ANNOUNCEMENT else Queue.UPLOAD.on(message.platform)


async def _kind_of(
    connection: Connection, message: Incoming, binding: Binding | None, is_staff: bool
) -> MessageKind | None:
    """None if the bot has nothing to do with it. A question that is not addressed may yet turn out to be chatter."""
    if not binding:
        is_upload = is_staff and message.files and "?" not in message.text and not message.is_in_thread
        return MessageKind.UPLOAD if is_upload else MessageKind.QUESTION if message.is_addressed else None
    if binding.purpose == Purpose.STAFF and message.files:
        is_dropped = not message.is_in_thread and not message.is_for_others
        if "?" not in message.text if message.is_addressed else is_dropped:
            return MessageKind.UPLOAD
    asks_us = message.is_addressed and message.text.rstrip().endswith("?")
    if is_staff and binding.purpose == Purpose.ANNOUNCEMENTS and not (message.is_in_thread or asks_us):
        await _note_staff_in(connection, message)
        return MessageKind.ANNOUNCEMENT
    if message.is_addressed:
        return MessageKind.QUESTION
    listens = binding.purpose == Purpose.QUESTIONS and binding.mode != Mode.MENTIONS
    askers = await _askers_in(connection, message) if message.is_in_thread or message.revision else set()
    if is_staff and askers != {message.author.user}:
        if askers or listens:
            await _note_staff_in(connection, message)
        return None
    if message.is_for_others or not (message.text.strip() or (message.files and askers)):
        return None
    return MessageKind.QUESTION if askers or listens else None


async def _askers_in(connection: Connection, message: Incoming) -> set[str]:
    query = "SELECT array_agg(DISTINCT author) FROM inbox WHERE platform = %s AND thread = %s AND kind = 'question'"
    return set(await fetch_value(connection, query, [message.author.platform, message.thread]) or ()) - {None}


async def _note_staff_in(connection: Connection, message: Incoming) -> None:
    query = "INSERT INTO staff_threads VALUES (%s, %s) ON CONFLICT DO NOTHING"
    await connection.execute(query, [message.author.platform, message.thread])


async def _load_from(connection: Connection, message: Received) -> tuple[int, int]:
    """How many other questions of its author are unanswered, and how many are that or less than a minute old."""
    [row] = await fetch_all(
        connection,
        """SELECT count(*) FILTER (WHERE is_waiting) AS waiting,
                  count(*) FILTER (WHERE is_waiting OR received_at > now() - interval '1 minute') AS recent
           FROM inbox LEFT JOIN answers USING (question_id),
                LATERAL (SELECT inbox.text IS NOT NULL OR question_id IS NOT NULL AND total_s IS NULL) _ (is_waiting)
           WHERE platform = %s AND author = %s AND inbox.id <> %s AND kind = 'question'
             AND received_at > now() - interval '1 hour'""",
        [message.platform, message.author, message.id],
    )
    return row["waiting"], row["recent"]
