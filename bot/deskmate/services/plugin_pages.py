"""Shows the console pages that plugins add, and passes on their forms. Both are for the course's staff alone."""

from collections.abc import Mapping

from deskmate.app import App
from deskmate.courses.people import person_id_of
from deskmate.plugin import PageSection, Person
from deskmate.plugins.pages import PluginPage
from deskmate.services.actor import Actor


async def show_page(app: App, actor: Actor, course_id: int, page: PluginPage) -> list[PageSection]:
    return await app.plugin_pages.show(course_id, page, await _staff_member(app, actor, course_id))


async def submit_form(app: App, actor: Actor, course_id: int, page: PluginPage, values: Mapping[str, str]) -> str:
    """Returns the plugin's message. The values are not logged, since they may name a person."""
    message = await app.plugin_pages.submit(course_id, page, await _staff_member(app, actor, course_id), values)
    await app.pool.run(actor.log, course_id, f"sent a form on the page {page.page.title}")
    return message


async def _staff_member(app: App, actor: Actor, course_id: int) -> Person:
    async with actor.as_staff(app.pool, course_id) as connection:
        await person_id_of(connection, actor.person)  # A plugin can only store data for a known person.
    return Person(actor.person.id, is_staff=True)  # Not as the operator, who alone may name the server's files.
