"""The queues. Jobs are kept and logged, so they carry only the id of a row."""

import zlib
from enum import StrEnum

import procrastinate

from deskmate.db.pool import Connection, fetch_value


class Queue(StrEnum):
    ROUTE = "route"
    READ = "read"
    QUOTE = "quote"
    EXPLAIN = "explain"
    UPLOAD = "upload"
    ANNOUNCE = "announce"
    FILE = "file"
    DELIVER = "deliver"
    REVISE = "revise"
    TRAIN = "train"
    PLUGIN = "plugin"

    def on(self, platform: str) -> str:
        """A step that calls a platform has a queue for each, where it waits for a gateway that is connected to it."""
        return f"{self}-{platform}"


class Jobs:
    def __init__(self) -> None:
        self.app = procrastinate.App(connector=procrastinate.PsycopgConnector())

    async def defer(
        self, connection: Connection, queue: str, row_id: int, *, in_turn_with: object = None, priority: int = 0
    ) -> None:
        """In the caller's transaction, so that the job exists exactly if its rows do."""
        # What jobs take turns on may be a person's id. Two that share a checksum merely wait for each other.
        lock = None if in_turn_with is None else f"{queue}:{zlib.crc32(str(in_turn_with).encode()):x}"
        job = self.app.configure_task(queue, queue=queue, lock=lock, priority=priority, connection=connection)
        await job.defer_async(row_id=row_id)

    async def ahead_of(self, connection: Connection, queue: str, priority: int) -> int:
        """How many jobs a new one of that priority would wait for."""
        count: int = await fetch_value(
            connection,
            """SELECT count(*) FROM procrastinate_jobs
               WHERE queue_name = %s AND (status = 'doing' OR status = 'todo' AND priority >= %s)""",
            [queue, priority],
        )
        return count
