"""Binds a chat channel to a course, sets when the bot answers there, and unbinds it."""

import uuid
from dataclasses import replace
from string import Template

from deskmate.app import App
from deskmate.courses.channels import Binding, Mode, Purpose, channels_of
from deskmate.courses.rules import rules_of
from deskmate.courses.staff import staff_of
from deskmate.db.pool import Connection
from deskmate.delivery.outbox import Outgoing, PostKind
from deskmate.errors import DeskmateError
from deskmate.services import sql
from deskmate.services.actor import Actor
from deskmate.services.edits import Conflict, changed_fields
from deskmate.tickets.notifications import update_all_cards

_PURPOSES: dict[str, Template | str] = {
    Purpose.STAFF: "This is its staff channel. Questions for staff come here, and everyone in here can read them. "
    "Staff add documents by dropping them here.",
    Purpose.ANNOUNCEMENTS: Template("What staff post here from now on counts as a $course document, edits included."),
}
_MODES: dict[str, Template | str] = {
    Mode.MENTIONS: Template("Mention me with a question, and I answer from the $course documents."),
    Mode.ALL: Template(
        "I answer questions here from the $course documents, also without a mention, until staff join the thread."
    ),
    Mode.DRAFTS: "I draft answers to the questions here, and staff check each before it is posted.",
}
_STORES = "I store the questions that I answer, with who asked. /deskmate privacy says more."


async def bind_channel(app: App, actor: Actor, course_id: int, channel: str, purpose: str) -> str:
    """Binds a channel on the actor's platform. Returns a sentence on what the bot now does there."""
    platform = actor.person.platform
    async with actor.as_staff(app.pool, course_id) as connection:
        before = await app.channels.bound(connection, platform, channel)
        if before and not await actor.is_staff(connection, before.course_id):
            raise DeskmateError("This channel belongs to another course. Its staff can free it with /deskmate unbind.")
        staff = [m.identity.user for m in await staff_of(connection, course_id) if m.identity.platform == platform]
    await app.platforms[platform].check_channel(channel, for_staff=purpose == Purpose.STAFF, staff=staff)
    mode = before.mode if before and purpose == Purpose.QUESTIONS else Mode.MENTIONS
    name, was = (
        await app.channel_name(platform, channel),
        before.purpose if before and before.course_id == course_id else "",
    )
    async with app.pool.connection() as connection:
        if was != purpose:
            await actor.log(connection, course_id, f"set the use of {name}", (was, purpose))
        return await _save(app, connection, Binding(platform, channel, course_id, purpose, mode), before)


async def set_channel_mode(
    app: App, actor: Actor, course_id: int, platform: str, channel: str, mode: str, seen: dict[str, str] | None = None
) -> str:
    """`seen` holds the purpose and mode that a form showed. Returns a sentence on what the bot now does there."""
    name = await app.channel_name(platform, channel)
    async with actor.as_staff(app.pool, course_id) as connection:
        await _check_unchanged(connection, course_id, platform, channel, seen)
        before = await app.channels.in_effect(connection, platform, channel)
        if before.purpose != Purpose.QUESTIONS or before.course_id != course_id:
            raise DeskmateError("Only a channel for questions has a mode. Make it one with /deskmate bind COURSE.")
        if mode not in list(Mode):
            raise DeskmateError(f"This channel's mode is {before.mode}. Choose from {', '.join(Mode)}.")
        if changes := changed_fields({"mode": mode}, seen or {}, {"mode": before.mode}):
            await actor.log(connection, course_id, f"set the mode of {name}", (before.mode, mode))
        return await _save(app, connection, replace(before, mode=mode) if changes else before, before)


async def unbind_channel(
    app: App, actor: Actor, course_id: int, platform: str, channel: str, seen: dict[str, str] | None = None
) -> None:
    name = await app.channel_name(platform, channel)
    async with actor.as_staff(app.pool, course_id) as connection:
        await _check_unchanged(connection, course_id, platform, channel, seen)
        binding = await app.channels.bound(connection, platform, channel)
        is_own = binding and binding.course_id == course_id
        if not (binding and is_own and await sql.unbind_channel(connection, platform=platform, channel=channel)):
            raise DeskmateError("This channel was not bound from chat, so nothing has changed.")
        await update_all_cards(app.outbox, connection, course_id)
        await actor.log(connection, course_id, f"set the use of {name}", (binding.purpose, ""))


async def _check_unchanged(
    connection: Connection, course_id: int, platform: str, channel: str, seen: dict[str, str] | None
) -> None:
    """Raises Conflict if a form is about a channel that has since been unbound or given another purpose."""
    await sql.lock_settings(connection, course_id=course_id)
    if seen is None:
        return
    purposes = {(one.platform, one.channel): one.purpose for one in await channels_of(connection, course_id)}
    if not (purpose := purposes.get((platform, channel))):
        raise Conflict("Nothing was changed, because that channel is no longer bound to this course.")
    if seen.get("purpose", purpose) != purpose:
        raise Conflict(f"Nothing was changed, because that channel is for {purpose} now.")


async def _save(app: App, connection: Connection, binding: Binding, before: Binding | None) -> str:
    """A change is announced in the channel, because its members should know that a bot reads their messages."""
    await sql.bind_channel(connection, **vars(binding))
    rules = await rules_of(connection, binding.course_id)
    does = rules.say(_PURPOSES.get(binding.purpose, "")) or f"{rules.say(_MODES[binding.mode])} {_STORES}"
    if binding != before:
        text = f"I'm a bot, here for {rules.name}. {does}"
        greeting = Outgoing(f"notice:{uuid.uuid4()}", PostKind.NOTICE, binding.platform, binding.channel, notice=text)
        await app.outbox.put(connection, greeting)
    for changed in {place.course_id for place in (binding, before) if place and place.purpose == Purpose.STAFF}:
        await update_all_cards(app.outbox, connection, changed or 0)
    return f"This channel is bound to {rules.name}. {does}"
