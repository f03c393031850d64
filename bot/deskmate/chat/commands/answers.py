"""The commands teach and answers."""

from deskmate.chat.commands.invocation import Invocation, listed
from deskmate.courses.rules import Rules
from deskmate.errors import DeskmateError
from deskmate.services import staff_answers
from deskmate.services.staff_answers import StaffAnswer, Standing

_TEACH_USAGE = "Write the question with its question mark, and then the answer: /deskmate teach Is there a lab? No."
_USAGE = "Write /deskmate answers edit NUMBER ANSWER, reuse NUMBER or remove NUMBER. /deskmate answers lists them."
_SHOWN_CHARACTERS = 120


async def teach(call: Invocation, course_id: int, rules: Rules) -> str:
    question, _, answer = call.words.partition("?")
    if not (question.strip() and (answer := answer.lstrip("? \n"))):
        raise DeskmateError(_TEACH_USAGE)
    return _saved(await staff_answers.teach_answer(call.app, call.actor, course_id, f"{question}?", answer))


async def answers(call: Invocation, course_id: int, rules: Rules) -> str:
    verb, *rest = call.words.split(maxsplit=2) or [""]
    where = call.app, call.actor, course_id
    match verb.lower(), rest:
        case "edit", [number, text] if number.isdecimal():
            return _saved(await staff_answers.edit_answer(*where, int(number), text))
        case "reuse", [number] if number.isdecimal():
            return _saved(await staff_answers.reuse_answer(*where, int(number)))
        case "remove", [number] if number.isdecimal():
            await staff_answers.remove_answer(*where, int(number))
            return f"Answer no. {number} is no longer given."
        case "edit" | "reuse" | "remove", _:
            raise DeskmateError(_USAGE)
    found = await staff_answers.list_answers(*where, "" if call.words.lower() == "list" else call.words)
    return listed([_line(one) for one in found]) or "There are none. Give one with /deskmate teach QUESTION? ANSWER"


def _line(one: StaffAnswer) -> str:
    return f"No. {one.number} ({one.origin}, {one.standing}): {' → '.join(one.in_short(_SHOWN_CHARACTERS))}"


def _saved(one: StaffAnswer) -> str:
    how = f"\n/deskmate answers reuse {one.number}" if one.standing is Standing.HELD_BACK else ""
    return f"Saved. {_line(one)}\n{one.note}{how}"
