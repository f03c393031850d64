"""The Documents pages: adding, labelling and removing documents, and checking what was read from them."""

import asyncio
from dataclasses import replace
from itertools import groupby
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from deskmate.courses.rules import Rules
from deskmate.documents.files import sent_files
from deskmate.documents.formats import MAX_FILE_BYTES
from deskmate.documents.library import Added, Labels
from deskmate.documents.records import StoredDocument
from deskmate.errors import DeskmateError
from deskmate.messages import Audience
from deskmate.services import document_pages
from deskmate.services.document_reports import (
    IDLE_RELEASE,
    copies_warning,
    release_period,
    remarks,
    skipped_note,
    visibility,
)
from deskmate.services.documents import Documents
from deskmate.services.edits import Conflict
from deskmate.text import printable
from deskmate.text.times import moment_in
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
    """Takes one file or zip, so that the page can show the progress of each. `many` says that more were chosen."""
    labels, name = _labels(visit, audience, release), " ".join(printable(name).split())
    if not name or len(name) + len(folder) > _NAME_CHARACTERS:
        raise DeskmateError(f"A file's name needs 1 to {_NAME_CHARACTERS} characters. Rename it.")
    data = await body_of(visit.login.request, MAX_FILE_BYTES)
    found = await asyncio.to_thread(sent_files, name, data, visit.rules.zone, printable(folder))
    reports = [{"name": name, "ok": False, "text": skipped_note(found.skipped)}] if found.skipped else []
    async for result in _documents(visit).add_files(found.files, labels, is_one_of_many=many):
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


async def _document(visit: Visit, document_id: int) -> StoredDocument:
    if found := await document_pages.find_document(visit.app, visit.actor, visit.course_id, document_id):
        return found
    raise missing()


@router.get("/documents/{document_id}")
async def document(visit: AtCourse, document_id: int, start: int = 0, first: int = 0, count: int = 0) -> Response:
    """Shows the lines from `start`. A citation's link passes `first` and `count` instead, to mark the cited lines."""
    found, start = await _document(visit, document_id), max(first - _LINES_A_PAGE // 2 if count else start, 0)
    lines, hidden = await document_pages.read_lines(visit.app, found, start, _LINES_A_PAGE)
    pages = [(place, list(own)) for place, own in groupby(lines[:_LINES_A_PAGE], lambda line: line.passage.location)]
    marked = range(first, first + count)
    pages = [(place, own) for place, own in pages if not count or any(line.place[1] in marked for line in own)]
    more = start + _LINES_A_PAGE if len(lines) > _LINES_A_PAGE and not count else None
    values = await _form_values(visit, found)
    return visit.page("document", pages=pages, hidden=hidden, marked=marked, more=more, **values)


async def _form_values(visit: Visit, found: StoredDocument) -> dict[str, Any]:
    release = f"{found.release_at.astimezone(visit.rules.zone):%Y-%m-%dT%H:%M}" if found.release_at else ""
    fields = {"audience": found.audience, "release": release}
    fields |= {"author": found.author or "", "category": found.category or ""}
    copies = copies_warning(await document_pages.visible_copies(visit.app, found))
    return {"document": found, "fields": fields, "copies": copies, "visibility": visibility(found, visit.rules)}


@router.get("/passages/{passage_id}")
async def citation(visit: AtCourse, passage_id: int, first: int = 0, count: int = 1) -> Response:
    document_id = await document_pages.document_id_of_passage(visit.app, passage_id)
    return await document(visit, document_id, 0, first, max(count, 1))


@router.get("/documents/{document_id}/pages/{number}")
async def picture(visit: AtCourse, document_id: int, number: int) -> Response:
    found = await _document(visit, document_id)
    if not found.document.lower().endswith(".pdf") or number < 1:
        raise missing()
    return Response(await document_pages.page_picture(visit.app, found, number), media_type="image/png")


@router.post("/documents/{document_id}")
async def relabel(visit: AtCourse, document_id: int) -> Response:
    found, labels = await _document(visit, document_id), _labels(visit, visit.field("audience"), visit.field("release"))
    author, category = (" ".join(visit.field(name).split())[:200] for name in ("author", "category"))
    labels = replace(labels, author=author, category=category)
    try:
        saved = await _documents(visit).relabel(found.document, labels, visit.field("revision"))
    except Conflict as error:
        # The page shows the document as it is now, and repeats what was typed so that it is not lost.
        typed = {name: visit.field(name) for name in ("audience", "release", "author", "category")}
        values = await _form_values(visit, await _document(visit, document_id))
        unsaved = {name: text for name, text in typed.items() if text != values["fields"][name]}
        page = visit.page("document", pages=[], conflict=str(error), unsaved=unsaved, **values)
        page.status_code = 409
        return page
    is_idle = saved.audience is Audience.STAFF and saved.is_early
    return visit.back_to(f"documents/{document_id}", f"Saved. {IDLE_RELEASE}" if is_idle else "Saved.")


@router.post("/documents/{document_id}/hide-copies")
async def hide_copies(visit: AtCourse, document_id: int) -> Response:
    name = (await _document(visit, document_id)).document
    copies = await _documents(visit).hide([name], with_copies=True)
    return visit.back_to(f"documents/{document_id}", f"Staff-only now: {', '.join([name, *copies])}.")


@router.post("/documents/{document_id}/training")
async def set_for_training(visit: AtCourse, document_id: int) -> Response:
    name = (await _document(visit, document_id)).document
    told = await _documents(visit).set_for_training([name], visit.field("allowed") == "yes")
    return visit.back_to(f"documents/{document_id}", told)


@router.post("/documents/{document_id}/remove")
async def remove(visit: AtCourse, document_id: int) -> Response:
    name = (await _document(visit, document_id)).document
    copies = await _documents(visit).remove([name])
    return visit.back_to("documents", f"Removed {name}. {copies_warning(copies)}".strip())
