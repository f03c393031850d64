"""The commands bind, mode and unbind, which act on the channel in which they are typed."""

from deskmate.chat.commands.invocation import Invocation
from deskmate.courses.catalog import real_courses
from deskmate.courses.channels import Purpose
from deskmate.courses.rules import Rules
from deskmate.courses.staff import courses_run_by
from deskmate.errors import DeskmateError
from deskmate.services.actor import NOT_STAFF
from deskmate.services.channels import bind_channel, set_channel_mode, unbind_channel


async def bind_here(call: Invocation) -> str:
    channel, words = _channel(call), call.words.lower()
    async with call.app.pool.connection() as connection:
        staffed = await courses_run_by(connection, call.person)
        theirs = {name.lower(): id_ for name, id_ in (await real_courses(connection)).items() if id_ in staffed}
    if not theirs:
        raise DeskmateError(NOT_STAFF)
    name, _, purpose = words.rpartition(" ")
    if words in theirs or purpose not in list(Purpose):
        name, purpose = words, Purpose.QUESTIONS
    if not (course_id := next(iter(staffed)) if len(staffed) == 1 and not name else theirs.get(name.strip())):
        raise DeskmateError(f"Write /deskmate bind COURSE [staff | announcements]. Yours: {', '.join(theirs)}.")
    return await bind_channel(call.app, call.actor, course_id, channel, purpose)


async def set_mode(call: Invocation, course_id: int, rules: Rules) -> str:
    mode = call.words.lower()
    return await set_channel_mode(call.app, call.actor, course_id, call.person.platform, _channel(call), mode)


async def unbind_here(call: Invocation, course_id: int, rules: Rules) -> str:
    await unbind_channel(call.app, call.actor, course_id, call.person.platform, _channel(call))
    return "This channel is no longer bound."


def _channel(call: Invocation) -> str:
    if not call.channel:
        raise DeskmateError("Type that in the channel that you mean.")
    return call.channel
