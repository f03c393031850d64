"""Fetches the messages that were written while the bot was down, disconnected or unable to store them."""

import asyncio
import logging
import time
from datetime import UTC, datetime, timedelta

from deskmate.app import App
from deskmate.chat import sql
from deskmate.chat.background.recheck import WatchedPlace, recheck, recheck_patiently, watched_places
from deskmate.chat.incoming.receive import message_arrived
from deskmate.courses.channels import Purpose
from deskmate.delivery.platform import Platform

log = logging.getLogger(__name__)

CATCH_UP_DAYS = 3
_OVERLAP = timedelta(minutes=2)  # A connection can be dead for a while before that is noticed.
_CHECK_SECONDS = 2
_ASLEEP_SECONDS = 30  # After a longer gap between two checks, the machine is taken to have been suspended.
_RETRY_SECONDS = 30


async def keep_caught_up(app: App, platform: Platform) -> None:
    """Records up to what time every message has been received, and catches up after each gap. Never returns."""
    async with asyncio.TaskGroup() as group:
        group.create_task(_note_connection(app, platform))
        await _catch_up_after_gaps(app, platform, group)


async def _note_connection(app: App, platform: Platform) -> None:
    """Feeds the metric of outages. It has its own loop because catching up can take minutes, and is no outage."""
    while True:
        if platform.connection_mark is not None:
            await app.pool.run(sql.note_connected, platform=platform.name)
        await asyncio.sleep(_CHECK_SECONDS)


async def _catch_up_after_gaps(app: App, platform: Platform, group: asyncio.TaskGroup) -> None:
    name, caught_up_on, checked_at = platform.name, None, time.time()
    rechecking: asyncio.Task[None] | None = None
    async with app.pool.connection() as connection:
        heard_until = await sql.heard_until(connection, platform=name)
        is_restored = not heard_until and await sql.has_posted_on(connection, platform=name)
    # Questions from between a backup and its restore were answered already, though the inbox no longer has them.
    earliest = datetime.now(UTC) if is_restored else datetime.min.replace(tzinfo=UTC)
    while True:
        mark, now = platform.connection_mark, datetime.now(UTC)
        if name in app.unstored_on:
            app.unstored_on.remove(name)
            caught_up_on = None
        if mark is not None:
            try:
                if mark != caught_up_on or time.time() - checked_at > _ASLEEP_SECONDS:
                    if rechecking:
                        rechecking.cancel()  # New questions need its share of the rate limit. It starts over below.
                    places = await _catch_up(app, platform, earliest)
                    rechecking = group.create_task(recheck_patiently(app, platform, places))
            except Exception as error:
                log.warning("Catching up on %s failed, and will be tried again: %s", name, type(error).__name__)
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            caught_up_on, checked_at = mark, time.time()
            await app.pool.run(sql.set_heard_until, platform=name, at=now)
        await asyncio.sleep(_CHECK_SECONDS if mark else 0.2)


async def _catch_up(app: App, platform: Platform, earliest: datetime) -> list[WatchedPlace]:
    """Fetches the missed messages. Returns the places that are still to be checked for deletions and reactions."""
    async with app.pool.connection() as connection:
        if not (heard_until := await sql.heard_until(connection, platform=platform.name)):
            return []  # Messages from before the bot's first start were not meant for it.
        bindings = await app.channels.all_on(connection, platform.name)
        used = await sql.used_channels(connection, platform=platform.name)
    since = max(earliest, heard_until - _OVERLAP, datetime.now(UTC) - timedelta(days=CATCH_UP_DAYS))
    # Announcements come first, the deleted ones and the new ones, since they may change the answers.
    places = await watched_places(app, platform, heard_until)
    unread = await recheck(app, platform, [place for place in places if place.has_announcements])
    announcements = [binding.channel for binding in bindings if binding.purpose == Purpose.ANNOUNCEMENTS]
    known = [*announcements, *(binding.channel for binding in bindings), *used]
    async for message in platform.missed(since, list(dict.fromkeys(known)), announcements):
        await message_arrived(app, message)
    return [*unread, *(place for place in places if not place.has_announcements)]
