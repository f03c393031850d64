"""The commands join, staff and console."""

import asyncio
import re

from deskmate.chat.commands.invocation import Invocation, listed
from deskmate.courses.credentials import LINK_MINUTES
from deskmate.courses.rules import Rules
from deskmate.courses.staff import staff_of
from deskmate.errors import DeskmateError
from deskmate.messages import Identity
from deskmate.services.credentials import sign_in_link
from deskmate.services.staff import StaffChange, change_staff, check_change, join_as_instructor

_USAGE = "Write /deskmate staff add, remove or instructor, and then pick the people from the list that @ opens."


async def join(call: Invocation) -> str:
    rules = await join_as_instructor(call.app, call.actor, call.words)
    return (
        f"{rules.say('You are now $instructor of')} {rules.name}. Next, add me to each channel and type there:\n"
        f"/deskmate bind {rules.name} (where people ask)\n"
        f"/deskmate bind {rules.name} staff (a private one, for the queue and for dropping documents)\n"
        f"/deskmate bind {rules.name} announcements (where what staff post becomes a document)\n"
        "/deskmate help lists the rest."
    )


async def staff(call: Invocation, course_id: int, rules: Rules) -> str:
    verb = call.words.partition(" ")[0].lower()
    people = [Identity(call.person.platform, user) for user in dict.fromkeys(re.findall(r"<@(\w+)>", call.words))]
    is_unconfirmed = verb == StaffChange.REMOVE and "confirm" not in re.split(r"[\s<>]", call.words.lower())
    if verb not in ("", "list"):
        if verb not in list(StaffChange) or not people:
            raise DeskmateError(_USAGE)
        if not is_unconfirmed:
            await change_staff(call.app, call.actor, course_id, StaffChange(verb), people)
    async with call.app.pool.connection() as connection:
        if is_unconfirmed:
            await check_change(connection, call.actor, course_id, StaffChange.REMOVE, people)
        members = await staff_of(connection, course_id)
    if is_unconfirmed:
        leaving = await asyncio.gather(*map(call.app.name_of, people))
        return (
            f"Remove {', '.join(leaving)} from the staff of {rules.name}? They would lose the console and staff's "
            "commands. To go ahead, type the same again with confirm at its end."
        )
    names = await asyncio.gather(*(call.app.name_of(member.identity) for member in members))
    roles = [name + rules.say(", $instructor") * m.is_instructor for name, m in zip(names, members, strict=True)]
    return listed([f"The staff of {rules.name}:", *roles])


async def console(call: Invocation) -> str:
    link = await sign_in_link(call.app, call.actor)
    where = "" if call.app.settings.public_url else " It opens only on the server, until the operator sets public_url."
    return f"This signs you in to the console. It works once, within {LINK_MINUTES} minutes.{where}\n{link}"
