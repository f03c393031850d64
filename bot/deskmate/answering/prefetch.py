"""While nobody asks, the model reads the prompts' fixed messages and the most quoted passages.

The engine keeps their states in memory and on disk, so after a restart it only has to load them.
"""

import asyncio
from contextlib import suppress
from dataclasses import replace
from datetime import date

from deskmate.answering import sql
from deskmate.answering.conversation import Conversation
from deskmate.answering.dry_run import DryRun
from deskmate.answering.kept_states import mark_of
from deskmate.answering.prompts import Prompt, template
from deskmate.courses.rules import Rules, rules_of
from deskmate.errors import DeskmateError
from deskmate.inference.engine.protocol import Engine, EngineStopped
from deskmate.inference.registry import Model, Registry

MOST_PASSAGES = 30  # What the default cache holds, with room to spare for questions that run.
IDLE_SECONDS = 30
_MOST_COURSES = 8
_ANSWERS_READ = 2000


async def keep_warm(conversation: Conversation, registry: Registry) -> None:
    """Runs until it is cancelled. It warms the cache once at the start, and again whenever questions pause.

    It also does so on each new day, because some models' chat templates put the date into every prompt.
    """
    seen, warmed = -1, None
    while True:
        latest, today = await conversation.pool.run(sql.latest_question_id), date.today()
        if seen in (latest, -1) and warmed != (latest, today):
            with suppress(EngineStopped, DeskmateError):
                await warm(conversation, registry)
            warmed = latest, today
        seen = latest
        await asyncio.sleep(IDLE_SECONDS)


async def warm(conversation: Conversation, registry: Registry) -> None:
    await _warm_templates(conversation, registry)
    await _warm_passages(conversation, registry)


async def _warm_templates(conversation: Conversation, registry: Registry) -> None:
    """Reads the fixed messages as the most recently active courses have them, each under the adapter that it gets."""
    can_judge, wanted = await conversation.engine.can_judge(), []
    async with conversation.pool.connection() as connection:
        for row in await sql.active_courses(connection, courses=_MOST_COURSES):
            rules, tuning = await rules_of(connection, row["id"]), await registry.tuning(connection, row["id"])
            adapters = {"grounded": tuning.adapter, "restate": None} if can_judge else {"reword": tuning.adapter}
            adapters["general"] = tuning.safety_adapter
            wanted += [(name, rules, adapter) for name, adapter in adapters.items()]
    wanted += [("same", Rules(), None)] if can_judge and wanted else []
    for name, rules, adapter in wanted:
        await _read(conversation.engine, Prompt(await asyncio.to_thread(template, name, rules), "?"), adapter)


async def _warm_passages(conversation: Conversation, registry: Registry) -> None:
    """Reads the passages for the latest question that got each quote.

    The most used come first, since a slow machine may not get through all of them before the next rush. They are
    then gone through again in reverse, which costs no reading, so that they are also the last to be evicted.
    """
    async with conversation.pool.connection() as connection:
        rows = await sql.questions_for_common_quotes(connection, answers=_ANSWERS_READ, quotes=MOST_PASSAGES)
        tunings = {row["course_id"]: await registry.tuning(connection, row["course_id"]) for row in rows}
    dry_run, read = DryRun(conversation), []
    for row in rows:
        prepared = await dry_run.prepare(row["course_id"], row["text"], tuning := tunings[row["course_id"]])
        if prepared.quotes and (prompt := await dry_run.prompt(prepared)):
            await _read(conversation.engine, prompt, tuning.adapter)
            read.append((prompt, tuning.adapter))
    for prompt, adapter in reversed(read[:-1]):
        await _read(conversation.engine, prompt, adapter)


async def _read(engine: Engine, prompt: Prompt, adapter: Model | None) -> None:
    """Has the engine read what stands before the question. A prompt that it refuses does not stop the others."""
    passages = sorted({mark_of(line.passage.text, line.passage.id) for line in prompt.lines})
    generation = replace(
        prompt.generation(0),
        adapter=str(adapter.path) if adapter else None,
        is_continued=False,
        made_from=[*prompt.template.made_from, *passages],
    )
    with suppress(DeskmateError):
        [_ async for _ in engine.generate(generation)]
