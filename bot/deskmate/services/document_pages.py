"""Lets staff check what was read from a document: its lines, and a picture of each page of a PDF."""

from deskmate.app import App
from deskmate.documents import records
from deskmate.documents.passages import Line, Pages, StoredPassage
from deskmate.documents.records import StoredDocument
from deskmate.messages import Audience
from deskmate.services import sql
from deskmate.services.actor import Actor


async def find_document(app: App, actor: Actor, course_id: int, document_id: int) -> StoredDocument | None:
    """Checks the actor's role. The functions below rely on that check, so they take its result."""
    async with actor.as_staff(app.pool, course_id) as connection:
        found = await records.list_documents(connection, course_id, ids=[document_id])
    return next(iter(found), None)


async def document_id_of_passage(app: App, passage_id: int) -> int:
    """Returns 0 if the passage is not in the current version of any document."""
    async with app.pool.connection() as connection:
        return await sql.document_with_passage(connection, passage_id=passage_id) or 0


async def visible_copies(app: App, document: StoredDocument) -> list[str]:
    """If the document is staff-only, the names of the copies of it that students still see."""
    async with app.pool.connection() as connection:
        return await records.open_copies(connection, document) if document.audience is Audience.STAFF else []


async def read_lines(app: App, document: StoredDocument, start: int, count: int) -> tuple[list[Line], dict[int, str]]:
    """Returns more than `count` lines from `start`, if there are as many, and why each passage is staff-only, if so."""
    async with app.pool.connection() as connection:
        rows = await sql.passages_between_lines(connection, id=document.id, start=start, stop=start + count)
    lines = [line for line in Pages(map(StoredPassage.of, rows)) if line.place[1] >= start]
    hidden = {row["id"]: row["staff_only"] for row in rows if not row["shows_hidden"]}
    return sorted(lines, key=lambda line: line.place), hidden


async def page_picture(app: App, document: StoredDocument, number: int) -> bytes:
    async with app.pool.connection() as connection:
        pdf = await sql.original_file(connection, id=document.id)
    return await app.reader.picture(pdf, number)
