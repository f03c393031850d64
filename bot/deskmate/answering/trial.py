"""Asks as a student without storing anything, and keeps the reasons for the answer."""

from contextlib import aclosing, suppress
from dataclasses import dataclass

from deskmate.answering.case import Case
from deskmate.answering.conversation import Conversation
from deskmate.answering.dry_run import DryRun
from deskmate.answering.prompts import Prompt
from deskmate.answering.records import Decision, check_question
from deskmate.answering.write import GROUNDED_TOKENS
from deskmate.inference.engine.protocol import Engine, EngineStopped
from deskmate.inference.registry import Tuning
from deskmate.text import printable


@dataclass(frozen=True)
class Trial:
    decision: Decision
    case: Case
    budget: dict[str, int]
    """Tokens by what they go to. Empty if the model did not run."""


async def try_out(conversation: Conversation, course_id: int, text: str, tuning: Tuning) -> Trial:
    check_question(text)
    case = await DryRun(conversation).case(course_id, printable(text), tuning, reuses=True)
    with suppress(EngineStopped):
        async with aclosing(conversation.pipeline.steps(case)) as steps:
            async for event in steps:
                if isinstance(event, Decision) and not (decision := event).needs_model:
                    break
    return Trial(decision, case, await _budget(conversation.engine, case.prompts[-1]) if case.prompts else {})


async def _budget(engine: Engine, prompt: Prompt) -> dict[str, int]:
    stages = Prompt(prompt.template, ""), Prompt(prompt.template, "", prompt.lines), prompt
    fixed, with_passages, whole = [await engine.count(stage.messages) for stage in stages]
    left = await engine.start() - whole
    room = GROUNDED_TOKENS if prompt.lines else left
    used = {"instructions": fixed, "passages": with_passages - fixed, "question": whole - with_passages}
    return used | {"room for the reply": room, "unused": left - room}
