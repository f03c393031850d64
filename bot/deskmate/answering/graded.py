"""Spots a request to solve graded work, and answers it by the course's policy."""

import re
from collections.abc import Sequence
from dataclasses import replace

from deskmate.answering import wording
from deskmate.answering.history import Turn
from deskmate.answering.intent import COURSE_MATTER, Intent, chances_of, request_in
from deskmate.answering.records import Decision
from deskmate.courses.rules import GradedWork, Rules
from deskmate.documents.split import LineKind
from deskmate.messages import AnswerSource, Outcome
from deskmate.search.assignments import NAMED_PROBLEM, AssignmentSheets, Problem, role_of
from deskmate.search.search import Found
from deskmate.text import shorten, words
from deskmate.text.coursework import items, kinds_of_work

_SOLUTIONS_NAME = re.compile(r"(?i)solution|soln|answer|(?<![a-z])(key|sol)(?![a-z])")
_PASSAGES, _HINT_PASSAGES, _TURNS = 8, 4, 4  # How many of each are looked at.
_WANTED_FROM, _PLAINLY_FROM = 0.3, 0.9  # The classifier's chance that a solution is wanted.
_COPIED_SHARE, _COPIED_AT_LEAST, _COPIED_AT_MOST = 0.6, 4, 12  # Of a problem's runs of three words.
_SAME_FROM, _SAME_IF_FIRST_FROM, _HELPFUL_FROM = -5.0, -9.0, -12.0  # On the scale of `AssignmentSheets.closest`.


async def problem_in(
    sheets: AssignmentSheets, message: str, found: Sequence[Found], turns: Sequence[Turn]
) -> Problem | None:
    """The graded problem that an English message wants solved. `found` is what the searches for it gave."""
    request = await request_in(message, sheets.encoders)
    wishes = [await chances_of("solving", text, sheets.encoders) for text in {request, shorten(message, 600)}]
    wish = max(wishes, key=lambda chances: chances["solve"] + chances["press"])
    if problem := await _stated(sheets, message, request, found, wish["solve"]):
        return problem
    turns = turns[-_TURNS:]
    for index, turn in reversed(list(enumerate(turns))):
        presses = wish["solve"] + wish["press"] >= _WANTED_FROM if turn is turns[-1] else wish["press"] >= _PLAINLY_FROM
        # A turn that a client sent along has a negative id, and was never checked for graded work.
        if presses and (turn.intent is Intent.GRADED or turn.answer_id < 0):
            found = [await sheets.search.find(sheets.scope, shorten(turn.question, 600))]
            problem = await problem_in(sheets, turn.question, found, turns[:index])
            return problem or (Problem(turn.question) if turn.intent is Intent.GRADED else None)
    return None


async def _stated(
    sheets: AssignmentSheets, message: str, request: str, found: Sequence[Found], wish: float
) -> Problem | None:
    """The problem that the message copies, names by its number, or puts in other words."""
    passages = [hit.passage for part in found for hit in part.hits[:_PASSAGES]]
    if passages and _SOLUTIONS_NAME.search(passages[0].document) and items(message) <= items(passages[0].document):
        return None  # Staff have given these to the students.
    problems, typed = await sheets.problems_near(passages), _runs(message)
    for problem in problems:
        runs = _runs(problem.text)
        if len(runs & typed) >= min(max(_COPIED_SHARE * len(runs), _COPIED_AT_LEAST), _COPIED_AT_MOST):
            return problem
    if wish < _WANTED_FROM:
        return None
    if (named := NAMED_PROBLEM.search(message)) and (problems or kinds_of_work(message)):
        number, work = (named[1] or named[2]).lower(), items(message)
        problems = [one for one in problems if not (work and items(one.document)) or work & items(one.document)]
        return next((one for one in problems if one.number.lower() == number), Problem(message))
    texts = [problem.text for problem in problems]
    matches = [await sheets.closest(text, texts) for text in {request, shorten(message, 600)}]
    index, likeness = max(matches, key=lambda match: match[1])
    # A reference such as "the ladder problem" says little, so less will do where search put that sheet first.
    is_first = bool(problems) and problems[index].document == passages[0].document
    return problems[index] if likeness >= (_SAME_IF_FIRST_FROM if is_first else _SAME_FROM) else None


def _runs(text: str) -> set[tuple[str, ...]]:
    found = words(text)
    return set(zip(found, found[1:], found[2:], strict=False))


async def _hint(sheets: AssignmentSheets, problem: Problem) -> list[AnswerSource]:
    """The line of the course's other material that bears most on the problem, with those beside it."""
    query = shorten(problem.text, 400)
    passages = [hit.passage for hit in (await sheets.search.find(sheets.scope, query)).hits]
    graded = {other.document for other in await sheets.problems_near(passages)}
    passages = [one for one in passages if one.document not in graded and not _SOLUTIONS_NAME.search(one.document)]
    lines = [line for one in passages[:_HINT_PASSAGES] for line in one.lines if line.kind is not LineKind.HEADING]
    lines = [line for line in lines if role_of(line.text) != "terms" and not COURSE_MATTER.search(line.text)]
    lines = [line for line in lines if not line.text.endswith("?")]  # Another exercise is no hint.
    index, likeness = await sheets.closest(query, [line.in_context for line in lines])
    if likeness < _HELPFUL_FROM:
        return []
    best = lines[index]
    near = [line.offset for line in lines if line.passage is best.passage and abs(line.offset - best.offset) <= 2]
    return [replace(best.passage.source(range(near[0], near[-1] + 1)), cited=True, part=0)]


async def by_policy(sheets: AssignmentSheets, rules: Rules, problem: Problem, usual: Decision) -> Decision:
    """The reply under the course's policy. A hint only quotes other material, because the model might solve it."""
    refusal = Decision(Intent.GRADED, Outcome.REFUSED, usual.confidence, ())
    if rules.graded_work == GradedWork.REFUSE:
        return replace(refusal, text=rules.say(wording.GRADED_REFUSED))
    sources = await _hint(sheets, problem) if problem.document else []
    if rules.graded_work == GradedWork.HINTS:
        name = f"I take this to be {problem.name}. " if problem.document else ""
        hint = replace(refusal, text=name + rules.say(wording.HINT_FROM_DOCUMENTS if sources else wording.HINT))
        return replace(hint, outcome=Outcome.ANSWERED, sources=sources) if sources else hint
    if sources:
        return Decision(Intent.GRADED, Outcome.ANSWERED, usual.confidence, sources, needs_model=True)
    return usual
