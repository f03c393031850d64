"""What a reader left out is named, and stored files are read again when the readers improve."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest

from conftest import add, enrol, eventually, found
from consoles import console, signed_in
from deskmate.chat.background.redaction import redact_posts
from deskmate.documents.alignment import Alignment
from deskmate.documents.library import Labels, Upload
from deskmate.documents.split import split
from deskmate.messages import Audience
from deskmate.plugin import Block
from deskmate.services.document_reports import remarks
from deskmate.services.reindexing import reindex
from deskmate.tickets.rulings import load_ruling
from samples import deck, read

JANUARY, MARCH = datetime(2020, 1, 5, tzinfo=UTC), datetime(2020, 3, 5, tzinfo=UTC)


async def add_as_once_read(chat, name, content, blocks, **labels):
    """Stores a file with the blocks that an older reader made of it."""
    data = content.encode() if isinstance(content, str) else content
    blocks = [Block(block) if isinstance(block, str) else block for block in blocks]
    added = await chat.app.library.add("weather", Upload(name, data, blocks=blocks), Labels(**labels))
    await chat.sql("UPDATE versions SET reading = 1 WHERE original = %s RETURNING id", data)
    return added


def lecture(presentation):
    for title, notes in [("Clouds form in rising air", "Mention the dew point"), ("Rain falls", "Zed is always late")]:
        slide = presentation.slides.add_slide(presentation.slide_layouts[5])
        slide.shapes.title.text, slide.notes_slide.notes_text_frame.text = title, notes


async def test_files_are_read_again_and_keep_their_labels_dates_and_citations(settings):
    async with console(settings.model_copy(update={"max_wait_seconds": 0})) as chat:
        app = chat.app
        await chat.enlist("weather")
        await chat.command("prof", "staff", "bind weather staff")
        student = await enrol(app, "weather")

        # The report, the console and a quote name what was left out.
        pages = [Block("The trip leaves at 8:00.", "page 1"), Block("", "page 1", left_out="a map")]
        pages += [Block("", "page 2"), Block("The zoo ticket costs $12.", "page 3")]
        added = await app.library.add("weather", Upload("trip.pdf", b"trip", blocks=pages))
        assert remarks(added) == ["Could not read a map: page 1.", "No text could be read from page 2."]
        note = "I could not read a map in trip.pdf, page 1, so please check it there."
        assert note in (await student.quote("When does the trip leave?", "trip")).notes
        assert not (await student.quote("How much does the zoo ticket cost?", "zoo")).notes
        [trip] = await app.library.documents()
        client = await signed_in(chat, "prof")
        page = await client.get(f"/c/{student.course_id}/documents/{trip.id}")
        await client.aclose()
        assert "Could not read a map: page 1." in page.text

        # The first version is older than the announcement that moves the essay, and the second only adds a line.
        old = ["The essay is due on May 3.", "Add 50 L of dye to each sample."]
        await add_as_once_read(chat, "plan.md", "first", old, date=JANUARY)
        plan = "# Plan\n\n1) The essay is due on May 3 (no later).\n\nAdd 50 µL of dye to each sample.\n\nBring a hat."
        plan += "\n\nThe poster is due on June 9."
        await add_as_once_read(chat, "plan.md", plan, [*old, "Bring a hat."], date=MARCH, author="Lee", category="x")
        await add_as_once_read(chat, "broken.pdf", "no PDF", ["The library opens at 7:00."])
        await add_as_once_read(chat, "same.md", "Lockers are free.", ["Lockers are free."], audience=Audience.STAFF)
        exam = "# Midterm exam\n\n1. What is a front? (10 points)\n\n2. What is an isobar? (10 points)"
        old_exam = ["Midterm exam", "What is a front? (10 points)", "What is an isobar? (10 points)"]
        await add_as_once_read(chat, "midterm exam.md", exam, old_exam)
        roll = "Name,Student ID,Grade\nAnna Berg,20231187,71\nOmar Haddad,20231190,88\nLi Wei,20231203,64\n"
        await add_as_once_read(chat, "list.csv", roll, ["Name"])
        slides = deck(lecture)
        seen = [block for block in read(".pptx", slides) if "Zed" not in block.text]
        await add_as_once_read(chat, "clouds.pptx", slides, seen, shows_hidden=True)
        cells = '{"cells": [{"cell_type": "markdown", "source": "Radar finds hail."}, %s]}'
        notebook = cells % '{"cell_type": "markdown", "source": "Haddad saw hail.", "metadata": {"tags": ["solution"]}}'
        [opening, solution] = read(".ipynb", notebook)
        await add_as_once_read(chat, "radar.ipynb", notebook, [opening, replace(solution, text="Hail shows in red.")])
        await chat.command("prof", None, f"show radar.ipynb part: {solution.staff_only}")
        assert "in red" in await found(student, "hail")
        hint = Block("The barometer reads high on Fridays.", staff_only="speaker notes")
        await add_as_once_read(chat, "air.md", f"Air has weight.\n\n{hint.text}", ["Air has weight.", hint])

        await chat.command("prof", "qa", "mode drafts")
        await chat.say("bo", "qa", "How much dye do we add to each sample?", mention=True)
        await chat.click("prof", chat.tickets()[-1], "Approve")
        _, asked = await chat.ask("ann", "open", "When is the essay due?")
        before = {one.document: replace(one, passages=0) for one in await app.library.documents()}

        results = {one.document: one async for one in reindex(app)}
        assert [one async for one in reindex(app)] == []
        assert "keeps its old text" in str(results["broken.pdf"]) and "7:00" in await found(student, "library")
        assert not results["same.md"].has_changed
        after = {one.document: replace(one, passages=0) for one in await app.library.documents()}
        assert {name for name in before if before[name] != after[name]} == {"list.csv", "clouds.pptx", "radar.ipynb"}
        assert (after["list.csv"].audience, after["list.csv"].hold) == ("staff", "students")
        await eventually(lambda: any("list.csv" in post.text for post in chat.posts(None, person="prof")))
        shown = await found(student, "dew point, late Zed, barometer, poster, Haddad")
        assert [word for word in ("dew", "Zed", "barometer", "June 9", "Haddad") if word in shown] == ["dew", "June 9"]

        hits = (await app.search.find(replace(student.scope, names=["plan.md"]), "essay")).hits
        dates = {line.text: line.date for hit in hits for line in hit.passage.lines}
        assert [dates[text] for text in dates if "essay" in text or "poster" in text] == [JANUARY, MARCH]
        [ruling] = await chat.sql("SELECT id FROM rulings")
        async with app.pool.connection() as connection:
            ruling = await load_ruling(connection, ruling["id"])
            await redact_posts(app.outbox, connection)
        assert ruling.has_lapsed and "50 µL" in ruling.sources[0].text
        await chat.idle()
        assert "May 3" in chat.replies(asked)[0].text

        # Adding the same file again reads it in the same way, so the exam that staff published stays published.
        await add_as_once_read(chat, "exam 2.md", exam, old_exam)
        again = await add(app, "weather", "exam 2.md", exam)
        assert (again.status, again.audience) == ("replaced", "students")


async def test_an_approved_answer_is_not_reused_once_a_correction_beside_it_is_read(settings):
    async with console(settings.model_copy(update={"max_wait_seconds": 0})) as chat:
        await chat.enlist("weather")
        await chat.command("prof", "staff", "bind weather staff")
        await chat.command("prof", "qa", "mode drafts")
        syllabus = (Path(__file__).parent / "ordinary_files/pdf-typed-on/syllabus.pdf").read_bytes()
        printed = [block for block in read(".pdf", syllabus) if "March 16" not in block.text]
        await add_as_once_read(chat, "syllabus.pdf", syllabus, printed)
        await add_as_once_read(chat, "lab.md", "1. Lockers cost $5 at the café.", ["Lockers cost $5 at the caf´ e."])
        questions = ["When is the midterm exam?", "How much do lockers cost?"]
        for question in questions:
            await chat.say("bo", "qa", question, mention=True)
            await chat.click("prof", chat.tickets()[-1], "Approve")
        student = await enrol(chat.app, "weather")
        before = [await student.quote(question, f"before {question}") for question in questions]
        assert all(answer.ruling_id for answer in before) and "March 16" not in before[0].quote

        assert all([one.has_changed async for one in reindex(chat.app)])
        exam, lockers = [await student.quote(question, f"after {question}") for question in questions]
        assert not exam.ruling_id and "March 16" in exam.quote
        assert lockers.ruling_id and "café" in lockers.quote


@pytest.mark.parametrize(
    ("first_page", "second_page", "has_news"),
    [
        (["The exam is on Monday.", "Moved to Friday!"], [], True),
        (["The exam is on Tuesday."], [], True),
        (["☐ The exam is on Monday."], [], True),
        (["The exam is on Monday."], ["The exam is cancelled."], True),
        (["3. The exam is", "on Monday."], ["Lockers are free."], False),
    ],
)
def test_newly_read_text_is_news_only_where_it_may_bear_on_a_quote(first_page, second_page, has_news):
    new = [Block(text, "page 1") for text in first_page] + [Block(text, "page 2") for text in second_page]
    alignment = Alignment(split([Block("The exam is on Monday.", "page 1")]), split(new))
    assert alignment.has_news_on(range(1)) == has_news


FILLER = [f"Sentence {word} only fills this page with some ordinary words." for word in "abcdefghij"]


@pytest.mark.parametrize(
    ("old", "new", "quoted"),
    [
        (["La interrogaci ´ on es el 9 de marzo."], ["Hola.", "La interrogación es el 9 de marzo."], slice(1, 2)),
        (["The exam is on", "March 9 in the hall."], ["The exam is on March 9 in the hall.", "Bye."], slice(0, 1)),
        (["The exam is on March 9."], ["The exam is on March 16."], slice(0)),
        (["The exam is in the hall."], ["Bring a pencil to the lab."], slice(0)),
        (FILLER[:8], [f"{number}) {line}" for number, line in enumerate(FILLER)], slice(0, 8)),
    ],
    ids=["mended", "joined", "other number", "gone", "over two passages"],
)
def test_a_quote_is_followed_into_the_new_reading(old, new, quoted):
    passages = split(map(Block, new))
    places = Alignment(split(map(Block, old)), passages).moved(range(len(old)))
    assert [passages[index].text.split("\n")[line] for index, lines in places for line in lines] == new[quoted]
