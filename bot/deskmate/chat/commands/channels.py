"""Commands that say what a channel is for."""

import uuid
from dataclasses import replace
from string import Template

from deskmate.chat.commands.invocation import Call
from deskmate.courses.catalog import real_courses
from deskmate.courses.channels import Binding, Mode, Purpose, bind, unbind
from deskmate.courses.rules import rules_of
from deskmate.courses.staff import courses_run_by, staff_of
from deskmate.db.pool import Connection
from deskmate.delivery.outbox import Outgoing, PostKind
from deskmate.errors import DeskmateError
from deskmate.services.actor import NOT_STAFF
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


async def bind_here(call: Call) -> str:
    platform, channel = call.person.platform, _channel(call)
    async with call.app.pool.connection() as connection:
        runs = await courses_run_by(connection, call.person)
        theirs = {name.lower(): id_ for name, id_ in (await real_courses(connection)).items() if id_ in runs}
        before = await call.app.channels.bound(connection, platform, channel)
    if not theirs:
        raise DeskmateError(NOT_STAFF)
    if before and before.course_id not in runs:
        raise DeskmateError("This channel belongs to another course. Its staff can free it with /deskmate unbind.")
    name, _, purpose = call.words.lower().rpartition(" ")
    if call.words.lower() in theirs or purpose not in list(Purpose):
        name, purpose = call.words.lower(), Purpose.QUESTIONS
    if not (course_id := next(iter(runs)) if len(runs) == 1 and not name else theirs.get(name.strip())):
        raise DeskmateError(f"Write /deskmate bind COURSE [staff | announcements]. Yours: {', '.join(theirs)}.")
    async with call.app.pool.connection() as connection:
        staff = [m.identity.user for m in await staff_of(connection, course_id) if m.identity.platform == platform]
    await call.app.platforms[platform].check_channel(channel, for_staff=purpose == Purpose.STAFF, staff=staff)
    mode = before.mode if before and purpose == Purpose.QUESTIONS else Mode.MENTIONS
    async with call.app.pool.connection() as connection:
        return await _apply(call, connection, Binding(platform, channel, course_id, purpose, mode), before)


async def set_mode(call: Call) -> str:
    async with call.app.pool.connection() as connection:
        course_id, _ = await call.staffed_course(connection)
        binding = await call.app.channels.in_effect(connection, call.person.platform, _channel(call))
        if binding.purpose != Purpose.QUESTIONS or binding.course_id != course_id:
            raise DeskmateError("Only a channel for questions has a mode. Make it one with /deskmate bind COURSE.")
        if call.words.lower() not in list(Mode):
            raise DeskmateError(f"This channel's mode is {binding.mode}. Choose from {', '.join(Mode)}.")
        return await _apply(call, connection, replace(binding, mode=call.words.lower()), binding)


async def unbind_here(call: Call) -> str:
    async with call.app.pool.connection() as connection:
        course_id, _ = await call.staffed_course(connection)
        if not await unbind(connection, call.person.platform, _channel(call)):
            raise DeskmateError("This channel was not bound from chat, so nothing has changed.")
        await update_all_cards(call.app.outbox, connection, course_id)
    return "This channel is no longer bound."


def _channel(call: Call) -> str:
    if not call.channel:
        raise DeskmateError("Type that in the channel that you mean.")
    return call.channel


async def _apply(call: Call, connection: Connection, binding: Binding, before: Binding | None) -> str:
    """The channel is told, since its people should know that a bot reads along."""
    await bind(connection, binding)
    rules = await rules_of(connection, binding.course_id)
    does = rules.say(_PURPOSES.get(binding.purpose, "")) or f"{rules.say(_MODES[binding.mode])} {_STORES}"
    if binding != before:
        text = f"I'm a bot, here for {rules.name}. {does}"
        greeting = Outgoing(f"notice:{uuid.uuid4()}", PostKind.NOTICE, binding.platform, binding.channel, notice=text)
        await call.app.outbox.put(connection, greeting)
    for changed in {place.course_id for place in (binding, before) if place and place.purpose == Purpose.STAFF}:
        await update_all_cards(call.app.outbox, connection, changed or 0)
    return f"This channel is bound to {rules.name}. {does}"
