"""The documents of a course: adding, labelling and removing them, and what was read from each page."""

import asyncio
import tempfile
from dataclasses import replace
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from deskmate.console.visits import AtCourse, Visit, body_of, missing
from deskmate.courses.times import moment_in
from deskmate.errors import DeskmateError
from deskmate.knowledge.files import File, named_files
from deskmate.knowledge.formats import MAX_FILE_BYTES, check_readable
from deskmate.knowledge.library import Added, Labels, Upload
from deskmate.knowledge.passages import Pages, StoredPassage
from deskmate.messages import Audience
from deskmate.store.database import fetch_all, fetch_one
from deskmate.text import printable

router = APIRouter(prefix="/c/{course_id}")
_LINES_A_PAGE, _NAME_CHARACTERS = 500, 500


@router.get("/documents")
async def listing(visit: AtCourse) -> Response:
    return visit.page("documents", documents=await visit.desk.library.documents(visit.course_id), now=datetime.now(UTC))


@router.put("/documents")
async def upload(visit: AtCourse, name: str = "", folder: str = "", audience: str = "", release: str = "") -> Response:
    """One file or zip a request, so that the page can show each one's progress."""
    labels, name = _labels(visit, audience, release), " ".join(printable(name).split())
    if not name or len(name) > _NAME_CHARACTERS:
        raise DeskmateError(f"A file's name needs 1 to {_NAME_CHARACTERS} characters. Rename it.")
    data, reports, now = await body_of(visit.login.request, MAX_FILE_BYTES), [], datetime.now(UTC)
    with tempfile.TemporaryDirectory() as scratch:
        for file in await asyncio.to_thread(_files_in, name, folder, data, Path(scratch)):
            try:
                sent = Upload(file.name, await asyncio.to_thread(file.read), file.folder, now)
                added = await visit.desk.library.add(visit.rules.name, sent, labels, is_unreviewed=True)
            except DeskmateError as error:
                reports.append({"name": file.name, "ok": False, "text": f"not added: {error}"})
                continue
            reports.append({"name": file.name, "ok": True, "text": _report(added)})
            async with visit.desk.pool.connection() as connection:
                await visit.log(connection, f"added {file.name}, for {added.audience}")
    return JSONResponse(reports)


def _files_in(name: str, folder: str, data: bytes, scratch: Path) -> list[File]:
    def read() -> bytes:
        check_readable(name, len(data))
        return data

    if not name.lower().endswith(".zip"):
        return [File(name, name, folder, read)]
    (path := scratch / "upload.zip").write_bytes(data)
    prefix, folder = (f"{name[:-4]}/", folder) if folder else ("", PurePosixPath(name).stem)
    try:
        return [
            replace(file, name=prefix + file.name.replace(str(path), name), folder=folder)
            for file in named_files([path])
        ]
    except DeskmateError as error:
        raise DeskmateError(str(error).replace(str(path), name)) from None


def _report(added: Added) -> str:
    notes = [f"{added.status}, for {added.audience}"]
    notes += ["kept from students, since it may be solutions, grades or an exam"] * added.held_back
    notes += [f"its {', '.join(added.staff_only)} are staff-only"] * bool(added.staff_only)
    return "; ".join(notes + [f"no text was read from {', '.join(added.without_text)}"] * bool(added.without_text))


def _labels(visit: Visit, audience: str, release: str) -> Labels:
    if audience not in ("", *Audience):
        raise DeskmateError("The audience is students or staff.")
    return Labels(Audience(audience) if audience else None, moment_in(release, visit.rules.zone) if release else None)


async def _document(visit: Visit, document_id: int) -> dict[str, Any]:
    query = """SELECT documents.*, dated_at FROM documents JOIN versions ON versions.id = version_id
               WHERE course_id = %s AND documents.id = %s"""
    async with visit.desk.pool.connection() as connection:
        if row := await fetch_one(connection, query, [visit.course_id, document_id]):
            return row
    raise missing()


@router.get("/documents/{document_id}")
async def document(visit: AtCourse, document_id: int, start: int = 0, first: int = 0, count: int = 0) -> Response:
    """With `count` lines from the `first` marked, only their page is shown."""
    found, start = await _document(visit, document_id), max(first - _LINES_A_PAGE // 2 if count else start, 0)
    async with visit.desk.pool.connection() as connection:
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
    return visit.page("document", document=found, pages=pages, hidden=hidden, marked=marked, more=more)


@router.get("/passages/{passage_id}")
async def citation(visit: AtCourse, passage_id: int, first: int = 0, count: int = 1) -> Response:
    async with visit.desk.pool.connection() as connection:
        query = "SELECT documents.id FROM passages JOIN documents USING (version_id) WHERE passages.id = %s"
        row = await fetch_one(connection, query, [passage_id])
    return await document(visit, row["id"] if row else 0, 0, first, max(count, 1))


@router.get("/documents/{document_id}/pages/{number}")
async def picture(visit: AtCourse, document_id: int, number: int) -> Response:
    found = await _document(visit, document_id)
    async with visit.desk.pool.connection() as connection:
        [version] = await fetch_all(connection, "SELECT original FROM versions WHERE id = %s", [found["version_id"]])
    if not found["name"].lower().endswith(".pdf") or number < 1:
        raise missing()
    return Response(await visit.desk.reader.picture(version["original"], number), media_type="image/png")


@router.post("/documents/{document_id}")
async def relabel(visit: AtCourse, document_id: int) -> Response:
    found, labels = await _document(visit, document_id), _labels(visit, visit.field("audience"), visit.field("release"))
    if not labels.release_at and found["release_at"]:
        labels = replace(labels, release_at=min(found["release_at"], datetime.now(UTC)))
    author, category = (" ".join(visit.field(name).split())[:200] for name in ("author", "category"))
    await visit.desk.library.relabel(
        visit.course_id, [found["name"]], replace(labels, author=author, category=category)
    )
    async with visit.desk.pool.connection() as connection:
        await visit.log(connection, f"labelled {found['name']} for {labels.audience or found['audience']}")
    return visit.back_to(f"documents/{document_id}", "Saved.")


@router.post("/documents/{document_id}/remove")
async def remove(visit: AtCourse, document_id: int) -> Response:
    name = (await _document(visit, document_id))["name"]
    await visit.desk.library.remove(visit.course_id, [name])
    async with visit.desk.pool.connection() as connection:
        await visit.log(connection, f"removed {name}")
    return visit.back_to("documents", f"Removed {name}.")
