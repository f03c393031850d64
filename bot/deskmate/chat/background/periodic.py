"""The loops that run by the clock. Neither returns."""

import asyncio
import time

from deskmate.app import App
from deskmate.chat.background.redaction import redact_posts
from deskmate.chat.background.training import announce_candidates, defer_due_training
from deskmate.plugins.jobs import defer_due_jobs
from deskmate.services.erasure import expire_chats
from deskmate.tickets import queue
from deskmate.tickets.notifications import update_card

_HOUSEKEEPING_SECONDS = 2
_PURGE_SECONDS = 3600
_SCHEDULE_SECONDS = 20


async def run_housekeeping(app: App) -> None:
    """Reminds staff of tickets, announces trained models, redacts posts and deletes expired data."""
    purged = -float(_PURGE_SECONDS)
    while True:
        async with app.pool.connection() as connection:
            for ticket_id in await queue.raise_overdue(connection):
                await update_card(app.outbox, connection, ticket_id)
            await announce_candidates(app, connection)
        async with app.pool.connection() as connection:
            await redact_posts(app.outbox, connection)
        if time.monotonic() - purged >= _PURGE_SECONDS:
            async with app.pool.connection() as connection:
                purged = time.monotonic()
                await expire_chats(app, connection)
        await asyncio.sleep(_HOUSEKEEPING_SECONDS)


async def run_scheduler(app: App) -> None:
    """Queues training and plugins' jobs when they are due."""
    while True:
        async with app.pool.connection() as connection:
            await defer_due_training(app, connection)
            await defer_due_jobs(connection, app.jobs)
        await asyncio.sleep(_SCHEDULE_SECONDS)
