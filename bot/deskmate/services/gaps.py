"""What staff do with gaps: list them, answer one, or dismiss one. The package `gaps` finds and groups them."""

from collections.abc import Collection

from deskmate.app import App
from deskmate.db.pool import Connection
from deskmate.errors import DeskmateError
from deskmate.gaps import listing
from deskmate.gaps.listing import Gap
from deskmate.services.actor import Actor
from deskmate.services.staff_answers import StaffAnswer, teach_answer
from deskmate.tickets import queue
from deskmate.tickets.rulings import ruling_on


async def list_gaps(app: App, actor: Actor, course_id: int, seconds: float) -> tuple[list[Gap], bool]:
    """The gaps after about `seconds` at most of bringing them up to date, and whether that was enough."""
    await app.pool.run(actor.require_staff, course_id)
    return await app.gaps.updated(course_id, seconds)


async def answer_gap(
    app: App,
    actor: Actor,
    course_id: int,
    number: int,
    answer: str,
    *,
    question: str | None = None,
    without: Collection[str] = (),
    seen: int | None = None,
) -> tuple[StaffAnswer, int]:
    """Teaches the answer and sends it to those who wait. Returns it, with the number of questions that were waiting.

    The wordings in `without` stay in the gap, as do new wordings that came after the question `seen`.
    """
    async with actor.as_staff(app.pool, course_id) as connection:
        gap, chosen = await _chosen(connection, course_id, number, without, seen)
        waiting = [one.question_id for one in gap.questions if one.is_waiting and one.question_id in chosen]
        tickets = await queue.tickets_on(connection, waiting)
    if question is None and not (question := next((one for one in gap.wordings if one not in without), None)):
        raise DeskmateError("This was only asked in private, so there is no wording to answer. You can dismiss it.")
    saved = await teach_answer(app, actor, course_id, question, answer, also_for=tickets)
    async with app.pool.connection() as connection:
        if ruling := await ruling_on(connection, saved.number):
            await listing.close_as_answered(connection, chosen, ruling.id)
        await actor.log(connection, course_id, f"answered gap {number} with no. {saved.number}")
    return saved, len(waiting)


async def dismiss_gap(
    app: App, actor: Actor, course_id: int, number: int, *, without: Collection[str] = (), seen: int | None = None
) -> None:
    """The gap is not listed until somebody asks again. Those who wait for staff stay in the queue."""
    async with actor.as_staff(app.pool, course_id) as connection:
        _, chosen = await _chosen(connection, course_id, number, without, seen)
        await listing.close_as_dismissed(connection, chosen)
        await actor.log(connection, course_id, f"dismissed gap {number}")


async def _chosen(
    connection: Connection, course_id: int, number: int, without: Collection[str], seen: int | None
) -> tuple[Gap, list[int]]:
    gap = next((gap for gap in await listing.gaps_in(connection, course_id) if gap.number == number), None)
    if not gap or (seen is not None and all(one.question_id > seen for one in gap.questions)):
        raise DeskmateError(
            f"There is no gap {number}. Somebody may have answered or dismissed it, so nothing was done."
        )
    if seen is None and (unknown := set(without) - set(gap.wordings)):
        raise DeskmateError(f"Gap {number} has no wording “{min(unknown)}”. Copy it from the list.")
    if gap.wordings and set(gap.wordings) <= set(without):
        raise DeskmateError("Every wording was left out, so nothing was done. Keep at least one.")
    return gap, await listing.questions_to_close(connection, course_id, gap, without, seen)
