"""Times every page of the console with 1,000 documents and 50,000 questions, and with a tenth of that.

Each size has a database of its own, filled with copies of a few real documents and answers. Tickets, staff's answers,
ratings, gaps, deadlines, conflicts and the log all grow in step. The two are viewed in turn, so that other work on the
machine slows both alike. Give a folder to keep the databases for another run.
"""

import asyncio
import json
import statistics
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from importlib.resources import files
from pathlib import Path

import httpx

from deskmate.app import open_app
from deskmate.conflicts import sql as conflicts_sql
from deskmate.courses.credentials import new_link, open_link
from deskmate.documents.library import Upload
from deskmate.gaps import sql as gaps_sql
from deskmate.messages import Audience, Identity, Question
from deskmate.services.actor import OPERATOR
from deskmate.settings import Settings
from deskmate.web.pages import COOKIE
from deskmate.web.server import web_app

SIZES = {"small": (100, 5_000), "large": (1_000, 50_000)}
VIEWS = 15
PAGES = [
    *("documents", "documents?words=lab&order=newest", "documents/1", "passages/5?first=30", "try", "review"),
    *("review/sample", "gaps", "conflicts", "answers", "answers?word=room", "plugins/calendar/deadlines", "insights"),
    *("insights/weeks.csv", "insights/gaps.csv", "models", "settings", "settings/log"),
]
LAB = "# Lab 777\n\nLab 777 is due on March 5, 2027.\n\nIt is worth 10 points."
READING = "\n\n".join(
    f"# {topic}\n\n" + f"{topic} shape the weather, and forecasters watch them closely from space. " * 8
    for topic in ("Clouds", "Fronts", "Winds", "Storms", "Oceans", "Mountains")
)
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
# One document in ten is a lab with its own deadline, and one in twenty is in conflict with the lab before it.
COPY_DOCUMENTS = """
    CREATE TEMP TABLE copies ON COMMIT DROP AS
        SELECT n, CASE WHEN n % 10 = 0 THEN 2 ELSE 3 END AS original FROM generate_series(4, {documents}) n;
    INSERT INTO documents (id, course_id, name, audience) OVERRIDING SYSTEM VALUE
        SELECT n, 1, n || ' ' || name, audience FROM copies JOIN documents ON id = original;
    INSERT INTO versions (id, document_id, sha256, original, dated_at, language, reading, words,
                          passage_count, term_count) OVERRIDING SYSTEM VALUE
        SELECT n, n, sha256, versions.original, dated_at, language, reading, words, passage_count, term_count
        FROM copies JOIN versions ON id = copies.original;
    UPDATE documents SET version_id = id;
    INSERT INTO passages (id, version_id, first_line, location, heading, text, kinds, line_dates,
                          fingerprint, term_count) OVERRIDING SYSTEM VALUE
        SELECT 100 * n + id, n, first_line, location, replace(heading, '777', n::text), replace(text, '777', n::text),
               kinds, line_dates, sha256(fingerprint || n::text::bytea), term_count
        FROM copies JOIN passages ON version_id = original;
    INSERT INTO postings SELECT id, course_id, term, occurrences FROM passages JOIN postings ON passage_id = id % 100
        WHERE id > 100;
    INSERT INTO embeddings (passage_id, embedder, embedding, course_id)
        SELECT id, embedder, embedding, course_id FROM passages JOIN embeddings ON passage_id = id % 100 WHERE id > 100;
    INSERT INTO conflicts (id, course_id, digest, matter, is_announced) OVERRIDING SYSTEM VALUE
        SELECT n, 1, n::text::bytea, 'date', false FROM copies WHERE n % 20 = 0;
    INSERT INTO conflict_sides (conflict_id, side, document_id, text, section, disputed, wording)
        SELECT id, side, lab, line, '', int4multirange(int4range(0, length(line))), line
        FROM conflicts, LATERAL (VALUES (1, id - 10), (2, id)) sides (side, lab),
            format('Lab %s is due on March 5, 2027.', lab) line"""
