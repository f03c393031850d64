"""The menu of a course's pages, with the number of things that wait for staff on each."""

from dataclasses import dataclass

from deskmate.app import App
from deskmate.services.actor import Actor
from deskmate.services.overview import waiting_counts

_PAGES = {
    "documents": "Documents",
    "try": "Try it",
    "review": "Review",
    "gaps": "Gaps",
    "answers": "Answers",
    "conflicts": "Conflicts",
    "insights": "Insights",
    "models": "Models",
    "settings": "Settings",
}


@dataclass(frozen=True)
class MenuEntry:
    path: str
    """The page's path below the course's."""
    label: str
    waiting: int = 0


async def menu_of(app: App, actor: Actor, course_id: int) -> list[MenuEntry]:
    waiting = await waiting_counts(app, actor, course_id)
    entries = [MenuEntry(path, label, waiting.get(path, 0)) for path, label in _PAGES.items()]
    place, pages = list(_PAGES).index("insights"), app.plugin_pages
    added = [
        MenuEntry(one.path, one.page.title, await pages.waiting(course_id, one)) for one in await pages.of(course_id)
    ]
    return [*entries[:place], *added, *entries[place:]]
