"""Finds the rows and columns of a table that staff marked as not for students."""

import re
from collections.abc import Collection, Sequence

UNPUBLISHED_ROWS = "unpublished rows"
PRIVATE_COLUMNS = "private columns"
SOLUTION_COLUMNS = "solution columns"

_YES = {"x", "y", "yes", "t", "true", "1", "1.0", "on", "ok", "✓", "✔", "✅", "☑", "☒", "wahr", "vrai", "ja", "да"}
_NO = {"n", "no", "not yet", "f", "false", "0", "0.0", "off", "✗", "✘", "❌", "☐", "falsch", "faux", "nein", "нет"}
_STAFF = r"(?:(?:teaching |course )?staff|instructors?|teachers?|lecturers?|prof(?:essor)?s?|faculty|tas?|graders?)"
_FOR_STAFF = (
    rf"(?:for )?(?:{_STAFF}|internal)(?: use| eyes)? only|unpublished|not (?:yet )?published|not for students"
    r"|(?:do not|don t|dont) (?:publish|share|post|release|show)(?: yet)?|(?:hide|hidden) from students"
)
# These are also topics and kinds of work ("Private keys", "Draft due"), so they count only alone or in brackets.
_WITHHELD = rf"{_FOR_STAFF}|private|hidden|hide|draft|internal|confidential|secret|unreleased|embargoed"
_SHOWS = re.compile(
    r"(?:is )?(?:publish(?:ed)?|public|visible|released?|show|live|posted)"
    r"(?: (?:to|for|on) (?:students|site|web|website))?(?: y n| yes no)?|student visible"
)
_HIDES = re.compile(rf"(?:is )?(?:{_WITHHELD})(?: y n| yes no)?")
_STATUS = re.compile(r"(?:publish |publication )?(?:status|state)|visibility|visible to|audience|access")
_REMARK = re.compile(r"notes?|comments?|remarks?|flags?|tags?")
_WITHHELD_STATUS = re.compile(rf"{_WITHHELD}|{_STAFF}")
_BRACKETED = rf"[(\[]\s*(?:{_FOR_STAFF}|private|hidden|internal|confidential)\s*[)\]]"
_MARKED_CELL = re.compile(
    rf"^(?:{_FOR_STAFF})\s*(?:$|[:!.–—]|below|from here)"
    rf"|^\[draft\]|^(?:private|confidential):\s|{_BRACKETED}"
)
_PRIVATE_HEAD = re.compile(
    rf"(?:.* )?(?:{_FOR_STAFF})(?: .*)?|(?!draft$)(?:{_WITHHELD})|notes? (?:to self|(?:for|to) {_STAFF})"
    rf"|(?:{_STAFF}|private|internal|hidden|confidential|personal|my|teaching|grading"
    r"|(?:\w+ )?(?!student |today |week |day |class |lecture )\b\w+ s) (?:notes?|comments?|remarks?|memos?|to ?dos?)"
    r"|(?:notes?|comments?) (?:private|internal|hidden|staff)"
)
_KEY_HEAD = re.compile(r"(?:answer|solution) ?keys?|(?:correct|model|expected|right) (?:answers?|option|choice)")
_SOLUTION_HEAD = re.compile(r"(?:\w+ )?(?:solutions?|solns?)(?: links?| urls?| files?| \d+)?")
_ANSWER_HEAD = re.compile(r"answers?|ans|key|correct")
_QUIZ_HEAD = re.compile(r"(?:problem|exercise|quiz|task|option|choice)s?(?: \w+)?|points?|marks?|q|[a-d]")
_MEASURE_HEAD = re.compile(r"ph|solute|solvent|molarity|concentration.*")
_MARK_CHARACTERS = 80


def is_mark(head: str) -> bool:
    """Whether a cell can only be the header of a column that hides something, such as "Published" or "Answer key"."""
    name = _words(head)
    return bool(_SHOWS.fullmatch(name) or _PRIVATE_HEAD.fullmatch(name) or _KEY_HEAD.fullmatch(name))


