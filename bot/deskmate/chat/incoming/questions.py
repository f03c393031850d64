"""The answerers' steps for a message: whether to speak, then the quote, then the explanation if there is time."""

import asyncio
import time
from contextlib import aclosing, suppress
from dataclasses import replace
from datetime import UTC, datetime

from deskmate.answering import records
from deskmate.answering.decide import refusal
from deskmate.answering.follow_up import gist, has_subject, leans_on_thread
from deskmate.answering.history import is_courtesy
from deskmate.answering.intent import Intent, speaks_of_own_harm
from deskmate.answering.unaddressed import asks_something
from deskmate.app import App
from deskmate.chat.posts import notices
from deskmate.courses.channels import Mode, Purpose
from deskmate.courses.people import note_membership, person_id_of
from deskmate.courses.rules import rules_of
from deskmate.db.pool import Connection, fetch_value
from deskmate.delivery import inbox
from deskmate.delivery.inbox import Received
from deskmate.delivery.jobs import Queue
from deskmate.delivery.outbox import Outgoing, PostKind
from deskmate.errors import DeskmateError
from deskmate.messages import Answer, Done, Outcome, Question
from deskmate.services.erasure import erase_questions
from deskmate.tickets.queue import Cause
from deskmate.tickets.referrals import file_waiting, refer_unasked

EXPLAIN_SECONDS = 240
_NOTICE_FROM_SECONDS = 5
_ANNOUNCEMENT_SECONDS = 10


