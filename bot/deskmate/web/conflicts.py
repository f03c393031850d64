"""The Conflicts page, which shows lines that contradict each other and lets staff pick one."""

from fastapi import APIRouter, Response

from deskmate.errors import DeskmateError
from deskmate.services import conflicts
from deskmate.services.conflicts import ConflictChoice
from deskmate.web.pages import AtCourse, Visit

router = APIRouter(prefix="/c/{course_id}")


@router.get("/conflicts")
async def conflicts_page(visit: AtCourse) -> Response:
    return await _page(visit)


async def _page(visit: Visit, fault: str = "") -> Response:
    which = visit.app, visit.actor, visit.course_id
    found, uncompared = await conflicts.list_conflicts(*which), await conflicts.count_uncompared(*which)
    response = visit.page("conflicts", conflicts=found, uncompared=uncompared, fault=fault)
    response.status_code = 400 if fault else 200
    return response


@router.post("/conflicts/{number}")
async def decide(visit: AtCourse, number: int) -> Response:
    if (choice := visit.field("choice")) not in set(ConflictChoice):
        return await _page(visit, "That is not a way to decide a conflict. Use one of the buttons.")
    try:
        result = await conflicts.decide_conflict(
            visit.app, visit.actor, visit.course_id, number, ConflictChoice(choice)
        )
    except DeskmateError as error:
        return await _page(visit, str(error))
    return visit.back_to("conflicts", result)
