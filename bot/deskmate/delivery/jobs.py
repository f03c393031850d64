"""The job queues, which procrastinate keeps in Postgres. Jobs are logged, so they carry only the id of a row."""

import zlib
from datetime import datetime
from enum import StrEnum

import procrastinate

from deskmate.db.pool import Connection
from deskmate.delivery import sql
from deskmate.delivery.inbox import MessageKind, Received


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
    TRAIN_COURSE = "train-course"
    PLUGIN = "plugin"

    def on(self, platform: str) -> str:
        """The queue's name for one platform, so that its jobs wait for a process that is connected to that platform."""
        return f"{self}-{platform}"


class Jobs:
    def __init__(self) -> None:
        self.app = procrastinate.App(connector=procrastinate.PsycopgConnector())

    async def defer(
        self,
        connection: Connection,
        queue: str,
        row_id: int,
        *,
        in_turn_with: object = None,
        priority: int = 0,
        at: datetime | None = None,
    ) -> None:
        """Adds a job in the caller's transaction. Jobs of one queue with the same `in_turn_with` run one at a time."""
        # The value may be a person's id, so only its checksum is stored. A collision merely makes two jobs wait.
        lock = None if in_turn_with is None else f"{queue}:{zlib.crc32(str(in_turn_with).encode()):x}"
        job = self.app.configure_task(
            queue, queue=queue, lock=lock, priority=priority, schedule_at=at, connection=connection
        )
        await job.defer_async(row_id=row_id)

    async def defer_for(self, connection: Connection, queue: str, message: Received) -> None:
        """Adds a message's next job. Questions are handled in order within a thread, and documents within a channel."""
        if message.kind == MessageKind.QUESTION:
            await self.defer(connection, queue, message.id, in_turn_with=message.thread, priority=message.priority)
        else:
            await self.defer(connection, queue, message.id, in_turn_with=message.home_channel or message.channel)

    async def ahead_of(self, connection: Connection, queue: str, priority: int) -> int:
        """How many jobs a new one of that priority would wait for."""
        return int(await sql.jobs_ahead(connection, queue=queue, priority=priority))
