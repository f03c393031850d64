"""Runs the console pages that plugins add, and keeps the numbers that the menu shows for them."""

import asyncio
import inspect
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import psycopg

from deskmate.db.pool import Pool
from deskmate.errors import DeskmateError
from deskmate.plugin import ConsolePage, Context, PageField, PageForm, PageRow, PageSection, Person
from deskmate.plugins import sql
from deskmate.plugins.loading import Plugin
from deskmate.plugins.runner import PluginRunner

_COUNT_KEPT_SECONDS = 60  # A count may rest on the clock, or on something outside deskmate.
_MENU_WAITS_SECONDS = 1


@dataclass(frozen=True)
class PluginPage:
    plugin: Plugin
    page: ConsolePage

    @property
    def path(self) -> str:
        return f"plugins/{self.plugin.name}/{self.page.name}"


@dataclass
class _Count:
    number: int = 0
    state: str | None = None
    """A digest of what it was counted from."""
    begun_at: float = 0
    counting: asyncio.Task[None] | None = None


class PluginPages:
    def __init__(self, pool: Pool, runner: PluginRunner) -> None:
        self._pool, self._runner = pool, runner
        self._counts: dict[tuple[int, str], _Count] = {}

    async def of(self, course_id: int) -> list[PluginPage]:
        return [PluginPage(plugin, page) for plugin, page in await self._runner.offers(course_id, "pages")]

    async def show(self, course_id: int, found: PluginPage, asker: Person) -> list[PageSection]:
        work = _checked(found.page.show, _sections)
        sections: list[PageSection] = await self._runner.result_of(
            found.plugin, course_id, work, found.page.seconds, asker
        )
        return sections

    async def submit(self, course_id: int, found: PluginPage, asker: Person, values: Mapping[str, str]) -> str:
        if not (submit := found.page.submit):
            raise DeskmateError("This page has no form to send.")
        said = await self._runner.call(found.plugin, course_id, lambda c: submit(c, values), found.page.seconds, asker)
        return said or "Done."

    async def waiting(self, course_id: int, found: PluginPage) -> int:
        """Every page of the console asks this, so the plugin is called only after a change or once a minute.

        If it is slow or fails, the last number stands.
        """
        if not found.page.waiting:
            return 0
        count = self._counts.setdefault((course_id, found.path), _Count())
        state = await self._pool.run(sql.state_for_plugin, course_id=course_id, plugin=found.plugin.name)
        has_changed, is_old = state != count.state, time.monotonic() - count.begun_at > _COUNT_KEPT_SECONDS
        if (has_changed or is_old) and (not count.counting or count.counting.done()):
            count.state, count.begun_at = state, time.monotonic()
            count.counting = asyncio.create_task(self._count(course_id, found, found.page.waiting, count))
            await asyncio.wait([count.counting], timeout=_MENU_WAITS_SECONDS if has_changed else 0)
        return count.number

    async def _count(self, course_id: int, found: PluginPage, waiting: Callable[[Context], Any], count: _Count) -> None:
        with suppress(DeskmateError, psycopg.Error):  # The runner has recorded a plugin's fault.
            count.number = await self._runner.result_of(
                found.plugin, course_id, _checked(waiting, int), found.page.seconds
            )


def _checked(function: Callable[[Context], Any], convert: Callable[[Any], Any]) -> Callable[[Context], Any]:
    """Converts the result within the plugin's call, so that one of the wrong type counts as the plugin's fault."""

    def call(context: Context) -> Any:
        result = function(context)
        return convert(asyncio.run(result) if inspect.iscoroutine(result) else result)

    return call


def _sections(shown: Any) -> list[PageSection]:
    sections = list(shown)
    rows = [row for section in sections for row in section.rows]
    forms = [form for owner in (*sections, *rows) for form in owner.forms]
    fields = [field for form in forms for field in form.fields]
    for kind, parts in ((PageSection, sections), (PageRow, rows), (PageForm, forms), (PageField, fields)):
        if not all(isinstance(part, kind) for part in parts):
            raise TypeError(f"expected a {kind.__name__}")
    return sections
