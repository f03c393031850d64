"""Commands that say who is staff, and let them into the console."""

import asyncio
import re
from collections.abc import Sequence

from deskmate.courses.credentials import LINK_MINUTES, new_link
from deskmate.courses.people import note_membership, person_id_of
from deskmate.courses.rules import rules_of
from deskmate.courses.staff import accept_invitation, appoint, courses_run_by, dismiss, staff_of
from deskmate.desk.commands.call import Call, listed
from deskmate.desk.parts import Desk
from deskmate.desk.referring import show_all
from deskmate.errors import DeskmateError
from deskmate.messages import Identity
from deskmate.services.actor import NOT_STAFF
from deskmate.store.database import Connection

_USAGE = "Write /deskmate staff add, remove or instructor, and then pick the people from the list that @ opens."


async def join(call: Call) -> str:
    async with call.desk.pool.connection() as connection:
        course_id = await accept_invitation(connection, call.words, call.person)
        await note_membership(connection, await person_id_of(connection, call.person), course_id)
        await show_all(call.desk, connection, course_id)
        rules = await rules_of(connection, course_id)
    return (
        f"{rules.say('You are now instructor of')} {rules.name}. Next, add me to each channel and type there:\n"
        f"/deskmate bind {rules.name} (where people ask)\n"
        f"/deskmate bind {rules.name} staff (a private one, for the queue and for dropping documents)\n"
        f"/deskmate bind {rules.name} announcements (where what staff post becomes a document)\n"
        "/deskmate help lists the rest."
    )


async def staff(call: Call) -> str:
    verb = call.words.partition(" ")[0].lower()
    people = [Identity(call.person.platform, user) for user in dict.fromkeys(re.findall(r"<@(\w+)>", call.words))]
    async with call.desk.pool.connection() as connection:
        course_id, rules = await call.staffed_course(connection)
        if verb not in ("", "list"):
            if verb not in ("add", "remove", "instructor") or not people:
                raise DeskmateError(_USAGE)
            is_instructor = (await courses_run_by(connection, call.person))[course_id]
            await change_staff(call.desk, connection, course_id, verb, people, is_instructor=is_instructor)
        members = await staff_of(connection, course_id)
    names = await asyncio.gather(*(call.desk.name_of(member.identity) for member in members))
    roles = [name + rules.say(", instructor") * m.is_instructor for name, m in zip(names, members, strict=True)]
    return listed([f"The staff of {rules.name}:", *roles])


async def change_staff(
    desk: Desk, connection: Connection, course_id: int, verb: str, people: Sequence[Identity], *, is_instructor: bool
) -> None:
    """`verb` is add, remove or instructor, and `is_instructor` says whether whoever does it is one."""
    rules = await rules_of(connection, course_id)
    instructors = {member.identity for member in await staff_of(connection, course_id) if member.is_instructor}
    # Otherwise an assistant could get at personal matters.
    concerns_instructors = verb == "instructor" or (verb == "remove" and instructors & {*people})
    if concerns_instructors and not is_instructor:
        raise DeskmateError(rules.say("Only instructors can name or remove instructors."))
    if verb == "remove" and instructors and instructors <= {*people}:
        raise DeskmateError(rules.say("That would leave no instructor. Name another one first."))
    for person in people:
        if verb == "remove":
            await dismiss(connection, course_id, person)
        else:
            await appoint(connection, course_id, person, is_instructor=verb == "instructor")
    await show_all(desk, connection, course_id)


async def console(call: Call) -> str:
    async with call.desk.pool.connection() as connection:
        if not await courses_run_by(connection, call.person):
            raise DeskmateError(NOT_STAFF)
        link = call.desk.settings.sign_in_link(await new_link(connection, call.person))
    where = "" if call.desk.settings.public_url else " It opens only on the server, until the operator sets public_url."
    return f"This signs you in to the console. It works once, within {LINK_MINUTES} minutes.{where}\n{link}"
