"""Finds solutions inside a document that is otherwise for students."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from deskmate.documents.readers.code_solutions import solution_lines
from deskmate.plugin import Block
from deskmate.text.coursework import GRADED_WORK

SOLUTIONS, SOLUTION_CELLS = "solutions", "solution cells"
_ONE = r"solution|answer|soln|solución|lösung|решение|ответ|λύση|απάντηση"
_MANY = r"solutions|answers|soluciones|lösungen|решения|ответы|λύσεις|απαντήσεις"
_TASK = r"exercise|problem|question|task|challenge|activity|ejercicio|aufgabe|упражнение|задача|задание|άσκηση"
_WORK = f"{GRADED_WORK}|worksheet|practice"
_NUMBER = r"(?:\d+ ?[a-z]?|[a-z])(?: \d+[a-z]?){0,3}"
_SORT = r"(?:(?:the|sample|model|suggested|possible|worked|official|reference|example|my|our|full|correct) ){0,2}"
_TAIL = r"(?: cont| cont d| continued)?"
_NAMED_TASK = rf"(?:the |selected )?(?:practice )?(?:(?:{_TASK}|{_WORK})s?(?: ?{_NUMBER})?|(?:q ?|part ){_NUMBER})"
_KEY = re.compile(
    rf"(?:{_NAMED_TASK} )?(?:(?:answer|solution) keys?|mark(?:ing)? scheme|(?:model|sample) (?:solution|answer)s?)"
    rf"(?: (?:to |for )?{_NAMED_TASK})?{_TAIL}"
    rf"|{_SORT}(?:{_ONE}|{_MANY}) (?:to |for |of )?{_NAMED_TASK}{_TAIL}|{_NAMED_TASK} {_SORT}(?:{_ONE}|{_MANY}){_TAIL}"
)
_BARE = re.compile(rf"{_SORT}(?:(?:{_ONE})(?: {_NUMBER})?|(?P<many>{_MANY}|solution s)){_TAIL}")
_BOX = re.compile(rf"(?:(?:click|tap|show|reveal|see|view|check|expand|toggle|hint)\b.{{0,30}}) (?:{_ONE}|{_MANY}).*")
_RUN_IN = re.compile(
    rf"(?im)^(?:{_ONE}|{_MANY}|answer key)(?: \d[\w.]{{0,5}})?(?: (?:to|for) [^:\n]{{1,30}})? ?[:.](?!\w)"
)
_TASK_LABEL = re.compile(rf"(?:\d+ ){{0,3}}(?:(?:{_TASK}) ?\d|q ?\d)")
_TASK_TITLE = re.compile(rf"\b(?:(?:{_TASK})s?|your turn|try it)\b")
_WORK_TITLE = re.compile(rf"\b(?:{_WORK})(?: ?\d|\b)")
_FAQ = re.compile(r"\b(?:faqs?|frequently asked|common questions|q a|questions and answers|troubleshooting)\b")
_STEP = re.compile(r"(?:step|part|case|method|approach) \w{1,3}\b|[a-h]$|explanation|output|result|proof")
_NUMBERED = re.compile(r"\(?(?:\d{1,3}[a-z]?|[a-h])[.)]\s")
_POLICY = re.compile(
    r"(?i)\b(?:be|are|is|get) (?:\w+ ){0,2}(?:posted|released|published|distributed|available|shared|discussed)\b"
    r"|\b(?:we|I)(?: will)? (?:post|release|publish)\b|\b(?:not|never) (?:\w+ )?(?:share|post|copy|consult|look)\b"
    r"|\b(?:academic (?:integrity|misconduct)|plagiarism|cheating|your own (?:work|words)|posted (?:on|after))\b"
)
_TITLE_CHARACTERS = 100
_RUN_IN_LEVEL = 99  # Any heading ends it.
_REMEMBERED_SECTIONS = 2  # A hint or a figure may stand between an exercise and its solution.
_SECTION_BLOCKS = 12  # A policy is short, so a longer section is not one.


def is_solution_title(title: str) -> bool:
    """For a box that opens on a click, which needs no exercise before it."""
    words = _words(title)
    return bool(_KEY.fullmatch(words) or _BARE.fullmatch(words) or _BOX.fullmatch(words) or _RUN_IN.match(title))


def hide_solutions(blocks: Iterable[Block], what: str = SOLUTIONS, *, after_exercise: bool = False) -> list[Block]:
    """Marks as staff-only each section that is headed as a solution, and code with marked solutions in it."""
    parted = [part for block in blocks for part in _parted(block)]
    context = _Context(is_exercise_sheet=after_exercise)
    section: _Section | None = None
    for index, block in enumerate(parted):
        if block.staff_only or not block.text.strip():
            continue
        if section and section.ends_at(block, context):
            section = None
        if section:
            section.has_body = section.has_body or not block.heading_level
        else:
            section = _opened(parted[index : index + _SECTION_BLOCKS + 1], context)
        if section or (block.kind == "code" and any(solution_lines(block.text.split("\n")))):
            parted[index] = replace(block, staff_only=what)
        else:
            context.follow(block)
    return parted


@dataclass
class _Context:
    """What the text so far has asked the reader to do."""

    is_exercise_sheet: bool
    path: dict[int, str] = field(default_factory=dict)
    labels: set[str] = field(default_factory=set)
    task_level: int = 0
    sections_since_task: int = _REMEMBERED_SECTIONS + 1
    has_asked: bool = False
    has_work: bool = False
    is_example: bool = False

    def follow(self, block: Block) -> None:
        words, level = _words(block.text), block.heading_level
        if level:
            self.path = {above: title for above, title in self.path.items() if above < level} | {level: words}
            self.sections_since_task += level <= self.task_level
            self.has_work = self.has_work or bool(_WORK_TITLE.search(words))
            self.has_asked = False
        if block.kind in ("code", "row"):
            return
        self.has_asked = self.has_asked or block.text.rstrip().endswith("?")
        # An FAQ, too, starts its paragraphs with "Question:".
        is_titled = level or re.match(r"(?i)(?!question)\w+ ?(?:[:.]|$)", block.text)
        if re.match(r"(?:worked )?example\b", words) and (is_titled or re.match(r"example \d", words)):
            self.is_example = True
        elif _TASK_LABEL.match(words) or (is_titled and _TASK_TITLE.search(words if level else words.split(" ")[0])):
            self.labels.add(_label(words))
            self.task_level = level or max(self.path, default=_RUN_IN_LEVEL)
            self.sections_since_task, self.is_example = 0, False
        elif level and _WORK_TITLE.search(words):
            self.is_example = False

    @property
    def has_task(self) -> bool:
        return self.sections_since_task <= _REMEMBERED_SECTIONS

    @property
    def is_faq(self) -> bool:
        return any(map(_FAQ.search, self.path.values()))

    @property
    def is_in_work(self) -> bool:
        return any(map(_WORK_TITLE.search, self.path.values()))


@dataclass
class _Section:
    level: int
    is_key: bool
    """It answers several tasks, so their headings may come again inside it."""
    has_body: bool

    def ends_at(self, block: Block, context: _Context) -> bool:
        words = _words(block.text)
        is_label = block.kind != "code" and _TASK_LABEL.match(words)
        if self.is_key and is_label and (not self.has_body or _label(words) in context.labels):
            return False
        if block.heading_level:
            return block.heading_level <= self.level and not _STEP.match(words)
        asks_next = _NUMBERED.match(block.text) and block.text.rstrip().endswith("?") and not self.is_key
        return self.level == _RUN_IN_LEVEL and bool(is_label or asks_next)


def _opened(ahead: list[Block], context: _Context) -> _Section | None:
    """The section of solutions that the first block starts, if it does."""
    block = ahead[0]
    if block.kind in ("code", "row"):
        return None
    level = block.heading_level or _RUN_IN_LEVEL
    run_in = _RUN_IN.match(block.text)
    title = _words(run_in[0] if run_in else block.text)
    title = re.sub(r"^(?:\d+ )+", "", title) if block.heading_level else title
    bare, key = _BARE.fullmatch(title), _KEY.fullmatch(title)
    if not (bare or key) or (block.kind == "item" and not run_in):  # An agenda may list "Solutions".
        return None
    rest = block.text[run_in.end() :].strip() if run_in else ""
    body = [Block(rest)] if rest else []
    for following in ahead[1:]:
        if 0 < following.heading_level <= level and (body or not _TASK_LABEL.match(_words(following.text))):
            break
        body += [following] if following.text.strip() and not following.staff_only else []
    is_worked = any(_NUMBERED.match(part.text) or _TASK_LABEL.match(_words(part.text)) for part in body[:3])
    is_many = bool(re.search(rf"\b(?:{_MANY}|keys?|scheme)\b", title))
    has_working = any(part.kind == "code" or "=" in part.text.split("http")[0] for part in body)
    if is_many and body and _POLICY.search(body[0].text) and not (is_worked or has_working):
        return None
    if key:
        is_solution = True
    elif context.is_faq or context.is_example:
        is_solution = False
    elif is_many:
        # A chapter called "Solutions" outranks the exercises that end the chapter before it.
        is_chapter = level < context.task_level and level in context.path and not context.is_in_work
        is_solution = (context.has_task and not is_chapter) or (is_worked and bool(context.labels or context.has_work))
    else:
        is_asked = context.has_asked and "solution" in title
        is_solution = context.has_task or context.is_in_work or context.is_exercise_sheet or is_asked
    return _Section(level, is_many, bool(rest)) if is_solution else None


def _parted(block: Block) -> Iterator[Block]:
    """A line that starts with "Solution:" may share its paragraph with the question."""
    run_in = _RUN_IN.search(block.text, 1) if block.kind in ("text", "item") and not block.heading_level else None
    if run_in:
        yield replace(block, text=block.text[: run_in.start()].rstrip())
        yield replace(block, text=block.text[run_in.start() :], kind="text")
    else:
        yield block


def _label(words: str) -> str:
    label = re.search(r"[^\W\d]+ ?\d+", words)
    return label[0] if label else words


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text[:_TITLE_CHARACTERS].lower()))
