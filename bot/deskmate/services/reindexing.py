"""Brings stored documents and their indexes up to date with the readers and the settings."""

import asyncio
import logging
from collections.abc import AsyncIterator

import psycopg

from deskmate.app import App
from deskmate.documents.rereading import Reread
from deskmate.errors import DeskmateError, first_line
from deskmate.services.notices import tell_instructors

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 600


async def reindex(app: App, course_id: int | None = None) -> AsyncIterator[Reread]:
    """Yields each document that is read again. Instructors are told of any that students lose by it."""
    async for result in app.library.rereader.read_outdated(course_id):
        if result.hold:
            await tell_instructors(
                app, result.course_id, f"{result} To show it again: /deskmate show {result.document}"
            )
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
