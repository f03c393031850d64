"""A training run as other processes see it: its lock, its progress, and a request to stop it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from deskmate.db.pool import Connection, Pool
from deskmate.errors import DeskmateError
from deskmate.learning import sql
from deskmate.progress import current_task

Done = TypeVar("Done")
_REPORT_SECONDS = 1


@dataclass(frozen=True)
class RunStatus:
    doing: str
    share: float | None
    summary: str
    is_queued: bool
    is_running: bool
    is_stopping: bool
    ended_at: datetime | None

    @property
    def is_live(self) -> bool:
        return self.is_queued or self.is_running


async def latest_run(connection: Connection, course_id: int) -> RunStatus | None:
    row = await sql.latest_run(connection, course_id=course_id)
    return RunStatus(**row) if row else None


async def queue_run(connection: Connection, course_id: int) -> None:
    await sql.open_run(connection, course_id=course_id, backend=None)


async def is_queued(connection: Connection, course_id: int) -> bool:
    run = await latest_run(connection, course_id)
    return bool(run and run.is_queued)


async def stop_run(connection: Connection, course_id: int) -> None:
    await sql.stop_run(connection, course_id=course_id)


async def fail_queued_run(connection: Connection, course_id: int, cause: str) -> None:
    """Ends a run whose process failed before it could report anything itself."""
    if await is_queued(connection, course_id):
        await sql.end_run(connection, course_id=course_id, cause=cause)


@dataclass(frozen=True)
class LiveRun:
    pool: Pool
    course_id: int | None

    async def watch(self, stage: str, work: Awaitable[Done]) -> Done:
        """Awaits the work, reports its progress meanwhile, and cancels it if staff ask for that."""
        task = asyncio.ensure_future(work)
        try:
            while not task.done():
                bar = current_task()
                doing = f"{stage}: {bar.description if bar else 'Preparing'}"
                share = bar.percentage / 100 if bar and bar.total else None
                if await self.pool.run(sql.report_progress, course_id=self.course_id, doing=doing, share=share):
                    raise DeskmateError("Training was stopped in the console. The next run resumes its work.")
                await asyncio.wait([task], timeout=_REPORT_SECONDS)
            return task.result()
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def note(self, text: str) -> None:
        await self.pool.run(sql.add_to_summary, course_id=self.course_id, text=text)


@asynccontextmanager
async def live_run(pool: Pool, course_id: int | None) -> AsyncIterator[LiveRun]:
    """Only one training runs at a time, whatever its course."""
    async with pool.connection() as connection:
        if not await sql.try_training_lock(connection):
            raise DeskmateError("Another training is running. Wait for it to end, or stop it.")
        try:
            await sql.open_run(connection, course_id=course_id, backend=connection.info.backend_pid)
            await connection.commit()
            yield LiveRun(pool, course_id)
        except DeskmateError as error:
            await pool.run(sql.end_run, course_id=course_id, cause=str(error))
            raise
        else:
            await pool.run(sql.end_run, course_id=course_id, cause=None)
        finally:
            await sql.release_training_lock(connection)
