"""Times the quotes of one val course alone, and then among 200 courses with 200,000 passages.

The others hold copies of its syllabus, with perturbed vectors. So every word that is asked for is in all of them.
"""

import asyncio
import json
import math
import statistics
import tempfile
from pathlib import Path

import numpy as np

import syllabusqa
from deskmate.db.pool import fetch_all, fetch_value, open_pool
from deskmate.settings import Settings
from harness import ask, read_lines

COURSES, PASSAGES, ASKED = 200, 200_000, 40
APART = 10_000  # The ids of one copy from those of the next.


async def copy_rows(connection, table, copies, changed):
    """The first course's rows, once for each `n`."""
    query = "SELECT column_name FROM information_schema.columns WHERE table_name = %s ORDER BY ordinal_position"
    columns = [changed.get(name, name) for row in await fetch_all(connection, query, [table]) for name in row.values()]
    await connection.execute(
        f"INSERT INTO {table} OVERRIDING SYSTEM VALUE SELECT {', '.join(columns)} FROM {table}, {copies}"
    )


async def grow(home):
    async with open_pool(Settings(home=home)) as pool, pool.connection() as connection:
        each = math.ceil(PASSAGES / (COURSES - 1) / await fetch_value(connection, "SELECT count(*) FROM passages"))
        await connection.execute("CREATE TEMP TABLE copies (n bigint, course bigint, noise vector)")
        chance = np.random.default_rng(0)
        rows = [
            (n + 1, 2 + n // each, chance.normal(0, 0.01, 384).astype(np.float32)) for n in range(each * (COURSES - 1))
        ]
        await connection.cursor().executemany("INSERT INTO copies VALUES (%s, %s, %s)", rows)
        others, passage = f"generate_series(2, {COURSES}) course", f"passage_id + n * {APART}"
        # Copies of sound rows need no checks, which would take most of the time.
        await connection.execute("SET LOCAL session_replication_role = replica; SET LOCAL work_mem = '256MB'")
        for table, copies, changed in (
            ("courses", others, {"id": "course", "name": "'course ' || course"}),
            ("shelves", others, {"course_id": "course"}),
            ("documents", "copies", {"id": "n + 1", "course_id": "course", "name": "n || name", "version_id": "n + 1"}),
            ("versions", "copies", {"id": "n + 1", "document_id": "n + 1", "original": "''"}),
            (
                "passages",
                "copies",
                {"id": f"id + n * {APART}", "version_id": "n + 1", "fingerprint": "sha256(fingerprint || int8send(n))"},
            ),
            ("postings", "copies", {"passage_id": passage, "course_id": "course"}),
            ("embeddings", "copies", {"passage_id": passage, "course_id": "course", "embedding": "embedding + noise"}),
        ):
            await copy_rows(connection, table, copies, changed)
        await connection.execute("ANALYZE")
        query = "SELECT count(*) AS passages, pg_database_size(current_database()) / 1000000 AS mb FROM passages"
        return (await fetch_all(connection, query))[0]


def main(options, home):
    questions = syllabusqa.first_course(read_lines(options.data / "val.jsonl"))[:ASKED]
    syllabusqa.add_syllabi(options.data, home, questions)

    def seconds():
        return statistics.median(answer["timings"]["quote_s"] for answer in ask(home, questions, "--quote-only"))

    alone, size, among = seconds(), asyncio.run(grow(home)), seconds()
    print(json.dumps({**size, "alone_s": alone, "among_s": among, "ratio": round(among / alone, 2)}))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(syllabusqa.arguments(__doc__).parse_args(), Path(folder))
