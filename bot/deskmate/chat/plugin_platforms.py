"""Runs the chat adapters that plugins add."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from deskmate.app import App
from deskmate.chat.commands import run_command
from deskmate.courses.catalog import named_or_only_course
from deskmate.courses.pauses import present_pause
from deskmate.courses.people import note_membership, person_id_of
from deskmate.courses.rules import rules_of
from deskmate.delivery.cards import PAUSED, trailer_of
from deskmate.errors import DeskmateError
from deskmate.messages import Identity, Question, Rating
from deskmate.plugin import Adapter, Reply
from deskmate.plugins.context import LoopBridge
from deskmate.plugins.loading import Plugin, in_thread
from deskmate.plugins.runner import fault_in
from deskmate.plugins.switches import all_loaded, settings_for
from deskmate.services.asking import final_answer
from deskmate.services.ratings import rate_outside_chat
from deskmate.text import printable
from deskmate.tickets.outside import WayIn

RESTART_SECONDS = 10


class PluggedChat:
    """The implementation of deskmate.plugin.Chat, which an adapter is given."""

    def __init__(self, app: App, platform: str, settings: Any) -> None:
        self._app, self._platform, self.settings, self.bridge = app, platform, settings, LoopBridge(app.pool)

    def ask(self, text: str, user: str, thread: str, course: str | None = None) -> Reply:
        return self.bridge.wait(self._ask(text, Identity(self._platform, user), thread, course))

    def command(self, text: str, user: str) -> str:
        return self.bridge.wait(run_command(self._app, Identity(self._platform, user), None, text))

    def rate(self, answer_id: int, user: str, is_up: bool) -> None:
        rater, rating = Identity(self._platform, user), Rating.UP if is_up else Rating.DOWN
        self.bridge.transaction(rate_outside_chat, self._app, answer_id, rater, rating)

    async def _ask(self, text: str, asker: Identity, thread: str, course: str | None) -> Reply:
        try:
            async with self._app.pool.connection() as connection:
                course_id = await named_or_only_course(connection, course)
                if await present_pause(connection, [course_id]):
                    return Reply(PAUSED)
                rules = await rules_of(connection, course_id)
                if course_id:
                    await note_membership(connection, await person_id_of(connection, asker), course_id)
            # An adapter does not say who else reads a thread, so staff's reply stays in the question's own.
            way_in = WayIn(printable(thread), is_confidential=False)
            answer = await final_answer(self._app, Question(text, asker, course_id, thread), way_in)
        except DeskmateError as error:
            return Reply(str(error))
        return Reply("\n\n".join([answer.text, *trailer_of(answer, rules)]).strip(), answer.id)


async def plugged_adapters(app: App) -> list[Coroutine[Any, Any, None]]:
    return [_run(app, plugin, adapter) for plugin in await all_loaded() for adapter in plugin.offers("adapters")]


async def _run(app: App, plugin: Plugin, adapter: Adapter) -> None:
    """Runs the adapter in a thread, and restarts it if it fails."""
    while True:
        chat = PluggedChat(app, adapter.name, None)
        try:
            chat.settings = settings_for(plugin, app.settings, {})
            await asyncio.wrap_future(in_thread(adapter.run, chat))
            await asyncio.Event().wait()  # An adapter that returns may have left threads running.
        except Exception as error:
            await app.plugins.failure(plugin.name, str(error) if isinstance(error, DeskmateError) else fault_in(error))
        finally:
            chat.bridge.is_closed = True
        await asyncio.sleep(RESTART_SECONDS)
