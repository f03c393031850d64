"""Works out what a question asks of the calendar.

Its days and names of work are found first, and replaced by placeholders. The result is then compared by embedding with
the questions of examples.toml, so that one example serves for every course.
"""

import difflib
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from importlib.resources import files

from deskmate.plugin import COURSEWORK, MONTHS, Context
from deskmate_calendar.course_calendar import Calendar, Work
from deskmate_calendar.names import EXAMS, names_in, plain, tokens_of
from deskmate_calendar.periods import Period, periods_in
from deskmate_calendar.resolve import Weeks

EXAMPLES = tomllib.loads(files(__package__).joinpath("examples.toml").read_text("utf-8"))
_ASKS: dict[str, list[str]] = EXAMPLES["asks"]
_KNOWN = {token for ask, examples in _ASKS.items() if ask != "other" for text in examples for token in tokens_of(text)}
_SEEN_ELSEWHERE = {token for text in _ASKS["other"] for token in text.split()}
_CLOSE_FROM, _MARGIN, _MARGIN_IF_SEEN_ELSEWHERE = 0.9, 0.003, 0.015
_MOST_CHARACTERS = 300
_WORK, _KIND, _KINDS, _DAYS = "homework 1", "assignment", "assignments", "next week"
_DAYS_MARK = "\u02ac"  # A letter that no question holds, so that it stays a token of its own.
_ORDER = re.compile(
    r"(?i)\b(first|last|next|earliest|latest|before|after|between|during|until|till|apart|soon\w*|upcoming|coming"
    r"|left|remaining|still|same|earlier|later|away|week|from|prior|follow\w*)\b"
)
_PREPOSITION = re.compile(
    r"(?i)(?:\b(?:(?P<by>by|until|till|through|up to)|(?P<before>before)|(?P<after>after)|in|on|for|over|during|between"
    r"|from) )?(?:the )?(?:(?P<end>end|rest|month) of )?(?:the )?$"
)
_JOINS = {"the", "a", "an", "my", "our", "your", "of", "for", "to", "on"}


@dataclass
class DateQuestion:
    ask: str = ""
    """A key of `asks` in examples.toml."""
    period: Period | None = None
    works: list[Work] = field(default_factory=list)
    kinds: list[set[str]] = field(default_factory=list)
    """Each holds the words of one kind of work, as "lab" and "report"."""
    is_plural: bool = False
    wording: str = ""
    """The question, with placeholders for its days and names."""

    def says(self, pattern: str) -> bool:
        return bool(re.search(rf"\b(?:{pattern})\b", self.wording.replace(_DAYS, "")))


def needs_working_out(text: str, today: date) -> bool:
    """Whether the question involves days or order, which a quote cannot answer. No document is read to tell."""
    return bool(_ORDER.search(text) or periods_in(_corrected(text, MONTHS), today, Weeks()))


def parse_question(context: Context, calendar: Calendar, text: str) -> DateQuestion | None:
    """Returns None unless the question asks for dates, and the calendar knows all the work that it names."""
    works, question = [*calendar.works, *calendar.events], DateQuestion()
    if len(text) > _MOST_CHARACTERS:
        return None
    text = _corrected(" ".join(text.split()), [*MONTHS, *(word for work in works for word in work.name.words)])
    text = re.sub(r"(?i)\b(first|last|next|which) one\b", r"\1", text)
    for line in calendar.schedule.weekly:  # Where the rule is on "reading quizzes", a reading quiz is a quiz.
        if (kind := COURSEWORK.search(line.text)) and len(adjectives := line.text[: kind.start()].split()) == 1:
            text = re.sub(rf"(?i)\b{re.escape(adjectives[0])} (?={kind[0][:4]})", "", text)
    question.period, text = take_period(text, context.now().date(), calendar)
    if not (words := _with_placeholders(tokens_of(text), works, question)) or not _names_are_whole(words):
        return None
    question.wording = re.sub(rf"\b(the|my|our) (?={_WORK})", "", " ".join(words)).replace(" s ", "'s ")
    closeness = dict(zip(_ASKS, context.closeness(question.wording, list(_ASKS.values())), strict=True))
    other = closeness.pop("other")
    question.ask = max(closeness, key=closeness.__getitem__)
    # One word hardly moves an embedding, and yet may change what is asked. So each word that no example has raises the
    # margin that is needed.
    new_words = set(words) - _KNOWN - _JOINS - {_WORK, _DAYS}
    margin = sum(_MARGIN_IF_SEEN_ELSEWHERE if word in _SEEN_ELSEWHERE else _MARGIN for word in new_words)
    return question if closeness[question.ask] >= max(_CLOSE_FROM, other + margin) else None


