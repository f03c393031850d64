"""Tells a course's instructors, in chat, of something that background work has found."""

from uuid import uuid4

from deskmate.app import App
from deskmate.courses.staff import staff_of
from deskmate.delivery.outbox import Outgoing, PostKind


async def tell_instructors(app: App, course_id: int, notice: str) -> None:
    async with app.pool.connection() as connection:
        for member in await staff_of(connection, course_id):
            if member.is_instructor:
                message = Outgoing.to(member.identity, PostKind.NOTICE, uuid4().hex, notice=notice)
                await app.outbox.put(connection, message)
