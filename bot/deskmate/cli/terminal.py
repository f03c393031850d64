"""Prints an answer as it arrives, and holds a chat in the terminal."""

import asyncio
import os
import re
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace

from rich.console import Console

from deskmate.answering.wording import QUOTE_REJECTED, THANKS
from deskmate.app import App
from deskmate.courses.rules import Rules, rules_of
from deskmate.delivery.cards import caption, notes_on
from deskmate.errors import DeskmateError
from deskmate.messages import Answer, AnswerSource, Done, Identity, Outcome, Question, Quote, Rating, Sentence
from deskmate.services.actor import Actor
from deskmate.services.asking import TERMINAL, ask
from deskmate.services.plugins import run_plugin_command
from deskmate.services.ratings import rate_outside_chat

PLATFORM = "terminal"
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def show_source(source: AnswerSource) -> None:
    for line in source.text.split("\n"):
        console.print(f"  │ {line}")
    console.print(f"  └ {caption(source).removeprefix('Source: ')}", style="cyan")


async def show(events: AsyncIterator[Quote | Sentence | Done], rules: Rules) -> Answer:
    """Prints the quote at once. A terminal cannot edit it later as chat does, so any change is printed below it."""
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
    console.print(" ".join([f"[answer {answer.id}]", *notes_on(answer, rules)]), style="dim")
    return answer


async def plugin_command(app: App, course_id: int | None, user: str, name: str, words: str) -> str | None:
    """Whoever is at the server's terminal is the operator, whatever name they give with --user."""
    return await run_plugin_command(app, Actor(Identity(PLATFORM, user), is_operator=True), course_id, name, words)


async def chat(app: App, blank: Question, *, quote_only: bool) -> None:
    """`blank` is a question without text, which says who asks and in which course and thread."""
    console.print("Ask a question. /up or /down rates the last answer, and /quit leaves.", style="dim")
    last: Answer | None = None
    async for line in typed_lines("\n> "):
        try:
            if line in ("/quit", "/exit"):
                return
            if line in ("/up", "/down"):
                if not last:
                    raise DeskmateError("There is no answer to rate yet.")
                rated = last.id, blank.asker, Rating(line[1:])
                is_referred = await app.pool.run(rate_outside_chat, app, *rated)
                console.print(THANKS + " I've passed the question on to staff." * is_referred, style="dim")
            elif (typed := re.fullmatch(r"/([\w-]+)(?: |$)(.*)", line)) and (
                reply := await plugin_command(app, blank.course_id, blank.asker.user, typed[1], typed[2])
            ):
                console.print(reply)
            elif line:
                rules = await app.pool.run(rules_of, blank.course_id)
                last = await show(ask(app, replace(blank, text=line), TERMINAL, quote_only=quote_only), rules)
        except DeskmateError as error:
            console.print(str(error), style="red")


async def typed_lines(prompt: str) -> AsyncIterator[str]:
    """Reads standard input in a thread, so that Ctrl-C can interrupt the wait."""
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[str] = asyncio.Queue()

    def read() -> None:
        # The thread opens its own file object, because Python cannot exit while a thread waits on sys.stdin's buffer.
        with os.fdopen(os.dup(sys.stdin.fileno()), errors="replace") as typed, suppress(RuntimeError):
            for line in typed:
                loop.call_soon_threadsafe(lines.put_nowait, line)
            loop.call_soon_threadsafe(lines.put_nowait, "")

    threading.Thread(target=read, daemon=True).start()
    while True:
        console.print(prompt, end="", style="bold green")
        if not (line := await lines.get()):
            console.print()
            return
        if not sys.stdin.isatty():
            console.print(line.strip())
        yield line.strip()
