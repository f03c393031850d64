"""Stores lessons: the training data that staff rank or import, as opposed to students' ratings."""

from collections.abc import Sequence
from dataclasses import replace

from deskmate.answering.dry_run import DryRun
from deskmate.app import App
from deskmate.courses.catalog import find_course, real_courses
from deskmate.errors import DeskmateError
from deskmate.learning.ranking import Drafts, drafts_for, lessons_from, order_in
from deskmate.services import sql
from deskmate.services.actor import Actor
from deskmate.services.staff_answers import give_imported, stop_giving
from deskmate.tickets.lesson_files import PLATFORMS, LessonLine
from deskmate.tickets.lessons import Lesson, lesson_text, store_lessons
from deskmate.tickets.questions import questions_in
from deskmate.tickets.queue import Ticket


def lesson_on_question(course_id: int | None, question: str) -> Lesson:
    """Starts a lesson, still without answers, on a question that staff typed."""
    return Lesson(course_id, lesson_text(question, "question"), [])


async def lesson_on_ticket(app: App, ticket: Ticket) -> Lesson:
    """Starts a lesson on a student's question. It records the platform and the question, for consent and erasure."""
    if ticket.is_personal or not (questions := await app.pool.run(questions_in, ticket, 1)):
        raise DeskmateError("Nothing is learnt from a personal or erased question. Write one of your own.")
    asked = questions[0].question
    origins = [asked.platform] if asked.platform in PLATFORMS else []
    return Lesson(ticket.course_id, asked.text, [], origins=origins, question_id=asked.id)


async def draft_answers(app: App, actor: Actor, lesson: Lesson, count: int) -> Drafts:
    async with actor.as_staff(app.pool, lesson.course_id) as connection:
        tuning = await app.registry.tuning(connection, lesson.course_id)
    return await drafts_for(DryRun(app.conversation), lesson.course_id, lesson.question, tuning, count)


async def save_ranking(
    app: App, actor: Actor, lesson: Lesson, answers: Sequence[str], passages: Sequence[str], order: str
) -> None:
    """`order` is as staff typed it: the numbers of the right answers, best first, or "none"."""
    ranked = lessons_from(replace(lesson, answers=answers, passages=passages), order_in(order, len(answers)))
    async with actor.as_staff(app.pool, lesson.course_id) as connection:
        await actor.log(connection, lesson.course_id, "ranked drafts")
        await store_lessons(connection, ranked)


async def import_lessons(app: App, actor: Actor, course_id: int | None, lines: Sequence[LessonLine]) -> dict[str, int]:
    """Stores all of a file's lessons or none, and counts them. `course_id` is for the lines that name no course."""
    actor.require_operator("feedback import")
    courses: dict[str | None, int | None] = {None: course_id}
    async with app.pool.connection() as connection:
        for line in lines:
            try:
                if line.course is not None and line.course not in courses:
                    courses[line.course] = await find_course(connection, line.course)
            except DeskmateError as error:
                raise DeskmateError(f"line {line.number}: {error}") from error
        found = [(line, replace(line.lesson, course_id=courses[line.course])) for line in lines if line.lesson]
        ids = await store_lessons(connection, [lesson for _, lesson in found])
        new = [(line, lesson, lesson_id) for (line, lesson), lesson_id in zip(found, ids, strict=True) if lesson_id]
        for taught in {lesson.course_id for _, lesson, _ in new}:
            await actor.log(connection, taught, "imported lessons")
        existing = list((await real_courses(connection)).values())
    # An answer is true of one course, so a line that names none is given only where there is no other.
    only_course = existing[0] if len(existing) == 1 else None
    given = [
        (course := lesson.course_id or only_course) and await give_imported(app, actor, course, lesson_id, lesson)
        for line, lesson, lesson_id in new
        if line.teaches_an_answer
    ]
    counts = {"imported": len(new), "known": len(found) - len(new), "skipped": len(lines) - len(found)}
    return counts | {"given": given.count(True), "training_only": len(given) - given.count(True)}


async def remove_lessons(app: App, actor: Actor, lesson_ids: Sequence[int]) -> int:
    actor.require_operator("feedback remove")
    async with app.pool.connection() as connection:
        taught = await sql.tickets_of_lessons(connection, ids=list(lesson_ids))
        for ticket in taught:
            await stop_giving(app, actor, connection, ticket["id"])
        if count := len(taught) + await sql.delete_lessons(connection, ids=list(lesson_ids)):
            await actor.log(connection, None, "removed lessons")
    return int(count)
