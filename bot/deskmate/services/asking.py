"""Answers a person who asks by the API, the terminal or a plugin's adapter, and puts what it declines before staff.

Batches and evaluations call `Conversation` directly instead, so that they never fill the staff's queue.
"""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace

from deskmate.answering import records
from deskmate.answering.decide import refusal
from deskmate.answering.follow_up import gist, leans_on_thread
from deskmate.answering.history import TURN_CHARACTERS, Turn, earlier_turns, topical
from deskmate.answering.intent import Intent, speaks_of_own_harm
from deskmate.answering.records import StoredQuestion
from deskmate.answering.reuse import may_lean_on
from deskmate.app import App
from deskmate.courses.pauses import present_pause
from deskmate.courses.rules import rules_of
from deskmate.db.pool import Connection
from deskmate.delivery.cards import PAUSED
from deskmate.errors import DeskmateError
from deskmate.messages import Answer, Done, Outcome, Question, Quote, Sentence
from deskmate.text import printable, shorten
from deskmate.tickets import outside, referrals
from deskmate.tickets.outside import WayIn
from deskmate.tickets.personal import is_personal
from deskmate.tickets.queue import Cause

TERMINAL = WayIn("terminal", is_confidential=True)


class CoursePaused(DeskmateError):
    """Staff have paused the course."""


async def ask(
    app: App, question: Question, way_in: WayIn, *, quote_only: bool = False, earlier: Sequence[tuple[str, str]] = ()
) -> AsyncGenerator[Quote | Sentence | Done, None]:
    """As `Conversation.answer`. The final notes say if staff got the question, and hold their replies to others."""
    async with aclosing(app.conversation.answer(question, quote_only=quote_only, earlier=earlier)) as events:
        async for event in events:
            if isinstance(event, Done) and question.course_id:
                with suppress(records.Erased):
                    notes = await app.pool.run(_involve_staff, app, event.answer, way_in, earlier)
                    event = Done(replace(event.answer, notes=(*event.answer.notes, *notes)))
            yield event


async def ask_unless_paused(
    app: App, question: Question, way_in: WayIn, earlier: Sequence[tuple[str, str]] = ()
) -> AsyncGenerator[Quote | Sentence | Done, None]:
    """As `ask`, for students. During a pause nothing is stored, so a support message has 0 for its ids."""
    if support := await support_during_pause(app, question.course_id, question.text):
        yield Done(Answer(0, 0, Outcome.REFUSED, support, 0.0, (), finished=True))
        return
    async with aclosing(ask(app, question, way_in, earlier=earlier)) as events:
        async for event in events:
            yield event


async def support_during_pause(app: App, course_id: int | None, text: str) -> str | None:
    """None if there is no pause. During one it raises CoursePaused, unless the text calls for the support message."""
    if not await app.pool.run(present_pause, [course_id]):
        return None
    if support := await support_for(app, course_id, printable(text)):
        return support
    raise CoursePaused(PAUSED)


async def support_for(app: App, course_id: int | None, text: str) -> str | None:
    """The course's support message, if the text speaks of distress."""
    if not await speaks_of_own_harm(text, app.encoders):
        return None
    return refusal(Intent.DISTRESS, await app.pool.run(rules_of, course_id))


async def final_of(events: AsyncGenerator[Quote | Sentence | Done, None]) -> Answer:
    [final] = [event.answer async for event in events if isinstance(event, Done)]
    return final


async def final_answer(app: App, question: Question, way_in: WayIn, *, quote_only: bool = False) -> Answer:
    return await final_of(ask(app, question, way_in, quote_only=quote_only))


async def _involve_staff(
    connection: Connection, app: App, answer: Answer, way_in: WayIn, earlier: Sequence[tuple[str, str]]
) -> list[str]:
    question = await records.load_question(connection, answer.question_id)
    sent_along = [Turn(0, Intent.COURSE, shorten(printable(asked), TURN_CHARACTERS), "") for asked, _ in earlier]
    turns = [*sent_along, *await earlier_turns(connection, question)]
    way_in = replace(way_in, earlier_question=await _leant_on(app, question, turns))
    earlier_answer_id = topical(turns)[-1].answer_id if way_in.earlier_question else 0
    await outside.store_way_in(connection, question.id, way_in, earlier_answer_id or None)
    notes = [] if way_in.gets_posts else await outside.collect_replies(connection, question, answer, way_in)
    # These askers have no "Ask staff" button, so an unsure reply is passed on as well.
    if answer.outcome in (Outcome.NOT_FOUND, Outcome.UNSURE) and await referrals.refer_from_outside(
        app.outbox, app.encoders, connection, question, question.person_id, Cause.NOT_FOUND
    ):
        rules = await rules_of(connection, question.course_id)
        readers = "the $instructor alone" if await referrals.is_personal_matter(connection, question) else "staff"
        then = "Any reply will come with a later answer here." if way_in.return_address else "Ask again later."
        then = "I'll post any reply here." if way_in.gets_posts else then
        notes.insert(0, rules.say(f"I've also passed this on to {readers}. {then}"))
    return notes


async def _leant_on(app: App, question: StoredQuestion, turns: Sequence[Turn]) -> str | None:
    """The question before a follow-up, which staff need in order to understand it."""
    if not (topical(turns) and (leans_on_thread(gist(question.text)) or may_lean_on(question, turns))):
        return None
    before = topical(turns)[-1].question
    is_private = is_personal(before, await app.encoders.embed_question(gist(before)))
    return "" if is_private or await speaks_of_own_harm(before, app.encoders) else before
