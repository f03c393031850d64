"""Filters, metrics, indexes, embedders, languages and spelling."""

import random
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import pytest

from conftest import add, enrol, found
from deskmate.app import open_app
from deskmate.db.pool import fetch_all, fetch_value
from deskmate.documents import collections
from deskmate.errors import DeskmateError
from deskmate.messages import Audience, Outcome
from deskmate.search import indexes
from deskmate.text.language import language_of

OTHER_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
RUSSIAN = """# Экзамены
Итоговый экзамен состоится 15 декабря в аудитории 204.
# Домашние задания
За каждый день опоздания снимается десять процентов оценки.
# Учебники
Покупать учебник не нужно, все материалы есть на сайте курса."""
SPANISH = """# Exámenes
El examen final será el 15 de diciembre en el aula 204.
# Tareas
Las tareas entregadas tarde pierden un diez por ciento por cada día de retraso.
# Libros
No hace falta comprar ningún libro, porque todas las lecturas están en la página del curso."""


@asynccontextmanager
async def student_with(settings, **changes):
    async with open_app(settings.model_copy(update=changes)) as app:
        yield await enrol(app, "c")


async def value(app, query):
    async with app.pool.connection() as connection:
        return await fetch_value(connection, query)


def catalogue(count):
    chance = random.Random(0)
    things = ["glacier", "violin", "turnip", "comet", "ferry", "marble", "falcon", "kettle", "desert", "ladder"]
    return "".join(
        f"# Entry {n}\nIt is about the {' and the '.join(chance.sample(things, 2))}.\n" for n in range(count)
    )


def test_filters_narrow_a_search(deskmate):
    for name, author, category, date in (
        ("a", "Ada Lin", "Slides", "2026-01-10"),
        ("b", "Sam Roy", "labs", "2026-03-10"),
    ):
        path = deskmate.write(f"{name}.txt", f"Notes on clouds, part {name}.")
        deskmate("add", path, "--course=c", "--author", author, "--category", category, "--date", date)

    def documents(*filters):
        return sorted(row["document"] for row in deskmate.json("search", "clouds", *filters))

    assert documents("--author", "lin") == documents("--category", "slides") == ["a.txt"]
    assert documents("--since", "2026-03-10") == ["b.txt"]
    assert documents("--before", "2026-03-10", "--author", "%") == []


async def test_a_changed_file_keeps_its_labels_and_takes_a_new_date(app):
    await add(app, "c", "a.txt", "Clouds.", author="Ada Lin", date=datetime(2020, 1, 1, tzinfo=UTC))
    await add(app, "c", "a.txt", "Fog.")
    assert await found(await enrol(app, "c"), "fog", author="ada", since=datetime(2021, 1, 1, tzinfo=UTC)) == "Fog."


async def test_each_index_and_metric_finds_old_and_new_passages_and_no_hidden_one(app, settings, monkeypatch):
    monkeypatch.setattr(indexes, "PROPOSED", 60)
    await add(app, "c", "list.md", f"{catalogue(80)}# Pets\nA puppy barks at night.")
    await add(app, "c", "key.txt", "A dog makes noise in the dark.", Audience.STAFF)
    await add(app, "other", "pets.txt", "Which dog makes noise in the dark?")
    for kind, metric in (("hnsw", "cosine"), ("hnsw", "l2"), ("hnsw", "dot"), ("lsh", "cosine"), ("pq", "dot")):
        async with student_with(settings, index=kind, metric=metric) as student:
            await student.app.reindexer.update_indexes(student.course_id)
            await add(student.app, "c", "new.txt", f"A kitten purrs {kind} {metric}.")
            vector = await app.encoders.embed_question("dog")
            async with student.app.pool.connection() as connection:
                [collection] = await student.app.reindexer.collections.all(student.course_id)
                assert 50 <= len(await student.app.reindexer.indexes.propose(connection, collection, vector)) <= 61
            text = await found(student, "Which dog makes noise in the dark?")
            assert text.startswith("Pets\nA puppy")
            assert "dog" not in text
            assert (await found(student, "happy cat")).startswith("A kitten")
            assert await value(app, "SELECT count(*) FROM pg_indexes WHERE indexname ~ '^hnsw'") == (kind == "hnsw")


