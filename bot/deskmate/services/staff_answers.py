"""The answers that the bot gives in staff's name, whether they were taught, corrected or approved.

Each is the latest ruling on a ticket, and goes by that ticket's number. answering/reuse.py decides who is given one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from deskmate.answering.reuse import BEARS_FROM, is_today
from deskmate.answering.same_question import MAX_CHARACTERS, is_about_now, names_a_moving_day, stands_alone
from deskmate.app import App
from deskmate.courses.rules import rules_of
from deskmate.db.pool import Connection
from deskmate.delivery.cards import FORM_CHARACTERS
from deskmate.documents.passages import StoredPassage
from deskmate.documents.scope import Scope
from deskmate.errors import DeskmateError
from deskmate.inference.encoders import EMBEDDER
from deskmate.messages import AnswerSource, Audience, Rating, quotes_among
from deskmate.services import sql
from deskmate.services.actor import Actor
from deskmate.services.tickets import SOURCES_WATCHED, LockedTicket
from deskmate.text import shorten
from deskmate.tickets import queue
from deskmate.tickets.lessons import NO_ANSWER, Lesson, lesson_text, store_lessons
from deskmate.tickets.personal import is_personal
from deskmate.tickets.referrals import merge_ticket, tidy_tickets
from deskmate.tickets.rulings import RulingKind, ruling_on


class Standing(StrEnum):
    GIVEN = "given"
    DECLINED = "declined"
    TODAY_ONLY = "today only"
    HELD_BACK = "held back"
    LAPSED = "lapsed"


_NOTES = {
    Standing.GIVEN: "Whoever asks the same gets this answer, until a newer text bears on it.",
    Standing.DECLINED: "Whoever asks the same is told to ask staff.",
    Standing.TODAY_ONLY: 'It holds for today only, since words such as "Friday" or "the exam" may mean another one '
    "tomorrow. To make it last, teach it with the date, or the work's name.",
    Standing.HELD_BACK: "It is given to nobody yet, since it may be meant for one student. If it is for all, reuse it.",
    Standing.LAPSED: "It is not given, since its day has passed or the documents have changed. Edit it to renew it.",
}


@dataclass(frozen=True)
class StaffAnswer:
    number: int
    question: str | None
    """None if the student's question has been erased."""
    answer: str
    origin: str
    """Either "taught", or the kind of staff's ruling on a student's question."""
    standing: Standing

    @property
    def note(self) -> str:
        return _NOTES[self.standing]

    def in_short(self, characters: int) -> list[str]:
        """The question and the answer, each on one line, for a list."""
        return [shorten(" ".join(text.split()), characters) for text in (self.question or "(erased)", self.answer)]


async def list_answers(
    app: App, actor: Actor, course_id: int, word: str = "", most: int | None = None
) -> list[StaffAnswer]:
    """The newest first. With a `word`, only those whose question or answer holds it."""
    async with actor.as_staff(app.pool, course_id) as connection:
        return await _load(connection, course_id, word=word.casefold(), most=most)


async def teach_answer(
    app: App, actor: Actor, course_id: int, question: str, answer: str, *, also_for: Sequence[int] = ()
) -> StaffAnswer:
    """Gives the answer from now on, and stores it for training. It replaces one that was taught to the same words.

    Those who wait in the tickets `also_for` are sent it.
    """
    lesson = Lesson(course_id, lesson_text(question, "question"), [lesson_text(answer, "answer")], Rating.UP)
    await app.pool.run(actor.require_staff, course_id)
    if obstacle := await _obstacle(app, lesson):
        raise DeskmateError(f"Nothing was saved. {obstacle}")
    watched = await _bearing_on(app, course_id, lesson.question)
    async with app.pool.connection() as connection:
        number = await _taught_ticket(app, connection, course_id, lesson.question)
        for other in (other for other in also_for if other != number):
            await _answer_or_merge(await LockedTicket.lock(connection, app, actor, other), number, lesson, watched)
        locked = await LockedTicket.lock(connection, app, actor, number)
        if not locked.ticket.lesson_id:
            # The same lesson may have been stored before, by an import.
            stored = await sql.taught_lesson(connection, **vars(lesson))
            lesson_id = stored or (await store_lessons(connection, [lesson]))[0]
            await sql.link_lesson(connection, id=number, lesson_id=lesson_id)
        await locked.teach(lesson.answers[0], watched)
        return await _one(connection, course_id, number)


async def _answer_or_merge(locked: LockedTicket, into: int, lesson: Lesson, watched: Sequence[AnswerSource]) -> None:
    """An open ticket is merged into the taught one, so that a later correction reaches its askers too.

    It is answered by itself if it depends on its thread, or has an earlier ruling that must be replaced.
    """
    if not locked.ticket.is_open:
        return
    if locked.ticket.stands_apart or locked.ruling:
        await locked.teach(lesson.answers[0], watched)
    else:
        await merge_ticket(locked.app.outbox, locked.connection, locked.ticket.id, into)


async def give_imported(app: App, actor: Actor, course_id: int, lesson_id: int, lesson: Lesson) -> bool:
    """Gives an imported answer from now on, if students may read all that it rests on. Returns whether it is given."""
    watched = await app.pool.run(_passages_holding, course_id, lesson.passages)
    if len(watched) < len(lesson.passages) or lesson.answers[0].casefold() == NO_ANSWER or await _obstacle(app, lesson):
        return False
    watched = watched or await _bearing_on(app, course_id, lesson.question)
    async with app.pool.connection() as connection:
        number = await _taught_ticket(app, connection, course_id, lesson.question)
        await sql.link_lesson(connection, id=number, lesson_id=lesson_id)
        locked = await LockedTicket.lock(connection, app, actor, number)
        return bool((await locked.teach(lesson.answers[0], watched)).is_reusable)


