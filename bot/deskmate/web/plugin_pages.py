"""The pages that plugins add. A plugin gives plain data, and the template makes the page and its forms from that."""

from fastapi import APIRouter, Response

from deskmate.errors import DeskmateError
from deskmate.plugin import PageForm, PageSection
from deskmate.plugins.pages import PluginPage
from deskmate.services.plugin_pages import show_page, submit_form
from deskmate.web.forms import fields_under, refusals_on
from deskmate.web.pages import AtCourse, Visit, missing

router = APIRouter(prefix="/c/{course_id}/plugins/{plugin}/{page}")
_ROWS = 50  # Of each section, unless staff ask for all.


@router.get("")
async def plugin_page(visit: AtCourse) -> Response:
    return await _plugin_page(visit)


async def _plugin_page(visit: Visit, fault: str = "") -> Response:
    found, sections = await _named_page(visit), list[PageSection]()
    try:
        sections = await show_page(visit.app, visit.actor, visit.course_id, found)
    except DeskmateError as error:
        fault = fault or str(error)
    sent, typed = fields_under(visit, "value."), fields_under(visit, "field.")
    secrets = fields_under(visit, "secret.").keys()  # They have a prefix of their own, so that `typed` holds none.

    def was_refused(form: PageForm) -> bool:
        values = {name: str(value).strip() for name, value in form.values.items()}
        names = {field.name for field in form.fields if field.kind != "secret"}
        return bool(typed or secrets) and values == sent and names == typed.keys()

    forms = [form for section in sections for form in section.forms]
    forms += [form for section in sections for row in section.rows for form in row.forms]
    return visit.page(
        "plugin_page",
        found=found,
        sections=sections,
        most_rows=None if typed or "all" in visit.login.request.query_params else _ROWS,
        fault=fault,
        typed=typed,
        refused=next(filter(was_refused, forms), None),
    )


@router.post("")
@refusals_on(_plugin_page)
async def submit(visit: AtCourse) -> Response:
    found = await _named_page(visit)
    values = fields_under(visit, "field.") | fields_under(visit, "secret.") | fields_under(visit, "value.")
    return visit.back_to(found.path, await submit_form(visit.app, visit.actor, visit.course_id, found, values))


async def _named_page(visit: Visit) -> PluginPage:
    named = visit.login.request.path_params
    for found in await visit.app.plugin_pages.of(visit.course_id):
        if (found.plugin.name, found.page.name) == (named["plugin"], named["page"]):
            return found
    raise missing()
