"""The first step for every message: decides whether it is a question, an upload or an announcement, and stores it.

This must take less than the three seconds that Slack allows. A message that cannot be for the bot is never stored.
"""

from dataclasses import replace

import psycopg

from deskmate.app import App
from deskmate.chat import sql
from deskmate.courses.channels import Binding, Mode, Purpose
from deskmate.courses.staff import courses_run_by
from deskmate.db.pool import Connection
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
    except psycopg.OperationalError:
        # Discord never resends, and a full disk can outlast Slack's resends, so catch_up.py must fetch it again.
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
        if kind == MessageKind.ANNOUNCEMENT and message.forwarded_from:
            message = replace(message, written_at=message.forwarded_from)  # Its "tomorrow" counts from then.
        if not kind or not (received := await inbox.store(connection, message, kind)):
            return
        others = await sql.other_questions(connection, **vars(received))
        # The more that somebody asks at once, the lower their priority, so that they hold up nobody else.
        waiting, priority = others["waiting"], -others["recent"]
        if waiting >= MAX_WAITING and received.kind == MessageKind.QUESTION:
            refusal = f"You have {waiting} questions waiting. Please ask this one again when they are answered."
        await inbox.update(
            connection,
            received,
            course_id=binding.course_id if binding else received.course_id,
            refusal=refusal,
            is_draft=bool(binding and binding.mode == Mode.DRAFTS and not is_staff),
            priority=priority,
        )
        await app.jobs.defer_for(connection, _first_step(received), replace(received, priority=priority))


async def message_deleted(app: App, platform: str, channel: str, message: str) -> None:
    async with app.pool.connection() as connection:
        received = await inbox.mark_deleted(connection, platform, channel, message)
        if received.kind == MessageKind.QUESTION:
            await erase_messages(app, connection, [received])
        else:
            await app.jobs.defer_for(connection, _first_step(received), received)


async def thread_deleted(app: App, platform: str, channel: str) -> None:
    messages = await app.pool.run(inbox.find, platform=platform, channel=channel)
    for message in messages:
        await message_deleted(app, platform, channel, message.message)


def _first_step(message: Received) -> str:
    if message.kind == MessageKind.QUESTION:
        return Queue.ROUTE.on(message.platform) if message.is_direct or message.files else Queue.QUOTE
    return Queue.ANNOUNCE if message.kind == MessageKind.ANNOUNCEMENT else Queue.UPLOAD.on(message.platform)


async def _kind_of(
    connection: Connection, message: Incoming, binding: Binding | None, is_staff: bool
) -> MessageKind | None:
    """None if the message is not for the bot. questions.py looks more closely at a question without a mention."""
    place = {"platform": message.author.platform, "thread": message.thread}
    if not binding:
        is_upload = is_staff and message.files and "?" not in message.text and not message.is_in_thread
        return MessageKind.UPLOAD if is_upload else MessageKind.QUESTION if message.is_addressed else None
    if binding.purpose == Purpose.STAFF and message.files:
        is_dropped = not message.is_in_thread and not message.is_for_others
        if "?" not in message.text if message.is_addressed else is_dropped:
            return MessageKind.UPLOAD
    asks_us = message.is_addressed and message.text.rstrip().endswith("?")
    if is_staff and binding.purpose == Purpose.ANNOUNCEMENTS and not (message.is_in_thread or asks_us):
        await sql.note_staff_thread(connection, **place)
        return MessageKind.ANNOUNCEMENT
    if message.is_addressed:
        return MessageKind.QUESTION
    listens = binding.purpose == Purpose.QUESTIONS and binding.mode != Mode.MENTIONS
    askers = set(await sql.thread_askers(connection, **place) if message.is_in_thread or message.revision else ())
    if is_staff and askers != {message.author.user}:
        if askers or listens:  # Once staff join a thread, the bot speaks there only when it is mentioned.
            await sql.note_staff_thread(connection, **place)
        return None
    if message.is_for_others or not (message.text.strip() or (message.files and askers)):
        return None
    return MessageKind.QUESTION if askers or listens else None
