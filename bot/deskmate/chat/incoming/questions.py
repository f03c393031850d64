"""The jobs that answer a question in chat. One posts the quote at once, and a second has the model write the answer.

They are the two halves of `Conversation.answer`, in two queues, so that no quote waits for the model.
"""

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
from deskmate.chat import sql
from deskmate.chat.posts import notices
from deskmate.courses.channels import Mode, Purpose
from deskmate.courses.people import note_membership, person_id_of
from deskmate.courses.rules import rules_of
from deskmate.delivery import inbox, outbox
from deskmate.delivery.inbox import Received
from deskmate.delivery.jobs import Queue
from deskmate.delivery.outbox import Outgoing, PostKind
from deskmate.errors import DeskmateError
from deskmate.messages import Answer, Done, Outcome, Question
from deskmate.services.erasure import erase_questions
from deskmate.tickets.questions import question_of
from deskmate.tickets.queue import Cause
from deskmate.tickets.referrals import defer_filing, refer_unasked

EXPLAIN_SECONDS = 240
_NOTICE_FROM_SECONDS = 5
_ANNOUNCEMENT_SECONDS = 10


class Answerer:
    """Keeps an estimate of the model's speed, by which it skips the model when students would wait too long."""

    def __init__(self) -> None:
        self._seconds_each = 2.0  # A moving average of the model's time for one answer.
        self._explaining = 0

    async def quote(self, app: App, message: Received) -> None:
        if message.text is not None and not message.files:
            await _admit(app, message)
            admitted = await app.pool.run(inbox.load, message.id)
            message = admitted or message
        if not message.question_id or message.text is not None:
            return
        await _wait_for_announcements(app)
        with suppress(records.Erased):
            answer = await app.conversation.quote(message.question_id)
            wait = self._seconds_each * await app.pool.run(app.jobs.ahead_of, Queue.EXPLAIN, message.priority)
            if answer.outcome is not Outcome.GENERAL and not answer.finished and wait > app.settings.max_wait_seconds:
                answer = await _final_answer(app, message.question_id, give_up=True)
            await _pass_on(app, message, answer, post_wait=wait > _NOTICE_FROM_SECONDS)

    async def explain(self, app: App, message: Received, *, give_up: bool = False) -> None:
        """With `give_up` the model is skipped, and the quote becomes the final answer."""
        async with app.pool.connection() as connection:
            if message.text is not None or not (asked := await question_of(connection, message)):
                return
            is_paused = bool(await notices.paused(connection, message))
        is_late = (datetime.now(UTC) - message.received_at).total_seconds() > 3 * app.settings.max_wait_seconds
        # A general reply has no quote to fall back on, so it is written however late.
        give_up = give_up or is_paused or (is_late and asked.answer.outcome is not Outcome.GENERAL)
        with suppress(records.Erased):
            self._explaining += 1
            start, together = time.monotonic(), self._explaining
            try:
                async with asyncio.timeout(EXPLAIN_SECONDS):
                    final = await _final_answer(app, asked.question.id, give_up=give_up)
            except TimeoutError:
                final = await _final_answer(app, asked.question.id, give_up=True)
            finally:
                together, self._explaining = max(together, self._explaining), self._explaining - 1
            if not (give_up or asked.answer.finished):
                self._seconds_each += ((time.monotonic() - start) / together - self._seconds_each) / 5
            await _pass_on(app, message, final)


async def apologize(app: App, message: Received) -> None:
    await _turn_away(app, message, notices.FAILED)


async def _admit(app: App, message: Received) -> None:
    """Stores the message as a question, unless it is not meant for the bot or gets a notice instead of an answer."""
    text = "\n".join(filter(None, [message.text, message.pasted]))
    is_for_us = await _is_for_us(app, message)
    async with app.pool.connection() as connection:
        rules = await rules_of(connection, message.course_id)
        notice = message.refusal or await notices.paused(connection, message) or _fault_in(message, text)
    is_distress = await speaks_of_own_harm(text, app.encoders)
    if not (is_for_us or is_distress):
        await _turn_away(app, message, None)
    elif notice:
        await _turn_away(app, message, refusal(Intent.DISTRESS, rules) if is_distress else notice)
    elif message.is_addressed and text.lower().strip(" ?!.") in ("", "help"):
        await _turn_away(app, message, f"{rules.say(notices.HELP)} {notices.HELP_COMMAND}")
    else:
        await _store_question(app, message, text, is_draft=message.is_draft and not is_distress)


