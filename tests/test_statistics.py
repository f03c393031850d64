"""After any bulk change, Postgres's planner knows how large a course is. These tests look at plans, not at a clock."""

import numpy as np
import pytest

from conftest import add
from deskmate.app import open_app
from deskmate.db.pool import fetch_all, fetch_value
from deskmate.documents import library
from deskmate.inference.encoders import Encoder
from deskmate.services.actor import OPERATOR
from deskmate.services.backups import back_up, restore_backup
from deskmate.services.courses import copy_for_next_term

OTHER_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture(autouse=True)
async def only_our_statistics(app, monkeypatch):
    """Autovacuum is off, so that it cannot make a test pass. What the vectors are does not matter to a plan."""
    monkeypatch.setattr(Encoder, "_run", lambda *_: np.ones(384, np.float32))
    async with app.pool.connection() as connection:
        for table in ("postings", "embeddings"):
            await connection.execute(f"ALTER TABLE {table} SET (autovacuum_enabled = off)")


def glossary(count, first=0):
    return "".join(f"# Entry {n}\nIt is about glaciers and violins.\n" for n in range(first, first + count))


async def assert_size_is_known(app, course):
    async with app.pool.connection() as connection:
        [shelf] = await fetch_all(
            connection, "SELECT * FROM shelves JOIN courses ON id = course_id WHERE name = %s", [course]
        )
        for rows in ("embeddings WHERE embedder = %(embedder)s AND", "postings WHERE"):
            query = f"FROM {rows} course_id = %(course_id)s"
            [plan] = await fetch_value(connection, f"EXPLAIN (FORMAT JSON) SELECT {query}", shelf)
            size = await fetch_value(connection, f"SELECT count(*) {query}", shelf)
            assert plan["Plan"]["Plan Rows"] >= size / 2 > 100


async def test_the_planner_knows_a_course_after_each_kind_of_bulk_change(app, settings, tmp_path):
    await add(app, "old", "book.md", glossary(1200))
    await add(app, "new", "book.md", glossary(250))  # Far too few to double the whole table.
    await assert_size_is_known(app, "new")

    for part in range(5):
        await add(app, "folder", f"{part}.md", glossary(50, 50 * part))
    await assert_size_is_known(app, "folder")

    [_ async for _ in copy_for_next_term(app, OPERATOR, 2, "next")]
    await assert_size_is_known(app, "next")

    async with open_app(settings.model_copy(update={"embedder": OTHER_EMBEDDER})) as changed:
        await changed.reindexer.re_embed(2)
    await assert_size_is_known(app, "new")

    await back_up(app, OPERATOR, tmp_path / "backup.zip")
    await restore_backup(app, OPERATOR, tmp_path / "backup.zip", overwrite=True)
    async with open_app(settings) as restored:
        for course in ("old", "new"):
            await assert_size_is_known(restored, course)


async def test_a_book_after_a_syllabus_scans_no_table_for_each_word_and_a_note_gathers_no_statistics(app, monkeypatch):
    await add(app, "c", "syllabus.md", glossary(10))
    async with app.pool.connection() as connection:
        await connection.execute("ANALYZE passages")
    scans, refresh = [], library.refresh_statistics

    async def count_scans(connection, *arguments):
        scans.append(await fetch_value(connection, "SELECT pg_stat_get_xact_numscans('passages'::regclass)"))
        await refresh(connection, *arguments)

    monkeypatch.setattr(library, "refresh_statistics", count_scans)
    await add(app, "c", "book.md", glossary(300, 10))
    assert scans[0] < 30

    gathered = "SELECT last_analyze FROM pg_stat_user_tables WHERE relname = 'embeddings'"
    before = await app.pool.run(fetch_value, gathered)
    await add(app, "c", "note.md", glossary(5, 400))
    assert before and await app.pool.run(fetch_value, gathered) == before
