"""Stores conflicts and staff's decisions, and loads them with their lines as the documents have them today."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from deskmate.answering.disagreement import disagreement
from deskmate.conflicts import sql
from deskmate.conflicts.compare import Clash, Matter
from deskmate.conflicts.statements import Figure, Statement
from deskmate.db.pool import Connection
from deskmate.documents.corrections import correction_of
from deskmate.documents.passages import Line, Pages, StoredPassage
from deskmate.messages import AnswerSource, Audience
from deskmate.text.coursework import items


class ConflictState(StrEnum):
    WAITING = "waiting"
    ANNOUNCED = "announced"
    """The newer line announces the change. Answers give that one first, so staff need not decide."""
    PICKED = "picked"
    DISMISSED = "dismissed"


@dataclass(frozen=True)
class Side:
    line: Line
    if_it_loses: str
    """What is read in the line's place once the other side is picked."""

    @property
    def source(self) -> AnswerSource:
        return self.line.passage.source(range(self.line.offset, self.line.offset + 1))


@dataclass(frozen=True)
class Contradiction:
    """A conflict between two lines."""

    number: int
    matter: Matter
    state: ConflictState
    sides: Sequence[Side]
    """The older line, and then the newer."""
    picked: int | None
    """1 or 2."""
    decided_at: datetime | None


async def store_conflict(
    connection: Connection, course_id: int, one: Statement, other: Statement, clash: Clash
) -> None:
    """Records the pair unless it is known. If staff have decided on a copy of it, their decision carries over."""
    pair = [(one, list(clash.figures)), (other, list(clash.figures.values()))]
    pair.sort(key=lambda side: (side[0].line.date, side[0].line.place))
    sides = [side for statement, figures in pair if (side := await _side(connection, statement, figures))]
    if len(sides) < len(pair):
        return  # A document was replaced meanwhile, and its new version will be compared.
    (older, _), (newer, _) = pair
    is_announced = _is_announced(older, newer)
    identity = sorted((side["document_id"], side["section"], side["text"]) for side in sides)
    digest = hashlib.sha256(repr(identity).encode()).digest()
    if conflict_id := await sql.insert_conflict(
        connection, course_id=course_id, digest=digest, matter=clash.matter.value, is_announced=is_announced
    ):
        await sql.insert_sides(
            connection, [{**side, "conflict_id": conflict_id, "side": n} for n, side in enumerate(sides, 1)]
        )
        if twin := await sql.decided_twin(connection, course_id=course_id, id=conflict_id):
            await sql.decide_twins_alike(connection, id=twin)


def _is_announced(older: Statement, newer: Statement) -> bool:
    """Whether the newer line announces a change in a way that answers recognize without staff's help."""
    if not (newer.claim.announces_change and newer.line.date > older.line.date):
        return False
    dispute = disagreement(older.subject, older.line, Pages([older.line.passage, newer.line.passage]))
    return bool(dispute and dispute.is_settled and newer.line in dispute.claims[0].lines)


async def _side(connection: Connection, statement: Statement, figures: Sequence[Figure]) -> dict[str, Any] | None:
    line = statement.line
    if not (document := await sql.document_of_line(connection, version_id=line.place[0], text=line.text)):
        return None
    is_dated_above = statement.text != line.text
    title = line.section if is_dated_above else statement.title * (statement.leans_on_title or statement.is_under_work)
    spans = _disputed_spans(statement, figures)
    return {
        "document_id": document["id"],
        "text": line.text,
        "section": line.section if document["is_repeated"] or is_dated_above or items(line.section) else "",
        "disputed": "{" + ",".join(f"[{start},{stop})" for start, stop in spans) + "}",
        "wording": f"{title}: {line.text}" if title else line.text,
    }


def _disputed_spans(statement: Statement, figures: Sequence[Figure]) -> list[tuple[int, int]]:
    """The whole line, unless it also says other things, as a table's row or a list of weights does."""
    length = len(statement.line.text)
    # "December 18 - Papers are due on Dec. 18" has the disputed date twice.
    dates = [figure.values for figure in figures if figure.sort == "date"]
    spans = [figure.span for figure in statement.figures if figure in figures or figure.values in dates]
    says_more = " | " in statement.text or len(spans) < len(statement.figures)
    return spans if spans and says_more and spans[-1][1] <= length else [(0, length)]


async def load_conflicts(connection: Connection, course_id: int, number: int | None = None) -> list[Contradiction]:
    """The conflicts between lines that students can read, the oldest first."""
    rows = await sql.sides_of_conflicts(connection, course_id=course_id, id=number, audience=Audience.STUDENTS)
    return [
        Contradiction(
            *(first["number"], Matter(first["matter"]), _state(first)),
            [_loaded_side(first, second), _loaded_side(second, first)],
            *(first["picked"], first["decided_at"]),
        )
        for first, second in zip(rows[::2], rows[1::2], strict=True)
    ]


def _state(row: dict[str, Any]) -> ConflictState:
    if row["decided_at"]:
        return ConflictState.PICKED if row["picked"] else ConflictState.DISMISSED
    return ConflictState.ANNOUNCED if row["is_announced"] else ConflictState.WAITING


def _loaded_side(row: dict[str, Any], other: dict[str, Any]) -> Side:
    copies = [line for line in StoredPassage.of(row).lines if line.text == row["line"]]
    line = max(copies, key=lambda copy: copy.section == row["section"])
    spans = [(span.lower, span.upper) for span in row["disputed"]]
    return Side(line, correction_of(line.text, spans, [other["wording"]]))


async def count_waiting(connection: Connection, course_id: int) -> int:
    return int(await sql.count_waiting(connection, course_id=course_id, audience=Audience.STUDENTS))


async def store_decision(connection: Connection, number: int, picked: int | None, *, is_decided: bool) -> None:
    await sql.decide(connection, id=number, picked=picked, is_decided=is_decided)
    await sql.decide_twins_alike(connection, id=number)
