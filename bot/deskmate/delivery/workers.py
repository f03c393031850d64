"""Runs the jobs. Each lane has its own worker, so that a quote never waits for the model or for an upload."""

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
    """How one queue's jobs are done. Both functions take a row's id, and must be safe to repeat."""

    queue: str
    run: Callable[[int], Awaitable[None]]
    give_up: Callable[[int], Awaitable[None]] | None = None
    attempts: int = 5
    """How often `run` is tried before `give_up` is called. An attempt also ends if its process is killed."""


@dataclass(frozen=True)
class Lane:
    """Queues that share a worker, which runs `concurrency` jobs at a time."""

    steps: Sequence[Step]
    concurrency: int = 1


class _Retry(procrastinate.BaseRetryStrategy):
    def __init__(self, attempts: int) -> None:
        self._attempts = attempts

    def get_retry_decision(self, *, exception: BaseException, job: Job) -> procrastinate.RetryDecision | None:
        if job.attempts >= self._attempts:
            return None
        # A job that waits for its retry blocks all jobs of lower priority that share its lock, so it goes last.
        priority = _LAST_IN_LINE if job.attempts else None
        return procrastinate.RetryDecision(retry_in={"seconds": 1 + 2 * job.attempts}, priority=priority)


class Workers:
    def __init__(self, jobs: Jobs, lanes: Sequence[Lane]) -> None:
        self._jobs = jobs
        self._lanes = lanes
        self._ended: set[tuple[int | None, int]] = set()
        """The id and attempt of each job that ended lately, for `_sweep` to check that its end was recorded."""
        for step in (step for lane in lanes for step in lane.steps):
            self._serve(step)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(keep_running("The sweep for stalled jobs", self._sweep))
            for lane in self._lanes:
                group.create_task(keep_running(f"The {lane.steps[0].queue} worker", partial(self._work, lane)))

    def _serve(self, step: Step) -> None:
        async def task(context: procrastinate.JobContext, row_id: int) -> None:
            try:
                await (step.give_up if step.give_up and context.job.attempts >= step.attempts else step.run)(row_id)
            except Exception as error:
                # Only the error's type is logged, since its text may quote a student.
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
        """Retries jobs that are stuck as `doing`, because their worker was killed or the disk was full at their end."""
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


async def keep_running(name: str, work: Callable[[], Awaitable[None]]) -> None:
    """Runs `work`, and restarts it whenever it ends. A database outage ends a worker, with or without an error."""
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
