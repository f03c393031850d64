"""Adds people to a course's staff, and removes them."""

import secrets
from collections.abc import Mapping, Sequence
from enum import StrEnum

from deskmate.app import App
from deskmate.courses import staff
from deskmate.courses.credentials import digest
from deskmate.courses.people import note_membership, person_id_of
from deskmate.courses.rules import Rules, rules_of
from deskmate.db.pool import Connection
from deskmate.errors import DeskmateError
from deskmate.messages import Identity
from deskmate.services import sql
from deskmate.services.actor import Actor
from deskmate.services.edits import Conflict
from deskmate.tickets.notifications import update_all_cards

INVITATION_DAYS = 7
_BAD_CODE = "That code is wrong, used or too old. The operator gets one with: deskmate staff invite"


class StaffChange(StrEnum):
    ADD = "add"
    REMOVE = "remove"
    INSTRUCTOR = "instructor"


async def check_change(
    connection: Connection, actor: Actor, course_id: int, change: StaffChange, people: Sequence[Identity]
) -> None:
    """Raises DeskmateError if the change is not allowed, so that nobody is asked to confirm what would then fail."""
    await actor.require_staff(connection, course_id)
    rules, members = await rules_of(connection, course_id), await staff.staff_of(connection, course_id)
    instructors = {member.identity for member in members if member.is_instructor}
    removed = {*people} if change is StaffChange.REMOVE else set()
    # An assistant who could do this could get at personal matters, which are for instructors alone.
    concerns_instructors = change is StaffChange.INSTRUCTOR or removed & instructors
    if concerns_instructors and not await actor.is_instructor(connection, course_id):
        raise DeskmateError(rules.say("Only ${instructor}s can name or remove ${instructor}s."))
    if removed - {member.identity for member in members}:
        raise DeskmateError("That person is not on the staff. List the staff to see who is.")
    # The operator may remove the last instructor, because the operator can always invite another.
    if instructors and instructors <= removed and not actor.is_operator:
        raise DeskmateError(rules.say("That would leave no $instructor. Name another one first."))


async def change_staff(
    app: App,
    actor: Actor,
    course_id: int,
    change: StaffChange,
    people: Sequence[Identity],
    seen_roles: Mapping[Identity, str] | None = None,
) -> None:
    """`seen_roles` holds the roles that the actor was shown, if they chose from a list."""
    async with actor.as_staff(app.pool, course_id) as connection:
        await sql.lock_settings(connection, course_id=course_id)
        roles = {member.identity: member.role for member in await staff.staff_of(connection, course_id)}
        for person, seen in (seen_roles or {}).items():
            if roles.get(person) != seen:
                now = f"has the role {roles[person]} now" if person in roles else "is no longer on the staff"
                raise Conflict(f"Nothing was changed, because that person {now}. The list below is up to date.")
        await check_change(connection, actor, course_id, change, people)
        for person in people:
            if change is StaffChange.REMOVE:
                await sql.dismiss(connection, course_id=course_id, **vars(person))
            else:
                await staff.appoint(connection, course_id, person, is_instructor=change is StaffChange.INSTRUCTOR)
        now_held = {member.identity: member.role for member in await staff.staff_of(connection, course_id)}
        for person in dict.fromkeys(people):
            if (old := roles.get(person, "")) != (new := now_held.get(person, "")):
                await actor.log(connection, course_id, "changed the role", (old, new), person)
        await update_all_cards(app.outbox, connection, course_id)


async def invite_instructor(connection: Connection, actor: Actor, course_id: int) -> str:
    """Returns a single-use code that makes one person an instructor."""
    if not await actor.is_instructor(connection, course_id):
        raise DeskmateError(
            (await rules_of(connection, course_id)).say("Only ${instructor}s can invite ${instructor}s.")
        )
    await actor.log(connection, course_id, "made a code for an instructor")
    code = secrets.token_hex(10)
    await sql.insert_invitation(connection, digest=digest(code), course_id=course_id, days=INVITATION_DAYS)
    return code


async def join_as_instructor(app: App, actor: Actor, code: str) -> Rules:
    """Uses up a code from `invite_instructor`. Returns the settings of its course."""
    async with app.pool.connection() as connection:
        if not (course_id := await sql.use_invitation(connection, digest=digest(code.strip().lower()))):
            raise DeskmateError(_BAD_CODE)
        await staff.appoint(connection, course_id, actor.person, is_instructor=True)
        await note_membership(connection, await person_id_of(connection, actor.person), course_id)
        await update_all_cards(app.outbox, connection, course_id)
        await actor.log(connection, course_id, "joined as an instructor")
        return await rules_of(connection, course_id)
