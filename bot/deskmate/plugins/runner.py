"""Calls plugins, each call in a thread with a deadline. A failure is logged and recorded, and the bot carries on."""

import asyncio
import logging
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from deskmate.answering.plugin_hooks import HELD_BACK, ToolResult
from deskmate.answering.records import StoredQuestion
from deskmate.courses.people import identity_of
from deskmate.courses.rules import rules_of
from deskmate.courses.staff import courses_run_by
from deskmate.errors import DeskmateError
from deskmate.inference.encoders import Encoders
from deskmate.messages import Identity
from deskmate.plugin import Command, Person
from deskmate.plugins import sql
from deskmate.plugins.context import MAX_MESSAGE_CHARACTERS, AppParts, CourseContext
from deskmate.plugins.loading import Plugin, in_thread, installed_plugins
from deskmate.plugins.switches import loaded, settings_for, switches_by_name, switches_of
from deskmate.plugins.tools import ToolChooser, invoke
from deskmate.settings import Settings
from deskmate.text import printable

log = logging.getLogger(__name__)

TOOL_SECONDS = 10
_MOST_HUNG = 4  # Python cannot kill a thread, so a plugin with this many hanging calls gets no new one.


class PluginFailed(DeskmateError):
    pass


class PluginRunner:
    def __init__(self, settings: Settings, parts: AppParts, encoders: Encoders) -> None:
        self.settings, self._parts, self._chooser = settings, parts, ToolChooser(encoders, settings.cache)
        self._hung: dict[str, list[Future[Any]]] = {}

    async def offers(self, course_id: int | None, kind: str) -> list[tuple[Plugin, Any]]:
        """What the plugins that are on in the course offer through one hook, such as "commands"."""
        switches = await self._parts.pool.run(switches_of, course_id or 0)
        plugins = [await loaded(switch.plugin) for switch in switches]
        return [(plugin, offer) for plugin in plugins if plugin for offer in plugin.offers(kind)]

    async def call(
        self,
        plugin: Plugin,
        course_id: int,
        work: Callable[[CourseContext], Any],
        seconds: float,
        asker: Person | None = None,
        question: StoredQuestion | None = None,
    ) -> str:
        """As `result_of`, with the result as a text to show."""
        result = await self.result_of(plugin, course_id, work, seconds, asker, question)
        return "" if result is None else printable(str(result)).strip()[:MAX_MESSAGE_CHARACTERS]

    async def result_of(
        self,
        plugin: Plugin,
        course_id: int,
        work: Callable[[CourseContext], Any],
        seconds: float,
        asker: Person | None = None,
        question: StoredQuestion | None = None,
    ) -> Any:
        """Runs `work` with a context. A plugin's DeskmateError is for the asker, and is re-raised."""
        async with self._parts.pool.connection() as connection:
            rules = await rules_of(connection, course_id)
            switches = await switches_by_name(connection, course_id)
            if question and (identity := await identity_of(connection, question.person_id)):
                asker = Person(identity.id, course_id in await courses_run_by(connection, identity))

        def settings_of(name: str) -> Any:
            owner = next(other for other in installed_plugins() if other.name == name)
            return settings_for(owner, self.settings, switches[name].settings if name in switches else {})

        hung = self._hung[plugin.name] = [call for call in self._hung.get(plugin.name, ()) if not call.done()]
        if len(hung) >= _MOST_HUNG:
            raise await self.failure(plugin.name, "its earlier calls still hang")
        context = CourseContext(self._parts, self._chooser, plugin.name, course_id, rules, settings_of, asker, question)
        running = in_thread(work, context)
        try:
            return await asyncio.wait_for(asyncio.wrap_future(running), seconds)
        except DeskmateError:
            raise
        except Exception as error:
            hung += [] if running.done() else [running]
            fault = fault_in(error) if running.done() else f"it took more than {seconds:g} seconds"
            raise await self.failure(plugin.name, fault) from None
        finally:
            context.bridge.is_closed = True

    async def failure(self, name: str, fault: str) -> PluginFailed:
        """Logs and records a plugin's fault, and returns the error for the caller to raise."""
        log.warning("Plugin %s failed: %s", name, fault)
        await self._parts.pool.run(sql.record_fault, plugin=name, fault=fault)
        return PluginFailed(f"The plugin {name} failed: {fault}. The operator can look into it.")

    async def command(self, course_id: int | None, name: str) -> tuple[Plugin, Command] | None:
        commands = await self.offers(course_id, "commands")
        return next(((plugin, command) for plugin, command in commands if command.name.lower() == name.lower()), None)

    async def run_command(self, course_id: int, found: tuple[Plugin, Command], asker: Person, words: str) -> str:
        plugin, command = found
        if command.for_staff and not asker.is_staff:
            raise DeskmateError("Only staff can do that.")
        reply = await self.call(plugin, course_id, lambda context: command.run(context, words), command.seconds, asker)
        return reply or "Done."

    async def objection(self, question: StoredQuestion, shown: str | None = None) -> str | None:
        """What a check says in place of an answer. It checks the question, or else what is about to be `shown`."""
        texts = [question.text] if shown is None else [question.text, shown]
        switches = await self._parts.pool.run(switches_of, question.course_id or 0)
        for switch in switches:
            plugin = await loaded(switch.plugin)
            if switch.has_checks and (not plugin or plugin.error):
                await self.failure(switch.plugin, "it has checks and does not load, so answers are held back")
                return HELD_BACK
            if not plugin:
                continue
            for check in plugin.offers("checks"):
                if not (test := check.before if shown is None else check.after):
                    continue
                try:
                    work = partial(_with_texts, test, texts)
                    if said := await self.call(plugin, switch.course_id, work, check.seconds, question=question):
                        return said
                except DeskmateError:
                    return HELD_BACK
        return None

    async def checks_answers(self, question: StoredQuestion) -> bool:
        return any(check.after for _, check in await self.offers(question.course_id, "checks"))

    async def errata(self, question: StoredQuestion, quoted: str) -> str:
        found = []
        for plugin, correct in await self.offers(question.course_id, "errata"):
            with suppress(DeskmateError):
                work = partial(_with_texts, correct, [quoted])
                found.append(await self.call(plugin, question.course_id or 0, work, TOOL_SECONDS, None, question))
        return " ".join(filter(None, found))

    async def tool_result(self, question: StoredQuestion, asked: str) -> ToolResult | None:
        """The reply of the closest tool that has one. With None, the question is answered from the documents."""
        if not (offers := await self.offers(question.course_id, "tools")):
            return None
        for plugin, tool in map(offers.__getitem__, await self._chooser.fitting(asked, [tool for _, tool in offers])):
            try:
                work = partial(invoke, tool, question=asked)
                if text := await self.call(plugin, question.course_id or 0, work, TOOL_SECONDS, None, question):
                    return ToolResult(plugin.name, tool.name, text)
            except DeskmateError:
                continue
        return None

    async def calculation(self, question: StoredQuestion, expression: str) -> ToolResult | None:
        """Evaluates an expression with whichever plugin offers the command `calc`."""
        if not (question.course_id and (found := await self.command(question.course_id, "calc"))):
            return None
        try:
            result = await self.run_command(question.course_id, found, Person(""), expression)
            return ToolResult(found[0].name, "calc", result)
        except DeskmateError:
            return None

    async def erased(self, person: Identity) -> list[str]:
        """Tells every plugin that a course has ever used of an erasure. Returns the names of those that failed."""
        switches, failed = await self._parts.pool.run(switches_of, on_only=False), []
        for switch in switches:
            if not (plugin := await loaded(switch.plugin)):
                continue
            if plugin.error:
                failed.append(plugin.name)
            for erase in plugin.offers("erasures"):
                try:
                    await self.call(plugin, switch.course_id, partial(_with_texts, erase, [person.id]), TOOL_SECONDS)
                except DeskmateError:
                    failed.append(switch.plugin)
        return sorted(set(failed))


def _with_texts(function: Callable[..., Any], texts: list[str], context: CourseContext) -> Any:
    return function(context, *texts)


def fault_in(error: BaseException) -> str:
    """An error's type and place. Its message is left out, since that may quote a student."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    log.debug("Its traceback", exc_info=error)
    return f"{type(error).__name__} in {Path(frame.filename).name}, line {frame.lineno}"
