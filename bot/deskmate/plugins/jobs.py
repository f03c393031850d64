"""Plugins' scheduled jobs. Each time is deferred once, whatever restarts and whatever the clock does."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from deskmate.courses.rules import rules_of
from deskmate.db.pool import Connection, Pool, fetch_one, fetch_value
from deskmate.delivery.jobs import Jobs, Queue
from deskmate.errors import DeskmateError
from deskmate.plugins.runner import PluginFailed, PluginRunner
from deskmate.plugins.switches import loaded, switches_of
from deskmate.schedule import Schedule

LATE_BY_AT_MOST = timedelta(hours=12)


async def defer_due_jobs(connection: Connection, jobs: Jobs, now: datetime | None = None) -> None:
    for switch in await switches_of(connection):
        for job in plugin.offers("jobs") if (plugin := await loaded(switch.plugin)) else ():
            zone = (await rules_of(connection, switch.course_id)).zone
            due = Schedule.of(job.when).due(now or datetime.now(UTC), zone, LATE_BY_AT_MOST)
            job_id = due and await fetch_value(
                connection,
                """INSERT INTO plugin_jobs (course_id, plugin, job, due) VALUES (%s, %s, %s, %s)
                   ON CONFLICT (course_id, plugin, job) DO UPDATE SET due = excluded.due
                   WHERE plugin_jobs.due < excluded.due RETURNING id""",
                [switch.course_id, switch.plugin, job.name, due],
            )
            if job_id:
                await jobs.defer(connection, Queue.PLUGIN, job_id, in_turn_with=job_id)


async def run_deferred(pool: Pool, plugins: PluginRunner, job_id: int) -> None:
    async with pool.connection() as connection:
        row = await fetch_one(connection, "SELECT * FROM plugin_jobs WHERE id = %s", [job_id])
    if row:
        with suppress(DeskmateError):
            await run_job(plugins, row["course_id"], row["job"], row["plugin"])


async def run_job(plugins: PluginRunner, course_id: int, name: str, plugin_name: str | None = None) -> None:
    for plugin, job in await plugins.offers(course_id, "jobs"):
        if job.name == name and plugin_name in (None, plugin.name):
            try:
                await plugins.call(plugin, course_id, job.run, job.seconds)
            except DeskmateError as error:
                raise (
                    error if isinstance(error, PluginFailed) else await plugins.failure(plugin.name, str(error))
                ) from None
            return
    raise DeskmateError(f"No plugin that is on has a job named {name}. `deskmate plugins` lists them.")
