"""While nobody asks, the model reads the passages that are quoted most, which the next question then finds read."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from deskmate.conversation.budget import Prompt
from deskmate.conversation.templates import template
from deskmate.courses.rules import rules_of
from deskmate.engine.protocol import Engine, EngineStopped
from deskmate.errors import DeskmateError
from deskmate.knowledge.citations import load_citations
from deskmate.messages import Audience, quotes_among
from deskmate.models.registry import Registry
from deskmate.store.database import Pool, fetch_all, fetch_value

MOST_PASSAGES = 60  # What the default cache holds, with room to spare for questions that run.
IDLE_SECONDS = 30
_ANSWERS_READ = 2000


async def keep_warm(pool: Pool, registry: Registry, engine: Engine) -> None:
    """Until cancelled. Once at the start, and then in each lull."""
    seen = warmed = -1
    while True:
        async with pool.connection() as connection:
            latest = await fetch_value(connection, "SELECT coalesce(max(id), 0) FROM questions")
        if seen in (latest, -1) and warmed != latest:
            with suppress(EngineStopped, DeskmateError):
                await warm(pool, registry, engine)
            warmed = latest
        seen = latest
        await asyncio.sleep(IDLE_SECONDS)


async def warm(pool: Pool, registry: Registry, engine: Engine) -> None:
    """The most used comes last, so that it is the last to be pushed out."""
    async with pool.connection() as connection:
        rows = await fetch_all(
            connection,
            f"""SELECT max(id) AS id, course_id FROM (
                    SELECT answers.id, course_id, ARRAY(SELECT (passage_id, lines)::text FROM answer_sources
                                                        WHERE answer_id = answers.id AND part = 0 ORDER BY rank) quote
                    FROM answers JOIN questions ON questions.id = question_id
                    WHERE outcome IN ('answered', 'unsure') AND intent = 'course'
                    ORDER BY answers.id DESC LIMIT {_ANSWERS_READ}) latest
                GROUP BY course_id, quote ORDER BY count(*) DESC, 1 DESC LIMIT {MOST_PASSAGES}""",
        )
    for row in reversed(rows):
        async with pool.connection() as connection:
            cited = await load_citations(connection, "answer", row["id"], Audience.STUDENTS)
            rules, tuning = (
                await rules_of(connection, row["course_id"]),
                await registry.tuning(connection, row["course_id"]),
            )
        if quotes := tuple(quote for quote in quotes_among(cited.sources) if quote.part == 0):
            generation = Prompt(template("grounded", rules), "", quotes).generation(0)
            if await engine.count(generation.messages) < await engine.start():
                async for _ in engine.generate(
                    replace(generation, adapter=str(tuning.adapter.path) if tuning.adapter else None)
                ):
                    pass
