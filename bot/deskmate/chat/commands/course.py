"""The commands queue, pause, resume, settings and set."""

from deskmate.chat.commands.invocation import Invocation, listed
from deskmate.courses.pauses import pauses_of
from deskmate.courses.rules import Rules
from deskmate.errors import DeskmateError
from deskmate.services.courses import change_settings
from deskmate.services.pauses import pause_course, resume_course
from deskmate.services.waiting_list import waiting_list
from deskmate.text import shorten

_LISTED_TICKETS = 25


async def queue(call: Invocation, course_id: int, rules: Rules) -> str:
    async with call.app.pool.connection() as connection:
        waiting = await waiting_list(connection, call.app, call.actor, course_id)
        entries = await waiting.entries(connection, range(_LISTED_TICKETS))
    lines = [f"{len(waiting.ids)} waiting in {rules.name}" + f", {waiting.order}:" * bool(entries)]
    for entry in entries:
        marks = " (personal)" * entry.is_personal + " (claimed)" * bool(entry.claimed_by)
        lines.append(f"No. {entry.id}{marks}: {shorten(' '.join(entry.question.split()), 80)}")
    return listed(lines)


async def pause(call: Invocation, course_id: int, rules: Rules) -> str:
    await pause_course(call.app, call.actor, course_id, call.words)
    hint = "" if rules.time_zone else "\nIf that is not your time zone: /deskmate set time-zone America/New_York"
    return await _pauses(call, course_id, rules) + hint * bool(call.words)


async def resume(call: Invocation, course_id: int, rules: Rules) -> str:
    await resume_course(call.app, call.actor, course_id, planned_too=call.words.lower() == "all")
    return await _pauses(call, course_id, rules)


async def _pauses(call: Invocation, course_id: int, rules: Rules) -> str:
    if not (pauses := await call.app.pool.run(pauses_of, [course_id])):
        return f"{rules.name} is not paused."
    spans = [
        f"from {'now' if pause.has_begun else rules.clock(pause.starts_at)} "
        f"until {rules.clock(pause.ends_at) if pause.ends_at else '/deskmate resume'}"
        for pause in pauses
    ]
    return listed([f"{rules.name} is paused, direct messages too:", *spans])


async def settings(call: Invocation, course_id: int, rules: Rules) -> str:
    lines = [f"Settings of {rules.name}. Change one with /deskmate set SETTING VALUE.", *rules.described()]
    return listed([*lines, await _pauses(call, course_id, rules)])


async def set_one(call: Invocation, course_id: int, rules: Rules) -> str:
    if len(words := call.words.split(maxsplit=1)) < 2:
        raise DeskmateError("Write /deskmate set SETTING VALUE. /deskmate settings lists them.")
    rules = await change_settings(call.app, call.actor, course_id, {words[0]: words[1]})
    return listed([f"Settings of {rules.name}:", *rules.described()])
