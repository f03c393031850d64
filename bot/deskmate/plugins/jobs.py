"""Plugins' scheduled jobs. A job is queued once for each due time, even across restarts and clock changes."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from deskmate.courses.rules import rules_of
from deskmate.db.pool import Connection, Pool
from deskmate.delivery.jobs import Jobs, Queue
from deskmate.errors import DeskmateError
from deskmate.plugins import sql
from deskmate.plugins.runner import PluginFailed, PluginRunner
from deskmate.plugins.switches import loaded, switches_of
from deskmate.schedule import Schedule

LATE_BY_AT_MOST = timedelta(hours=12)


async def defer_due_jobs(connection: Connection, jobs: Jobs, now: datetime | None = None) -> None:
    for switch in await switches_of(connection):
        for job in plugin.offers("jobs") if (plugin := await loaded(switch.plugin)) else ():
            zone = (await rules_of(connection, switch.course_id)).zone
            due = Schedule.of(job.when).due(now or datetime.now(UTC), zone, LATE_BY_AT_MOST)
            key = {"course_id": switch.course_id, "plugin": switch.plugin, "job": job.name}
            if due and (job_id := await sql.claim_job(connection, due=due, **key)):
                await jobs.defer(connection, Queue.PLUGIN, job_id, in_turn_with=job_id)


async def run_deferred(pool: Pool, plugins: PluginRunner, job_id: int) -> None:
    row = await pool.run(sql.job, id=job_id)
    if row:
        with suppress(DeskmateError):
            await run_job(plugins, row["course_id"], row["job"], row["plugin"])


async def run_job(plugins: PluginRunner, course_id: int, name: str, plugin_name: str | None = None) -> None:
    for plugin, job in await plugins.offers(course_id, "jobs"):
        if job.name == name and plugin_name in (None, plugin.name):
            try:
                await plugins.call(plugin, course_id, job.run, job.seconds)
            except PluginFailed:
                raise
            except DeskmateError as error:  # A job has no asker to tell, so its own error is recorded as a fault.
                raise await plugins.failure(plugin.name, str(error)) from None
            return
    raise DeskmateError(f"No plugin that is on has a job named {name}. `deskmate plugins` lists them.")
