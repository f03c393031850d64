"""Brings stored documents and their indexes up to date with the readers and the settings."""

import asyncio
import logging
from collections.abc import AsyncIterator
from uuid import uuid4

import psycopg

from deskmate.app import App
from deskmate.courses.staff import staff_of
from deskmate.delivery.outbox import Outgoing, PostKind
from deskmate.documents.rereading import Reread
from deskmate.errors import DeskmateError, first_line

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 600


async def reindex(app: App, course_id: int | None = None) -> AsyncIterator[Reread]:
    """Yields each document that is read again. Instructors are told of any that students lose by it."""
    async for result in app.library.rereader.read_outdated(course_id):
        if result.hold:
            await _tell_instructors(app, result)
        yield result
    await app.reindexer.re_embed(course_id)
    await app.reindexer.update_indexes(course_id)


async def keep_reindexing(app: App) -> None:
    """Runs until cancelled. The database shows what is left to do, so no job is queued for it."""
    while True:
        try:
            async for result in reindex(app):
                log.log(logging.WARNING if result.failure or result.hold else logging.INFO, "%s", result)
        except (DeskmateError, psycopg.Error) as error:
            log.warning("Re-indexing stopped, and the present index goes on serving: %s", first_line(error))
        await asyncio.sleep(_PAUSE_SECONDS)


async def _tell_instructors(app: App, held: Reread) -> None:
    notice = f"{held} To show it again: /deskmate show {held.document}"
    async with app.pool.connection() as connection:
        for member in await staff_of(connection, held.course_id):
            if member.is_instructor:
                message = Outgoing.to(member.identity, PostKind.NOTICE, uuid4().hex, notice=notice)
                await app.outbox.put(connection, message)