def take_period(text: str, today: date, calendar: Calendar) -> tuple[Period | None, str]:
    """The days that the text speaks of, and the text with a mark in their place."""
    found = periods_in(text, today, calendar.schedule.weeks, calendar.months)
    if not found:
        return None, text
    (period, start, _), end = found[0], found[-1][2]
    gaps = (text[one[2] : other[1]] for one, other in zip(found, found[1:], strict=False))  # noqa: RUF007
    if not all(re.fullmatch(r"(?i)\W*(and|or|to|through|until)?( in| on)?\W*", gap) for gap in gaps):
        return None, ""
    if len(found) > 1:
        period = Period(min(one[0].first for one in found), max(one[0].last for one in found))
    before = _PREPOSITION.search(text[:start])
    assert before  # All of the pattern is optional.
    if before["after"]:
        period = Period(period.last + timedelta(1), date.max, f"after {period.last:%B} {period.last.day}")
    elif before["by"] or before["before"]:
        last = period.first - timedelta(1) if before["before"] and not before["end"] else period.last
        period = Period(today, last) if today <= last else Period(date.min, last, f"up to {last:%B} {last.day}")
    return period, f"{text[: before.start()]} {_DAYS_MARK} {text[end:]}"


def _corrected(text: str, vocabulary: Sequence[str]) -> str:
    """Corrects a typo in a long word, as in "Febuary" or "homwork"."""

    def mended(word: re.Match[str]) -> str:
        typed = word[0].lower()
        near = difflib.get_close_matches(typed, {*vocabulary, *_KNOWN}, 1, 0.86)
        is_a_form = near and (typed.startswith(near[0][:-1]) and typed[-1] in "sdgr")
        return near[0] if near and not is_a_form and near[0] != typed else word[0]

    return re.sub(r"[A-Za-z]{6,}", mended, text)


def _with_placeholders(tokens: list[str], works: list[Work], question: DateQuestion) -> list[str]:
    """Replaces names and kinds of work by placeholders, and records them in the question."""
    # In "the first lab after the midterm", "first" gives an order and is not part of the name "Lab 1".
    bound = max((i for i, token in enumerate(tokens) if token in ("after", "before", _DAYS_MARK)), default=0)
    is_list = bool(tokens) and tokens[0] not in ("is", "how")
    hidden = ["-" if token == "first" and i < bound and is_list else token for i, token in enumerate(tokens)]
    words = list(tokens)
    for start, end, names in names_in(hidden, [work.name for work in works]):
        named = [work for work in works if work.name in names]
        is_ordered = start and tokens[start - 1] in ("next", "last", "first", "which", "any")
        is_plural = tokens[end - 1] != plain(tokens[end - 1]) and COURSEWORK.fullmatch(tokens[end - 1])
        if len(named) == 1 and not ((is_ordered or is_plural) and not named[0].name.number):
            question.works += named
            words[start:end] = [_WORK, *[""] * (end - start - 1)]
    kinds, result = (
        {work.name.kind for work in works if work.name.number or work.is_confirmed} - (_KNOWN - {_KIND}),
        list[str](),
    )
    for word in filter(None, words):
        # "The report" is the museum report, if there is no other.
        only = [work for work in works if work.name.kind == word and word not in (*EXAMS, *_KNOWN)]
        if len(only) == 1 and not only[0].name.number and result[-1:] in (["the"], ["my"], ["our"]):
            question.works += only
            result.append(_WORK)
        elif word != _WORK and (plain(word) in kinds or COURSEWORK.fullmatch(word)):
            if result and result[-1] in (_KIND, _KINDS):
                question.kinds[-1].add(plain(word))
                result.pop()
            else:
                question.kinds.append({plain(word)})
            question.is_plural = plain(word) != word
            result.append(_KINDS if question.is_plural else _KIND)
        else:
            result.append(_DAYS if word == _DAYS_MARK else word)
    return result


def _names_are_whole(words: list[str]) -> bool:
    """False for "homework 9", "the midterm review" or "early March", of which only a part was recognized."""
    placeholders = (_WORK, _KIND, _KINDS, _DAYS)
    for article, first, second, name in zip(words, words[1:], words[2:], words[3:], strict=False):
        is_described = article in ("the", "a") and first not in (*_KNOWN, *placeholders) and second not in _JOINS
        if is_described and name in placeholders[:3]:  # As in "the make up exam".
            return False
    content = [word for word in words if word not in _JOINS]
    for index, word in enumerate(content):
        neighbours = [*content[max(index - 1, 0) : index], *content[index + 1 : index + 2]]
        if word not in (*placeholders, "first") and plain(word)[0].isdigit() and _KINDS not in neighbours:
            return False
        is_known = word in _KNOWN or word in placeholders or word in ("whats", "whens") or plain(word).isdigit()
        if not is_known and any(one in placeholders for one in neighbours):
            return False
    return not re.search(rf"{_WORK} {_KIND}|{_KIND}s? (for |of )?(the )?{_WORK}", " ".join(words))
