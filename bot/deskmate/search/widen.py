"""Widens an excerpt to the whole list, table or piece of code that it is in or leads in to."""

import re
from collections.abc import Sequence

from deskmate.db.pool import Pool
from deskmate.documents.pages import lines_near
from deskmate.documents.passages import Line, Pages
from deskmate.documents.scope import Scope
from deskmate.documents.split import LineKind
from deskmate.text.coursework import items

WHOLE_CHARACTERS = 1800
_REACH = 150  # Lines to either side.
_LISTED = frozenset({LineKind.ITEM, LineKind.ROW})
_CODE = frozenset({LineKind.CODE})
_SHORT_LIST_CHARACTERS = 900
_ASKS_FOR_ALL = re.compile(
    r"(?i)^\W*(please |can you )?list\b|\b(show|give|tell) me\b.{0,20}\b(all|list|table)\b|\bbreak ?down"
    r"|\b(full|whole|complete|entire) (list|table|schedule)|\b(the|course|class) schedule\W*$|\bbroken down"
    r"|\b(what|when|which) are all\b|\bgrad(e|ing) (scale|scheme|distribution|structure|weights?|components?)"
    r"|\bhow (is|are|will)\b.{0,40}\b(grades?\b.{0,20}\b(calculated|determined|computed|weighted)|(we|I) (be )?graded)"
)
_ASKS_FOR_SEVERAL = re.compile(
    r"(?i)\b(what|when|which|who) are\b|\b(what|which) (\w+ )?\w+[^s]s (are|will|do|should|can)\b"
    r"|\bwhat (do|should) (I|we) (need|bring)\b"
)


def room_for_list(question: str) -> int:
    """How long a list may be to be quoted whole. 0 if the question wants none."""
    if _ASKS_FOR_ALL.search(question):
        return WHOLE_CHARACTERS
    return _SHORT_LIST_CHARACTERS if _ASKS_FOR_SEVERAL.search(question) and not items(question) else 0


async def pages_around(pool: Pool, scope: Scope, line: Line) -> Pages:
    async with pool.connection() as connection:
        return await lines_near(connection, scope, line.passage.id, line.place[1], _REACH)


def whole_list(run: Sequence[Line], pages: Pages, room: int = WHOLE_CHARACTERS) -> tuple[list[Line], bool]:
    """The run with the rest of its list or table, and whether that had to be cut."""
    lines, is_cut = _widened(run, pages, _LISTED, room)
    # "What are the project dates?" wants a few rows of a long schedule, and no more of it.
    return (list(run), False) if is_cut and room < WHOLE_CHARACTERS else (lines, is_cut)


def whole_code(run: Sequence[Line], pages: Pages) -> tuple[list[Line], bool]:
    return _widened(run, pages, _CODE, WHOLE_CHARACTERS)


def _widened(run: Sequence[Line], pages: Pages, kinds: frozenset[LineKind], room: int) -> tuple[list[Line], bool]:
    lines = list(run)
    room -= sum(len(line.text) + 1 for line in lines)
    while pages.opening_of(lines[0]).kind in kinds and (above := pages.beside(lines[0], -1)):
        if pages.opening_of(above).kind not in kinds and not (
            above.kind is LineKind.HEADING or above.text.endswith(":")
        ):
            break
        if (room := room - len(above.text) - 1) < 0:
            return lines, True
        lines.insert(0, above)
    while (below := pages.beside(lines[-1], 1)) and pages.opening_of(below).kind in kinds:
        if (room := room - len(below.text) - 1) < 0:
            return lines, True
        lines.append(below)
    return lines, False
