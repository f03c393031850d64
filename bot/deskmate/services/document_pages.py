"""Lets staff find a document and check what was read from it: its lines, and a picture of each page of a PDF."""

from dataclasses import dataclass

from deskmate.app import App
from deskmate.documents import records
from deskmate.documents.passages import Line, Pages, StoredPassage
from deskmate.documents.records import StoredDocument
from deskmate.messages import Audience
from deskmate.services import sql
from deskmate.services.actor import Actor


@dataclass(frozen=True)
class HeldPart:
    """One kind of passage that is staff-only unless staff choose to show it, such as "speaker notes"."""

    name: str
    first_line: int
    is_shown: bool


async def matching_ids(
    app: App, actor: Actor, course_id: int, words: str = "", audience: str = "", *, newest_first: bool = False
) -> list[int]:
    """The ids of the documents for the audience, if one is given, whose name, category or author has all the words."""
    async with actor.as_staff(app.pool, course_id) as connection:
        rows = await sql.matching_documents(
            connection, course_id=course_id, words=words.split(), audience=audience, newest_first=newest_first
        )
    return [row["id"] for row in rows]


async def find_documents(app: App, actor: Actor, course_id: int, ids: list[int]) -> list[StoredDocument]:
    """Those of the documents that are the course's, in the order of `ids`."""
    async with actor.as_staff(app.pool, course_id) as connection:
        found = await records.list_documents(connection, course_id, ids=ids)
    return sorted(found, key=lambda document: ids.index(document.id))


async def find_document(app: App, actor: Actor, course_id: int, document_id: int) -> StoredDocument | None:
    """Checks the actor's role. The functions below rely on that check, so they take its result."""
    return next(iter(await find_documents(app, actor, course_id, [document_id])), None)


async def document_id_of_passage(app: App, passage_id: int) -> int:
    """Returns 0 if the passage is not in the current version of any document."""
    async with app.pool.connection() as connection:
        return await sql.document_with_passage(connection, passage_id=passage_id) or 0


async def visible_copies(app: App, document: StoredDocument) -> list[str]:
    """If the document is staff-only, the names of the copies of it that students still see."""
    async with app.pool.connection() as connection:
        return await records.open_copies(connection, document) if document.audience is Audience.STAFF else []


async def held_parts(app: App, document: StoredDocument) -> list[HeldPart]:
    return [HeldPart(**row) for row in await app.pool.run(sql.document_parts, id=document.id)]


async def read_lines(app: App, document: StoredDocument, start: int, count: int) -> tuple[list[Line], dict[int, str]]:
    """Returns more than `count` lines from `start`, if there are as many, and each passage's held-back part."""
    async with app.pool.connection() as connection:
        rows = await sql.passages_between_lines(connection, id=document.id, start=start, stop=start + count)
    lines = [line for line in Pages(map(StoredPassage.of, rows)) if line.place[1] >= start]
    hidden = {row["id"]: row["staff_only"] for row in rows}
    return sorted(lines, key=lambda line: line.place), hidden


async def page_picture(app: App, document: StoredDocument, number: int) -> bytes:
    async with app.pool.connection() as connection:
        pdf = await sql.original_file(connection, id=document.id)
    return await app.reader.picture(pdf, number)
