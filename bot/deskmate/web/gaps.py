"""The Gaps page, on which staff answer or dismiss what students asked and got no good answer to."""

from fastapi import APIRouter, Response

from deskmate.delivery.cards import FORM_CHARACTERS
from deskmate.errors import DeskmateError
from deskmate.gaps.listing import ASKED_IN_PRIVATE
from deskmate.services.gaps import answer_gap, dismiss_gap, list_gaps
from deskmate.web.forms import fields_under, refusals_on
from deskmate.web.pages import AtCourse, Visit

router = APIRouter(prefix="/c/{course_id}")
UPDATE_SECONDS = 1.5  # What a page cannot bring up to date in this time is left to the background.
_LISTED = 20


@router.get("/gaps")
async def gaps_page(visit: AtCourse) -> Response:
    return await _gaps_page(visit)


async def _gaps_page(visit: Visit, fault: str = "") -> Response:
    gaps, is_current = await list_gaps(visit.app, visit.actor, visit.course_id, UPDATE_SECONDS)
    pages = max(-(-len(gaps) // _LISTED), 1)
    place = min(max(_number(visit.login.request.query_params.get("page", "")), 1), pages)
    refused = _number(visit.login.request.path_params.get("number", "")) if fault else None
    place = next((index // _LISTED + 1 for index, gap in enumerate(gaps) if gap.number == refused), place)
    return visit.page(
        "gaps",
        gaps=gaps[(place - 1) * _LISTED : place * _LISTED],
        total=len(gaps),
        place=place,
        pages=pages,
        is_current=is_current,
        private=ASKED_IN_PRIVATE,
        most=FORM_CHARACTERS,
        fault=fault,
        refused=refused,
        left_out=_left_out(visit),
    )


@router.post("/gaps/{number}")
@refusals_on(_gaps_page)
async def settle_gap(visit: AtCourse, number: int) -> Response:
    which, without, seen = (
        (visit.app, visit.actor, visit.course_id, number),
        _left_out(visit),
        _number(visit.field("seen")),
    )
    back = f"gaps?page={max(_number(visit.login.request.query_params.get('page', '')), 1)}"
    match visit.field("action"):
        case "answer":
            saved, waiting = await answer_gap(
                *which, visit.field("answer"), question=visit.field("question"), without=without, seen=seen
            )
            sent = f" Waiting questions that it answers: {waiting}." if waiting else ""
            return visit.back_to(back, f"Saved as answer no. {saved.number}.{sent} {saved.note}")
        case "dismiss":
            await dismiss_gap(*which, without=without, seen=seen)
            return visit.back_to(back, "Dismissed. It comes back if somebody asks it again.")
    raise DeskmateError("That is not something that can be done with a gap. Use one of the buttons.")


def _left_out(visit: Visit) -> list[str]:
    """The wordings whose box is not ticked. A browser sends nothing for such a box, so the form repeats each."""
    return [text for key, text in fields_under(visit, "wording.").items() if not visit.field(f"with.{key}")]


def _number(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 19 else 0
