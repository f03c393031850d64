"""Rates an answer, and exports the ratings. tickets/ratings.py stores them."""

from collections.abc import AsyncIterator
from typing import Any

from deskmate.app import App
from deskmate.messages import Identity, Rating
from deskmate.services.actor import Actor
from deskmate.tickets import lessons, ratings


async def rate_answer(app: App, rater: Identity, answer_id: int, rating: Rating) -> None:
    """Anybody may rate. In Slack and Discord a thumb also opens a ticket, which chat/incoming/buttons.py does."""
    async with app.pool.connection() as connection:
        await ratings.rate(connection, answer_id, rater, rating)


async def export_ratings(app: App, actor: Actor, course_id: int | None) -> AsyncIterator[dict[str, Any]]:
    """Yields the ratings, and then what staff imported, taught and ranked."""
    actor.require_operator("feedback export")
    async with app.pool.connection() as connection:
        for export in (ratings.export, lessons.export):
            async for row in export(connection, course_id):
                yield row