async def test_a_course_gets_hnsw_by_its_size_and_a_narrow_filter_still_finds_all(app, monkeypatch):
    monkeypatch.setattr(indexes, "HNSW_FROM", 50)
    monkeypatch.setattr(indexes, "PROPOSED", 10)
    await add(app, "c", "list.md", catalogue(60))
    await add(app, "c", "far.txt", "Tax forms are blue.", category="admin")
    await add(app, "small", "a.txt", "Hello.")
    await app.reindexer.update_indexes()
    assert await value(app, "SELECT array_agg(index_kind ORDER BY course_id) FROM shelves") == ["hnsw", "exact"]
    assert await found(await enrol(app, "c"), "glacier", category="admin") == "Tax forms are blue."


async def test_an_unknown_index_kind_is_named(settings):
    with pytest.raises(DeskmateError, match="Choose from auto, exact, hnsw, lsh, pq"):
        async with open_app(settings.model_copy(update={"index": "ivf"})):
            pass


async def test_the_old_embedder_serves_until_every_passage_has_a_new_vector(app, settings, monkeypatch):
    monkeypatch.setattr(collections, "_BATCH", 4)
    await add(app, "c", "list.md", f"{catalogue(10)}# Pets\nA puppy barks at night.")
    async with student_with(settings, embedder=OTHER_EMBEDDER) as student:
        async with app.pool.connection() as connection:
            await connection.execute(
                f"ALTER TABLE embeddings ADD CONSTRAINT cut CHECK (embedder <> '{OTHER_EMBEDDER}' OR passage_id < 7)"
            )
        with pytest.raises(Exception, match="cut"):
            await student.app.reindexer.re_embed()
        await add(student.app, "c", "new.txt", "A kitten purrs.")
        assert (await student.app.search.find(student.scope, "dog")).is_calibrated
        assert (await found(student, "noisy dog")).startswith("Pets")
        assert (await found(student, "happy cat")).startswith("A kitten")

        async with app.pool.connection() as connection:
            await connection.execute("ALTER TABLE embeddings DROP CONSTRAINT cut")
        await student.app.reindexer.re_embed()
        async with app.pool.connection() as connection:
            counts = await fetch_all(connection, "SELECT embedder, count(*) FROM embeddings GROUP BY 1")
        assert counts == [{"embedder": OTHER_EMBEDDER, "count": 12}]
        assert "puppy" in (await student.quote("When does the puppy bark?")).quote
    # A process that still has the old setting searches the new space too.
    assert (await found(await enrol(app, "c"), "noisy dog")).startswith("Pets")


async def test_other_languages_are_stemmed_and_answered_also_beside_english(student):
    app = student.app
    await add(app, "ru", "курс.md", RUSSIAN)
    await add(app, "es", "curso.md", SPANISH)
    assert [document.language for document in await app.library.documents()] == ["spanish", "russian", "english"]
    russian, spanish = await enrol(app, "ru"), await enrol(app, "es")
    assert not (await app.search.find(russian.scope, "экзаменов учебниками")).unseen
    for asker, question, quoted in (
        (russian, "Когда будет итоговый экзамен?", "15 декабря"),
        (russian, "When is the final exam?", "15 декабря"),
        (spanish, "¿Qué pasa si entrego una tarea tarde?", "diez por ciento"),
    ):
        answer = await asker.ask(question, thread=question)
        assert (answer.outcome, quoted in answer.quote, answer.text) == (Outcome.ANSWERED, True, "")
    assert (await russian.ask("Где можно припарковать машину?")).outcome is not Outcome.ANSWERED

    await add(app, "weather", "курс.md", RUSSIAN)
    assert "сайте курса" in (await student.quote("Нужно ли покупать учебник?", "ru")).quote
    assert "no required textbook" in (await student.quote("Do I have to buy a textbook?", "en")).quote


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Quiz 1 10%\nQuiz 2 10%\nFinal 80%", "english"),
        ("García, José\nMüller, Jürgen", "english"),
        ("Η συνάρτηση print() τυπώνει: print('Hello world')", "greek"),
        ("Die Klausur findet am Montag im großen Hörsaal statt. Bitte bringen Sie Ihren Ausweis mit.", "german"),
        ("期末考试在十二月十五日举行。", "simple"),
    ],
)
def test_which_language_a_document_is_in(text, language):
    assert language_of(text) == language


async def test_a_slip_is_corrected_and_a_real_word_is_not(student):
    for typed, searched in {
        "wen is teh frist midtrem?": "when is the first midterm?",
        "are calcualtors alowed": "are calculators allowed",
        "Is there a curve, or a lap?": "Is there a curve, or a lap?",
        "unrequired readings": "unrequired readings",
    }.items():
        assert (await student.app.search.find(student.scope, typed)).query == searched
    assert "October 29" in (await student.quote("when is homwork 3 due")).quote
    assert (await student.quote("when is homwork 7 due")).outcome is Outcome.NOT_FOUND
