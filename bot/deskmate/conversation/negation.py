"""Whether a text denies something."""

import re

from deskmate.text import keywords

_NEGATION = re.compile(
    r"(?i)\b(not(?! only| limited)|no(?! later| more than| less than|\. ?\d)|never|none|cannot|neither|nor"
    r"|prohibited|forbidden|banned|disallowed)\b|n['’]t\b"
)
_EXCEPTION = re.compile(
    r"(?i)(?:(?:\bbut|\band|\bthough|[,(]) ?not(?! only| limited)|\bexcept|\bexcluding)\b([^.,;)\n]*)"
)


def is_negative(text: str) -> bool:
    return bool(_NEGATION.search(text))


def overlooks_exception(statement: str, premise: str) -> bool:
    """Whether it affirms what "in lab, but not in lectures" excepts. The entailment model misses that."""
    excepted = keywords(" ".join(_EXCEPTION.findall(premise))) - keywords(_EXCEPTION.sub(" ", premise))
    return not (is_negative(statement) or _EXCEPTION.search(statement) or excepted.isdisjoint(keywords(statement)))
