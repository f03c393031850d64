"""While nobody asks, the model reads the most quoted passages, so that their state is in the engine's cache."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from deskmate.answering import sql
from deskmate.answering.conversation import Conversation
from deskmate.answering.dry_run import DryRun
from deskmate.errors import DeskmateError
from deskmate.inference.engine.protocol import EngineStopped
from deskmate.inference.registry import Registry

MOST_PASSAGES = 30  # What the default cache holds, with room to spare for questions that run.
IDLE_SECONDS = 30
_ANSWERS_READ = 2000


async def keep_warm(conversation: Conversation, registry: Registry) -> None:
    """Runs until it is cancelled. It warms the cache once at the start, and again whenever questions pause."""
    seen = warmed = -1
    while True:
        async with conversation.pool.connection() as connection:
            latest = await sql.latest_question_id(connection)
        if seen in (latest, -1) and warmed != latest:
            with suppress(EngineStopped, DeskmateError):
                await warm(conversation, registry)
            warmed = latest
        seen = latest
        await asyncio.sleep(IDLE_SECONDS)


async def warm(conversation: Conversation, registry: Registry) -> None:
    """Reads the passages for the latest question that got each quote. The most used comes last, to stay longest."""
    async with conversation.pool.connection() as connection:
        rows = await sql.questions_for_common_quotes(connection, answers=_ANSWERS_READ, quotes=MOST_PASSAGES)
        tunings = {row["course_id"]: await registry.tuning(connection, row["course_id"]) for row in rows}
    dry_run = DryRun(conversation)
    for row in reversed(rows):
        prepared = await dry_run.prepare(row["course_id"], row["text"], tuning := tunings[row["course_id"]])
        if prepared.quotes and (prompt := await dry_run.prompt(prepared)):
            generation = replace(prompt.generation(0), adapter=str(tuning.adapter.path) if tuning.adapter else None)
            [_ async for _ in conversation.engine.generate(generation)]
