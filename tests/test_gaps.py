"""Gaps: how questions are grouped, who may read them, and how a gap goes."""

import asyncio

import pytest
from playwright.async_api import expect

from browsers import check_accessible, follow, signed_in_page
from conftest import add
from consoles import console, signed_in
from deskmate.answering.records import store_question
from deskmate.gaps.grouping import Grouper
from deskmate.gaps.listing import gaps_in
from deskmate.messages import Identity, Question
from deskmate.services.actor import OPERATOR
from deskmate.services.erasure import expire_chats, forget
from deskmate.services.gaps import list_gaps
from deskmate.services.staff_answers import edit_answer, teach_answer
from scripted import Script

pytestmark = pytest.mark.slow
SYLLABUS = "# Weather 101\n\n## Exams\n\nThe midterm is on October 8.\n\n## Book\n\nWe read Meteorology Today.\n"
SETUP = [
    "pip install fails with an error about permissions",
    "I get ModuleNotFoundError: No module named 'numpy' when I run the starter code",
    "conda says environment not found when I try to activate it",
    "Python 3.12 won't install on my Mac, what do I do?",
    "How do I fix command not found: jupyter?",
]
WORK = ["When is homework 3 due?", "When is homework 4 due?", "When is lab 4 due?"]
PARKING = ["Where can I park on campus?", "Is there parking near the lecture hall?"]
SCRIPT = "Is there a <script>alert(1)</script> fee?"


async def asked(app, text, person="ann", thread=None):
    question = Question(text, Identity("terminal", person), 1, thread or f"{person} {text}")
    return await app.conversation.final_answer(question, quote_only=True)


async def listed(app):
    gaps, is_current = await list_gaps(app, OPERATOR, 1, 600)
    assert is_current
    return sorted(sorted(gap.wordings) for gap in gaps)


async def test_questions_are_grouped_by_meaning_and_never_across_pieces_of_work(app):
    expected = [
        SETUP,
        [WORK[0], "whats the deadline for hw3"],
        *([one] for one in WORK[1:]),
        ["When is quiz 2?", "what day is the second quiz"],
        ["What does quiz 2 cover?"],
        PARKING,
        ["I can't log in to Gradescope", "Gradescope says my password is wrong"],
        ["What is a type I error?"],
        ["¿Dónde puedo aparcar el coche en el campus?"],
        ["¿Dónde puedo comprar el libro de la clase?"],
    ]
    grouper, gaps = Grouper(app.encoders), {}
    for text in (text for group in expected for text in group):
        meaning = await grouper.meaning_of(text)
        gaps.setdefault(await grouper.gap_for(meaning, gaps) or len(gaps) + 1, []).append(meaning)
    assert [[one.wording for one in gap] for gap in gaps.values()] == expected


async def test_a_gap_goes_when_the_documents_or_staff_answer_it(app, deskmate):
    await add(app, "weather", "syllabus.md", SYLLABUS)
    for text in (*WORK, "Are lectures recorded?", "Is there a dress code?"):
        await asked(app, text)
    assert len(await listed(app)) == 5

    await add(app, "weather", "work.md", "# Homework\n\nHomework 3 is due on October 15.")
    await teach_answer(app, OPERATOR, 1, "Are the lectures recorded?", "Lectures are recorded.")
    assert await listed(app) == [["Is there a dress code?"], [WORK[1]], [WORK[2]]]

    run = lambda *words: asyncio.to_thread(deskmate.json, *words)  # noqa: E731
    numbers = {gap["question"]: str(gap["number"]) for gap in await run("gaps")}
    saved = await run("gaps", "answer", numbers[WORK[2]], "Lab 4 is due on October 20.")
    assert (saved["question"], (await asked(app, WORK[2], "bo")).text) == (WORK[2], "Lab 4 is due on October 20.")
    await asyncio.to_thread(deskmate, "gaps", "dismiss", numbers[WORK[1]])
    assert await listed(app) == [["Is there a dress code?"]]
    await asked(app, WORK[1], "cy")
    assert await listed(app) == [["Is there a dress code?"], [WORK[1]]]


@pytest.fixture
async def chat(settings, monkeypatch):
    async with console(settings) as chat:
        await chat.enlist("weather")
        await add(chat.app, "weather", "syllabus.md", SYLLABUS)
        Script(monkeypatch, chat.app.engine)
        yield chat


