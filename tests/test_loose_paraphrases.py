"""A loose paraphrase gets staff's answer once the model agrees. benchmarks/channel.py tries the real model."""

import pytest

from chats import slack_chat
from conftest import add
from deskmate.services.actor import OPERATOR
from deskmate.services.staff_answers import teach_answer
from scripted import Script

SPELLING, LOOSELY = "Do we lose marks for spelling?", "are spelling mistakes penalized"
TAUGHT = "Spelling is not marked in this course."


def comparisons(script):
    return [prompt for prompt in script.prompts if prompt.startswith("A: ")]


async def test_the_model_must_agree_in_both_orders(student, monkeypatch):
    await teach_answer(student.app, OPERATOR, student.course_id, SPELLING, TAUGHT)
    assert (await student.ask(LOOSELY, "too small to judge")).text != TAUGHT
    script = Script(monkeypatch, student.app.engine)
    assert (await student.quote(LOOSELY, "no model")).text != TAUGHT
    for number, words in enumerate([("Different",), ("Same", "Different"), ("Same", {"Same": 0.6, "Different": 0.4})]):
        script(*words)
        assert (await student.ask(LOOSELY, str(number))).text != TAUGHT and len(comparisons(script)) == len(words)

    script("Same", "Same")
    answer = await student.ask(LOOSELY)
    assert answer.text == TAUGHT and answer.ruling_id and "Staff gave this answer" in answer.notes[0]
    assert len(set(script.prompts)) == 2

    await add(student.app, "weather", "news.md", "From now on, spelling mistakes are penalized by one mark each.")
    script("Same", "Same")
    assert (await student.ask(LOOSELY, "after a newer text")).text != TAUGHT


@pytest.mark.parametrize(
    ("taught", "asked"),
    [
        ("When is the thesis proposal due?", "deadline for the revised thesis proposal?"),
        ("When is HW3 due?", "what day do we have to hand in homework 4"),
        ("Can I use a pencil on the exam?", "do i have to use a pencil on the exam"),
        ("Do we have class on Labor Day?", "is class cancelled for labor day"),
        ("Is there a make-up for the midterm?", "I was in hospital, can I make up the midterm?"),
    ],
)
async def test_the_model_has_no_say_on_another_number_duty_or_case(student, monkeypatch, taught, asked):
    assert (await teach_answer(student.app, OPERATOR, student.course_id, taught, "See the noticeboard.")).number
    (script := Script(monkeypatch, student.app.engine))("Same", "Same")
    assert not (await student.ask(asked)).ruling_id and not comparisons(script)


async def test_in_chat_the_post_becomes_staffs_answer_and_no_ticket_is_raised(settings, monkeypatch):
    async with slack_chat(settings) as chat:
        await add(chat.app, "weather", "fog.md", "Fog forms on clear nights.")
        await chat.enlist("weather")
        await chat.command("prof", "staff", "bind staff")
        await chat.command("prof", "staff", f"teach {SPELLING} {TAUGHT}")
        tickets = len(chat.tickets())
        Script(monkeypatch, chat.app.engine)("Same", "Same")
        post, _ = await chat.ask("ann", "qa", LOOSELY)
        assert TAUGHT in post.text and len(chat.tickets()) == tickets