async def edit_answer(app: App, actor: Actor, course_id: int, number: int, text: str) -> StaffAnswer:
    """Those who got the earlier answer in chat are sent the correction."""
    async with actor.as_staff(app.pool, course_id) as connection:
        question = (await _one(connection, course_id, number)).question
    watched = await _bearing_on(app, course_id, question or text)
    async with app.pool.connection() as connection:
        locked = await LockedTicket.lock(connection, app, actor, number)
        await locked.teach(lesson_text(text, "answer"), watched)
        return await _one(connection, course_id, number)


async def reuse_answer(app: App, actor: Actor, course_id: int, number: int) -> StaffAnswer:
    """Gives everybody an answer that was held back."""
    async with actor.as_staff(app.pool, course_id) as connection:
        await _one(connection, course_id, number)
        await (await LockedTicket.lock(connection, app, actor, number)).set_reuse(True)
        return await _one(connection, course_id, number)


async def remove_answer(app: App, actor: Actor, course_id: int, number: int) -> None:
    async with actor.as_staff(app.pool, course_id) as connection:
        await _one(connection, course_id, number)
        await stop_giving(app, actor, connection, number)


async def stop_giving(app: App, actor: Actor, connection: Connection, number: int) -> None:
    """The answer is not given again, and its lesson is deleted. Those who already have it keep it."""
    locked = await LockedTicket.lock(connection, app, actor, number)
    await locked.set_reuse(False)
    await sql.delete_lessons(connection, ids=[locked.ticket.lesson_id])
    await sql.forget_taught_question(connection, id=number)
    await tidy_tickets(app.outbox, connection, [number])


async def _obstacle(app: App, lesson: Lesson) -> str | None:
    """Why nobody could ever be given this answer, and what to do about that."""
    if len(lesson.question) > MAX_CHARACTERS or len(lesson.answers[0]) > FORM_CHARACTERS:
        return f"A question has at most {MAX_CHARACTERS} characters, and an answer {FORM_CHARACTERS:,}. Shorten it."
    if not stands_alone(lesson.question):
        return "The question needs an earlier message to be understood. Name what it is about."
    if is_personal(lesson.question, await app.encoders.embed_question(lesson.question)):
        return (
            "The question reads as one student's personal matter, and answers to those are never reused. "
            'Word it for everybody, without "I" or "my".'
        )
    return None


async def _taught_ticket(app: App, connection: Connection, course_id: int, question: str) -> int:
    vector = await app.encoders.embed_question(question)
    await queue.lock_queue(connection, course_id)
    return int(
        await sql.taught_ticket(connection, course_id=course_id, question=question, embedder=EMBEDDER, vector=vector)
    )


async def _bearing_on(app: App, course_id: int, question: str) -> list[AnswerSource]:
    """What the documents now tell students on the question. The answer lapses when one of these passages changes."""
    hits = (await app.search.find(Scope(course_id, Audience.STUDENTS), question)).hits[:SOURCES_WATCHED]
    return [hit.passage.source() for hit in hits if (hit.relevance or 0) >= BEARS_FROM]


async def _passages_holding(connection: Connection, course_id: int, texts: Sequence[str]) -> list[AnswerSource]:
    scope = {"course_id": course_id, "audience": Audience.STUDENTS}
    rows = [await sql.passage_holding(connection, **scope, text=text) for text in texts]
    return [StoredPassage.of(row).source() for row in rows if row]


async def _one(connection: Connection, course_id: int, number: int) -> StaffAnswer:
    if not (0 < number < 2**63 and (found := await _load(connection, course_id, number))):
        raise DeskmateError(f"This course has no answer no. {number}. List the answers to see their numbers.")
    return found[0]


async def _load(
    connection: Connection, course_id: int, number: int | None = None, *, word: str = "", most: int | None = None
) -> list[StaffAnswer]:
    rules, found = await rules_of(connection, course_id), list[StaffAnswer]()
    for row in await sql.tickets_with_staff_answers(
        connection, course_id=course_id, id=number, most=None if word else most
    ):
        if len(found) == most:
            break
        # Only an answer that staff wrote can be ruled out without loading its quotes.
        if row["written"] and word not in f"{row['question'] or ''}\n{row['written']}".casefold():
            continue
        ticket, ruling = await queue.load_ticket(connection, row["id"]), await ruling_on(connection, row["id"])
        if not (ticket and ruling):
            continue
        is_for_a_day = is_about_now(row["question"] or "") or names_a_moving_day(ruling.text)
        if ruling.has_lapsed or (is_for_a_day and not is_today(ruling.ruled_at, rules)):
            standing = Standing.LAPSED
        elif not ticket.is_reusable:
            standing = Standing.HELD_BACK
        elif ruling.kind == RulingKind.RETRACTED:
            standing = Standing.DECLINED
        else:
            standing = Standing.TODAY_ONLY if is_for_a_day else Standing.GIVEN
        text = ruling.text or "\n".join(quote.text for quote in quotes_among(ruling.sources))
        text = NO_ANSWER if ruling.kind == RulingKind.RETRACTED else "" if ruling.has_lost_quote else text
        origin = "taught" if ticket.taught_question else ruling.kind
        if word in f"{row['question'] or ''}\n{text}".casefold():
            found.append(StaffAnswer(ticket.id, row["question"], text, origin, standing))
    return found
