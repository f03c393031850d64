"""The documents of a course: adding, labelling and removing them, and what was read from each page."""

import asyncio
from dataclasses import replace
from itertools import groupby
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from deskmate.courses.rules import Rules
from deskmate.courses.times import moment_in
from deskmate.db.pool import fetch_all, fetch_one
from deskmate.documents import records
from deskmate.documents.files import sent_files
from deskmate.documents.formats import MAX_FILE_BYTES
from deskmate.documents.library import Added, Labels
from deskmate.documents.passages import Pages, StoredPassage
from deskmate.errors import DeskmateError
from deskmate.messages import Audience
from deskmate.services.document_reports import (
    IDLE_RELEASE,
    copies_warning,
    release_period,
    remarks,
    skipped_note,
    visibility,
)
from deskmate.services.documents import Documents, Outdated
from deskmate.text import printable
from deskmate.web.pages import AtCourse, Visit, body_of, missing

router = APIRouter(prefix="/c/{course_id}")
_LINES_A_PAGE, _NAME_CHARACTERS = 500, 500


@router.get("/documents")
async def listing(visit: AtCourse) -> Response:
    return visit.page("documents", documents=await visit.app.library.documents(visit.course_id), period=release_period)


@router.put("/documents")
async def upload(
    visit: AtCourse, name: str = "", folder: str = "", audience: str = "", release: str = "", many: bool = False
) -> Response:
    """One file or zip a request, so that the page can show each one's progress. `many` says that more were chosen."""
    labels, name = _labels(visit, audience, release), " ".join(printable(name).split())
    if not name or len(name) + len(folder) > _NAME_CHARACTERS:
        raise DeskmateError(f"A file's name needs 1 to {_NAME_CHARACTERS} characters. Rename it.")
    data = await body_of(visit.login.request, MAX_FILE_BYTES)
    found = await asyncio.to_thread(sent_files, name, data, visit.rules.zone, printable(folder))
    reports = [{"name": name, "ok": False, "text": skipped_note(found.skipped)}] if found.skipped else []
    async for result in _documents(visit).add_files(found.files, labels, has_company=many):
        if isinstance(result, Added):
            reports.append({"name": result.document, "ok": True, "text": _report(result, visit.rules)})
        else:
            reports.append({"name": result.file.name, "ok": False, "text": f"not added: {result.cause}"})
    return JSONResponse(reports)


def _documents(visit: Visit) -> Documents:
    return Documents(visit.app.pool, visit.app.library, visit.actor, visit.rules.name)


def _report(added: Added, rules: Rules) -> str:
    said = [f"{added.status}, for {added.audience}{release_period(added, rules)}.", *remarks(added)]
    said += ["Open it below to publish it."] * added.held_back
    return " ".join(said + [f"Its {', '.join(added.staff_only)} are staff-only."] * bool(added.staff_only))


def _labels(visit: Visit, audience: str, release: str) -> Labels:
    if audience not in ("", *Audience):
        raise DeskmateError("The audience is students or staff.")
    return Labels(Audience(audience) if audience else None, moment_in(release, visit.rules.zone) if release else None)


async def _document(visit: Visit, document_id: int) -> dict[str, Any]:
    query = """SELECT documents.*, dated_at FROM documents JOIN versions ON versions.id = version_id
               WHERE course_id = %s AND documents.id = %s"""
    async with visit.app.pool.connection() as connection:
        if row := await fetch_one(connection, query, [visit.course_id, document_id]):
            return row
    raise missing()


