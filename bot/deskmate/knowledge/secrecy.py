"""Spots documents that should not reach students unless staff say so."""

import re
from pathlib import PurePath

_WORK = r"hw|homework|exam|quiz|test|midterm|final|problem set|pset|assignment|lab"
_KEY = (
    rf"(answer|{_WORK}|\d+) keys?(?! (dates|terms|concepts|points))|mark(ing)? schemes?|(staff|instructors?|tas?) only"
)
_SECRET_NAME = re.compile(rf"\b({_KEY}|solutions?|solns?|sols?|(?<!and )(?<!faq )answers|grade ?books?|confidential)\b")
_SECRET_FOLDER = re.compile(rf"(\w+ ){{0,2}}({_KEY}|solutions?|solns?)|answers|keys|staff|confidential")
# "Solutions" alone is also a chapter of chemistry, so in a title it needs a piece of graded work beside it.
_SECRET_TITLE = re.compile(
    rf"\b({_KEY})$|^(confidential|(staff|instructors?|tas?) only)\b|\b({_WORK})\b.{{0,15}}\b(solutions?|answers)$"
    r"|^(solutions?|answers)( (to|for) .*)?$"
)
_CLASS_LIST_NAME = re.compile(r"\b(grades|marks|scores|rosters?)\b")
_CLASS_LIST_TEXT = re.compile(r"(?im)\b(name|student|id|e-?mail)\s*[:,|;]|^[^\W\d]+,? [^\W\d]+\W+[\d.]+$")


def looks_secret(path: PurePath, opening: str) -> bool:
    """Judged by the file's name and folders, and by its first lines."""
    name = _spaced(path.stem)
    titles = [_spaced(line) for line in opening.splitlines()[:3] if len(line) <= 80]
    return bool(
        _SECRET_NAME.search(name)
        or any(_SECRET_FOLDER.fullmatch(_spaced(folder)) for folder in path.parent.parts)
        or any(map(_SECRET_TITLE.search, titles))
        or (_CLASS_LIST_NAME.search(name) and _CLASS_LIST_TEXT.search(opening))
    )


def _spaced(name: str) -> str:
    """The name "HW3_AnswerKey" becomes "hw 3 answer key"."""
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)).lower()
