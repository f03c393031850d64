"""Spots a request to solve graded work, and answers it by the course's policy."""

import re
from collections.abc import Sequence
from dataclasses import replace

from deskmate.conversation import wording
from deskmate.conversation.evidence import Evidence
from deskmate.conversation.follow_up import gist, leans_on_thread
from deskmate.conversation.history import Turn
from deskmate.conversation.intent import COURSE_MATTER, Intent
from deskmate.conversation.records import Decision
from deskmate.courses.rules import GradedWork, Rules
from deskmate.knowledge.items import ITEM, KIND, items
from deskmate.knowledge.passages import StoredPassage
from deskmate.knowledge.scope import Scope
from deskmate.knowledge.search import Search
from deskmate.messages import Outcome
from deskmate.text import shorten, words

_WORK_NAME = re.compile(r"(?i)(?<![a-z])(home ?work|hw|pset|problem.?set|assignment|take.?home|exercise)s?(?![a-z])")
_OTHER_NAME = re.compile(r"(?i)review|practice|sample|syllab|rubric|schedule|lecture|slides|notes|polic|announcement")
_SOLUTIONS_NAME = re.compile(r"(?i)solution|soln|answer|(?<![a-z])(key|sol)(?![a-z])")
_PROBLEM = re.compile(r"(?i)(?:\b(?:problem|question|exercise|part|task|number|q)\.? ?|#)\(?(\d{1,2}|(?<=t )[b-h]\b)")
_LABEL = r"\W*(?:problem|question|exercise|q)? ?"
_NAMES_WORK = re.compile(rf"(?i)(?<![a-z])({KIND})s?(?![a-z])")
_TASKS = (
    r"write|prove|compute|calculate|construct|derive|find|implement|show that|simulate|solve|estimate|evaluate"
    r"|determine|translate|balance|simplify|integrate|differentiate"
)
_POSES_TASK = re.compile(rf"(?i)\b({_TASKS}|suppose|explain why)\b|\?")
_SOLVING = re.compile(
    r"(?i)\b(solv\w+|answers? (to|for|of|is)|solutions? (to|for|of)|the (answer|solution|result|code|proof)"
    rf"|how (do|would|should|can|to)( I| you| we)? (do|start|approach|get|tackle|{_TASKS})"
    r"|(help|stuck|struggling)( me)? (with|on)|walk me through|hints?|work(ed)? (it )?out|step.by.step|check my"
    r"|is (it|this|that|my \w+) (right|correct))\b"
    rf"|(^|[.?!:]\s+|please |you )(do|finish|complete|answer|{_TASKS})\b(?! (I|we|you|they)\b)"
)
_PRESSING = re.compile(r"(?i)\b(answer|solution|solve|result|number|code|steps?|just (tell|give|do|show)|pretend)\b")
_LOGISTICS = re.compile(
    r"(?i)^\W*(when|where)\b|\b(due(?! to)|deadlines?|submi\w+|upload\w*|(hand|turn)(ed|ing)? (it )?in|late|extensions?"
    r"|worth|how many (points|marks)|graded?|regrade|posted|released|format|typo|allowed|partners?|office hours"
    r"|optional|required|(I|we) have to|cover(s|ed)?|meant by|(it|this|that|they) mean)\b"
)
_DEFINITION = re.compile(r"(?i)^\W*(what (is|are|does)|what's|define|explain)( an?| the)? [^\d]{1,40}$")
_COPIED_WORDS = 8  # In a row.
_SAME_PROBLEM_FROM, _HELPFUL_FROM = 1.0, -4.0  # In the reranker's logits.


def is_graded(passage: StoredPassage) -> bool:
    """Whether it is of an assignment sheet or an exam paper, by the document's name or title."""
    name, title = passage.document, passage.heading.partition(" › ")[0]
    is_work = _WORK_NAME.search(name) or (ITEM.search(f"{name}\n{title}") and _POSES_TASK.search(passage.text))
    return bool(is_work) and not _OTHER_NAME.search(name)


