"""Our engine against llama-server with 4 slots and a prompt cache of the same size, on our own prompts."""

import asyncio
import json
import socket
import subprocess
import tempfile
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

import aiohttp

import syllabusqa
from deskmate.answering.prefetch import warm
from deskmate.app import open_app
from deskmate.inference.chat_model import ChatModel
from deskmate.settings import Settings
from harness import ask, read_lines
from prompts import generations, reply, seconds_for, unrepeated

UNREPEATED, AT_ONCE = 30, 30


@asynccontextmanager
async def llama_server(program, settings):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = [
        "--model",
        await ChatModel.named(settings.model, settings.cache).fetch(),
        "--port",
        port,
        "--parallel",
        4,
    ]
    options += [
        "--threads",
        settings.threads,
        "--ctx-size",
        4 * 1024,
        "--cache-ram",
        settings.cache_mb * 10**6 // 2**20,
    ]
    with subprocess.Popen(
        [program, *map(str, options)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as server:
        async with aiohttp.ClientSession(f"http://127.0.0.1:{port}", raise_for_status=True) as session:

            async def write(generation):
                request = {"messages": generation.messages, "max_tokens": generation.max_tokens, "temperature": 0}
                async with session.post("/v1/chat/completions", json=request) as response:
                    return (await response.json())["choices"][0]["message"]["content"]

            try:
                while server.poll() is None:
                    with suppress(aiohttp.ClientError):
                        await session.get("/health")
                        break
                    await asyncio.sleep(0.2)
                yield write
            finally:
                server.kill()


async def compare(app, program, earlier, timed, *, warms):
    """Both start empty, and are given the earlier prompts."""
    await app.engine.aclose()
    await seconds_for(partial(reply, app.engine), earlier, AT_ONCE)
    if warms:
        await warm(app.conversation, app.registry)
    app.engine.totals.clear()
    ours, our_replies = await seconds_for(partial(reply, app.engine), timed, AT_ONCE)
    async with llama_server(program, app.settings) as write:
        await seconds_for(write, earlier, AT_ONCE)
        theirs, their_replies = await seconds_for(write, timed, AT_ONCE)
    sides = {"deskmate": (ours, our_replies), "llama-server": (theirs, their_replies)}
    figures = {name: {"s": round(s, 1), "characters": sum(map(len, replies))} for name, (s, replies) in sides.items()}
    return {"prompts": len(timed), **figures, "times_the_throughput": round(theirs / ours, 2), **app.engine.totals}


async def main(options, home):
    val = read_lines(options.data / "val.jsonl")
    await asyncio.to_thread(syllabusqa.add_syllabi, options.data, options.home, val)
    if "unrepeated" in options.only:
        async with open_app(Settings(home=options.home)) as app:
            first, *prompts = await unrepeated(app, val, 1 + UNREPEATED)
            print(
                json.dumps({"unrepeated": await compare(app, options.server, [first], prompts, warms=False)}),
                flush=True,
            )
    if "course" in options.only:
        # Warming knows only of the course's first half, which llama-server has seen too.
        own = syllabusqa.first_course(val)
        halves = own[: len(own) // 2], own[len(own) // 2 :]
        syllabusqa.add_syllabi(options.data, home, own)
        ask(home, halves[0], "--quote-only")
        async with open_app(Settings(home=home)) as app:
            earlier, timed = [[generation async for generation in generations(app, half)] for half in halves]
            print(json.dumps({"course": await compare(app, options.server, earlier, timed, warms=True)}), flush=True)


if __name__ == "__main__":
    parser = syllabusqa.arguments(__doc__)
    parser.add_argument("--server", required=True, help="llama-server, built from the binding's source")
    parser.add_argument("--only", nargs="+", default=["unrepeated", "course"])
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(parser.parse_args(), Path(folder)))
