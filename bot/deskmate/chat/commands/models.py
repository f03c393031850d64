"""Commands for the models that were trained on a course's ratings."""

import re

from deskmate.chat.commands.invocation import Call, listed
from deskmate.errors import DeskmateError
from deskmate.services import promotions


async def models(call: Call) -> str:
    async with call.app.pool.connection() as connection:
        course_id, rules = await call.staffed_course(connection)
        found = [m for m in await call.app.registry.find(connection, course_id=course_id) if m.kind.is_served]
        in_use = await call.app.registry.in_use(connection)
    lines = [f"{m.name} ({m.stage}): {'in use' if m.id in in_use else m.state}. {m.reason}".strip() for m in found]
    return listed([f"Trained for {rules.name}:", *lines]) if found else f"Nothing was trained for {rules.name} yet."


async def promote(call: Call) -> str:
    async with call.app.pool.connection() as connection:
        course_id, _ = await call.staffed_course(connection)
        number = re.search(r"\b[0-9]{1,9}\b", call.words)
        if not (
            found := await call.app.registry.find(connection, id=int(number[0]) if number else 0, course_id=course_id)
        ):
            raise DeskmateError("Write /deskmate promote NUMBER, with a number from /deskmate models.")
        await promotions.promote(call.app.registry, connection, call.actor, found[0])
    return f"I use {found[0].name} from now on. /deskmate rollback undoes that."


async def rollback(call: Call) -> str:
    async with call.app.pool.connection() as connection:
        course_id, _ = await call.staffed_course(connection)
        model = await promotions.roll_back(call.app.registry, connection, call.actor, course_id)
    return f"I no longer use {model.name}, and answer as I did before it."
