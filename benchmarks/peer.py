"""Our engine against llama-server with 4 slots and a prompt cache of the same size, on the same tokens.

For each question, both are asked for the verdict, whether the answer is stated, and the reply.
"""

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
from prompts import answer, judging, prompts_for, requests_for, seconds_for, unrepeated

AT_ONCE, SLOTS, SLOT_TOKENS = 30, 4, 2048


@asynccontextmanager
async def llama_server(program, settings):
    """Yields a function that makes one question's requests, each as its text and the most tokens to write."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = {"model": await ChatModel.named(settings.model, settings.cache).fetch(), "port": port}
    options |= {"parallel": SLOTS, "ctx-size": SLOTS * SLOT_TOKENS, "threads": settings.threads}
    options["cache-ram"] = settings.cache_mb * 10**6 // 2**20
    words = [word for name, value in options.items() for word in (f"--{name}", str(value))]
    client = {"raise_for_status": True, "timeout": aiohttp.ClientTimeout(total=None)}
    with subprocess.Popen([program, *words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        # The server closes connections that have been idle, so none is used twice.
        connector = aiohttp.TCPConnector(force_close=True)
        async with aiohttp.ClientSession(f"http://127.0.0.1:{port}", connector=connector, **client) as session:

            async def post(path, **request):
                async with session.post(path, json=request) as response:
                    return await response.json()

            async def work(requests):
                read = 0
                for text, most in requests:
                    tokens = (await post("/tokenize", content=text))["tokens"]
                    result = await post("/completion", prompt=tokens, n_predict=most, temperature=0)
                    read += result["timings"]["prompt_n"]
                return read, result["content"]

            try:
                while server.poll() is None:
                    with suppress(aiohttp.ClientError):
                        await session.get("/health")
                        break
                    await asyncio.sleep(0.2)
                else:
                    raise SystemExit(f"The server did not start. See why with: {program} {' '.join(words)}")
                yield work
            finally:
                server.kill()


async def as_texts(engine, prompt):
    return [
        (await engine.render(request.messages) + request.begun, request.max_tokens if request.begun else 1)
        for request in requests_for(prompt)
    ]


async def compare(app, program, earlier, timed, *, warms):
    """Both start empty, and are given the earlier prompts."""
    engine = app.engine
    await engine.aclose()
    await seconds_for(partial(answer, engine), earlier, AT_ONCE)
    if warms:
        await warm(app.conversation, app.registry)
    engine.totals.clear()
    ours, our_results = await seconds_for(partial(answer, engine), timed, AT_ONCE)
    our_read = engine.totals["prompt_tokens"] - engine.totals["reused_tokens"]
    earlier, timed = [[await as_texts(engine, prompt) for prompt in prompts] for prompts in (earlier, timed)]
    await engine.aclose()
    async with llama_server(program, app.settings) as work:
        await seconds_for(work, earlier, AT_ONCE)
        theirs, their_results = await seconds_for(work, timed, AT_ONCE)
    sides = {
        "deskmate": (ours, our_read, our_results),
        "llama-server": (theirs, sum(read for read, _ in their_results), their_results),
    }
    figures = {
        name: {"s": round(seconds, 1), "read": read, "characters": sum(len(reply) for _, reply in results)}
        for name, (seconds, read, results) in sides.items()
    }
    return {"questions": len(timed), **figures, "times_the_throughput": round(theirs / ours, 2)}


async def main(options, home):
    val = read_lines(options.data / "val.jsonl")
    if "unrepeated" in options.only:
        some = val[: 10 * options.questions]
        await asyncio.to_thread(syllabusqa.add_syllabi, options.data, options.home, some)
        async with open_app(Settings(home=options.home, disk_cache_mb=0)) as app:
            with judging(app):
                prompts = await unrepeated(app, some, SLOTS + options.questions)
            # Each of llama-server's slots reads the fixed messages for itself, which would dominate a short run.
            figures = await compare(app, options.server, prompts[:SLOTS], prompts[SLOTS:], warms=False)
        print(json.dumps({"unrepeated": figures}), flush=True)
    if "course" in options.only:
        # Warming knows only of the first half, which llama-server has seen too.
        own = syllabusqa.first_course(val)[: 2 * options.questions]
        halves = own[: len(own) // 2], own[len(own) // 2 :]
        syllabusqa.add_syllabi(options.data, home, own)
        ask(home, halves[0], "--quote-only")
        async with open_app(Settings(home=home, disk_cache_mb=0)) as app:
            with judging(app):
                earlier, timed = [[prompt async for prompt in prompts_for(app, half)] for half in halves]
                figures = await compare(app, options.server, earlier, timed, warms=True)
        print(json.dumps({"course": figures}), flush=True)


if __name__ == "__main__":
    parser = syllabusqa.arguments(__doc__)
    parser.add_argument("--server", required=True, help="the program llama-server")
    parser.add_argument("--questions", type=int, default=30, help="how many are timed in each part, at most")
    parser.add_argument("--only", nargs="+", choices=["unrepeated", "course"], default=["unrepeated", "course"])
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(parser.parse_args(), Path(folder)))
