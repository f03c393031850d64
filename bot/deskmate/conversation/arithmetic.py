"""Questions whose answer must be worked out. A small model gets sums wrong, and no check could catch that."""

import re

from deskmate.knowledge.items import ITEM

GRADING_QUERY = "What percentage of the final grade is each component worth? Grading breakdown"
_SCORE = r"\d ?(%|percent|points?|pts|/ ?\d|out of)|\b(get|got|getting|have|had|scored?|earn\w*) an? (?-i:[A-F]\b|\d)"
_OWN_GRADE = re.compile(
    r"(?i)\b(what|how (much|high|well|many points))\b[^?.]*\b(need|have|must)\b[^?.]*\b(on|in) the\b[^?.]*\b(to|for)"
    r" (pass|get|earn|keep|an? (?-i:[A-F])\b)"
    r"|\bwhat (grade |score |mark )?do I need (to (get|score) )?on\b"
    r"|\b(calculate|compute|work out) my\b[^?.]*\b(grade|average|score)"
)
_CONDITION = re.compile(r"(?i)\b(if|suppos\w+|assuming|with|I (got|have|had|scored|failed|missed))\b")
_SUPPOSES = re.compile(rf"(?i){_SCORE}|\b(get|got|scored?) \d|\b(fail|skip|miss|bomb|don['’]?t (do|take))\w*\b")
_ASKS_RESULT = re.compile(
    r"(?i)\b(can|could|will|would|do) I (still )?(pass|fail|(get|earn|have|make) an? (?-i:[A-F])\b)"
    r"|\b(highest|best|maximum|lowest) (possible )?(final |overall )?(grade|score)\b[^?.]*\bI\b"
    r"|\bwhat('s| is| will| would)\b[^?.]*\bmy (final|overall|course|total|current) (grade|average|score|mark)"
    r"|\bwhat (will|would) my grade be"
)
_SUM = re.compile(
    r"(?i)\b(combined|altogether|add(s|ed)? up|sum of|in total|total (number|percent\w*|weight|points|worth))\b"
    r"|\bworth together|\btogether worth|\bhow (much|many \w+) (more|less|fewer)\b"
)
_QUANTITY = re.compile(r"(?i)\d|\b(two|three|four|five|six|seven)\b")
_ASKS_AMOUNT = re.compile(
    r"(?i)\b(what|which)\b[^?.]*\b(grade|score|mark|penalty)\b[^?.]*\b(will|would|do|get|be)\b"
    r"|\bhow (much|many)\b[^?.]*\b(lose|lost|get|deduct\w*|off|left|need)\b|\bwhat('s| is) my (grade|score)"
)


def asks_for_own_grade(question: str) -> bool:
    """The grading table answers it, as far as anything can."""
    is_about_lateness = re.search(r"(?i)\b(late|absen\w+|attendance|class(es)? (sessions?|meetings?))\b", question)
    supposes = (
        _CONDITION.search(question)
        and _SUPPOSES.search(question)
        and _ASKS_RESULT.search(question)
        and not is_about_lateness
    )
    return bool(_OWN_GRADE.search(question) or supposes)


def needs_arithmetic(question: str) -> bool:
    has_figures = _QUANTITY.search(ITEM.sub(" ", question))
    asks_result = _ASKS_AMOUNT.search(question) or _ASKS_RESULT.search(question)
    return asks_for_own_grade(question) or bool(_SUM.search(question) or (has_figures and asks_result))