def is_staff_title(title: str) -> bool:
    """Whether the name of a sheet or the title of a table says that all of it is for staff."""
    name = _words(title)
    is_key = _KEY_HEAD.search(name) or re.fullmatch(r"(?:[a-z]+ ?\d+ )?(?:solutions?|answers)|grade ?book", name)
    return bool(is_key or name == "draft" or _PRIVATE_HEAD.fullmatch(name) or re.search(_BRACKETED, _spaced(title)))


def marked_rows(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> tuple[set[int], set[int]]:
    """The rows to withhold, and the columns that say only whether to publish. All rows are as long as the heads."""
    withheld = set()
    is_below_mark = False
    for index, row in enumerate(rows):
        is_marked = any(_MARKED_CELL.search(_spaced(cell)) for cell in row if cell)
        if len(row) > 1 and row[0] and not any(row[1:]):  # A subtitle applies to the rows below it.
            is_below_mark = is_marked or bool(_KEY_HEAD.fullmatch(_words(row[0])))
        if is_marked or is_below_mark:
            withheld.add(index)
    switches = set()
    names = [_words(head) for head in heads]
    has_heads, is_about_access = any(names), _is_about_access(names)
    for column, name in enumerate(names):
        values = [row[column].strip().strip("\ufe0f").casefold() for row in rows]
        used = set(values) - {""}
        if is_about_access or _is_about_access(used):
            continue
        yes, no = used & (_YES | {"published", "public", "visible"}), used & _NO
        if _SHOWS.fullmatch(name) and (yes or no or not used):
            # Where staff write only "no", the rows that they left blank are the published ones.
            shown = yes or ({""} if no else set())
            withheld |= {index for index, value in enumerate(values) if value not in shown}
            switches |= {column} if used == yes | no else set()
        elif _HIDES.fullmatch(name) and (used <= _YES | _NO | {name} or (yes and not any(map(str.isdigit, used)))):
            withheld |= {index for index, value in enumerate(values) if value in _YES or value == name}
        elif _SHOWS.fullmatch(name) or _STATUS.fullmatch(name):
            withheld |= {index for index, value in enumerate(values) if _WITHHELD_STATUS.fullmatch(_words(value))}
        elif _REMARK.fullmatch(name) or (has_heads and not heads[column]):
            withheld |= {index for index, value in enumerate(values) if value in ("draft", "private", "hidden")}
    return withheld, switches


def marked_columns(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> dict[int, str]:
    names = [_words(head) for head in heads]
    is_quiz = any(map(_QUIZ_HEAD.fullmatch, names))
    is_chemistry = any(map(_MEASURE_HEAD.fullmatch, names))
    is_about_access = _is_about_access(names)
    marked = {}
    for column, (head, name) in enumerate(zip(heads, names, strict=True)):
        if not is_about_access and (_PRIVATE_HEAD.fullmatch(name) or re.search(_BRACKETED, _spaced(head))):
            marked[column] = PRIVATE_COLUMNS
        elif (
            _KEY_HEAD.fullmatch(name)
            # In the first column, a solution is what the row is about.
            or (column and _SOLUTION_HEAD.fullmatch(name) and not is_chemistry)
            or (column and _ANSWER_HEAD.fullmatch(name) and (is_quiz or _are_results(rows, column)))
        ):
            marked[column] = SOLUTION_COLUMNS
    return marked


def _is_about_access(cells: Collection[str]) -> bool:
    """Whether "private" is a programming keyword here, as in a table of public, protected and private."""
    return "protected" in cells


def _are_results(rows: Sequence[Sequence[str]], column: int) -> bool:
    """Whether a column is an answer key, with letters, figures or numbered questions. An FAQ answers in words."""
    result = re.compile(r"(?i)\(?[a-e]\)?|true|false|[-+\d.,/ %]+|\w ?=.*")
    terse = sum(
        bool(result.fullmatch(row[column]) or re.fullmatch(r"(?i)q?\d+\w?\.?", row[column - 1])) for row in rows
    )
    return 2 * terse >= len(rows)


def _spaced(text: str) -> str:
    return " ".join(re.sub("[_'’-]", " ", text.casefold()).split())


def _words(text: str) -> str:
    """The heads "isPublished?" and "is_published" become "is published"."""
    if len(text) > _MARK_CHARACTERS:
        return "…"
    return " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z]{2})(?=[A-Z][a-z])", " ", text).casefold()))
