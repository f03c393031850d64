"""Rewrites the name of a numbered item as the course writes it: "Quiz 2" as "Q2", or "CC4" as "Concept Check 4"."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from deskmate.db.pool import Pool
from deskmate.documents.scope import Scope
from deskmate.documents.split import with_heading
from deskmate.search import sql
from deskmate.text import keywords, words
from deskmate.text.coursework import ITEM, KIND, NUMBERED_NAME, TEACHING, is_code, items, name_words

_MOST_NAMES, _MOST_PASSAGES = 3, 400
# A letter could stand for any of these, so "L2" is not taken for lab 2 in a schedule of lectures.
_NUMBERED_THINGS = re.compile(rf"(?i)\b({KIND}|{'|'.join(TEACHING.values())}|question|problem|room|quarter)s?\b")
_TASK_LABEL = re.compile(r"(?m)^Q ?\d+(?=[.)](?!\d)|.*\?)")  # It numbers a question on a sheet.


@dataclass(frozen=True)
class _Name:
    """A numbered name as a text has it."""

    words: Sequence[str]
    number: int
    written: str
    is_code: bool

    @property
    def noun(self) -> str:
        return self.words[-1].lower()

    def ending(self, count: int = 1) -> str:
        """The name as it is written, from the last `count` of its words on."""
        return self.written.split(" ", len(self.words) - count)[-1]


@dataclass(frozen=True)
class _Mention:
    name: _Name
    document: str
    text: str


async def with_course_names(pool: Pool, scope: Scope, question: str) -> str:
    """The question, unchanged unless the documents write an item that it names in a shorter or a longer way."""
    for asked in list(islice(_asked_names(question), _MOST_NAMES)):
        # The numbers beside it show whether a letter numbers a series.
        terms = [f"{asked.number + step:0{width}}" for step in (0, -1, 1) for width in (1, 2)]
        async with pool.connection() as connection:
            rows = await sql.passages_with_terms(connection, **vars(scope), terms=terms, most=_MOST_PASSAGES)
        texts = [(row["document"], _TASK_LABEL.sub("", with_heading(row["heading"], row["text"]))) for row in rows]
        mentions = [_Mention(name, document, text) for document, text in texts for name in _names(text)]
        question = _renamed(question, asked, mentions)
    return question


def _renamed(question: str, asked: _Name, mentions: Sequence[_Mention]) -> str:
    same = [mention for mention in mentions if mention.name.number == asked.number]
    # Where the documents use both names, either line may hold the answer.
    is_used = any(
        (words(one.name.ending()) == words(asked.ending()) and one.name.is_code == asked.is_code)
        or items(one.name.ending()) & items(asked.written)
        for one in same
    )
    spellings = {
        spelling
        for mention in same
        if not (is_used and mention.name.noun == asked.noun) and (spelling := _other_spelling(asked, mention, mentions))
    }
    # Spellings with other letters are different things, and there is no telling which is meant.
    if len({tuple(words(theirs)[:-1]) for _, theirs in spellings}) != 1:
        return question
    ours, theirs = min(spellings)
    return re.sub(rf"\b{re.escape(ours)}\b", f"{ours} ({theirs})" if is_used else theirs, question, count=1)


def _asked_names(question: str) -> Iterator[_Name]:
    yield from _names(question)
    for match in ITEM.finditer(question):
        if not (match["number"] or "").isdigit():  # As in "the second quiz" or "Quiz II".
            number = min(number for _, number in items(match[0]))
            yield _Name([match["after"] or match["before"]], number, match[0], is_code=False)


def _names(text: str) -> Iterator[_Name]:
    for match in NUMBERED_NAME.finditer(text):
        if own := name_words(match):
            written = " ".join([*own[:-1], text[match.start("last") : match.end("number")]])
            yield _Name(own, int(match["number"]), written, is_code(match))


def _other_spelling(asked: _Name, mention: _Mention, mentions: Sequence[_Mention]) -> tuple[str, str] | None:
    """The question's words and the document's words for the item, if one abbreviates the other."""
    name = mention.name
    if not name.is_code:
        count = _words_abbreviated(asked.noun, name.words) if asked.is_code and not items(asked.written) else 0
        return (asked.ending(), name.ending(count)) if count else None
    if items(name.ending()):  # "HW3" is understood as it is, and "Lab3" is no abbreviation.
        return None
    if not (count := 1 if name.noun == asked.noun else _words_abbreviated(name.noun, asked.words)):
        return None
    if len(name.noun) == 1 and name.noun != asked.noun:
        # One letter says little. It must stand near its word, or number several things that have no other word.
        series = [one for one in mentions if (one.document, one.name.noun) == (mention.document, name.noun)]
        around = "\n".join([mention.document, *(one.text for one in series)])
        has_rival = any(thing.lower().startswith(name.noun) for thing in _NUMBERED_THINGS.findall(around))
        is_series = len({one.name.number for one in series}) > 1
        if not (keywords(asked.noun) & keywords(around) or (is_series and not has_rival)):
            return None
    return asked.ending(count), name.ending()


def _words_abbreviated(short: str, long: Sequence[str]) -> int:
    """How many of the last words `short` stands for, as their initials or as one word with letters left out."""
    if len(short) > 1 and short == "".join(word[0] for word in long[-len(short) :]).lower():
        return len(short)
    return int(len(short) < len(long[-1]) and bool(re.match(".*".join(short), long[-1].lower())))
