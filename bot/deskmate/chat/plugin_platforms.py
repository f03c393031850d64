"""Runs the chat adapters that plugins add."""

import asyncio
import time
from collections.abc import Coroutine
from functools import partial
from typing import Any

from deskmate.app import App
from deskmate.chat.commands import run_command
from deskmate.courses.catalog import named_or_only_course
from deskmate.courses.people import note_membership, person_id_of
from deskmate.courses.rules import rules_of
from deskmate.delivery.cards import trailer_of
from deskmate.delivery.workers import keep_running
from deskmate.errors import DeskmateError
from deskmate.messages import Identity, Question, Rating
from deskmate.plugin import Adapter, Reply
from deskmate.plugins.context import LoopBridge
from deskmate.plugins.loading import Plugin, in_thread
from deskmate.plugins.runner import fault_in
from deskmate.plugins.switches import all_loaded, settings_for
from deskmate.services.asking import ask_unless_paused, final_of
from deskmate.services.ratings import rate_outside_chat
from deskmate.text import printable
from deskmate.tickets import outside
from deskmate.tickets.outside import Asker, WayIn

RESTART_SECONDS = 10
LOOK_SECONDS, POST_SECONDS, RETRY_SECONDS = 5, 30, 60


class PluggedChat:
    """The implementation of deskmate.plugin.Chat, which an adapter is given."""

    def __init__(self, app: App, adapter: Adapter, settings: Any) -> None:
        self._app, self._platform, self.settings, self.bridge = app, adapter.name, settings, LoopBridge(app.pool)
        self._gets_posts = adapter.post is not None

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
                rules = await rules_of(connection, course_id)
                if course_id:
                    await note_membership(connection, await person_id_of(connection, asker), course_id)
            # An adapter does not say who else reads a thread, so staff's reply stays in the question's own.
            way_in = WayIn(printable(thread), is_confidential=False, gets_posts=self._gets_posts)
            answer = await final_of(ask_unless_paused(self._app, Question(text, asker, course_id, thread), way_in))
        except DeskmateError as error:
            return Reply(str(error))
        return Reply("\n\n".join([answer.text, *trailer_of(answer, rules)]).strip(), answer.id or None)


async def plugged_adapters(app: App) -> list[Coroutine[Any, Any, None]]:
    return [_run(app, plugin, adapter) for plugin in await all_loaded() for adapter in plugin.offers("adapters")]


async def _run(app: App, plugin: Plugin, adapter: Adapter) -> None:
    """Runs the adapter in a thread, and restarts it if it fails."""
    while True:
        chat, posting = PluggedChat(app, adapter, None), None
        try:
            chat.settings = settings_for(plugin, app.settings, {})
            running = asyncio.wrap_future(in_thread(adapter.run, chat))
            if adapter.post:
                work = partial(_post_replies, app, plugin, adapter, chat)
                posting = asyncio.create_task(keep_running(f"Posting staff's replies to {adapter.name}", work))
            await running
            await asyncio.Event().wait()  # An adapter that returns may have left threads running.
        except Exception as error:
            await _note_failure(app, plugin, error)
        finally:
            chat.bridge.is_closed = True
            if posting:
                posting.cancel()
                await asyncio.wait([posting])
        await asyncio.sleep(RESTART_SECONDS)


async def _post_replies(app: App, plugin: Plugin, adapter: Adapter, chat: PluggedChat) -> None:
    """Hands staff's replies to the adapter. One counts as told only once `post` has returned, so a restart loses none.

    The database is polled because staff may reply in another process. A thread that fails holds up no other.
    """
    assert adapter.post
    retry_at: dict[Asker, float] = {}
    while True:
        await asyncio.sleep(LOOK_SECONDS)  # This also gives the adapter time to connect.
        retry_at = {asker: moment for asker, moment in retry_at.items() if moment > time.monotonic()}
        for asker, user in (await app.pool.run(outside.askers_with_replies, adapter.name)).items():
            for reply in [] if asker in retry_at else await app.pool.run(outside.untold_replies, asker):
                try:
                    if reply.text:
                        call = in_thread(adapter.post, chat, reply.text, user, asker.return_address)
                        await asyncio.wait_for(asyncio.wrap_future(call), POST_SECONDS)
                except Exception as error:
                    await _note_failure(app, plugin, error)
                    retry_at[asker] = time.monotonic() + RETRY_SECONDS
                    break
                await app.pool.run(outside.note_told, reply)


async def _note_failure(app: App, plugin: Plugin, error: Exception) -> None:
    await app.plugins.failure(plugin.name, str(error) if isinstance(error, DeskmateError) else fault_in(error))