# One question in twenty is rated. One in a hundred goes to staff, who have answered four fifths of those.
COPY_QUESTIONS = """
    UPDATE questions SET asked_at = now() - interval '17 weeks';
    INSERT INTO people SELECT FROM generate_series(1, 300);
    CREATE TEMP TABLE asked ON COMMIT DROP AS
        SELECT n, 1 + floor({real} * random() ^ 1.5) AS original FROM generate_series({real} + 1, {questions}) n;
    INSERT INTO questions (id, person_id, course_id, platform, thread, audience, text, has_unread_files, asked_at)
        OVERRIDING SYSTEM VALUE
        SELECT n, 1 + n % 300, course_id, platform, n, audience, format('%s (topic %s)', text, n / 500), false,
               now() - interval '1 hour' - (1 - n::real / {questions}) * interval '16 weeks'
        FROM asked JOIN questions ON id = original;
    INSERT INTO answers (id, question_id, intent, outcome, confidence, text, embedder, question_embedding,
                         quote_s, total_s) OVERRIDING SYSTEM VALUE
        SELECT n, n, intent, outcome, confidence, text, embedder, question_embedding, quote_s, 0.5 + 20 * random() ^ 4
        FROM asked JOIN answers ON question_id = original;
    INSERT INTO outside_questions (question_id, is_confidential) SELECT n, true FROM asked;
    INSERT INTO answer_sources (answer_id, rank, passage_id, lines, cited, part)
        SELECT n, rank, passage_id, lines, cited, part
        FROM asked JOIN answer_sources ON answer_id = original AND rank < 3;
    INSERT INTO ratings (answer_id, person_id, course_id, rating, origin, rated_at)
        SELECT id, person_id, 1, CASE WHEN random() < 0.8 THEN 'up' ELSE 'down' END, 'terminal', asked_at
        FROM questions WHERE random() < 0.05;
    INSERT INTO tickets (id, course_id, raised_at, settled_at, is_reusable) OVERRIDING SYSTEM VALUE
        SELECT n, 1, CASE WHEN n % 500 = 0 THEN now() END, CASE WHEN n % 500 > 0 THEN now() END, true
        FROM asked WHERE n % 100 = 0;
    INSERT INTO referrals (question_id, person_id, cause, comment, is_personal, ticket_id, is_waiting)
        SELECT id, 1 + id % 300, 'asked', '', false, id, settled_at IS NULL FROM tickets;
    INSERT INTO rulings (ticket_id, person_id, kind, text, as_of)
        SELECT id, 1, 'written', format('It is in Room %s.', id), now() FROM tickets WHERE settled_at IS NOT NULL;
    INSERT INTO gap_rulings SELECT id FROM rulings;
    INSERT INTO gap_questions (question_id, course_id, gap, wording, vector)
        SELECT questions.id, 1, dense_rank() OVER (ORDER BY questions.text), questions.text, question_embedding
        FROM questions JOIN answers ON question_id = questions.id
        WHERE outcome IN ('not_found', 'unsure') OR answers.id IN (SELECT answer_id FROM ratings WHERE rating = 'down');
    INSERT INTO staff_log (course_id, person_id, action)
        SELECT 1, 1, 'answer on no. ' || n FROM asked WHERE n % 20 = 0"""


async def fill(app, course, documents, questions):
    syllabus = files("deskmate.example").joinpath("syllabus.md").read_bytes()
    for name, data in (("syllabus.md", syllabus), ("lab.md", LAB.encode()), ("reading.md", READING.encode())):
        await app.library.add(course, Upload(name, data))
    for text in ASKED:
        await app.conversation.final_answer(Question(text, Identity("terminal", "student"), 1, text), quote_only=True)
    async with app.pool.connection() as connection:
        await connection.execute("SELECT setseed(0)")
        for statements in (COPY_DOCUMENTS, COPY_QUESTIONS):
            filled = statements.format(documents=documents, questions=questions, real=len(ASKED))
            await connection.execute(filled, prepare=False)
        # The background work has caught up, as it would have in use.
        for row in await conflicts_sql.documents_to_compare(connection, course_id=1, audience=Audience.STUDENTS):
            await conflicts_sql.mark_as_compared(connection, **row)
        digest = await gaps_sql.documents_digest(connection, course_id=1, audience=Audience.STUDENTS)
        await connection.execute("UPDATE gap_questions SET searched_in = %s", [digest])
        await connection.execute("ANALYZE")


@asynccontextmanager
async def console(folder, size):
    async with open_app(Settings(home=folder / size)) as app:
        if not await app.library.documents():
            await fill(app, size, *SIZES[size])
        async with app.pool.connection() as connection:
            token = await open_link(connection, await new_link(connection, OPERATOR.person, is_operator=True))
        transport = httpx.ASGITransport(web_app(app))
        async with httpx.AsyncClient(transport=transport, base_url="http://console", cookies={COOKIE: token}) as client:
            yield client


async def milliseconds(client, page):
    start = time.perf_counter()
    response = (await client.get(f"/c/1/{page}")).raise_for_status()
    elapsed = 1000 * (time.perf_counter() - start)
    assert 'empty"' not in response.text, f"{page} has nothing to show, so its time would mean nothing."
    return elapsed


async def report(clients, page, views):
    """The first view is given apart, since it catches up on rows that in use come a few at a time."""
    rounds = [[await milliseconds(client, page) for client in clients] for _ in range(views + 1)]
    small, large = (round(statistics.median(times), 1) for times in zip(*rounds[1:], strict=True))
    first = [round(one) for one in rounds[0]]
    print(json.dumps({"page": page, "small": small, "large": large, "ratio": round(large / small, 2), "first": first}))


async def main(folder):
    async with console(folder, "small") as small, console(folder, "large") as large:
        # The Models page asks for this count after it has appeared, and shows the last one meanwhile.
        await report([small, large], "models/needs", 1)
        for page in PAGES:
            await report([small, large], page, VIEWS)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(main(Path(sys.argv[1] if sys.argv[1:] else temporary)))
