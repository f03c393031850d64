"""The Documents pages: adding, labelling and removing documents, and checking what was read from them."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import JSONResponse

from deskmate.courses.rules import Rules
from deskmate.documents.files import sent_files
from deskmate.documents.formats import MAX_FILE_BYTES
from deskmate.documents.library import Added, Labels
from deskmate.documents.records import StoredDocument
from deskmate.errors import DeskmateError, FieldError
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
from deskmate.services.first_steps import first_steps, hide_first_steps
from deskmate.text import printable
from deskmate.text.times import moment_in
from deskmate.web.forms import fields_under, refusals_on
from deskmate.web.pager import Pager
from deskmate.web.pages import AtCourse, Visit, body_of, missing

router = APIRouter(prefix="/c/{course_id}")
_DOCUMENTS_A_PAGE, _LINES_A_PAGE, _NAME_CHARACTERS = 50, 500, 500
_LINES_BEFORE_CITED = 100
_LABELS = ("audience", "release", "author", "category")


@router.get("/documents")
async def listing(visit: AtCourse) -> Response:
    return await _listing(visit)


async def _listing(visit: Visit, fault: str = "") -> Response:
    """The search and the page's number are in the address, also in that of the form, so that an action keeps them."""
    asked = visit.login.request.query_params
    search = {name: printable(asked.get(name, "")).strip()[:200] for name in ("words", "audience", "order")}
    course = visit.app, visit.actor, visit.course_id
    ids = await document_pages.matching_ids(
        *course, search["words"], search["audience"], newest_first=search["order"] == "newest"
    )
    pager = Pager.of(visit, len(ids), _DOCUMENTS_A_PAGE)
    return visit.page(
        "documents",
        documents=await document_pages.find_documents(*course, ids[pager.start : pager.stop]),
        search=search,
        pager=pager,
        period=release_period,
        steps=await first_steps(*course),
        shown_at=datetime.now(UTC).isoformat(),
        fault=fault,
    )


@router.post("/documents")
@refusals_on(_listing)
async def change_several(visit: AtCourse) -> Response:
    ids = [int(name[:18]) for name in fields_under(visit, "ticked.") if name.isdecimal()]
    ticked = await document_pages.find_documents(visit.app, visit.actor, visit.course_id, ids)
    if not (names := [one.document for one in ticked]):
        raise DeskmateError("Those documents have been removed." if ids else "Tick the documents first.")
    documents, these = _documents(visit), names[0] if len(names) == 1 else f"{len(names)} documents"
    match visit.field("action"):
        case "publish":
            after = await documents.publish_unheld(names, _shown_at(visit))
            if held := [one for one in after if one.audience is Audience.STAFF]:
                shown_at = datetime.now(UTC).isoformat()
                return visit.page("documents_held", held=held, published=len(after) - len(held), shown_at=shown_at)
            told = f"Published {these}." + " Release times still apply." * any(one.is_early for one in after)
        case "publish-held":
            await documents.publish(names, as_of=_shown_at(visit))
            told = f"Published {these}."
        case "hide":
            told = f"Staff-only now: {these}. {copies_warning(await documents.hide(names))}"
        case "remove":
            told = f"Removed {these}. {copies_warning(await documents.remove(names))}"
        case "train" | "do-not-train" as action:
            told = await documents.set_for_training(names, action == "train")
        case _:
            raise DeskmateError("Choose what to do with the ticked documents.")
    return visit.back_to(f"documents?{visit.login.request.url.query}".rstrip("?"), told.strip())


def _shown_at(visit: Visit) -> datetime:
    """When the page was made. A document that was replaced after that is not published, since nobody has seen it."""
    return moment_in(visit.field("shown_at"), UTC)


@router.post("/first-steps/hide")
async def put_first_steps_away(visit: AtCourse) -> Response:
    await hide_first_steps(visit.app, visit.actor, visit.course_id)
    return visit.back_to("documents", "")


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
    try:
        release_at = moment_in(release, visit.rules.zone) if release else None
    except DeskmateError as error:
        raise FieldError("release", str(error)) from None
    return Labels(Audience(audience) if audience else None, release_at)


async def _document(visit: Visit, document_id: int) -> StoredDocument:
    if found := await document_pages.find_document(visit.app, visit.actor, visit.course_id, document_id):
        return found
    raise missing()


