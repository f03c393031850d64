"""Times each feature that needs no chat model, through each way to call it, on a small course and a ten times larger.

Slack is the tests' loopback one. The chat model's server is a stand-in that is always busy, so a question gets its
quote alone.
"""

import argparse
import asyncio
import itertools
import os
import re
import socket
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from uuid import uuid4

import httpx
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from delivery import Bot
from deskmate.app import open_app
from deskmate.courses.catalog import course_id_of
from deskmate.documents.library import Upload
from deskmate.messages import Identity, Question
from deskmate.settings import Settings
from harness import deskmate
from indexes import book
from scifact import read_gzip
from stock import Stock, pdf_pages

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from loopback_slack import LoopbackSlack, text_of

OTHER_COURSES, QUESTIONS, REPEATS = 6, 7, 3
SECONDS = defaultdict(lambda: defaultdict(list))
"""The times of each (way, feature), by course."""


class Course:
    """A PDF with one abstract on each page. Its questions are about their titles, and none is asked twice in a row."""

    def __init__(self, name, papers):
        self.name, self.pages, self.pdf = name, len(papers), book(papers)
        self.questions = itertools.cycle(f"What is known about this: {paper['title']}" for paper in papers)

    @contextmanager
    def timed(self, way, feature):
        start = time.perf_counter()
        yield
        SECONDS[way, feature][self.name].append(time.perf_counter() - start)


async def until(probe):
    async with asyncio.timeout(60):
        while not (result := probe()):
            await asyncio.sleep(0.01)
    return result


async def ask_in_process(app, course_id, text):
    await app.conversation.final_answer(
        Question(text, Identity("terminal", "s"), course_id, uuid4().hex), quote_only=True
    )


async def add_and_ask(home, courses, handouts):
    """Adds each book as a new course, among others that Postgres has statistics on, and asks at once."""
    stock = Stock()
    await asyncio.to_thread(stock.add, "warm", ["Warm up."])
    async with open_app(Settings(home=home, database_url=None)) as app:
        for number in range(OTHER_COURSES):
            await app.library.add(f"other {number}", Upload("handout.pdf", next(handouts)))
        await ask_in_process(app, 1, "What is known about cells?")
        async with app.pool.connection() as connection:
            await connection.execute("ANALYZE")
        for course in courses:
            with course.timed("Loaded", "Add the book"):
                await app.library.add(course.name, Upload("book.pdf", course.pdf))
            course.id = await app.pool.run(course_id_of, course.name)
            for _ in range(QUESTIONS):
                with course.timed("Loaded", "Quote, straight after the add"):
                    await ask_in_process(app, course.id, next(course.questions))
            with course.timed("Stock", "Add the book"):
                await asyncio.to_thread(stock.add, course.name, pdf_pages(course.pdf))


def command_line(home, course, handouts):
    """No bot is running, so each command starts and stops Postgres as well."""
    (handout := home / "handout.pdf").write_bytes(next(handouts))
    for feature, words in {
        "Add a handout": ["add", handout],
        "Quote": ["ask", next(course.questions), "--quote-only"],
        "Search": ["search", next(course.questions)],
        "List documents": ["docs"],
        "Hide the book": ["hide", "book.pdf"],
        "Publish the book": ["publish", "book.pdf"],
        "Remove a handout": ["remove", handout.name],
        "Settings": ["course"],
        "Gaps": ["feedback", "gaps"],
        "Copy for the next term": ["copy", f"next {course.name}"],
    }.items():
        with course.timed("Command line", feature):
            deskmate(home, *words, "--course", course.name)


async def chat(slack, course, handouts):
    teacher, channel, staff_channel = (f"{kind}{course.name}" for kind in "UCG")
    await slack.command(f"join {course.code}", f"D{teacher}", teacher)
    for bound, purpose in ((channel, ""), (staff_channel, "staff")):
        slack.members[bound].add(teacher)
        await slack.command(f"bind {course.name} {purpose}", bound, teacher)
    for number in range(REPEATS):
        await asyncio.sleep(1.5)  # Slack takes one post a second in a channel.
        with course.timed("Chat", "Quote"):
            asked = await slack.say(f"<@UBOT> {next(course.questions)}", channel, f"U{course.name}{number}")
            [post] = await until(lambda ts=asked["ts"]: [one for one in slack.posts if one.get("thread_ts") == ts])
        await until(lambda post=post: post in slack.finished())
    with course.timed("Chat", "Add a handout"):
        await slack.say("", staff_channel, teacher, files=[("dropped.pdf", next(handouts))])
        await until(lambda: [p for p in slack.posts if p["channel"] == staff_channel and "dropped.pdf" in text_of(p)])
    for feature, (words, expected) in {
        "List documents": ("docs", "book.pdf"),
        "Hide the book": ("hide book.pdf", "book.pdf"),
        "Publish the book": ("show book.pdf", "book.pdf"),
        "Remove a handout": ("remove dropped.pdf for good", "is removed"),
        "Settings": ("settings", "graded-work"),
        "Staff's queue": ("queue", "wait"),
    }.items():
        with course.timed("Chat", feature):
            reply = await slack.command(words, staff_channel, teacher)
        assert expected in reply, reply