@router.get("/documents/{document_id}")
async def document(visit: AtCourse, document_id: int, start: int = 0, first: int = 0, count: int = 0) -> Response:
    """With `count` lines from the `first` marked, only their page is shown."""
    found, start = await _document(visit, document_id), max(first - _LINES_A_PAGE // 2 if count else start, 0)
    async with visit.app.pool.connection() as connection:
        rows = await fetch_all(
            connection,
            """SELECT *, '' AS document, '' AS language, NULL AS release_at FROM passages
               WHERE version_id = %s AND first_line + length(kinds) > %s AND first_line <= %s""",
            [found["version_id"], start, start + _LINES_A_PAGE],
        )
    hidden = {row["id"]: "" if found["shows_hidden"] else row["staff_only"] for row in rows}
    lines = sorted(
        (line for line in Pages(map(StoredPassage.of, rows)) if line.place[1] >= start), key=lambda line: line.place
    )
    pages = [(place, list(own)) for place, own in groupby(lines[:_LINES_A_PAGE], lambda line: line.passage.location)]
    marked = range(first, first + count)
    pages = [(place, own) for place, own in pages if not count or any(line.place[1] in marked for line in own)]
    more = start + _LINES_A_PAGE if len(lines) > _LINES_A_PAGE and not count else None
    values = await _form_values(visit, document_id)
    return visit.page("document", document=found, pages=pages, hidden=hidden, marked=marked, more=more, **values)


async def _form_values(visit: Visit, document_id: int) -> dict[str, Any]:
    """The form's fields and its revision are read together, so that the revision is that of what is shown."""
    async with visit.app.pool.connection() as connection:
        for labelled in await records.list_documents(connection, ids=[document_id]):
            copies = await records.open_copies(connection, labelled) if labelled.audience is Audience.STAFF else []
            release = (
                f"{labelled.release_at.astimezone(visit.rules.zone):%Y-%m-%dT%H:%M}" if labelled.release_at else ""
            )
            fields = {"audience": labelled.audience, "release": release}
            fields |= {"author": labelled.author or "", "category": labelled.category or ""}
            return {"labelled": labelled, "fields": fields, "copies": copies_warning(copies), "standing": visibility}
    raise missing()


@router.get("/passages/{passage_id}")
async def citation(visit: AtCourse, passage_id: int, first: int = 0, count: int = 1) -> Response:
    async with visit.app.pool.connection() as connection:
        query = "SELECT documents.id FROM passages JOIN documents USING (version_id) WHERE passages.id = %s"
        row = await fetch_one(connection, query, [passage_id])
    return await document(visit, row["id"] if row else 0, 0, first, max(count, 1))


@router.get("/documents/{document_id}/pages/{number}")
async def picture(visit: AtCourse, document_id: int, number: int) -> Response:
    found = await _document(visit, document_id)
    async with visit.app.pool.connection() as connection:
        [version] = await fetch_all(connection, "SELECT original FROM versions WHERE id = %s", [found["version_id"]])
    if not found["name"].lower().endswith(".pdf") or number < 1:
        raise missing()
    return Response(await visit.app.reader.picture(version["original"], number), media_type="image/png")


@router.post("/documents/{document_id}")
async def relabel(visit: AtCourse, document_id: int) -> Response:
    found, labels = await _document(visit, document_id), _labels(visit, visit.field("audience"), visit.field("release"))
    author, category = (" ".join(visit.field(name).split())[:200] for name in ("author", "category"))
    labels = replace(labels, author=author, category=category)
    try:
        saved = await _documents(visit).relabel(found["name"], labels, visit.field("revision"))
    except Outdated as error:
        # The page shows the document as it is now, and repeats what was typed so that it is not lost.
        typed = {name: visit.field(name) for name in ("audience", "release", "author", "category")}
        values = await _form_values(visit, document_id)
        unsaved = {name: text for name, text in typed.items() if text != values["fields"][name]}
        page = visit.page("document", document=found, pages=[], conflict=str(error), unsaved=unsaved, **values)
        page.status_code = 409
        return page
    is_idle = saved.audience is Audience.STAFF and saved.is_early
    return visit.back_to(f"documents/{document_id}", f"Saved. {IDLE_RELEASE}" if is_idle else "Saved.")


@router.post("/documents/{document_id}/hide-copies")
async def hide_copies(visit: AtCourse, document_id: int) -> Response:
    name = (await _document(visit, document_id))["name"]
    copies = await _documents(visit).hide([name], with_copies=True)
    return visit.back_to(f"documents/{document_id}", f"Staff-only now: {', '.join([name, *copies])}.")


@router.post("/documents/{document_id}/remove")
async def remove(visit: AtCourse, document_id: int) -> Response:
    name = (await _document(visit, document_id))["name"]
    copies = await _documents(visit).remove([name])
    return visit.back_to("documents", f"Removed {name}. {copies_warning(copies)}".strip())
