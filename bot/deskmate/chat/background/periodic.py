"""What the bot does by the clock: reminders, catching up, and mending posts whose sources have gone."""

import asyncio
import logging
import time
from datetime import UTC, datetime, timedelta

from deskmate.app import App
from deskmate.chat.background.redaction import mend_posts
from deskmate.chat.background.training import announce_candidates, defer_due_round
from deskmate.chat.incoming.receive import message_arrived
from deskmate.courses.channels import Purpose
from deskmate.db.pool import fetch_all, fetch_value
from deskmate.delivery import inbox
from deskmate.delivery.platform import Platform
from deskmate.plugins.jobs import defer_due_jobs
from deskmate.services.personal_data import expire_chats
from deskmate.tickets import queue
from deskmate.tickets.notifications import update_card

log = logging.getLogger(__name__)

ROUND_SECONDS = 2
CATCH_UP_DAYS = 3
_OVERLAP = timedelta(minutes=2)  # A connection can be dead for a while before that is noticed.
_ASLEEP_SECONDS = 30
_RETRY_SECONDS = 30
_PURGE_SECONDS = 3600
_SCHEDULE_SECONDS = 20
_IS_RESTORED = """SELECT EXISTS (SELECT FROM outbox WHERE platform = %(platform)s)
                     AND NOT EXISTS (SELECT FROM gateways WHERE platform = %(platform)s AND heard_until IS NOT NULL)"""


async def do_rounds(app: App) -> None:
    """Until cancelled."""
    purged = -float(_PURGE_SECONDS)
    while True:
        async with app.pool.connection() as connection:
            for ticket_id in await queue.raise_overdue(connection):
                await update_card(app.outbox, connection, ticket_id)
            await announce_candidates(app, connection)
        async with app.pool.connection() as connection:
            await mend_posts(app.outbox, connection)
        async with app.pool.connection() as connection:
            if time.monotonic() - purged >= _PURGE_SECONDS:
                purged = time.monotonic()
                await inbox.purge_blanks(connection)
                await expire_chats(app, connection)
        await asyncio.sleep(ROUND_SECONDS)


async def keep_schedule(app: App) -> None:
    """Until cancelled."""
    while True:
        async with app.pool.connection() as connection:
            await defer_due_round(app, connection)
            await defer_due_jobs(connection, app.jobs)
        await asyncio.sleep(_SCHEDULE_SECONDS)


async def keep_up(app: App, platform: Platform) -> None:
    """Until cancelled. Notes how far the bot has heard, and after each gap fetches what was written in it."""
    caught_up_on, noted = None, time.time()
    async with app.pool.connection() as connection:
        is_restored = await fetch_value(connection, _IS_RESTORED, {"platform": platform.name})
    # What was asked between a backup and its restore has been answered, though the inbox no longer shows it.
    earliest = datetime.now(UTC) if is_restored else datetime.min.replace(tzinfo=UTC)
    while True:
        mark, now = platform.connection_mark, datetime.now(UTC)
        if platform.name in app.unstored_on:
            app.unstored_on.remove(platform.name)
            caught_up_on = None
        if mark is not None:
            try:
                if mark != caught_up_on or time.time() - noted > _ASLEEP_SECONDS:
                    await _catch_up(app, platform, earliest)
            except Exception as error:
                log.warning(
                    "Catching up on %s failed, and will be tried again: %s", platform.name, type(error).__name__
                )
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            caught_up_on, noted = mark, time.time()
            async with app.pool.connection() as connection:
                await connection.execute(
                    "INSERT INTO gateways VALUES (%s, %s) ON CONFLICT (platform) DO UPDATE SET heard_until = %s",
                    [platform.name, now, now],
                )
        await asyncio.sleep(ROUND_SECONDS if mark else 0.2)


async def _catch_up(app: App, platform: Platform, earliest: datetime) -> None:
    async with app.pool.connection() as connection:
        heard = await fetch_value(connection, "SELECT heard_until FROM gateways WHERE platform = %s", [platform.name])
        bindings = await app.channels.all_on(connection, platform.name)
        used = await fetch_all(
            connection,
            """SELECT coalesce(home_channel, channel) AS channel FROM inbox WHERE platform = %s AND author IS NOT NULL
               GROUP BY 1 ORDER BY bool_and(home_channel IS NULL), max(id) DESC""",
            [platform.name],
        )
    if not heard:
        return  # What was asked before the bot's first start was not asked of it.
    since = max(earliest, heard - _OVERLAP, datetime.now(UTC) - timedelta(days=CATCH_UP_DAYS))
    # Announcements come first, since they may change the answers.
    announcements = [binding.channel for binding in bindings if binding.purpose == Purpose.ANNOUNCEMENTS]
    known = [*announcements, *(binding.channel for binding in bindings), *(row["channel"] for row in used)]
    async for message in platform.missed(since, list(dict.fromkeys(known)), announcements):
        await message_arrived(app, message)