async def test_staff_answer_and_dismiss_gaps_in_the_browser(chat):
    app, waiting = chat.app, []
    for number, text in enumerate([*SETUP, SCRIPT]):
        await asked(app, text, f"student {number}")
    for person, text in zip(("ann", "bo", "cy"), [*PARKING, "Where can I park my bike on campus?"], strict=True):
        waiting.append((await chat.ask(person, "qa", text))[1])  # The bot passes on what it declines in a channel.
    await chat.ask("di", None, "Is there a dress code for the okapi excursion?")
    await listed(app)

    async with signed_in_page(chat, "prof") as page:
        await follow(page.get_by_role("link", name="Gaps", exact=True))
        titles = page.locator(".gap h2")
        await expect(titles).to_have_text([SETUP[0], PARKING[0], "(asked in private)", SCRIPT])
        assert "okapi" not in await page.content()

        parking = page.get_by_role("region", name=PARKING[0])
        await parking.get_by_label("bike").uncheck()
        await parking.locator("summary").press("Enter")
        await parking.get_by_label("Question, as").fill("Where is it?")
        await parking.get_by_label("Your answer").fill("Students park in lot C.")
        await follow(parking.get_by_role("button", name="Save and send"))
        await expect(page.get_by_role("alert")).to_contain_text("Name what it is about")
        await expect(parking.get_by_label("Your answer")).to_have_value("Students park in lot C.")
        await expect(parking.get_by_label("bike")).not_to_be_checked()
        await check_accessible(page, "gaps")

        await parking.get_by_label("Question, as").fill(PARKING[0])
        await follow(parking.get_by_role("button", name="Save and send"))
        await expect(page.get_by_role("status")).to_contain_text("Waiting questions that it answers: 2.")
        await follow(page.get_by_role("region", name=SCRIPT).get_by_role("button", name="Dismiss"))
        await expect(titles).to_have_text([SETUP[0], "(asked in private)", "Where can I park my bike on campus?"])

    await chat.idle()
    assert ["lot C" in chat.replies(said)[-1].text for said in waiting] == [True, True, False]
    assert ["bike" in card.text for card in chat.tickets(None, "prof")] == [True]
    [ticket] = await chat.sql("SELECT id FROM tickets WHERE taught_question IS NOT NULL")
    await edit_answer(app, OPERATOR, 1, ticket["id"], "Students park in lot D.")
    await chat.idle()
    assert ["lot D" in chat.replies(said)[-1].text for said in waiting] == [True, True, False]
    await chat.command("prof", None, "plugins on digest")
    digest = await chat.command("prof", None, "digest")
    assert f"5 × {SETUP[0]}" in digest and PARKING[1] not in digest and "alert" not in digest


async def test_a_follow_up_stands_alone_and_repeats_nothing_private_or_erased(chat):
    app, client = chat.app, await signed_in(chat, "prof")
    await asked(app, "When is the zebra excursion?", "ann", "shared")
    await asked(app, "How much does it cost?", "bo", "shared")
    await asked(app, "I was in hospital, can I hand in homework 7 late?", "cy", "personal")
    await asked(app, "Who grades it?", "cy", "personal")
    await chat.ask("di", None, "Is there a dress code for the okapi excursion?")
    post, _ = await chat.ask("di", None, "Where does it start?")
    await chat.click("di", post, "Ask staff", "")
    shown = [wording for gap in await listed(app) for wording in gap]
    assert {"When is the zebra excursion? How much does it cost?", "Where does it start?"} <= set(shown)
    page = (await client.get("/c/1/gaps")).text
    assert not [word for word in ("hospital", "homework 7", "okapi") if word in page]

    await forget(app, Identity("terminal", "ann"))
    assert "zebra" not in await chat.stored_words()
    assert ["How much does it cost?"] in await listed(app)
    await chat.sql("UPDATE questions SET asked_at = asked_at - interval '53 weeks' RETURNING id")
    await app.pool.run(lambda connection: expire_chats(app, connection))
    assert not await chat.sql("SELECT FROM gap_questions")


async def test_a_wrong_answer_stays_a_gap_until_its_text_changes_and_searches_give_way(chat, monkeypatch):
    app = chat.app
    post, _ = await chat.ask("ann", "qa", "When is the midterm?")
    await chat.react("ann", post, "👎")
    await add(app, "weather", "syllabus.md", SYLLABUS.replace("Today", "Tomorrow"))
    assert await listed(app) == [["When is the midterm?"]]

    await add(app, "weather", "syllabus.md", SYLLABUS.replace("October 8", "October 9"))
    await app.pool.run(store_question, Question("Is it hard?", Identity("terminal", "bo"), 1, "unanswered"))
    gaps, is_current = await list_gaps(app, OPERATOR, 1, 600)
    assert (len(gaps), is_current) == (1, False)
    await forget(app, Identity("terminal", "bo"))

    monkeypatch.setattr("deskmate.gaps.upkeep._PAUSE_SECONDS", 0.05)
    background = asyncio.create_task(app.gaps.keep_up())
    async with asyncio.timeout(60):  # The gap goes although nobody opens the list.
        while await app.pool.run(gaps_in, 1):
            await asyncio.sleep(0.05)
    background.cancel()