@router.get("/documents/{document_id}")
async def document(visit: AtCourse, document_id: int, start: int = 0, first: int = 0, count: int = 0) -> Response:
    """Shows the lines from `start`. A citation's link passes `first` and `count` instead, to mark the cited lines."""
    return await _document_page(visit, document_id, start, range(first, first + count))


async def _document_page(
    visit: Visit, document_id: int, start: int = 0, marked: range = range(0), **values: Any
) -> Response:
    found = await _document(visit, document_id)
    start = min(max(marked.start - _LINES_BEFORE_CITED if marked else start, 0), 10**9)
    lines, part_of = await document_pages.read_lines(visit.app, found, start, _LINES_A_PAGE)
    places = groupby(lines[:_LINES_A_PAGE], lambda line: (line.passage.location, part_of[line.passage.id]))
    return visit.page(
        "document",
        document=found,
        places=[(place, part, list(own)) for (place, part), own in places],
        held_parts=await document_pages.held_parts(visit.app, found),
        marked=marked,
        earlier=max(start - _LINES_A_PAGE, 0) if start else None,
        later=start + _LINES_A_PAGE if len(lines) > _LINES_A_PAGE else None,
        labels=_labels_shown(visit, found),
        copies=copies_warning(await document_pages.visible_copies(visit.app, found)),
        visibility=visibility(found, visit.rules),
        **values,
    )


def _labels_shown(visit: Visit, found: StoredDocument) -> dict[str, str]:
    release = f"{found.release_at.astimezone(visit.rules.zone):%Y-%m-%dT%H:%M}" if found.release_at else ""
    return dict(zip(_LABELS, (found.audience, release, found.author or "", found.category or ""), strict=True))


@router.get("/passages/{passage_id}")
async def citation(visit: AtCourse, passage_id: int, first: int = 0, count: int = 1) -> Response:
    document_id = await document_pages.document_id_of_passage(visit.app, passage_id)
    if not await document_pages.find_document(visit.app, visit.actor, visit.course_id, document_id):
        raise HTTPException(404, "That passage is in none of this course's documents. It may have been replaced since.")
    return await document(visit, document_id, 0, first, max(count, 1))


@router.get("/documents/{document_id}/pages/{number}")
async def picture(visit: AtCourse, document_id: int, number: int) -> Response:
    found = await _document(visit, document_id)
    if not found.document.lower().endswith(".pdf") or number < 1:
        raise missing()
    return Response(await document_pages.page_picture(visit.app, found, number), media_type="image/png")


@router.post("/documents/{document_id}")
async def relabel(visit: AtCourse, document_id: int) -> Response:
    found, typed = await _document(visit, document_id), {name: visit.field(name) for name in _LABELS}
    author, category = (" ".join(typed[name].split())[:200] for name in ("author", "category"))
    try:
        labels = replace(_labels(visit, typed["audience"], typed["release"]), author=author, category=category)
        saved = await _documents(visit).relabel(found.document, labels, visit.field("revision"))
    except Conflict as error:
        # The form shows the document as it is now, so that saving again cannot publish what a colleague has hidden.
        present = _labels_shown(visit, await _document(visit, document_id))
        unsaved = {name: text for name, text in typed.items() if text != present[name]}
        page = await _document_page(visit, document_id, conflict=str(error), unsaved=unsaved)
        page.status_code = 409
        return page
    except DeskmateError as error:
        page = await _document_page(replace(visit, refusal=error), document_id, fault=str(error), typed=typed)
        page.status_code = 400
        return page
    is_idle = saved.audience is Audience.STAFF and saved.is_early
    return visit.back_to(f"documents/{document_id}", f"Saved. {IDLE_RELEASE}" if is_idle else "Saved.")


@router.post("/documents/{document_id}/parts")
async def show_part(visit: AtCourse, document_id: int) -> Response:
    found = await _document(visit, document_id)
    is_shown = visit.field("shown") == "yes"
    if is_shown and visit.field("revision") != found.revision:
        conflict = f"{found.document} was changed after you opened this page, so nothing was published."
        page = await _document_page(visit, document_id, conflict=conflict)
        page.status_code = 409
        return page
    told = await _documents(visit).show_part(found.document, visit.field("part"), is_shown, found.date)
    return visit.back_to(f"documents/{document_id}", told)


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
