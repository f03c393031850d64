"""Times the console's pages with 10,000 and with 100,000 answers stored, as copies of real ones over 16 weeks."""

import asyncio
import json
import statistics
import tempfile
import time
from importlib.resources import files
from pathlib import Path

import httpx

from deskmate.app import open_app
from deskmate.courses.credentials import new_link, open_link
from deskmate.documents.library import Upload
from deskmate.messages import Identity, Question
from deskmate.settings import Settings
from deskmate.web.pages import COOKIE
from deskmate.web.server import web_app

PAGES = ["documents", "documents/1", "try", "review", "insights", "insights/weeks.csv", "models", "settings"]
ASKED = [
    "When is the first midterm?",
    "When is the final exam?",
    "When is homework 2 due?",
    "What happens if homework is late?",
    "Where are office hours?",
    "How much is the final worth?",
    "Can I use ChatGPT?",
    "What is the dew point?",
    "Is there a parking fee?",
    "Is there extra credit?",
    "Are lectures recorded?",
    "Do we need a textbook?",
]
COPY = """
    WITH copies AS MATERIALIZED (
        SELECT nextval(pg_get_serial_sequence('questions', 'id')) AS id,
               1 + floor(%(real)s * random() ^ 1.5) AS original
        FROM generate_series(1, %(count)s)),
    asked AS (
        INSERT INTO questions OVERRIDING SYSTEM VALUE
        SELECT copies.id, 1 + copies.id %% 300, course_id, platform, copies.id, audience, text, false,
               now() - interval '1 hour' - random() * interval '16 weeks'
        FROM copies JOIN questions ON questions.id = original RETURNING id, person_id, asked_at),
    answered AS (
        INSERT INTO answers (question_id, intent, outcome, confidence, text, embedder, question_embedding,
                             quote_s, total_s)
        SELECT copies.id, intent, outcome, confidence, text, embedder, question_embedding, quote_s,
               0.5 + 20 * random() ^ 4
        FROM copies JOIN answers ON question_id = original RETURNING id, question_id),
    cited AS (
        INSERT INTO answer_sources (answer_id, rank, passage_id, lines, cited, part)
        SELECT answered.id, rank, passage_id, lines, cited, part
        FROM answered JOIN copies ON copies.id = question_id JOIN answer_sources ON answer_id = original AND rank < 3)
    INSERT INTO ratings (answer_id, person_id, course_id, rating, origin, rated_at)
    SELECT answered.id, person_id, 1, CASE WHEN random() < 0.8 THEN 'up' ELSE 'down' END, 'terminal', asked_at
    FROM answered JOIN asked ON asked.id = question_id WHERE random() < 0.05"""


async def with_real_answers(app):
    await app.library.add(
        "weather", Upload("syllabus.md", files("deskmate.example").joinpath("syllabus.md").read_bytes())
    )
    for text in ASKED:
        await app.conversation.final_answer(Question(text, Identity("terminal", "student"), 1, text), quote_only=True)
    async with app.pool.connection() as connection:
        await connection.execute("INSERT INTO people SELECT FROM generate_series(1, 300)")


async def copy_answers(app, count):
    async with app.pool.connection() as connection:
        await connection.execute(COPY, {"real": len(ASKED), "count": count})
        await connection.execute(
            "UPDATE questions SET asked_at = now() - interval '1 hour' WHERE id <= %s", [len(ASKED)]
        )
        await connection.execute("ANALYZE")


async def milliseconds(client, page):
    """The first view counts the answers that were poured in, which in use come a few at a time."""
    times = []
    for _ in range(8):
        start = time.perf_counter()
        (await client.get(f"/c/1/{page}")).raise_for_status()
        times.append(1000 * (time.perf_counter() - start))
    return {"first": round(times[0]), "median": round(statistics.median(times[1:]), 1)}


async def main(home):
    async with open_app(Settings(home=home)) as app:
        await with_real_answers(app)
        async with app.pool.connection() as connection:
            token = await open_link(
                connection, await new_link(connection, Identity("terminal", "operator"), is_operator=True)
            )
        client = httpx.AsyncClient(
            transport=httpx.ASGITransport(web_app(app)), base_url="http://console", cookies={COOKIE: token}
        )
        runs = []
        for count in (10_000, 90_000):
            await copy_answers(app, count)
            runs.append({page: await milliseconds(client, page) for page in PAGES})
    for page in PAGES:
        few, many = (run[page] for run in runs)
        print(
            json.dumps(
                {"page": page, "10,000": few, "100,000": many, "ratio": round(many["median"] / few["median"], 2)}
            )
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder)))
