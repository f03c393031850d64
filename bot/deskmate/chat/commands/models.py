"""The commands models, promote and rollback, for the models that were trained on a course's ratings."""

import re

from deskmate.chat.commands.invocation import Invocation, listed
from deskmate.courses.rules import Rules
from deskmate.errors import DeskmateError
from deskmate.services import models


async def listing(call: Invocation, course_id: int, rules: Rules) -> str:
    found, in_use = await models.models_of(call.app, call.actor, course_id)
    served = [model for model in found.values() if model.kind.is_served]
    lines = [f"{m.name} ({m.stage}): {'in use' if m.id in in_use else m.state}. {m.reason}".strip() for m in served]
    return listed([f"Trained for {rules.name}:", *lines]) if lines else f"Nothing was trained for {rules.name} yet."


async def promote(call: Invocation, course_id: int, rules: Rules) -> str:
    found, _ = await models.models_of(call.app, call.actor, course_id)
    if not ((number := re.search(r"\b[0-9]{1,9}\b", call.words)) and (model := found.get(int(number[0])))):
        raise DeskmateError("Write /deskmate promote NUMBER, with a number from /deskmate models.")
    await models.promote(call.app, call.actor, model)
    return f"I use {model.name} from now on. /deskmate rollback undoes that."


async def rollback(call: Invocation, course_id: int, rules: Rules) -> str:
    model = await models.roll_back(call.app, call.actor, course_id)
    return f"I no longer use {model.name}, and answer as I did before it."
