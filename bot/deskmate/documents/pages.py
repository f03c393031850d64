"""The page that a quote is on, as far as an audience may see it."""

from dataclasses import replace

from deskmate.db.pool import Connection
from deskmate.documents import sql
from deskmate.documents.passages import Pages, StoredPassage
from deskmate.documents.scope import Scope
from deskmate.documents.split import LineKind
from deskmate.messages import AnswerSource

PAGE_CHARACTERS = 3000
_REACH = 60  # Lines to either side.
_NEIGHBOURS = 4  # Lines that are shown whatever their location, since in a text file each paragraph has its own.


async def pdf_to_show(connection: Connection, scope: Scope, quote: AnswerSource) -> bytes | None:
    """The quote's PDF, or None if any of it is hidden, since a picture of a page could show a hidden solution."""
    original: bytes | None = await sql.pdf_without_hidden_parts(connection, **vars(scope), passage_id=quote.passage_id)
    return original


async def lines_near(connection: Connection, scope: Scope, passage_id: int, line: int, reach: int) -> Pages:
    """The readable lines of a passage's document that lie within about `reach` lines of line number `line`."""
    rows = await sql.passages_near(connection, **vars(scope), passage_id=passage_id, line=line, reach=reach)
    return Pages(map(StoredPassage.of, rows))


async def surroundings(connection: Connection, scope: Scope, quote: AnswerSource) -> AnswerSource:
    pages = await lines_near(connection, scope, quote.passage_id, quote.first_line, _REACH)
    lines, room = [], PAGE_CHARACTERS
    for line in sorted(pages, key=lambda line: abs(line.place[1] - quote.first_line)):
        is_near = quote.location.startswith("line") and abs(line.place[1] - quote.first_line) <= _NEIGHBOURS
        if (is_near or line.passage.location == quote.location) and (room := room - len(line.text)) >= 0:
            lines.append(line)
    lines.sort(key=lambda line: line.place)
    code_lines = frozenset(number for number, line in enumerate(lines) if line.kind is LineKind.CODE)
    return replace(quote, text="\n".join(line.text for line in lines), code_lines=code_lines) if lines else quote
