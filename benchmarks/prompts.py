"""Our own prompts for SyllabusQA's questions, and the time that an engine takes for a rush of them."""

import asyncio
import time

from deskmate.answering.dry_run import DryRun
from deskmate.answering.write import GROUNDED_TOKENS
from deskmate.courses.catalog import real_courses
from deskmate.inference.registry import Tuning


async def generations(app, questions):
    """Of those for which the model runs."""
    dry_run = DryRun(app.conversation)
    async with app.pool.connection() as connection:
        courses = await real_courses(connection)
    for row in questions:
        prepared = await dry_run.prepare(courses[row["course"]], row["question"], Tuning())
        if prepared.quotes and prepared.decision.needs_model and (prompt := await dry_run.prompt(prepared)):
            yield prompt.generation(GROUNDED_TOKENS)


async def unrepeated(app, questions, count):
    """No two begin with the same line."""
    found = {}
    async for generation in generations(app, questions):
        found.setdefault(generation.messages[-1]["content"][:40], generation)
        if len(found) == count:
            break
    return list(found.values())


async def reply(engine, generation):
    return "".join([piece async for piece in engine.generate(generation)])


async def seconds_for(write, prompts, at_once):
    free, start = asyncio.Semaphore(at_once), time.perf_counter()

    async def one(generation):
        async with free:
            return await write(generation)

    replies = await asyncio.gather(*map(one, prompts))
    return time.perf_counter() - start, replies
