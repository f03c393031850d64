"""Works the queues: quote, explain, deliver. A quote never waits for a generation."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

import procrastinate
import psycopg

from deskmate.conversation.core import Conversation
from deskmate.delivery.jobs import EXPLAIN, QUOTE, Jobs, deliver_queue
from deskmate.delivery.outbox import Courier, Outbox, Undeliverable
from deskmate.store.database import Pool, fetch_all

log = logging.getLogger(__name__)

ANSWER_ATTEMPTS = 3
DELIVERY_ATTEMPTS = 100  # About three hours of an outage, at the growing waits below.
HEARTBEAT_SECONDS = 3
STALLED_SECONDS = 15
STOP_SECONDS = 5
FAILED = "Something went wrong on my side, and I couldn't answer. Please ask again, or ask staff."

Step = Callable[[procrastinate.JobContext, int], Awaitable[None]]


class Workers:
    def __init__(
        self, pool: Pool, jobs: Jobs, outbox: Outbox, conversation: Conversation, couriers: Sequence[Courier]
    ) -> None:
        self._pool = pool
        self._jobs = jobs
        self._outbox = outbox
        self._conversation = conversation
        self._concurrency: dict[str, int] = {}
        # One attempt more than is tried, on which the step gives up in good order.
        self._serve(QUOTE, self._quote, ANSWER_ATTEMPTS + 1, concurrency=2)
        self._serve(EXPLAIN, self._explain, ANSWER_ATTEMPTS + 1, concurrency=1)
        for courier in couriers:
            self._serve(
                deliver_queue(courier.platform), partial(self._deliver, courier), DELIVERY_ATTEMPTS, concurrency=4
            )

    async def run(self) -> None:
        """Until cancelled."""
        async with asyncio.TaskGroup() as group:
            group.create_task(_keep_going("The sweep for stalled jobs", self._sweep))
            for queue in self._concurrency:
                group.create_task(_keep_going(f"The {queue} worker", partial(self._work, queue)))

    def _serve(self, queue: str, step: Step, attempts: int, concurrency: int) -> None:
        async def task(context: procrastinate.JobContext, inbox_id: int) -> None:
            try:
                await step(context, inbox_id)
            except Exception as error:
                # Only the kind: an error's text may quote what a student wrote.
                log.warning("Step %s failed for message %s: %s", queue, inbox_id, type(error).__name__)
                raise

        retry = procrastinate.RetryStrategy(max_attempts=attempts, wait=1, linear_wait=2)
        self._jobs.app.task(name=queue, queue=queue, retry=retry, pass_context=True)(task)
        self._concurrency[queue] = concurrency

    async def _work(self, queue: str) -> None:
        await self._jobs.app.run_worker_async(
            queues=[queue],
            concurrency=self._concurrency[queue],
            fetch_job_polling_interval=0.5,  # A job that was freed by its lock or its retry time is not announced.
            update_heartbeat_interval=HEARTBEAT_SECONDS,
            shutdown_graceful_timeout=STOP_SECONDS,
            delete_jobs="successful",
            install_signal_handlers=False,
        )

    async def _sweep(self) -> None:
        """A killed worker's job would stay `doing` for ever, and block its thread."""
        manager = self._jobs.app.job_manager
        while True:
            for job in await manager.get_stalled_jobs(seconds_since_heartbeat=STALLED_SECONDS):
                await manager.retry_job(job)
            await asyncio.sleep(HEARTBEAT_SECONDS)

    async def _quote(self, context: procrastinate.JobContext, inbox_id: int) -> None:
        platform, question_id, thread = await self._question_of(inbox_id)
        gives_up = context.job.attempts >= ANSWER_ATTEMPTS
        answer = None if gives_up else await self._conversation.quote(question_id)
        async with self._pool.connection() as connection:
            if not answer or answer.finished or answer.quote:
                await self._outbox.put(connection, platform, inbox_id, notice=None if answer else FAILED)
            if answer and not answer.finished:
                await self._jobs.defer(
                    connection, EXPLAIN, inbox_id, in_order_with=thread, priority=context.job.priority
                )

    async def _explain(self, context: procrastinate.JobContext, inbox_id: int) -> None:
        platform, question_id, _ = await self._question_of(inbox_id)
        async for _event in self._conversation.explain(question_id, give_up=context.job.attempts >= ANSWER_ATTEMPTS):
            pass
        async with self._pool.connection() as connection:
            await self._outbox.put(connection, platform, inbox_id)

    async def _deliver(self, courier: Courier, context: procrastinate.JobContext, inbox_id: int) -> None:
        try:
            await self._outbox.deliver(courier, inbox_id)
        except Undeliverable as reason:
            log.warning("The reply to message %s cannot be posted: %s", inbox_id, reason)

    async def _question_of(self, inbox_id: int) -> tuple[str, int, str]:
        async with self._pool.connection() as connection:
            [row] = await fetch_all(
                connection,
                """SELECT inbox.platform, question_id, thread
                   FROM inbox JOIN questions ON questions.id = question_id WHERE inbox.id = %s""",
                [inbox_id],
            )
        return row["platform"], row["question_id"], row["thread"]


async def _keep_going(name: str, work: Callable[[], Awaitable[None]]) -> None:
    """A database outage ends a worker, by an error or by a quiet return."""
    while True:
        try:
            await work()
        except (procrastinate.exceptions.ProcrastinateException, psycopg.Error):
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError from None
        log.warning("%s lost the database; starting it again.", name)
        await asyncio.sleep(2)
