"""Rates an answer, and exports the ratings."""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from deskmate.answering.records import load_question
from deskmate.app import App
from deskmate.courses.people import person_id_of
from deskmate.db.pool import Connection
from deskmate.delivery.inbox import Received
from deskmate.errors import DeskmateError
from deskmate.messages import Identity, Rating
from deskmate.services import sql
from deskmate.services.actor import Actor
from deskmate.tickets import lessons, referrals
from deskmate.tickets.queue import Cause


async def rate_answer(
    connection: Connection, answer_id: int, rater: Identity, rating: Rating, *, as_staff: bool = False
) -> None:
    """Anybody may rate. A person has one rating for each answer, and can change it."""
    given = {"person_id": await person_id_of(connection, rater), "origin": rater.platform, "as_staff": as_staff}
    if not await sql.rate(connection, answer_id=answer_id, rating=rating, **given):
        raise DeskmateError(f"There is no answer {answer_id}. Use the number that is printed with an answer.")


async def rate_outside_chat(
    connection: Connection, app: App, answer_id: int, rater: Identity, rating: Rating, *, as_staff: bool = False
) -> bool:
    """As in a channel, a thumbs-down sends the question to staff. Returns whether it did."""
    await rate_answer(connection, answer_id, rater, rating, as_staff=as_staff)
    question = await load_question(connection, await sql.question_of_answer(connection, id=answer_id))
    if rating is Rating.UP:
        await referrals.take_back_thumb(app.outbox, connection, question.course_id, question.id, rater)
        return False
    person_id = await person_id_of(connection, rater)
    return await referrals.refer_from_outside(
        app.outbox, app.encoders, connection, question, person_id, Cause.THUMBS_DOWN
    )


async def rate_as_staff(app: App, actor: Actor, answer_id: int, rater: Identity, rating: Rating) -> bool:
    """Gives a rating the weight of staff's in training, though the rater may be on no course's staff."""
    actor.require_operator("rate --staff")
    return await app.pool.run(rate_outside_chat, app, answer_id, rater, rating, as_staff=True)


async def give_reason(connection: Connection, answer_id: int, rater: Identity, reason: str) -> None:
    await sql.give_reason(
        connection, answer_id=answer_id, person_id=await person_id_of(connection, rater), reason=reason
    )


async def rate_in_chat(
    app: App,
    connection: Connection,
    rater: Identity,
    message: Received,
    answer_id: int,
    rating: Rating,
    *,
    retract: bool,
) -> None:
    """A thumbs-down in a channel also sends the question to staff, and taking it back withdraws that request."""
    if retract:
        person_id = await person_id_of(connection, rater)
        await sql.retract_rating(connection, answer_id=answer_id, person_id=person_id, rating=rating)
    else:
        await rate_answer(connection, answer_id, rater, rating)
    if rating is (Rating.DOWN if retract else Rating.UP):
        await referrals.take_back_thumb(app.outbox, connection, message.course_id, message.question_id, rater)
    elif not (retract or message.is_direct):
        with suppress(DeskmateError):
            await referrals.refer(app.outbox, app.encoders, connection, message, rater, Cause.THUMBS_DOWN)


async def stored_ratings(connection: Connection, course_id: int | None) -> AsyncIterator[dict[str, Any]]:
    """Streams each rating with its question, answer and passages. People appear only as numbers."""
    async with connection.cursor("ratings") as rows:
        async for row in await rows.execute(sql.export_ratings.sql, {"course_id": course_id}):
            yield row


async def export_ratings(app: App, actor: Actor, course_id: int | None) -> AsyncIterator[dict[str, Any]]:
    """Yields the ratings, and then what staff imported, taught and ranked."""
    actor.require_operator("feedback export")
    async with app.pool.connection() as connection:
        for export in (stored_ratings, lessons.export):
            async for row in export(connection, course_id):
                yield row
