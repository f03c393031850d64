"""Rates an answer, and exports the ratings. tickets/ratings.py stores them."""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from deskmate.app import App
from deskmate.db.pool import Connection
from deskmate.delivery.inbox import Received
from deskmate.errors import DeskmateError
from deskmate.messages import Identity, Rating
from deskmate.services.actor import Actor
from deskmate.tickets import lessons, ratings, referrals
from deskmate.tickets.queue import Cause


async def rate_answer(app: App, rater: Identity, answer_id: int, rating: Rating) -> None:
    """Anybody may rate. This is for the terminal and for plugins' platforms, which have no staff queue."""
    async with app.pool.connection() as connection:
        await ratings.rate(connection, answer_id, rater, rating)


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
    await (ratings.retract if retract else ratings.rate)(connection, answer_id, rater, rating)
    if rating is (Rating.DOWN if retract else Rating.UP):
        await referrals.take_back_thumb(app.outbox, connection, message, rater)
    elif not (retract or message.is_direct):
        with suppress(DeskmateError):
            await referrals.refer(app.outbox, app.encoders, connection, message, rater, Cause.THUMBS_DOWN)


async def export_ratings(app: App, actor: Actor, course_id: int | None) -> AsyncIterator[dict[str, Any]]:
    """Yields the ratings, and then what staff imported, taught and ranked."""
    actor.require_operator("feedback export")
    async with app.pool.connection() as connection:
        for export in (ratings.export, lessons.export):
            async for row in export(connection, course_id):
                yield row
