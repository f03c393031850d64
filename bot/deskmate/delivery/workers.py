"""Works the queues, each lane by itself, so that a quote never waits for a generation or an upload."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial

import procrastinate
import psycopg
from procrastinate.jobs import Job

from deskmate.delivery.jobs import Jobs

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 3
STALLED_SECONDS = 15
STOP_SECONDS = 5
_LAST_IN_LINE = -1000


@dataclass(frozen=True)
class Step:
    """Both functions take a row's id, and must be safe to repeat."""

    queue: str
    run: Callable[[int], Awaitable[None]]
    give_up: Callable[[int], Awaitable[None]] | None = None
    attempts: int = 5
    """A kill counts as one."""


@dataclass(frozen=True)
class Lane:
    steps: Sequence[Step]
    concurrency: int = 1


class _Retry(procrastinate.BaseRetryStrategy):
    def __init__(self, attempts: int) -> None:
        self._attempts = attempts

    def get_retry_decision(self, *, exception: BaseException, job: Job) -> procrastinate.RetryDecision | None:
        if job.attempts >= self._attempts:
            return None
        # While it waits for its time, it would hold up all that share its lock and rank below it.
        priority = _LAST_IN_LINE if job.attempts else None
        return procrastinate.RetryDecision(retry_in={"seconds": 1 + 2 * job.attempts}, priority=priority)


class Workers:
    def __init__(self, jobs: Jobs, lanes: Sequence[Lane]) -> None:
        self._jobs = jobs
        self._lanes = lanes
        self._ended: set[tuple[int | None, int]] = set()
        """The id and attempt of each job that has ended here, until it is seen that the database knows."""
        for step in (step for lane in lanes for step in lane.steps):
            self._serve(step)

    async def run(self) -> None:
        """Until cancelled."""
        async with asyncio.TaskGroup() as group:
            group.create_task(keep_going("The sweep for stalled jobs", self._sweep))
            for lane in self._lanes:
                group.create_task(keep_going(f"The {lane.steps[0].queue} worker", partial(self._work, lane)))

    def _serve(self, step: Step) -> None:
        async def task(context: procrastinate.JobContext, row_id: int) -> None:
            try:
                await (step.give_up if step.give_up and context.job.attempts >= step.attempts else step.run)(row_id)
            except Exception as error:
                # Only the kind: an error's text may quote what a student wrote.
                log.warning("Step %s failed for row %s: %s", step.queue, row_id, type(error).__name__)
                log.debug("Its traceback", exc_info=True)
                raise
            finally:
                self._ended.add((context.job.id, context.job.attempts))

        self._jobs.app.task(name=step.queue, queue=step.queue, retry=_Retry(step.attempts + 1), pass_context=True)(task)

    async def _work(self, lane: Lane) -> None:
        await self._jobs.app.run_worker_async(
            queues=[step.queue for step in lane.steps],
            concurrency=lane.concurrency,
            fetch_job_polling_interval=0.5,  # A job that was freed by its lock or its retry time is not announced.
            update_heartbeat_interval=HEARTBEAT_SECONDS,
            shutdown_graceful_timeout=STOP_SECONDS,
            delete_jobs="successful",
            install_signal_handlers=False,
        )

    async def _sweep(self) -> None:
        """A job would stay `doing` for ever if its worker was killed, or could not note its end on a full disk."""
        manager = self._jobs.app.job_manager
        while True:
            for job in await manager.get_stalled_jobs(seconds_since_heartbeat=STALLED_SECONDS):
                await manager.retry_job(job)
            ended = set(self._ended)
            await asyncio.sleep(HEARTBEAT_SECONDS)
            for job in await manager.list_jobs_async(status="doing") if ended else ():
                if (job.id, job.attempts) in ended:
                    await manager.retry_job(job)
            self._ended -= ended


async def keep_going(name: str, work: Callable[[], Awaitable[None]]) -> None:
    """A database outage ends a worker, by an error or by a quiet return. No fault of one part stops the others."""
    while True:
        try:
            await work()
            cause = "lost the database"
        except Exception as error:
            is_outage = isinstance(error, procrastinate.exceptions.ProcrastinateException | psycopg.OperationalError)
            cause = "lost the database" if is_outage else f"failed ({type(error).__name__})"
            log.debug("Its traceback", exc_info=True)
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError from None
        log.warning("%s %s; starting it again.", name, cause)
        await asyncio.sleep(2)
