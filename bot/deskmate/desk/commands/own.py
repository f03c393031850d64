"""Commands for anyone, about themselves."""

from deskmate.courses.people import courses_seen_in, note_membership, person_id_of
from deskmate.desk import notices
from deskmate.desk.commands.call import Call
from deskmate.desk.erasure import forget
from deskmate.desk.routing import courses_of
from deskmate.errors import DeskmateError


async def privacy(call: Call) -> str:
    return (await call.rules()).say(notices.PRIVACY)


async def choose_course(call: Call) -> str:
    if not (courses := await courses_of(call.desk, call.person)):
        raise DeskmateError("I know of no course of yours. Join its channel, and ask me there once.")
    names = {course_id: name for name, course_id in courses.items()}
    async with call.desk.pool.connection() as connection:
        if call.words:
            chosen = next((course_id for course_id, name in names.items() if name.lower() == call.words.lower()), None)
            if not chosen:
                raise DeskmateError(f"You are not in a course of that name. Yours: {', '.join(courses)}.")
            await note_membership(connection, await person_id_of(connection, call.person), chosen)
        seen = [*names] if len(names) == 1 else await courses_seen_in(connection, call.person)
    present = next((names[course_id] for course_id in seen if course_id in names), None)
    state = f"Your direct messages are for {present}." if present else "Choose with /deskmate course NAME."
    return f"{state} You are in {', '.join(courses)}." if len(courses) > 1 else state


async def forget_me(call: Call) -> str:
    if call.words.lower() != "me":
        return (
            "This erases your questions, my answers to them, your ratings and any role as staff, for good. "
            "To go ahead, type: /deskmate forget me"
        )
    erased, failed = await forget(call.desk, call.person)
    if failed:
        return (
            f"I have erased what I had of you, but the plugin {failed[0]} could not. Tell staff, and try again later."
        )
    count = erased or 0
    return f"Done. I have erased all that I had of you: {count} question{'s' * (count != 1)}, and what went with them."
