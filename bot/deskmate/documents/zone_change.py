"""Reads calendar files again when their course's time zone changes, since their passages spell out local times."""

import logging

from deskmate.db.pool import Pool, fetch_all
from deskmate.documents.formats import readers_by_suffix
from deskmate.documents.library import Labels, Library, Upload
from deskmate.errors import DeskmateError

log = logging.getLogger(__name__)


async def read_calendars_again(pool: Pool, library: Library, course_id: int) -> None:
    """One that fails keeps its old passages, which name their zone and so are still true."""
    patterns = [f"%{suffix}" for suffix, reader in readers_by_suffix().items() if reader.takes_zone]
    async with pool.connection() as connection:
        # A file that was read by an older generation of readers does not count as unchanged when it is added.
        calendars = await fetch_all(
            connection,
            """UPDATE versions SET reading = 0 FROM documents JOIN courses ON courses.id = course_id
               WHERE versions.id = version_id AND course_id = %s AND documents.name ILIKE ANY(%s)
               RETURNING courses.name AS course, documents.name, shows_hidden, original""",
            [course_id, patterns],
        )
    for row in calendars:
        try:
            upload = Upload(row["name"], row["original"])
            await library.add(row["course"], upload, Labels(shows_hidden=row["shows_hidden"]))
        except DeskmateError as error:
            log.warning("%s keeps its old time zone until it is added again: %s", row["name"], error)
