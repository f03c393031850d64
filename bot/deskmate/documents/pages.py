"""The page that a quote is on, as far as an audience may see it."""

from dataclasses import replace

from deskmate.courses.access import READABLE_DOCUMENTS, READABLE_PASSAGES
from deskmate.db.pool import Connection, fetch_all, fetch_value
from deskmate.documents.passages import Pages, StoredPassage
from deskmate.documents.scope import Scope
from deskmate.documents.split import LineKind
from deskmate.messages import Source

PAGE_CHARACTERS = 3000
_REACH = 60  # Lines to either side.
_NEIGHBOURS = 4  # Lines that are shown whatever their location, since in a text file each paragraph has its own.
_OF_QUOTE = "(SELECT version_id FROM passages WHERE id = %(passage_id)s)"


async def pdf_to_show(connection: Connection, scope: Scope, quote: Source) -> bytes | None:
    """Only if none of it is hidden: a picture of a page would show a solution that is kept out of its text."""
    original: bytes | None = await fetch_value(
        connection,
        f"""SELECT original FROM ({READABLE_DOCUMENTS}) documents JOIN versions ON versions.id = version_id
            WHERE version_id = {_OF_QUOTE} AND name ILIKE '%%.pdf'
              AND (in_full OR NOT EXISTS (SELECT FROM passages WHERE version_id = versions.id AND staff_only <> ''))""",
        {**vars(scope), "passage_id": quote.passage_id},
    )
    return original


async def surroundings(connection: Connection, scope: Scope, quote: Source) -> Source:
    rows = await fetch_all(
        connection,
        f"""SELECT * FROM ({READABLE_PASSAGES}) passages
            WHERE version_id = {_OF_QUOTE} AND abs(first_line - %(first_line)s) <= {_REACH}""",
        {**vars(scope), "passage_id": quote.passage_id, "first_line": quote.first_line},
    )
    lines, room = [], PAGE_CHARACTERS
    for line in sorted(Pages(map(StoredPassage.of, rows)), key=lambda line: abs(line.place[1] - quote.first_line)):
        is_near = quote.location.startswith("line") and abs(line.place[1] - quote.first_line) <= _NEIGHBOURS
        if (is_near or line.passage.location == quote.location) and (room := room - len(line.text)) >= 0:
            lines.append(line)
    lines.sort(key=lambda line: line.place)
    code_lines = frozenset(number for number, line in enumerate(lines) if line.kind is LineKind.CODE)
    return replace(quote, text="\n".join(line.text for line in lines), code_lines=code_lines) if lines else quote
