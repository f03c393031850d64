"""Staff's corrections outlast the questions that they were written for."""

import pytest

from chats import slack_chat
from conftest import add
from deskmate.services.erasure import expire_chats
from deskmate.tickets.reusable import is_for_one_person

WORK = {3: 14, 4: 15, 5: 16, 6: 17, 7: 18}
SCHEDULE = "\n\n".join(f"# Homework {n}\n\nHomework {n} is due on October {day}." for n, day in WORK.items())


@pytest.fixture
async def chat(settings):
    async with slack_chat(settings) as chat:
        await add(chat.app, "weather", "schedule.md", SCHEDULE)
        await chat.enlist("weather")
        await chat.command("prof", "staff", "bind staff")
        yield chat


async def test_a_correction_is_still_given_when_its_question_is_gone_and_the_words_are_not_kept(chat):
    async def corrected(person, question, answer):
        post, said = await chat.ask(person, "qa", question)
        await chat.click(person, post, "👎", typing="My aardvark disagrees")
        await chat.click("prof", chat.tickets()[-1], "Correct", typing=answer)
        assert "aardvark" in await chat.stored_words()
        return said

    async def expire(_):
        await chat.sql("UPDATE questions SET asked_at = asked_at - interval '2 years' RETURNING id")
        async with chat.app.pool.connection() as connection:
            await expire_chats(chat.app, connection)
        await chat.idle()

    endings = {
        3: lambda said: chat.edit(said, f"{chat.mention()} When is homework 7 due?"),
        4: chat.delete,
        5: lambda said: chat.command(said.person, None, "forget me"),
        6: expire,
    }
    for number, end in endings.items():
        question = f"When is the deadline of okapi homework {number}?"
        await end(await corrected(f"asker{number}", question, f"Homework {number} is due on November {number}."))
        stored = (await chat.stored_words()).lower()
        assert not [word for word in ("okapi", "aardvark", "deadline") if word in stored], number
        post, again = await chat.ask("next", None, f"when is okapi hw{number} due")
        assert f"November {number}" in post.text and "October" not in post.text, number
        await chat.delete(again)
    assert "November" not in (await chat.ask("next", None, "when is okapi hw7 due"))[0].text

    # When such a correction lapses, the date that it corrected does not come back.
    await chat.delete(await corrected("ann", "When is homework 7 due?", "Homework 7 is due tomorrow."))
    await chat.sql("UPDATE rulings SET ruled_at = ruled_at - interval '2 days' RETURNING id")
    assert "won't give it again" in (await chat.ask("next", None, "When is homework 7 due?"))[0].text


async def test_an_arrangement_with_one_student_is_told_from_an_answer_for_all(app):
    for_one = [
        ("Can I submit HW3 on January 31?", "Yes, that is fine. Hand it in on January 31 with no penalty."),
        ("Is late work accepted?", "Yes, that is fine. Hand it in on January 31 with no penalty."),
        ("Could I write quiz 6 on a different day?", "Okay, come by on the 2nd."),
        ("When is lab 9 due?", "Lab 9 is due on May 4. It covers optics. I'll let you hand yours in a week later."),
    ]
    for_all = [
        ("When is HW3 due?", "Homework 3 is now due on January 29, not January 22."),
        ("Can I use a ruler in the exam?", "Yes, that is fine."),
        ("Where is the review session?", "In Room 12."),
    ]
    for exchange in (*for_one, *for_all):
        assert await is_for_one_person(app.encoders, *exchange) == (exchange in for_one), exchange
