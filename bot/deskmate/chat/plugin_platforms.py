"""Runs the chat adapters that plugins add."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from deskmate.answering.wording import GENERAL_LABEL
from deskmate.chat.commands import run_command
from deskmate.chat.desk import Desk
from deskmate.courses.catalog import named_or_only_course
from deskmate.courses.pauses import present_pause
from deskmate.courses.people import note_membership, person_id_of
from deskmate.delivery.cards import caption
from deskmate.errors import DeskmateError
from deskmate.messages import Answer, Identity, Outcome, Question, Rating
from deskmate.plugin import Adapter, Reply
from deskmate.plugins.context import Bridge
from deskmate.plugins.loading import Plugin, in_thread
from deskmate.plugins.runner import fault_in
from deskmate.plugins.switches import all_loaded, settings_for
from deskmate.tickets.ratings import rate

RESTART_SECONDS = 10
PAUSED = "Staff have paused me. Please ask again later."


def trailer_of(answer: Answer) -> list[str]:
    """What follows its text, in plain words."""
    quotes = [f"“{quote.text}”\n{caption(quote)}" for quote in answer.quotes]
    labels = [GENERAL_LABEL] * (answer.outcome is Outcome.GENERAL)
    return [*quotes, *labels, *answer.notes]


class PluggedChat:
    """See deskmate.plugin.Chat."""

    def __init__(self, desk: Desk, platform: str, settings: Any) -> None:
        self._desk, self._platform, self.settings, self.bridge = desk, platform, settings, Bridge(desk.pool)

    def ask(self, text: str, user: str, thread: str, course: str | None = None) -> Reply:
        return self.bridge.wait(self._ask(text, Identity(self._platform, user), thread, course))

    def command(self, text: str, user: str) -> str:
        return self.bridge.wait(run_command(self._desk, Identity(self._platform, user), None, text))

    def rate(self, answer_id: int, user: str, is_up: bool) -> None:
        rater, rating = Identity(self._platform, user), Rating.UP if is_up else Rating.DOWN
        self.bridge.transaction(lambda connection: rate(connection, answer_id, rater, rating))

    async def _ask(self, text: str, asker: Identity, thread: str, course: str | None) -> Reply:
        try:
            async with self._desk.pool.connection() as connection:
                course_id = await named_or_only_course(connection, course)
                if await present_pause(connection, [course_id]):
                    return Reply(PAUSED)
                if course_id:
                    await note_membership(connection, await person_id_of(connection, asker), course_id)
            answer = await self._desk.conversation.final_answer(Question(text, asker, course_id, thread))
        except DeskmateError as error:
            return Reply(str(error))
        return Reply("\n\n".join([answer.text, *trailer_of(answer)]).strip(), answer.id)


async def plugged_adapters(desk: Desk) -> list[Coroutine[Any, Any, None]]:
    return [_run(desk, plugin, adapter) for plugin in await all_loaded() for adapter in plugin.offers("adapters")]


async def _run(desk: Desk, plugin: Plugin, adapter: Adapter) -> None:
    while True:
        chat = PluggedChat(desk, adapter.name, None)
        try:
            chat.settings = settings_for(plugin, desk.settings, {})
            await asyncio.wrap_future(in_thread(adapter.run, chat))
            await asyncio.Event().wait()  # It may have left threads of its own at work.
        except Exception as error:
            await desk.plugins.failure(plugin.name, str(error) if isinstance(error, DeskmateError) else fault_in(error))
        finally:
            chat.bridge.is_closed = True
        await asyncio.sleep(RESTART_SECONDS)
