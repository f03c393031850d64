"""A sample of the bot's confident answers for staff to check, since a wrong one that nobody rates is never seen."""

from dataclasses import dataclass

from deskmate.answering import records
from deskmate.answering.follow_up import gist, leans_on_thread
from deskmate.answering.records import StoredQuestion
from deskmate.app import App
from deskmate.courses.people import person_id_of
from deskmate.db.pool import Connection
from deskmate.errors import DeskmateError
from deskmate.messages import Answer, Outcome, Rating
from deskmate.services import sql
from deskmate.services.actor import Actor
from deskmate.services.ratings import rate_answer
from deskmate.tickets import queue, referrals
from deskmate.tickets.queue import Cause

SAMPLE_SIZE = 5
LATEST_QUESTIONS = 1000  # The sample is drawn from this many.
_MOST_EXAMINED = 100


@dataclass(frozen=True)
class SpotCheck:
    question: StoredQuestion
    answer: Answer


async def sample_to_check(app: App, actor: Actor, course_id: int) -> list[SpotCheck]:
    """The order is arbitrary but fixed, so that the sample stays as it is while staff work through it."""
    sample: list[SpotCheck] = []
    async with actor.as_staff(app.pool, course_id) as connection:
        rows = await sql.confident_answers(connection, course_id=course_id, latest=LATEST_QUESTIONS)
        for row in rows[:_MOST_EXAMINED]:
            if len(sample) < SAMPLE_SIZE and (check := await _load(connection, row["question_ids"][0])):
                sample.append(check)
    return sample


async def judge_answer(app: App, actor: Actor, course_id: int, question_id: int, rating: Rating) -> int | None:
    """Stores staff's rating. An answer that they found wrong gets a ticket, whose number is returned."""
    async with actor.as_staff(app.pool, course_id) as connection:
        await queue.lock_queue(connection, course_id)
        # Only an answer that the sample could hold is accepted, or a guessed number would reveal a direct message.
        rows = await sql.confident_answers(connection, course_id=course_id, latest=LATEST_QUESTIONS)
        is_offered = any(question_id in row["question_ids"] for row in rows)
        if not (is_offered and (check := await _load(connection, question_id))):
            raise DeskmateError("That answer has been checked or withdrawn since. Here are others.")
        answer_id = check.answer.id
        await rate_answer(connection, answer_id, actor.person, rating, as_staff=True)
        await actor.log(
            connection, course_id, f"found answer {answer_id} {'right' if rating is Rating.UP else 'wrong'}"
        )
        if rating is Rating.UP:
            return None
        person_id = await person_id_of(connection, actor.person)
        await referrals.store_referral(connection, question_id, person_id, Cause.THUMBS_DOWN)
        await referrals.file_waiting(app.outbox, app.encoders, connection, question_id)
        return (await queue.tickets_on(connection, [question_id]))[-1]


async def _load(connection: Connection, question_id: int) -> SpotCheck | None:
    """None if the question is personal or makes no sense alone, or if its source has changed."""
    try:
        question = await records.load_question(connection, question_id)
        if leans_on_thread(gist(question.text)) or await referrals.is_personal_matter(connection, question):
            return None
        answer = await records.load_answer(connection, question)
    except records.Erased:
        return None
    return SpotCheck(question, answer) if answer.outcome is Outcome.ANSWERED else None
