"""Finds the deletions and reactions that the bot missed, by comparing what it has stored with what the platform shows.

Neither platform lists what changed during a time, so each recent conversation is read again. That can take many
minutes at Slack's rate limit, and it runs beside the bot's other work.
"""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from deskmate.app import App
from deskmate.chat import sql
from deskmate.chat.incoming import buttons, receive
from deskmate.courses.erasures import was_erased_since
from deskmate.delivery.platform import Platform, Post, Sighting
from deskmate.messages import Identity, Rating

log = logging.getLogger(__name__)

_QUESTIONS_WATCHED = timedelta(days=7)
_RETRY_SECONDS = (30, 120, 600, 3600)


@dataclass(frozen=True)
class WatchedPlace:
    """A channel or a thread, with the ids of people's `messages` and of the bot's `answers` there."""

    channel: str
    thread: str | None
    messages: list[str]
    answers: list[str]
    is_in_thread: bool
    has_announcements: bool
    began_at: datetime


async def watched_places(app: App, platform: Platform, gap_start: datetime) -> list[WatchedPlace]:
    rows = await app.pool.run(sql.watched_places, platform=platform.name, since=gap_start - _QUESTIONS_WATCHED)
    return [WatchedPlace(**row) for row in rows]


async def recheck(app: App, platform: Platform, places: Sequence[WatchedPlace]) -> list[WatchedPlace]:
    """Returns the places that could not be read just now."""
    failed = []
    for place in places:
        try:
            await _recheck_place(app, platform, place)
        except Exception as error:
            log.debug("A place on %s could not be read again: %s", platform.name, type(error).__name__)
            failed.append(place)
    return failed


async def recheck_patiently(app: App, platform: Platform, places: Sequence[WatchedPlace]) -> None:
    failed = await recheck(app, platform, places)
    for seconds in _RETRY_SECONDS:
        if not failed:
            return
        log.warning("%s conversations on %s will be read again in %s seconds.", len(failed), platform.name, seconds)
        await asyncio.sleep(seconds)
        failed = await recheck(app, platform, failed)
    if failed:
        log.warning("Deletions and reactions may be missed in %s conversations on %s.", len(failed), platform.name)


async def _recheck_place(app: App, platform: Platform, place: WatchedPlace) -> None:
    # These are loaded first, or a reaction that is heard during the fetch would seem to have been taken back.
    stored = await app.pool.run(sql.reactions_on, platform=platform.name, channel=place.channel, posts=place.answers)
    wanted = [*place.messages, *place.answers]
    seen = await platform.look_again(place.channel, place.thread, wanted, is_in_thread=place.is_in_thread)
    for message in place.messages:
        if message in seen and seen[message].is_deleted:
            await receive.message_deleted(app, platform.name, place.channel, message)
    for answer in place.answers:
        if answer in seen and not seen[answer].is_deleted:
            known = {(row["user"], Rating(row["rating"])) for row in stored if row["message"] == answer}
            await _follow_reactions(app, platform, place, answer, known, seen[answer])


async def _follow_reactions(
    app: App, platform: Platform, place: WatchedPlace, answer: str, known: set[tuple[str, Rating]], seen: Sighting
) -> None:
    post = Post(place.channel, answer)
    for user, rating in known - seen.reactions if seen.has_all_reactions else ():
        await buttons.react(app, Identity(platform.name, user), post, rating, retract=True)
    # If somebody added both thumbs, their order is unknown. The thumbs-down then counts, so that staff have a look.
    for user, rating in sorted(seen.reactions - known, key=lambda reaction: reaction[1] is Rating.DOWN):
        person = Identity(platform.name, user)
        # An erased person's emoji stay in chat, and must not bring their ratings back.
        if not await app.pool.run(was_erased_since, person, place.began_at):
            await buttons.react(app, person, post, rating, retract=False)
