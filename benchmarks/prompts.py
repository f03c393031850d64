"""The requests that answering makes of the model for SyllabusQA's questions, and the time that they take."""

import asyncio
import time
from contextlib import aclosing
from dataclasses import replace
from unittest.mock import AsyncMock, patch

import psutil

from deskmate.answering.dry_run import DryRun
from deskmate.answering.verdict import ANSWER, MISSING, VERDICTS
from deskmate.answering.write import GROUNDED_TOKENS
from deskmate.courses.catalog import real_courses
from deskmate.inference.registry import Tuning
from deskmate.settings import Settings


def judging(app):
    """Gives even a small model the prompts of the default one, so that a benchmark can be tried quickly."""
    return patch.object(app.engine, "can_judge", AsyncMock(return_value=True))


async def prompts_for(app, questions):
    """Of those for which the model runs."""
    dry_run = DryRun(app.conversation)
    courses = await app.pool.run(real_courses)
    for row in questions:
        prepared = await dry_run.prepare(courses[row["course"]], row["question"], Tuning())
        if prepared.quotes and prepared.decision.needs_model and (prompt := await dry_run.prompt(prepared)):
            yield prompt


async def unrepeated(app, questions, count):
    """No two begin with the same line."""
    found = {}
    async with aclosing(prompts_for(app, questions)) as prompts:
        async for prompt in prompts:
            found.setdefault(prompt.passages[:40], prompt)
            if len(found) == count:
                break
    return list(found.values())


def requests_for(prompt):
    """The verdict, whether the answer is stated, and the reply, as answering/write.py asks for them.

    That skips the last two for some verdicts. Here all three are always made, so that every engine has the same work.
    """
    stated = replace(prompt, question=prompt.template.asks["stated"].format(question=prompt.question))
    verdict = prompt.generation(GROUNDED_TOKENS)
    return verdict, stated.generation(1), replace(verdict, begun=f"{ANSWER}:")


async def answer(engine, prompt):
    """The favourite verdict, and the reply."""
    verdict, stated, reply = requests_for(prompt)
    weights = await engine.weigh(verdict, VERDICTS)
    await engine.weigh(stated, ("Stated", MISSING))
    return VERDICTS[weights.index(max(weights))], "".join([piece async for piece in engine.generate(reply)])


def processor_seconds():
    """Of this process and its children, among which is the engine or the server."""
    own = psutil.Process()
    return sum(sum(process.cpu_times()[:2]) for process in (own, *own.children(recursive=True)))


async def seconds_for(work, prompts, at_once):
    """On one thread the clock is the processor's, which leaves out whatever else the machine is doing."""
    clock = processor_seconds if Settings().threads == 1 else time.perf_counter
    free, start = asyncio.Semaphore(at_once), clock()

    async def one(prompt):
        async with free:
            return await work(prompt)

    results = await asyncio.gather(*map(one, prompts))
    return clock() - start, results
