"""Spots documents that should not reach students unless staff say so."""

import re
from pathlib import PurePath

_SECRET = re.compile(
    r"\b(solutions?|solns?|sols?|answers|(answer|exam|quiz|test|midterm|final|hw|homework|\d+) keys?|key$"
    r"|mark(ing)? schemes?|grade ?books?|grades|rosters?|(staff|instructors?|tas?) only|confidential)\b"
)
# "Solutions" alone is also a chapter of chemistry, so in a title it needs a piece of graded work beside it.
_SECRET_TITLE = re.compile(
    r"\b(answer key|mark(ing)? scheme|(staff|instructors?|tas?) only|confidential|do not distribute)\b"
    r"|\b(hw|homework|exam|quiz|test|midterm|final|problem set|pset|assignment|lab)\b.{0,15}\b(solutions?|answers)$"
    r"|^(solutions?|answers)( (to|for) .*)?$"
)


def looks_secret(name: str, opening: str) -> bool:
    """Judged by the file's name and folders, and by its first lines."""
    path = PurePath(name)
    parts = [*path.parent.parts, path.stem]
    titles = [line for line in opening.splitlines()[:3] if len(line) <= 80]
    return any(_SECRET.search(_spaced(part)) for part in parts) or any(_SECRET_TITLE.search(_spaced(t)) for t in titles)


def _spaced(name: str) -> str:
    """The name "HW3_AnswerKey" becomes "hw 3 answer key"."""
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)).lower()
