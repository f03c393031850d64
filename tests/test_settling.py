"""Settling tickets in chat: two people at once, undoing, and which answers are reused. It runs on Slack and Discord."""

import pytest

from chats import discord_chat, slack_chat
from conftest import add

SCHEDULE = "\n\n".join(f"# Homework {n}\n\nHomework {n} is due on January {10 + n}." for n in range(1, 6))
EXTENSION = "Yes, that is fine. Hand it in on January 31 with no penalty."


@pytest.fixture(params=[slack_chat, discord_chat], ids=["slack", "discord"])
async def chat(request, settings):
    async with request.param(settings) as chat:
        await add(chat.app, "weather", "schedule.md", SCHEDULE)
        await chat.enlist("weather")
        await chat.command("prof", None, f"staff add {chat.mention('ta')}")
        await chat.command("prof", "staff", "bind staff")
        yield chat


async def sent_on(chat, person, where, question):
    post, said = await chat.ask(person, where, question)
    if "Ask staff" in post.buttons:
        await chat.click(person, post, "Ask staff", typing="")
    return said


async def answer_form(chat, person):
    ticket = chat.posts("staff")[-1]  # A long ticket takes several posts, and the last has the buttons.
    return await chat.form(person, ticket, "Correct" if "Correct" in ticket.buttons else "Answer")


async def answer(chat, person, text):
    return await (await answer_form(chat, person)).send(text)


async def test_staff_settle_tickets_without_losing_work_or_passing_on_an_exception(chat):
    await second_to_answer_is_told_and_keeps_their_text(chat)
    await undoing_puts_everything_back(chat)
    await an_extension_stays_with_its_student(chat)


async def second_to_answer_is_told_and_keeps_their_text(chat):
    said = await sent_on(chat, "ann", "qa", "When is homework 1 due?")
    slow = await answer_form(chat, "ta")
    first, second = ("Homework 1 is due on February " + f"{day}. " + "Read on. " * 300 + "End." for day in (1, 2))
    await answer(chat, "prof", first)
    told = " ".join((await slow.send(second)).split())
    assert "nothing of yours was sent" in told and f"Answered by prof: {first}" in told and second in told
    assert "February 2" not in str([post.text for post in chat.replies(said)])

    again = await answer_form(chat, "ta")
    assert again.initial == second
    await again.send("Homework 1 is due on February 2.")
    assert "February 2" in chat.replies(said)[-1].text and not await chat.sql("SELECT * FROM unsent_answers")


async def undoing_puts_everything_back(chat):
    said = await sent_on(chat, "ann", "qa", "When is homework 2 due?")
    await chat.click("ta", chat.tickets()[-1], "Close")
    await chat.click("ta", chat.tickets()[-1], "Undo")
    await answer(chat, "ta", "Homework 2 is due on March 3.")
    post, later = await chat.ask("bo", None, "When is HW2 due?")
    assert "March 3" in post.text
    assert "Only the person who settled" in await chat.click("prof", chat.tickets()[-1], "Undo")
    assert "Only staff" in await chat.click("guest", chat.tickets()[-1], "Undo")
    await chat.click("ta", chat.tickets()[-1], "Undo")
    for asked in (said, later):
        assert "taken back" in chat.replies(asked)[-1].text
        assert "March 3" not in str([post.text for post in chat.replies(asked)])
    assert "January 12" in chat.replies(said)[0].text and "Approve" in chat.tickets()[-1].buttons
    assert "January 12" in (await chat.ask("cy", None, "When is HW2 due?"))[0].text
    assert (await answer_form(chat, "ta")).initial == "Homework 2 is due on March 3."
    log = await chat.sql("SELECT action FROM staff_log WHERE action LIKE '%%no. 2' ORDER BY id")
    assert [row["action"].split()[0] for row in log] == ["close", "undo", "answer", "undo"]


async def an_extension_stays_with_its_student(chat):
    async def is_given(question, words):
        return words in (await chat.ask("next", None, question))[0].text

    request, before = "Can I hand in homework 3 late?", len(chat.tickets())
    other, asker = await sent_on(chat, "bo", "qa", request), await sent_on(chat, "di", "qa", request)
    assert len(chat.tickets()) == before + 2
    assert "is not reused" in await answer(chat, "prof", EXTENSION)
    assert EXTENSION in chat.replies(asker)[-1].text and "January 31" not in chat.replies(other)[-1].text
    assert not await is_given(request, "January 31") and "Reuse" in chat.tickets()[-1].buttons

    # A corrected date is reused, even if it was asked for in a direct message.
    question = "When is homework 4 due?"
    first = await sent_on(chat, "ed", None, question)
    assert "gets this answer too" in await answer(chat, "prof", "It is due on January 25.")
    assert await is_given(question, "January 25")

    # An extension on that ticket neither reaches those who have the date nor replaces it.
    asker = await sent_on(chat, "fy", "qa", question)
    assert "others still get" in await answer(chat, "prof", EXTENSION)
    assert EXTENSION in chat.replies(asker)[-1].text and "January 25" in chat.replies(first)[-1].text
    assert await is_given(question, "January 25")
    await chat.click("prof", chat.tickets()[-1], "Reuse")
    assert await is_given(question, "January 31") and "January 31" in chat.replies(first)[-1].text
