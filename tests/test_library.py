from pathlib import PurePath

import psycopg
import pytest

from conftest import add, enrol, found
from deskmate.db.pool import fetch_value
from deskmate.documents.holding.wording import hold_by_wording
from deskmate.documents.scope import Scope
from deskmate.documents.split import split
from deskmate.errors import DeskmateError
from deskmate.inference.encoders import Encoder
from deskmate.messages import Audience, Outcome
from deskmate.plugin import Block
from deskmate.services.actor import OPERATOR
from deskmate.services.documents import Documents
from samples import pdf


async def test_a_new_version_replaces_the_old_but_a_failed_one_does_not(app):
    first = pdf(["The essay is due on May 1."])
    assert (await add(app, "c", "plan.pdf", first)).status == "added"
    assert (await add(app, "c", "plan.pdf", first)).status == "unchanged"
    student = await enrol(app, "c")

    with pytest.raises(DeskmateError):
        await add(app, "c", "plan.pdf", first[:100])
    async with app.pool.connection() as connection:
        await connection.execute("ALTER TABLE passages ADD CHECK (text NOT LIKE '%May 2%')")
    with pytest.raises(psycopg.IntegrityError):
        await add(app, "c", "plan.pdf", pdf(["This page is stored."], ["The essay is due on May 2."]))
    assert await found(student, "essay") == "The essay is due on May 1."

    assert (await add(app, "c", "Plan.pdf", pdf(["The essay is due on May 3."]))).status == "replaced"
    assert await found(student, "essay") == "The essay is due on May 3."


async def test_removing_leaves_no_trace_of_any_version(app):
    await add(app, "c", "plan.txt", b"The essay is due on May 1.")
    student = await enrol(app, "c")
    assert (await student.quote("When is the essay due?")).outcome is Outcome.ANSWERED
    await add(app, "c", "plan.txt", b"The essay is due on May 3.")
    await Documents(app.pool, app.library, OPERATOR, "c").remove(["plan.txt"])
    async with app.pool.connection() as connection:
        for table in ("versions", "passages", "postings", "embeddings"):
            assert await fetch_value(connection, f"SELECT count(*) FROM {table}") == 0
    assert (await student.quote("When is the essay due?")).outcome is Outcome.NOT_FOUND


async def test_search_stays_within_the_course_and_the_audience(app):
    await add(app, "c", "notes.txt", b"Bring a pencil.")
    await add(app, "c", "draft.txt", b"The vault code is zebra.", Audience.STAFF)
    await add(app, "c", "later.txt", b"The vault opens at dawn.")
    await add(app, "other", "notes.txt", b"The vault code is yak.")
    student = await enrol(app, "c")
    async with app.pool.connection() as connection:
        await connection.execute("UPDATE documents SET release_at = now() + '1 day' WHERE name = 'later.txt'")
    assert await found(student, "What is the vault code?") == "Bring a pencil."
    assert (
        await found(student, "vault code", Audience.STAFF)
        == "The vault code is zebra. The vault opens at dawn. Bring a pencil."
    )

    again = await add(app, "c", "draft.txt", b"The vault code is gnu.")
    assert again.audience is Audience.STAFF
    await add(app, "c", "draft.txt", b"The vault code is gnu.", Audience.STUDENTS)
    assert "gnu" in await found(student, "vault code")


async def test_solutions_are_for_staff_until_staff_say_otherwise(app):
    added = await add(app, "c", "hw3_solutions.txt", b"Problem 1: the limit is 42.")
    assert (added.audience, added.held_back) == (Audience.STAFF, True)
    assert await found(await enrol(app, "c"), "limit") == ""
    await add(app, "c", "hw3_solutions.txt", b"Problem 1: the limit is 42.", Audience.STUDENTS)
    assert "42" in await found(await enrol(app, "c"), "limit")


@pytest.mark.parametrize(
    ("name", "opening", "secret"),
    [
        ("Midterm-AnswerKey.pdf", "", True),
        ("hw2sol.pdf", "", True),
        ("solutions/week1.md", "", True),
        ("exam1_key.docx", "", True),
        ("scan.pdf", "MATH 101\nHomework 3 Solutions", True),
        ("exam-review.pdf", "Exam review\nSolutions will be posted later.", False),
        ("key-dates.md", "Key dates", False),
        ("lecture7.pdf", "Aqueous solutions", False),
        ("grades.md", "Grades\nHomework 40%\nExams 60%", False),
        ("grades.txt", "Name, Midterm, Final", True),
        ("questions-and-answers.md", "", False),
        ("exam-key-dates.md", "The answer key is posted after each exam.", False),
    ],
)
def test_what_looks_secret(name, opening, secret):
    assert bool(hold_by_wording(PurePath(name), opening.splitlines())) is secret


async def test_a_rare_word_outweighs_a_common_one(app):
    pages = [[f"The lab report on topic {number} is a lab report for the lab."] for number in range(12)]
    await add(app, "c", "a.pdf", pdf(*pages, ["Zyzzyva is one."]))
    hits = (await app.search.find(Scope((await enrol(app, "c")).course_id), "lab zyzzyva")).hits
    assert max(hits, key=lambda hit: hit.bm25).passage.location == "page 13"


async def test_the_file_or_heading_says_which_homework_it_is(app):
    for number, day in ((3, 10), (4, 17), (5, 24)):
        await add(app, "c", f"hw{number}.txt", f"This homework is due on March {day}.".encode())
    labs = "".join(f"# Lab {n}\n## Goal\nMeasure things.\n## Deadline\nHand it in by April {n}.\n" for n in (1, 2, 3))
    await add(app, "c", "labs.md", labs.encode())
    student = await enrol(app, "c")
    assert "March 17" in (await student.quote("When is Homework 4 due?")).quote
    assert "April 2" in (await student.quote("What is the deadline for lab 2?")).quote
    assert (await student.quote("When is HW6 due?")).quote == ""


async def test_a_passage_that_another_course_has_is_not_embedded_again_unless_its_words_are_in_another_order(
    app, monkeypatch
):
    await add(app, "old", "a.md", "# Dogs\nThe dog chases the cat.\n# Fog\nFog is a low cloud.")
    embedded, run = [], Encoder._run
    monkeypatch.setattr(Encoder, "_run", lambda encoder, text: embedded.append(text) or run(encoder, text))
    passages = split(
        [
            Block("Dogs", heading_level=1),
            Block("The cat chases the dog."),
            Block("Fog", heading_level=1),
            Block("Fog is a low cloud."),
        ]
    )
    _, vectors = await app.reindexer.collections.embed("new", True, passages)
    assert (len(vectors), embedded) == (2, ["passage: Dogs\nThe cat chases the dog."])
