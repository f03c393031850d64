"""The lines that could contradict another: those that give a date, a figure or a rule."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from deskmate.answering.claims import Claim
from deskmate.documents.passages import Line
from deskmate.documents.split import LineKind
from deskmate.search.query_expansion import in_documents_words
from deskmate.text import STOP_WORDS, keywords, stem, words
from deskmate.text.coursework import COURSEWORK, ITEM, TEACHING, Item, items
from deskmate.text.facts import figures_by_sort, is_negative, replaced_part, with_dates_in_words, written_figures

WHEN = frozenset({"date", "weekday", "time"})
"""The sorts of figure that say when something happens."""
_CHARACTERS = range(8, 400)
_COURSE_MATTERS = keywords(
    "absence absent allow attend attendance ban banned calculator cheat class classroom collaborate collaboration "
    "course credit deadline deduct discussion drop due email extension fee final forbidden grade instructor laptop "
    "late lecture mandatory meet miss office optional participation penalty permit phone policy prohibit register "
    "required score semester student submission submit textbook upload"
)
_CLAUSE_END = re.compile(r"(?i)[;|]|,(?!\d| 20\d\d)| and ")
_ASIDE = re.compile(r"(?i), (?:so|but|as|which)\b|,? (?:because|since) ")
_LIST_MARK = re.compile(r"^(?:[•*–-] |\(?\w{1,2}[.)] )")


@dataclass(frozen=True)
class Figure:
    sort: str
    written: str
    values: frozenset[str]
    """In a standard form. 3/4 has two, since its month depends on the country."""
    span: tuple[int, int]
    about: Mapping[str, float] = field(compare=False)
    """The words of its clause or cell, each weighed by how near it stands."""

    def nearness_to(self, other: "Figure") -> float:
        return sum(weight * other.about.get(word, 0) for word, weight in self.about.items())


@dataclass(frozen=True, eq=False)
class Statement:
    line: Line

    @cached_property
    def claim(self) -> Claim:
        return Claim([self.line])

    @cached_property
    def text(self) -> str:
        """The line. Coursework that is listed under a day's heading gets that day added."""
        text = self.line.text
        own, above = ([m[0] for m in written_figures(t) if m.lastgroup == "date"] for t in (text, self.line.section))
        return f"{text} on {above[0]}" if len(above) == 1 and not own and COURSEWORK.search(text) else text

    @cached_property
    def title(self) -> str:
        """What the line stands under: the work that its document is on, and its heading if that adds anything."""
        heading = _LIST_MARK.sub("", self.line.section)
        is_useless = keywords(heading) <= keywords(self.text) or written_figures(ITEM.sub("", heading))
        titles = [] if is_useless else [heading]
        if self.is_under_work and not items(" ".join(titles)):
            titles[:0] = (f"{kind.capitalize()} {number}" for kind, number in self.place_in_course)
        return ", ".join(titles)

    @cached_property
    def premise(self) -> str:
        """The line with its heading, for the entailment model."""
        return f"{_plain(self.title)}: {_plain(self.text)}" if self.title else _plain(self.text)

    def hypothesis(self, swapped: Mapping[Figure, Figure] | None = None) -> str:
        """The line for the entailment model, without a closing aside, and with other figures in place of some."""
        text, swapped = self.text, swapped or {}
        if aside := _ASIDE.search(text, self.figures[-1].span[1] if self.figures else len(text)):
            text = text[: aside.start()]
        for figure in sorted(swapped, key=lambda figure: figure.span, reverse=True):
            text = text[: figure.span[0]] + swapped[figure].written + text[figure.span[1] :]
        return f"{_plain(self.title)}: {_plain(text)}" if self.leans_on_title else _plain(text)

    @cached_property
    def leans_on_title(self) -> bool:
        """Whether only the heading says what the line is about, as with "Due on May 3"."""
        if COURSEWORK.search(self.text):
            return self.is_under_work and any(figure.sort in WHEN for figure in self.figures)
        return bool(self.title) and bool(COURSEWORK.search(self.title) or len(keywords(self._without_figures)) < 2)

    @cached_property
    def figures(self) -> list[Figure]:
        """Its figures, without the numbers that name something and the values that it says no longer hold."""
        text, found = self.text, []
        named, replaced = [match.span() for match in ITEM.finditer(text)], replaced_part(text)
        for match in written_figures(text):
            sort, before, after = str(match.lastgroup), text[: match.start()], text[match.end() :]
            # A number counts something only if a word follows it. "Room 12" and "Week: 4" count nothing.
            is_name = sort == "number" and (not re.match(r"[ -][a-z]{2}", after) or re.search(r"\w [A-Z]\w+ $", before))
            if is_name or match[0] in replaced or any(start <= match.start() < end for start, end in named):
                continue
            about = _weighed(words(_CLAUSE_END.split(after)[0])) | _weighed(words(_CLAUSE_END.split(before)[-1])[::-1])
            if values := _values(sort, match[0]):
                found.append(Figure(sort, match[0], values, match.span(), about))
        return found

    @cached_property
    def is_sentence(self) -> bool:
        """Whether it can state a rule, which a row, a title or "Office: Flint 210" does not."""
        told = words(self.text.rpartition(": ")[2])
        is_prose = is_negative(self.text) or not STOP_WORDS.isdisjoint(told)
        return is_prose and len(told) > 1 and " | " not in self.text and self.text[-1] != ":"

    @cached_property
    def subject(self) -> str:
        """What it is about: its heading and its words, without the figures."""
        return " ".join(
            _plain(f"{self.title}: {self._without_figures}" if self.title else self._without_figures).split()
        )

    @cached_property
    def work(self) -> frozenset[Item]:
        """The numbered work that the line itself names. A schedule's "Lecture 7" only says where the line stands."""
        return frozenset(item for item in items(self.text) if item[0] not in TEACHING)

    @cached_property
    def place_in_course(self) -> frozenset[Item]:
        """The work that the line names, or else the work or lecture that its headings or its file's name do."""
        return self.work or items(self.line.heading) or items(self.line.passage.document)

    @cached_property
    def is_under_work(self) -> bool:
        """Whether it is about one piece of work that it does not name, as a line of hw3.pdf is."""
        kinds = [kind for kind, _ in self.place_in_course]
        return not self.work and len(kinds) == 1 and kinds[0] not in TEACHING

    @cached_property
    def can_clash(self) -> bool:
        line = self.line
        if line.kind in (LineKind.HEADING, LineKind.CODE) or len(line.text) not in _CHARACTERS or line.text[-1] == "?":
            return False
        return bool(self.figures) or self.is_sentence

    @cached_property
    def is_on_course(self) -> bool:
        """Whether it is plainly about running the course. Two worked examples in lectures rightly differ."""
        is_dated = any(figure.sort in WHEN for figure in self.figures)
        return is_dated or bool(COURSEWORK.search(self.premise) or keywords(self.premise) & _COURSE_MATTERS)

    @cached_property
    def _without_figures(self) -> str:
        text = self.text
        for figure in reversed(self.figures):
            text = text[: figure.span[0]] + text[figure.span[1] :]
        return text


def _plain(text: str) -> str:
    return in_documents_words(with_dates_in_words(_LIST_MARK.sub("", text)))


def _weighed(outwards: list[str]) -> dict[str, float]:
    """Weighs words that are listed from a figure outwards. A noun for coursework says most about what it measures."""
    told = [word for word in outwards if word not in STOP_WORDS]
    return {stem(word): 2 if COURSEWORK.match(word) else 1 / step for step, word in enumerate(told, 1)}


def _values(sort: str, written: str) -> frozenset[str]:
    found = figures_by_sort(written)
    if sort == "time":  # A span of time is known by its start, so that "4 pm" agrees with "4-5 pm".
        start = re.match(r"(\d+)(?:[:.](\d\d))?", written)
        return frozenset({f"{int(start[1]) % 12}:{start[2] or '00'}" if start else "0:00"})
    if sort == "weekday":
        return frozenset(day[:3] for day in words(written) if day != "and")
    return frozenset(found.get(sort) or {value for values in found.values() for value in values})