async def _is_for_us(app: App, message: Received) -> bool:
    """A message without a mention is for the bot if it follows up on an answer, or plainly asks something."""
    if message.is_addressed or message.question_id:
        return True
    async with app.pool.connection() as connection:
        place = {"platform": message.platform, "thread": message.thread}
        if await sql.is_staff_thread(connection, **place):
            return False
        askers = {earlier.author for earlier in await inbox.find(connection, **place) if earlier.question_id}
        binding = await app.channels.bound(connection, message.platform, message.home_channel or "")
    typed = gist(message.text or message.pasted or "")
    if is_courtesy(typed):
        return False
    goes_on = message.author in askers and (not binding or binding.mode == Mode.MENTIONS or not message.text)
    if goes_on or (askers and "?" in typed and leans_on_thread(typed)):
        return True
    return (bool(askers) or has_subject(typed)) and asks_something(typed, await app.encoders.embed_question(typed))


async def _turn_away(app: App, message: Received, notice: str | None) -> None:
    """Drops the message's text and any question that it was before an edit, and replies with the notice if any."""
    async with app.pool.connection() as connection:
        if not await inbox.update(connection, message, text=None, files=None, pasted=None):
            return
        await erase_questions(app, connection, [message.question_id])
        if notice:
            await app.outbox.put(connection, Outgoing.under(message, PostKind.REPLY, notice=notice), message.priority)
        else:
            await inbox.blank(connection, message.id, for_good=False)


async def _store_question(app: App, message: Received, text: str, *, is_draft: bool) -> None:
    """An edited message gets a new question, which replaces the old one and keeps its time."""
    async with app.pool.connection() as connection:
        if not await inbox.update(connection, message, text=None, pasted=None, is_draft=is_draft):
            return
        person_id = await person_id_of(connection, message.sender)
        old = await sql.question(connection, id=message.question_id)
        is_first = message.is_first or not await sql.has_asked_before(connection, person_id=person_id)
        question = Question(
            text, message.sender, message.course_id, message.thread, has_unread_files=message.has_unread_files
        )
        question_id = await records.store_question(
            connection, question, old["asked_at"] if old else message.received_at
        )
        await erase_questions(app, connection, [message.question_id], successor=question_id)
        await inbox.update(connection, message, question_id=question_id, is_first=is_first)
        if message.course_id and not message.is_direct:
            await note_membership(connection, person_id, message.course_id)
        reply = Outgoing.under(message, PostKind.REPLY, notice=notices.DRAFTED if is_draft else None)
        if await outbox.find(connection, key=reply.key) or (is_draft and message.is_addressed):
            await app.outbox.put(connection, reply, message.priority)


async def _wait_for_announcements(app: App) -> None:
    """An announcement that was posted just before the question may change its answer, so it is indexed first."""
    deadline = time.monotonic() + _ANNOUNCEMENT_SECONDS
    while time.monotonic() < deadline:
        if not await app.pool.run(app.jobs.ahead_of, Queue.ANNOUNCE, 0):
            return
        await asyncio.sleep(0.1)


async def _final_answer(app: App, question_id: int, *, give_up: bool) -> Answer:
    async with aclosing(app.conversation.explain(question_id, give_up=give_up)) as events:
        [answer] = [event.answer async for event in events if isinstance(event, Done)]
    return answer


async def _pass_on(app: App, message: Received, answer: Answer, *, post_wait: bool = False) -> None:
    """Posts the answer so far. An unfinished one then goes to the model, and a draft or a "not found" to staff.

    With `post_wait`, a reply is posted even if it only says that the answer is being written.
    """
    async with app.pool.connection() as connection:
        if not await inbox.update(connection, message):
            return
        reply = Outgoing.under(message, PostKind.REPLY)
        is_handled = message.is_draft or await app.outbox.refresh(connection, key=reply.key)
        if not is_handled and (answer.finished or answer.quote or post_wait):
            await app.outbox.put(connection, reply, message.priority)
        if not answer.finished:
            await app.jobs.defer_for(connection, Queue.EXPLAIN, message)
            return
        if message.is_draft:
            if failure := await refer_unasked(connection, message, Cause.DRAFT):
                await app.outbox.put(connection, replace(reply, notice=failure))
        elif answer.outcome is Outcome.NOT_FOUND and not message.is_direct:
            binding = await app.channels.bound(connection, message.platform, message.home_channel or "")
            if not binding or binding.purpose != Purpose.STAFF:
                await refer_unasked(connection, message, Cause.NOT_FOUND)
        await defer_filing(app.jobs, connection, message)


def _fault_in(message: Received, text: str) -> str | None:
    if not text:
        return notices.UNREADABLE if message.has_unread_files else None
    try:
        records.check_question(text)
    except DeskmateError as error:
        return str(error)
    return None