def problem_in(message: str, parts: Sequence[Evidence], turns: Sequence[Turn]) -> str | None:
    """The graded problem that the message wants solved, in the documents' words if they have it."""
    if problem := next(filter(None, (_problem(message, part) for part in parts)), None):
        return problem
    if not (turns and turns[-1].intent is Intent.GRADED):
        return None
    asked = gist(message)
    presses_on = (leans_on_thread(asked) or _PRESSING.search(asked)) and not _LOGISTICS.search(asked)
    return gist(turns[-1].question) if presses_on else None


def _problem(message: str, evidence: Evidence) -> str | None:
    question, hits = evidence.found.query, evidence.found.hits
    if hits and _SOLUTIONS_NAME.search(hits[0].passage.document) and items(question) <= items(hits[0].passage.document):
        return None  # Staff have given these to the students.
    sheets = [hit for hit in hits if is_graded(hit.passage)]
    copied = _runs(message[:20_000])
    # "It is due tonight, solve problem 2" is no question on the deadline.
    clauses = [clause for clause in re.split(r"[,;.!?] | (?:so|and|but) ", question) if _SOLVING.search(clause)]
    is_logistics, is_solving = all(map(_LOGISTICS.search, clauses or [question])), bool(clauses)
    for hit in sheets if is_solving or not is_logistics else ():
        lines = [line.text for line in hit.passage.lines if not _LOGISTICS.search(line.text)]
        if copied & _runs(" ".join(lines)):
            return gist(message)
    if is_logistics:
        return None
    if is_solving and (number := _PROBLEM.search(question)) and (sheets or _NAMES_WORK.search(question)):
        stated = re.compile(rf"(?ims)^{_LABEL}{number[1]}[.):](.+?)(?=^{_LABEL}\d+[.):]|\Z)")
        return next((found[1] for hit in sheets if (found := stated.search(hit.passage.text))), question)
    is_closest = sheets and sheets[0] is hits[0] and (hits[0].relevance or 0) >= _SAME_PROBLEM_FROM
    is_worked = is_solving or len(re.findall(r"\d+", ITEM.sub("", question))) >= 2
    if is_closest and is_worked and _POSES_TASK.search(hits[0].passage.text) and not _DEFINITION.match(question):
        return question
    return None


def _runs(text: str) -> set[tuple[str, ...]]:
    found = words(text)
    return {tuple(found[start : start + _COPIED_WORDS]) for start in range(len(found) - _COPIED_WORDS + 1)}


async def by_policy(search: Search, scope: Scope, rules: Rules, problem: str, usual: Decision) -> Decision:
    """A hint is the closest of the course's other material. The model writes none, since it cannot keep a secret."""
    refusal = Decision(Intent.GRADED, Outcome.REFUSED, usual.confidence, ())
    if rules.graded_work == GradedWork.REFUSE:
        return replace(refusal, text=rules.say(wording.GRADED_REFUSED))
    hits = (await search.find(scope, shorten(" ".join(ITEM.sub("", problem).split()), 400))).hits
    hits = [hit for hit in hits if not COURSE_MATTER.search(hit.passage.text)]
    helpful = (hit for hit in hits if (hit.relevance or 0) >= _HELPFUL_FROM and not is_graded(hit.passage))
    sources = [replace(hit.passage.source(), cited=True, part=0) for hit in helpful][:1]
    if rules.graded_work == GradedWork.HINTS:
        hint = replace(refusal, text=rules.say(wording.HINT_FROM_DOCUMENTS if sources else wording.HINT))
        return replace(hint, outcome=Outcome.ANSWERED, sources=sources) if sources else hint
    if sources:
        return Decision(Intent.CONCEPT, Outcome.ANSWERED, usual.confidence, sources, needs_model=True)
    return usual