async def console(client, course, handouts):
    async def request(feature, method, page, **content):
        with course.timed("Console", feature):
            response = await client.request(method, f"/c/{course.id}/{page}", **content)
        return response.raise_for_status()

    listing = (await client.get(f"/c/{course.id}/documents")).text
    book_page = re.search(r"documents/\d+", listing)[0]
    for number in range(REPEATS):
        added = await request("Add a handout", "PUT", f"documents?name={number}.pdf", content=next(handouts))
        assert added.json()[0]["ok"], added.text
        listing = await request("List documents", "GET", "documents")
        newest = max(map(int, re.findall(r"documents/(\d+)", listing.text)))
        await request("Remove a handout", "POST", f"documents/{newest}/remove")
        await request("Quote", "POST", "try", data={"question": next(course.questions)})
        for feature, page in {
            "Read the book": book_page,
            "Picture of a page": f"{book_page}/pages/{course.pages - number}",
            "Settings": "settings",
            "Staff's queue": "review",
            "Gaps": "insights",
        }.items():
            await request(feature, "GET", page)


async def api(client, course):
    headers = {"Authorization": f"Bearer {course.key}"}
    for _ in range(REPEATS):
        body = {"model": course.name, "messages": [{"role": "user", "content": next(course.questions)}]}
        with course.timed("API", "Quote"):
            response = await client.post("/v1/chat/completions", json=body, headers=headers)
        response.raise_for_status()


@asynccontextmanager
async def running_bot(home):
    """Yields its Slack, and a client that is signed in to its console."""

    async def busy(_):
        return web.Response(status=503)

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    token = deskmate(home, "login").strip().partition("=")[2]
    async with LoopbackSlack() as slack, RawTestServer(busy) as engine:
        os.environ |= {"DESKMATE_PORT": str(port), "DESKMATE_ENGINE_URL": str(engine.make_url("/v1"))}
        (bot := Bot(home, slack)).start()
        try:
            await until(lambda: slack.socket is not None)
            await slack.say("help", "DWARM", "UWARM")
            await until(lambda: slack.posts)
            async with httpx.AsyncClient(
                base_url=f"http://127.0.0.1:{port}", follow_redirects=True, timeout=120
            ) as client:
                signed_in = await client.post("/sign-in", data={"token": token})
                client.headers["X-CSRF"] = re.search(r'name="csrf" content="(\w+)"', signed_in.text)[1]
                yield slack, client
        finally:
            bot.process.terminate()
            await asyncio.to_thread(bot.process.wait)


def report():
    medians = {key: [statistics.median(times) for times in by_course.values()] for key, by_course in SECONDS.items()}
    ways = ["Command line", "Chat", "Console", "API"]
    print(f"| Seconds, small / large | {' | '.join(ways)} |\n|---{'|---' * len(ways)}|")
    for feature in dict.fromkeys(feature for way, feature in medians if way in ways):
        cells = (" / ".join(f"{seconds:.2f}" for seconds in medians.get((way, feature), ())) for way in ways)
        print(f"| {feature} | {' | '.join(cells)} |")
    small, large = medians["Loaded", "Quote, straight after the add"]
    print(f"A quote straight after the add: {large:.2f} s against {small:.2f} s, a ratio of {large / small:.2f}")
    for ours, stock in zip(medians["Loaded", "Add the book"], medians["Stock", "Add the book"], strict=True):
        print(f"Adding a book: {ours:.1f} s against stock's {stock:.1f} s, a ratio of {ours / stock:.2f}")


async def main(home, corpus, pages):
    courses = [Course("small", corpus[pages // 10 : pages // 5]), Course("large", corpus[pages : 2 * pages])]
    handouts = (book(corpus[start : start + 2]) for start in itertools.count(2 * pages, 2))
    await add_and_ask(home, courses, handouts)
    for course in courses:
        command_line(home, course, handouts)
        course.key = deskmate(home, "keys", "new", "--course", course.name).strip()
        course.code = re.search(r"join (\S+)", deskmate(home, "staff", "invite", "--course", course.name))[1]
    async with running_bot(home) as (slack, client):
        for course in courses:
            await chat(slack, course, handouts)
            await console(client, course, handouts)
            await api(client, course)
    report()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="SciFact: corpus.jsonl.gz")
    parser.add_argument("--pages", type=int, default=200, help="of the large course's book")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder), read_gzip(options.data / "corpus.jsonl.gz"), options.pages))
