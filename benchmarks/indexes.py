"""Recall, time and size of the four index kinds at 100,000 passages, and how adding grows with the pages.

The vectors are those of a home's own passages (run scifact.py first), each moved part of the way towards another and
given noise. They are spread over four courses, and each search is for one course, as a student.
"""

import argparse
import asyncio
import json
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from fpdf import FPDF
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.vectorstores import InMemoryVectorStore

from deskmate.app import open_app
from deskmate.courses.catalog import create_course
from deskmate.db.pool import fetch_all, fetch_value
from deskmate.documents.library import Upload
from deskmate.documents.scope import Scope
from deskmate.settings import Settings
from scifact import read_gzip
from stock import Stock, pdf_pages

COURSES = {"large": 70_000, "medium": 25_000, "small": 4_500, "tiny": 500}
STAFF_ONLY_EVERY = 10  # Documents. Their passages are in the index, and must not be found.
PASSAGES_EACH = 100
QUERIES = 100
PAGES = (20, 200)


async def real_vectors(home, claims):
    async with open_app(Settings(home=home)) as app, app.pool.connection() as connection:
        rows = await (await connection.execute("SELECT embedding FROM embeddings", binary=True)).fetchall()
        queries = [await app.encoders.embed_question(claim["text"]) for claim in claims[:QUERIES]]
    return np.stack([row["embedding"].to_numpy() for row in rows]), queries


def perturbed(real, count, chance):
    own, other = (real[chance.integers(len(real), size=count)] for _ in range(2))
    vectors = 0.8 * own + 0.2 * other + chance.normal(0, 0.3 * real.std(axis=0), own.shape)
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


