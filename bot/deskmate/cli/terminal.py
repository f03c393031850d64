"""The terminal: answers as they arrive, and a chat."""

import asyncio
import os
import re
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace

from rich.console import Console

from deskmate.answering.conversation import Conversation
from deskmate.answering.wording import GENERAL_LABEL, QUOTE_REJECTED, THANKS
from deskmate.courses.people import person_id_of
from deskmate.courses.rules import Rules
from deskmate.db.pool import Pool
from deskmate.delivery.cards import caption
from deskmate.errors import DeskmateError
from deskmate.messages import Answer, Done, Identity, Outcome, Question, Quote, Rating, Sentence, Source
from deskmate.plugin import Person
from deskmate.plugins.runner import PluginRunner
from deskmate.tickets.ratings import rate

PLATFORM = "terminal"
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def show_source(source: Source) -> None:
    for line in source.text.split("\n"):
        console.print(f"  │ {line}")
    console.print(f"  └ {caption(source).removeprefix('Source: ')}", style="cyan")


async def show(events: AsyncIterator[Quote | Sentence | Done]) -> Answer:
    """A terminal cannot take back what it has printed, so what the model's reading changes is printed below it."""
    written = ""
    async for event in events:
        match event:
            case Quote(first):
                if first.text:
                    console.print(first.text)
                for quote in first.quotes:
                    show_source(quote)
            case Sentence(text):
                written += text
                console.print(text, end="", style="bold")
            case Done(answer):
                if written and not written.endswith("\n"):
                    console.print()
                is_relabelled = (first.outcome, answer.outcome) == (Outcome.ANSWERED, Outcome.UNSURE)
                if is_relabelled and answer.quote == first.quote:
                    console.print(QUOTE_REJECTED)
                elif answer.text not in ("", written.strip(), first.text):
                    console.print(answer.text)
                for quote in answer.quotes:
                    if quote.text not in first.quote:
                        show_source(quote)
    notes = [Rules().say(GENERAL_LABEL)] if answer.outcome is Outcome.GENERAL else []
    console.print(" ".join([f"[answer {answer.id}]", *notes, *answer.notes]), style="dim")
    return answer


async def command(
    plugins: PluginRunner, pool: Pool, course_id: int | None, person: Identity, name: str, words: str
) -> str:
    """Whoever is at the server's terminal counts as staff."""
    if not (course_id and (found := await plugins.command(course_id, name))):
        raise DeskmateError(f"No plugin that is on has a command named {name}. `deskmate plugins` lists them.")
    async with pool.connection() as connection:
        await person_id_of(connection, person)
    return await plugins.run_command(course_id, found, Person(person.id, is_staff=True, is_operator=True), words)


async def chat(
    conversation: Conversation, plugins: PluginRunner, pool: Pool, blank: Question, *, quote_only: bool
) -> None:
    """`blank` says who asks, and where."""
    console.print("Ask a question. /up or /down rates the last answer, and /quit leaves.", style="dim")
    last: Answer | None = None
    async for line in _typed_lines():
        try:
            if line in ("/quit", "/exit"):
                return
            if line in ("/up", "/down"):
                if not last:
                    raise DeskmateError("There is no answer to rate yet.")
                async with pool.connection() as connection:
                    await rate(connection, last.id, blank.asker, Rating(line[1:]))
                console.print(THANKS, style="dim")
            elif (typed := re.fullmatch(r"/([\w-]+)(?: (.*))?", line)) and await plugins.command(
                blank.course_id, typed[1]
            ):
                console.print(await command(plugins, pool, blank.course_id, blank.asker, typed[1], typed[2] or ""))
            elif line:
                last = await show(conversation.answer(replace(blank, text=line), quote_only=quote_only))
        except DeskmateError as error:
            console.print(str(error), style="red")


async def _typed_lines() -> AsyncIterator[str]:
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[str] = asyncio.Queue()

    def read() -> None:
        # A file object of its own: Python cannot exit while a thread waits on sys.stdin's buffer.
        with os.fdopen(os.dup(sys.stdin.fileno()), errors="replace") as typed, suppress(RuntimeError):
            for line in typed:
                loop.call_soon_threadsafe(lines.put_nowait, line)
            loop.call_soon_threadsafe(lines.put_nowait, "")

    threading.Thread(target=read, daemon=True).start()
    while True:
        console.print("\n> ", end="", style="bold green")
        if not (line := await lines.get()):
            console.print()
            return
        if not sys.stdin.isatty():
            console.print(line.strip())
        yield line.strip()
