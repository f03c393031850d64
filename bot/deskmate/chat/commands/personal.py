"""The commands that anybody can use about their own data: privacy, export, course and forget."""

import json
from datetime import UTC, datetime

from deskmate.chat.commands.invocation import Invocation
from deskmate.chat.incoming.routing import courses_of
from deskmate.chat.posts import notices
from deskmate.courses.people import courses_seen_in, note_membership, person_id_of
from deskmate.delivery.outbox import Outgoing, PostKind
from deskmate.errors import DeskmateError
from deskmate.services.erasure import forget
from deskmate.services.personal_data import stored_of

_MESSAGE_CHARACTERS, _EXPORTED_CHARACTERS = 5000, 500_000


async def privacy(call: Invocation) -> str:
    days = call.app.settings.keep_days
    return (await call.rules()).say(notices.PRIVACY) + f" Anything that is {days} days old goes by itself." * bool(days)


async def export(call: Invocation) -> str:
    """Sends the data as direct messages, because a command's reply is too short. The key limits it to once an hour."""
    async with call.app.pool.connection() as connection:
        if not (stored := await stored_of(connection, call.person)):
            return "I have nothing of you."
        text = "\n".join(
            json.dumps({name: row}, default=str, ensure_ascii=False) for name, rows in stored.items() for row in rows
        )
        for start in range(0, min(len(text), _EXPORTED_CHARACTERS), _MESSAGE_CHARACTERS):
            key, notice = f"export {datetime.now(UTC):%F %H} {start}", text[start : start + _MESSAGE_CHARACTERS]
            await call.app.outbox.put(
                connection, Outgoing.to(call.person, PostKind.NOTICE, key, notice=notice), priority=-100
            )
    rest = " It is long, so ask the operator for the rest." * (len(text) > _EXPORTED_CHARACTERS)
    return f"I'm sending you all that I have of you, as a direct message.{rest}"


async def choose_course(call: Invocation) -> str:
    if not (courses := await courses_of(call.app, call.person)):
        raise DeskmateError("I know of no course of yours. Join its channel, and ask me there once.")
    names = {course_id: name for name, course_id in courses.items()}
    async with call.app.pool.connection() as connection:
        if call.words:
            chosen = next((course_id for course_id, name in names.items() if name.lower() == call.words.lower()), None)
            if not chosen:
                raise DeskmateError(f"You are not in a course of that name. Yours: {', '.join(courses)}.")
            await note_membership(connection, await person_id_of(connection, call.person), chosen)
        seen = [*names] if len(names) == 1 else await courses_seen_in(connection, call.person)
    present = next((names[course_id] for course_id in seen if course_id in names), None)
    state = f"Your direct messages are for {present}." if present else "Choose with /deskmate course NAME."
    return f"{state} You are in {', '.join(courses)}." if len(courses) > 1 else state


async def forget_me(call: Invocation) -> str:
    if call.words.lower() != "me":
        return (
            "This erases your questions, my answers to them, your ratings and any role as staff, for good. "
            "To go ahead, type: /deskmate forget me"
        )
    erased, failed, withdrawn = await forget(call.app, call.person)
    models = f" I have withdrawn the models that learnt from you: {', '.join(withdrawn)}." * bool(withdrawn)
    if failed:
        return (
            f"I have erased what I had of you, but the plugin {failed[0]} could not. Tell staff, and try again later."
            + models
        )
    questions = f"{erased or 0} question{'s' * (erased != 1)}"
    return f"Done. I have erased all that I had of you: {questions}, and what went with them.{models}"
