"""Runs the training that is scheduled or was started in the console, and announces a model that passed the gate."""

import asyncio
import logging
import sys
from datetime import UTC, datetime, timedelta

from tzlocal import get_localzone

from deskmate.app import App
from deskmate.chat import sql
from deskmate.courses.catalog import real_courses
from deskmate.courses.rules import rules_of
from deskmate.courses.staff import staff_of
from deskmate.db.pool import Connection
from deskmate.delivery.jobs import Queue
from deskmate.delivery.outbox import Outgoing, PostKind
from deskmate.learning import live_run
from deskmate.schedule import Schedule

log = logging.getLogger(__name__)

_LATE_BY_AT_MOST = timedelta(hours=3)  # A bot that was down at night must not train while students need it.


async def defer_due_training(app: App, connection: Connection, now: datetime | None = None) -> None:
    """Queues the day's training once, even across restarts and changes of the clock."""
    if not (schedule := app.settings.learning.schedule):
        return
    due = Schedule.of(schedule).due(now or datetime.now(UTC), get_localzone(), _LATE_BY_AT_MOST)
    if due and (round_id := await sql.insert_training_round(connection, day=due.date())):
        await app.jobs.defer(connection, Queue.TRAIN, round_id, in_turn_with="all")


async def run_training(app: App, round_id: int) -> None:
    """The scheduled round, which has all night, and so tunes the language model too."""
    for name in await app.pool.run(real_courses):
        await _train(app, name, "--generator")


async def run_queued_training(app: App, course_id: int) -> None:
    """Runs the training that staff started in the console, unless they have stopped it since."""
    output = await _train(app, (await app.pool.run(rules_of, course_id)).name, "--if-queued")
    await app.pool.run(live_run.fail_queued_run, course_id, output.rpartition("\n")[2])


async def _train(app: App, course: str, *options: str) -> str:
    """Trains in a child process, so that the memory is freed and only the child runs at low priority."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "deskmate", "train", "all", f"--course={course}", *options),
        env=app.settings.environment(),
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    try:
        output = (await process.communicate())[0].decode(errors="replace").strip()
    finally:
        if process.returncode is None:
            process.terminate()
    log.log(logging.WARNING if process.returncode else logging.INFO, "Training for %s:\n%s", course, output)
    return output


async def announce_candidates(app: App, connection: Connection) -> None:
    for model in await app.registry.take_unannounced(connection):
        name = (await rules_of(connection, model.course_id)).name
        serves = model.id in await app.registry.in_use(connection)
        step = (
            "It serves now. /deskmate rollback undoes that." if serves else f"To use it: /deskmate promote {model.id}"
        )
        gains = [one for one in model.measures if one["demand"] == "better"][-1]
        notice = (
            f"I have learnt from the ratings in {name}. With {model.name}, I did better on {gains['questions']} "
            f"questions that it had not seen ({gains['name']}: {gains['candidate']:.2f}, from {gains['current']:.2f}), "
            f"and was no less safe. {step}"
        )
        for member in await staff_of(connection, model.course_id):
            if member.is_instructor:
                message = Outgoing.to(member.identity, PostKind.NOTICE, f"model {model.id}", notice=notice)
                await app.outbox.put(connection, message)
