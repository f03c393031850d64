"""Ties the model's states on disk to the staff's texts that they were made from, and deletes those that outlive them.

A state is used only for a prompt with the same tokens, so a stale one could not change an answer. It is deleted
because its text could be recovered from it.
"""

import asyncio
import hashlib
import logging

from deskmate.answering import sql
from deskmate.db.pool import DatabaseError, Pool
from deskmate.inference.engine.state_files import StateFiles
from deskmate.messages import Audience
from deskmate.settings import Settings

log = logging.getLogger(__name__)

SWEEP_SECONDS = 10


def mark_of(text: str, passage_id: int = 0) -> str:
    """Stands for a passage, or without an id for a course's own prompt. After a restore, an id alone could mislead."""
    return f"{passage_id}:{hashlib.sha256(text.encode()).hexdigest()[:16]}"


async def sweep_states(pool: Pool, settings: Settings) -> None:
    """Deletes each state that holds a passage which students may not read now, or a prompt that no course has."""
    files = StateFiles(settings.states, settings.disk_cache_mb)
    try:
        headers = await asyncio.to_thread(files.headers)
        if marks := {mark for header in headers for mark in header.made_from}:
            ids = [int(number) for mark in marks if (number := mark.partition(":")[0]).isdecimal()]
            rows = await pool.run(sql.texts_in_use, passage_ids=ids, audience=Audience.STUDENTS)
            gone = marks - {mark_of(row["text"], row["passage_id"]) for row in rows}
            for header in headers:
                if gone.intersection(header.made_from):
                    files.remove(header)
        await asyncio.to_thread(files.tidy)
    except TimeoutError:
        pass  # Another process is writing, and keeps to the budget itself.
    except (OSError, DatabaseError) as error:
        log.warning("%s could not be cleared of outdated states: %s", settings.states, error)


async def keep_sweeping(pool: Pool, settings: Settings) -> None:
    while True:
        await sweep_states(pool, settings)
        await asyncio.sleep(SWEEP_SECONDS)
