"""Stored passages, their lines, and how consecutive lines become an AnswerSource that can be quoted."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from functools import cached_property
from itertools import groupby
from typing import Any

from deskmate.documents.corrections import corrected
from deskmate.documents.split import LineKind, with_heading
from deskmate.messages import AnswerSource

Place = tuple[int, int]
"""A version's id, and the number of a line in that version."""


@dataclass(frozen=True)
class StoredPassage:
    id: int
    version_id: int
    document: str
    language: str
    release_at: datetime | None
    first_line: int
    location: str
    heading: str
    text: str
    kinds: str
    line_dates: Sequence[datetime]
    left_out: Sequence[str] = ()

    @classmethod
    def of(cls, row: dict[str, Any]) -> "StoredPassage":
        """The passage as it is read for an answer, in which a line that lost a conflict is corrected."""
        passage = cls(**{field.name: row[field.name] for field in fields(cls)})
        if not (picks := row.get("corrections")):
            return passage
        texts, dates = zip(
            *(corrected(line.text, line.section, passage.line_dates[line.offset], picks) for line in passage.lines),
            strict=True,
        )
        return replace(passage, text="\n".join(texts), line_dates=dates)

    @classmethod
    def given(cls, number: int, text: str) -> "StoredPassage":
        """A passage for a text that is in no document, such as the context that comes with an imported rating."""
        count = text.count("\n") + 1
        dates = [datetime.min.replace(tzinfo=UTC)] * count
        return cls(-number, -number, "", "english", None, 0, str(number), "", text, LineKind.TEXT * count, dates)

    @cached_property
    def lines(self) -> list["Line"]:
        lines: list[Line] = []
        heading = self.heading
        for offset, (text, kind) in enumerate(zip(self.text.split("\n"), self.kinds, strict=True)):
            # A short section shares a passage with the next, whose lines are not under the passage's heading.
            if kind == LineKind.HEADING and self.kinds[:offset].strip(LineKind.HEADING):
                heading = text.rstrip(": ")
            lines.append(Line(self, offset, text, LineKind(kind), heading))
        return lines

    def source(self, lines: range | None = None) -> AnswerSource:
        lines = lines or range(len(self.kinds))
        chosen = self.lines[lines.start : lines.stop]
        return AnswerSource(
            self.id,
            self.document,
            self.location,
            next((line for line in chosen if line.kind is not LineKind.HEADING), chosen[-1]).heading,
            "\n".join(line.text for line in chosen),
            lines=lines,
            first_line=self.first_line + lines.start,
            code_lines=frozenset(number for number, line in enumerate(chosen) if line.kind is LineKind.CODE),
            left_out=tuple(self.left_out),
        )


@dataclass(frozen=True, eq=False)
class Line:
    """A sentence, list item, table row or line of code."""

    passage: StoredPassage
    offset: int
    text: str
    kind: LineKind
    heading: str

    @property
    def place(self) -> Place:
        return self.passage.version_id, self.passage.first_line + self.offset

    @property
    def section(self) -> str:
        """The nearest heading above the line."""
        return self.heading.rpartition(" › ")[2].rstrip(": ")

    @property
    def in_context(self) -> str:
        return with_heading(self.heading, self.text)

    @property
    def date(self) -> datetime:
        """When the line was written, or when its document was released if that is later."""
        written = self.passage.line_dates[self.offset]
        return max(written, self.passage.release_at or written)


class Pages:
    """The lines of some passages, each once, so that one can be read with its neighbours."""

    def __init__(self, passages: Iterable[StoredPassage]) -> None:
        self._copies: dict[Place, list[Line]] = {}
        for passage in passages:
            for line in passage.lines:
                self._copies.setdefault(line.place, []).append(line)

    def __iter__(self) -> Iterator[Line]:
        return (copies[0] for copies in self._copies.values())

    def beside(self, line: Line, step: int) -> Line | None:
        version, number = line.place
        copies = self._copies.get((version, number + step))
        return copies[0] if copies else None

    def opening_of(self, line: Line) -> Line:
        """The first sentence of the paragraph, item or row that a line is in."""
        while line.kind is LineKind.MORE and (above := self.beside(line, -1)):
            line = above
        return line

    def sources(self, run: Sequence[Line]) -> list[AnswerSource]:
        """The sources for consecutive lines. A source lies within one passage, so a long run gives several."""
        sources = []
        while run:
            first = max(self._copies[run[0].place], key=lambda line: len(line.passage.kinds) - line.offset)
            lines = range(first.offset, min(first.offset + len(run), len(first.passage.kinds)))
            sources.append(first.passage.source(lines))
            run = run[len(lines) :]
        return sources


def runs_of(lines: Iterable[Line]) -> list[list[Line]]:
    """Groups lines into runs of consecutive ones, in the order of their documents."""
    ordered = sorted({line.place: line for line in lines}.values(), key=lambda line: line.place)
    groups = groupby(enumerate(ordered), lambda pair: (pair[1].place[0], pair[1].place[1] - pair[0]))
    return [[line for _, line in run] for _, run in groups]


def sources_of(lines: Sequence[Line]) -> list[AnswerSource]:
    pages = Pages({line.passage.id: line.passage for line in lines}.values())
    return [source for run in runs_of(lines) for source in pages.sources(run)]
