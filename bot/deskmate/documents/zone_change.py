"""Reads calendar files again when their course's time zone changes, since their passages spell out local times."""

import logging

from deskmate.db.pool import Pool
from deskmate.documents import sql
from deskmate.documents.formats import readers_by_suffix
from deskmate.documents.library import Library

log = logging.getLogger(__name__)


async def read_calendars_again(pool: Pool, library: Library, course_id: int) -> None:
    """A calendar that cannot be read keeps its old passages, which name their zone and so are still true."""
    patterns = [f"%{suffix}" for suffix, reader in readers_by_suffix().items() if reader.takes_zone]
    async with pool.connection() as connection:
        calendars = await sql.mark_for_reading_again(connection, course_id=course_id, patterns=patterns)
    for calendar in calendars:
        async for result in library.rereader.read_outdated(course_id, calendar["name"]):
            if result.failure:
                log.warning("%s", result)
