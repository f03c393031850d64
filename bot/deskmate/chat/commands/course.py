"""Commands for the running of a course: its queue, pauses and settings."""

from deskmate.chat.commands.invocation import Call, listed
from deskmate.courses.pauses import Pause, add_pause, end_pauses, pauses_of
from deskmate.courses.rules import Rules
from deskmate.courses.staff import courses_run_by
from deskmate.courses.times import span_in
from deskmate.db.pool import Connection
from deskmate.errors import DeskmateError
from deskmate.services.course_settings import change_settings
from deskmate.services.queue_order import queue_for
from deskmate.text import shorten

_LISTED_TICKETS = 25


async def queue(call: Call) -> str:
    async with call.app.pool.connection() as connection:
        course_id, rules = await call.staffed_course(connection)
        is_instructor = (await courses_run_by(connection, call.person))[course_id]
        waiting, order = await queue_for(call.app, connection, course_id, is_instructor=is_instructor)
    lines = [f"{len(waiting)} waiting in {rules.name}" + f", {order}:" * bool(waiting)]
    for ticket, case in waiting[:_LISTED_TICKETS]:
        marks = " (personal)" * ticket.is_personal + " (claimed)" * bool(ticket.claimed_by)
        lines.append(f"No. {ticket.id}{marks}: {shorten(' '.join(case.question.text.split()), 80) if case else ''}")
    return listed(lines)


async def pause(call: Call) -> str:
    async with call.app.pool.connection() as connection:
        course_id, rules = await call.staffed_course(connection)
        await add_pause(connection, course_id, Pause(*span_in(call.words, rules.zone)))
        hint = "" if rules.time_zone else "\nIf that is not your time zone: /deskmate set time-zone America/New_York"
        return await _pauses(connection, course_id, rules) + hint * bool(call.words)


async def resume(call: Call) -> str:
    async with call.app.pool.connection() as connection:
        course_id, rules = await call.staffed_course(connection)
        await end_pauses(connection, course_id, planned_too=call.words.lower() == "all")
        return await _pauses(connection, course_id, rules)


async def _pauses(connection: Connection, course_id: int, rules: Rules) -> str:
    spans = [
        f"from {'now' if pause.has_begun else rules.clock(pause.starts_at)} "
        f"until {rules.clock(pause.ends_at) if pause.ends_at else '/deskmate resume'}"
        for pause in await pauses_of(connection, [course_id])
    ]
    return (
        listed([f"{rules.name} is paused, direct messages too:", *spans]) if spans else f"{rules.name} is not paused."
    )


async def settings(call: Call) -> str:
    async with call.app.pool.connection() as connection:
        course_id, rules = await call.staffed_course(connection)
        lines = [f"Settings of {rules.name}. Change one with /deskmate set SETTING VALUE.", *rules.described()]
        return listed([*lines, await _pauses(connection, course_id, rules)])


async def set_one(call: Call) -> str:
    async with call.app.pool.connection() as connection:
        course_id, _ = await call.staffed_course(connection)
    if len(words := call.words.split(maxsplit=1)) < 2:
        raise DeskmateError("Write /deskmate set SETTING VALUE. /deskmate settings lists them.")
    rules = await change_settings(call.app.pool, call.app.library, call.actor, course_id, {words[0]: words[1]})
    return listed([f"Settings of {rules.name}:", *rules.described()])