async def fill(connection, name, vectors, embedder):
    """The course's id, and the ids of its passages."""
    course_id = await create_course(connection, name)
    await connection.execute("INSERT INTO shelves VALUES (%s, true, %s)", [course_id, embedder])
    await connection.execute(
        f"""WITH document AS (
                INSERT INTO documents (course_id, name, audience)
                SELECT %(course_id)s, n, CASE WHEN mod(n, {STAFF_ONLY_EVERY}) = 0 THEN 'staff' ELSE 'students' END
                FROM generate_series(0, %(count)s - 1) n RETURNING id),
            version AS (INSERT INTO versions (document_id, sha256, original, dated_at)
                        SELECT id, '', '', now() FROM document RETURNING id)
            INSERT INTO passages (version_id, first_line, location, heading, text, term_count, kinds, line_dates)
            SELECT id, n, '', '', repeat('text ', 80), 0, 't', ARRAY[now()]
            FROM version, generate_series(1, {PASSAGES_EACH}) n ORDER BY id, n""",
        {"course_id": course_id, "count": len(vectors) // PASSAGES_EACH},
    )
    await connection.execute("UPDATE documents d SET version_id = v.id FROM versions v WHERE v.document_id = d.id")
    rows = await fetch_all(
        connection,
        "SELECT passages.id, audience FROM passages JOIN documents USING (version_id) WHERE course_id = %s ORDER BY 1",
        [course_id],
    )
    async with connection.cursor().copy("COPY embeddings FROM STDIN (FORMAT binary)") as copy:
        copy.set_types(["int8", "text", "vector", "int8"])
        for row, vector in zip(rows, vectors, strict=True):
            await copy.write_row([row["id"], embedder, vector, course_id])
    readable = np.array([row["audience"] == "students" for row in rows])
    return course_id, np.array([row["id"] for row in rows])[readable], vectors[readable]


def recall(found, ids, vectors, query):
    return len(set(found[:10]) & set(ids[np.argsort(-(vectors @ query))[:10]])) / 10


async def measure(home, kind, courses, queries):
    async with open_app(Settings(home=home, index=kind)) as app:
        start = time.perf_counter()
        await app.reindexer.update_indexes()
        report = {"build_s": round(time.perf_counter() - start, 1)}
        async with app.pool.connection() as connection:
            collections = {one.course_id: one for one in await app.reindexer.collections.all()}
            size = await fetch_value(
                connection,
                """SELECT (SELECT coalesce(sum(pg_relation_size(oid)), 0) FROM pg_class WHERE relname ~ '^hnsw_')
                        + (SELECT coalesce(sum(length(index_data) + length(indexed_passages)), 0) FROM shelves)""",
            )
        report["index_mb"] = round(int(size) / 1e6, 1)
        for name, (course_id, ids, vectors) in courses.items():
            recalls, times = [], []
            for query in queries:
                async with app.pool.connection() as connection:
                    start = time.perf_counter()
                    found = await app.search.retriever.nearest(
                        connection, Scope(course_id), collections[course_id], query
                    )
                    times.append(time.perf_counter() - start)
                recalls.append(recall(found, ids, vectors, query))
            report[name] = {
                "kind": collections[course_id].index_kind,
                "recall@10": round(statistics.mean(recalls), 3),
                "median_ms": round(1000 * statistics.median(times), 1),
            }
    return report


def measure_stock(ids, vectors, queries):
    """LangChain's in-memory store, which scans."""
    store = InMemoryVectorStore(DeterministicFakeEmbedding(size=vectors.shape[1]))
    store.store = {
        str(id_): {"id": str(id_), "vector": vector, "text": "", "metadata": {}}
        for id_, vector in zip(ids, vectors.tolist(), strict=True)
    }
    recalls, times = [], []
    for query in queries[:5]:
        start = time.perf_counter()
        found = [int(chunk.id) for chunk in store.similarity_search_by_vector(query.tolist(), 10)]
        times.append(time.perf_counter() - start)
        recalls.append(recall(found, ids, vectors, query))
    return {"recall@10": statistics.mean(recalls), "median_ms": round(1000 * statistics.median(times), 1)}


def book(abstracts):
    document = FPDF()
    document.set_font("Helvetica", size=11)
    for paper in abstracts:
        document.add_page()
        document.multi_cell(0, 6, paper["text"][:2500].encode("ascii", "ignore").decode())
    return bytes(document.output())


async def adding(home, corpus):
    """Seconds for a short and a long PDF, each into an empty course, with the models already loaded."""
    books = {pages: book(corpus[pages : 2 * pages]) for pages in PAGES}
    seconds = {"deskmate": {}, "stock": {}}
    stock = Stock()
    await asyncio.to_thread(stock.add, "warm", ["Warm up."])
    async with open_app(Settings(home=home)) as app:
        await app.library.add("warm", Upload("warm.pdf", book(corpus[:1])))
        for pages, data in books.items():
            start = time.perf_counter()
            await app.library.add(f"{pages} pages", Upload("book.pdf", data))
            middle = time.perf_counter()
            await asyncio.to_thread(stock.add, pages, pdf_pages(data))
            seconds["deskmate"][pages], seconds["stock"][pages] = middle - start, time.perf_counter() - middle
    return {
        name: {**{pages: round(s, 1) for pages, s in row.items()}, "ratio": round(row[PAGES[1]] / row[PAGES[0]], 1)}
        for name, row in seconds.items()
    }


async def main(options):
    real, queries = await real_vectors(options.home, read_gzip(options.data / "queries.jsonl.gz"))
    chance = np.random.default_rng(0)
    scratch = Path(tempfile.mkdtemp(dir=options.home.parent))
    try:
        print(json.dumps({"adding": await adding(scratch / "adding", read_gzip(options.data / "corpus.jsonl.gz"))}))
        async with open_app(Settings(home=scratch / "search")) as app:
            async with app.pool.connection() as connection:
                courses = {
                    name: await fill(connection, name, perturbed(real, count, chance), app.settings.embedder)
                    for name, count in COURSES.items()
                }
                await connection.execute("ANALYZE")
                size = await fetch_value(connection, "SELECT pg_table_size('embeddings')")
            print(json.dumps({"vectors_mb": round(size / 1e6, 1)}))
            for kind in ("exact", "auto", "lsh", "pq"):
                print(json.dumps({kind: await measure(scratch / "search", kind, courses, queries)}), flush=True)
        print(json.dumps({"stock": {name: measure_stock(*course[1:], queries) for name, course in courses.items()}}))
    finally:
        shutil.rmtree(scratch)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="SciFact: corpus.jsonl.gz and queries.jsonl.gz")
    parser.add_argument("--home", type=Path, required=True, help="a DESKMATE_HOME whose vectors are perturbed")
    asyncio.run(main(parser.parse_args()))