class Answering:
    def __init__(self, app: App, max_wait_seconds: float) -> None:
        self._app = app
        self._max_wait_seconds = max_wait_seconds
        self._seconds_each = 2.0  # A moving average of the model's time for one explanation.
        self._explaining = 0

    async def quote(self, inbox_id: int) -> None:
        message = await self._load(inbox_id)
        if message and message.text is not None and not message.files:
            await self._admit(message)
            message = await self._load(inbox_id)
        if not message or not message.question_id or message.text is not None:
            return
        await self._after_announcements()
        with suppress(records.Erased):
            answer = await self._app.conversation.quote(message.question_id)
            async with self._app.pool.connection() as connection:
                wait = self._seconds_each * await self._app.jobs.ahead_of(connection, Queue.EXPLAIN, message.priority)
            if _stands_without_model(answer) and not answer.finished and wait > self._max_wait_seconds:
                answer = await self._explained(message.question_id, give_up=True)
            await self._hand_on(message, answer, says_so=wait > _NOTICE_FROM_SECONDS)

    async def explain(self, inbox_id: int, *, give_up: bool = False) -> None:
        message = await self._load(inbox_id)
        if not message or not message.question_id or message.text is not None:
            return
        with suppress(records.Erased):
            async with self._app.pool.connection() as connection:
                answer = await records.load_answer(
                    connection, await records.load_question(connection, message.question_id)
                )
                is_paused = bool(await notices.paused(connection, message))
            waited = (datetime.now(UTC) - message.received_at).total_seconds()
            give_up = give_up or is_paused or (_stands_without_model(answer) and waited > 3 * self._max_wait_seconds)
            self._explaining += 1
            start, together = time.monotonic(), self._explaining
            try:
                async with asyncio.timeout(EXPLAIN_SECONDS):
                    final = await self._explained(message.question_id, give_up=give_up)
            except TimeoutError:
                final = await self._explained(message.question_id, give_up=True)
            finally:
                together, self._explaining = max(together, self._explaining), self._explaining - 1
            if not (give_up or answer.finished):
                self._seconds_each += ((time.monotonic() - start) / together - self._seconds_each) / 5
            await self._hand_on(message, final)

    async def apologize(self, inbox_id: int) -> None:
        if message := await self._load(inbox_id):
            await self._turn_away(message, notices.FAILED)

    async def _load(self, inbox_id: int) -> Received | None:
        async with self._app.pool.connection() as connection:
            return await inbox.load(connection, inbox_id)

    async def _admit(self, message: Received) -> None:
        """Makes a question of the message, in place of the one that it was before an edit."""
        text = "\n".join(filter(None, [message.text, message.pasted]))
        is_for_us = await self._is_for_us(message)
        async with self._app.pool.connection() as connection:
            rules = await rules_of(connection, message.course_id)
            notice = message.refusal or await notices.paused(connection, message) or _fault_in(message, text)
        is_distress = await speaks_of_own_harm(text, self._app.encoders)
        if not (is_for_us or is_distress):
            await self._turn_away(message, None)
        elif notice:
            await self._turn_away(message, refusal(Intent.DISTRESS, rules) if is_distress else notice)
        elif message.is_addressed and text.lower().strip(" ?!.") in ("", "help"):
            await self._turn_away(message, f"{rules.say(notices.HELP)} {notices.HELP_COMMAND}")
        else:
            await self._store(message, text, is_draft=message.is_draft and not is_distress)

    async def _is_for_us(self, message: Received) -> bool:
        if message.is_addressed or message.question_id:
            return True
        async with self._app.pool.connection() as connection:
            query = "SELECT 1 FROM staff_threads WHERE platform = %s AND thread = %s"
            if await fetch_value(connection, query, [message.platform, message.thread]):
                return False
            condition = "platform = %s AND thread = %s AND question_id IS NOT NULL"
            askers = {
                earlier.author for earlier in await inbox.find(connection, condition, message.platform, message.thread)
            }
            binding = await self._app.channels.bound(connection, message.platform, message.home_channel or "")
        typed = gist(message.text or message.pasted or "")
        if is_courtesy(typed):
            return False
        goes_on = message.author in askers and (not binding or binding.mode == Mode.MENTIONS or not message.text)
        if goes_on or (askers and "?" in typed and leans_on_thread(typed)):
            return True
        return (bool(askers) or has_subject(typed)) and asks_something(
            typed, await self._app.encoders.embed_question(typed)
        )

    async def _turn_away(self, message: Received, notice: str | None) -> None:
        async with self._app.pool.connection() as connection:
            if not await inbox.update(connection, message, text=None, files=None, pasted=None):
                return
            await erase_questions(self._app, connection, [message.question_id])
            if notice:
                await self._app.outbox.put(
                    connection, Outgoing.under(message, PostKind.REPLY, notice=notice), message.priority
                )
            else:
                await inbox.blank(connection, message.id, for_good=False)

    async def _store(self, message: Received, text: str, *, is_draft: bool) -> None:
        async with self._app.pool.connection() as connection:
            if not await inbox.update(connection, message, text=None, pasted=None, is_draft=is_draft):
                return
            person_id = await person_id_of(connection, message.sender)
            before = await fetch_value(
                connection, "SELECT asked_at FROM questions WHERE id = %s", [message.question_id]
            )
            is_new = not await fetch_value(
                connection, "SELECT 1 FROM questions WHERE person_id = %s LIMIT 1", [person_id]
            )
            question = Question(
                text, message.sender, message.course_id, message.thread, has_unread_files=message.has_unread_files
            )
            question_id = await records.store_question(connection, question, before or message.received_at)
            await erase_questions(self._app, connection, [message.question_id], heir=question_id)
            await inbox.update(connection, message, question_id=question_id, is_first=message.is_first or is_new)
            if message.course_id and not message.is_direct:
                await note_membership(connection, person_id, message.course_id)
            reply = Outgoing.under(message, PostKind.REPLY, notice=notices.DRAFTED if is_draft else None)
            was_posted = await fetch_value(connection, "SELECT 1 FROM outbox WHERE key = %s", [reply.key])
            if was_posted or (is_draft and message.is_addressed):
                await self._app.outbox.put(connection, reply, message.priority)

    async def _after_announcements(self) -> None:
        """One that was posted before the question holds for it, even if that was a moment before."""
        deadline = time.monotonic() + _ANNOUNCEMENT_SECONDS
        while time.monotonic() < deadline:
            async with self._app.pool.connection() as connection:
                if not await self._app.jobs.ahead_of(connection, Queue.ANNOUNCE, 0):
                    return
            await asyncio.sleep(0.1)

    async def _explained(self, question_id: int, *, give_up: bool) -> Answer:
        async with aclosing(self._app.conversation.explain(question_id, give_up=give_up)) as events:
            [answer] = [event.answer async for event in events if isinstance(event, Done)]
        return answer

    async def _hand_on(self, message: Received, answer: Answer, *, says_so: bool = False) -> None:
        """To the asker, to the model and to staff, as each is due. With `says_so`, even a bare wait is posted."""
        app = self._app
        async with app.pool.connection() as connection:
            if not await inbox.update(connection, message):
                return
            reply = Outgoing.under(message, PostKind.REPLY)
            is_out = message.is_draft or await app.outbox.refresh(connection, "key = %s", reply.key)
            if not is_out and (answer.finished or answer.quote or says_so):
                await app.outbox.put(connection, reply, message.priority)
            if not answer.finished:
                await app.jobs.defer(
                    connection, Queue.EXPLAIN, message.id, in_turn_with=message.thread, priority=message.priority
                )
                return
            if message.is_draft:
                if cause := await refer_unasked(connection, message, Cause.DRAFT):
                    await app.outbox.put(connection, replace(reply, notice=cause))
            elif answer.outcome is Outcome.NOT_FOUND and await self._is_q_and_a(connection, message):
                await refer_unasked(connection, message, Cause.NOT_FOUND)
            await file_waiting(app.jobs, connection, message)

    async def _is_q_and_a(self, connection: Connection, message: Received) -> bool:
        binding = await self._app.channels.bound(connection, message.platform, message.home_channel or "")
        return not message.is_direct and (not binding or binding.purpose != Purpose.STAFF)


def _stands_without_model(answer: Answer) -> bool:
    return answer.outcome is not Outcome.GENERAL


def _fault_in(message: Received, text: str) -> str | None:
    if not text:
        return notices.UNREADABLE if message.has_unread_files else None
    try:
        records.check_question(text)
    except DeskmateError as error:
        return str(error)
    return None
