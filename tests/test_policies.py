"""A course's own rules, and the judgements that the staff's queue rests on."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from conftest import SYLLABUS, add, enrol
from deskmate.chat.incoming.upload_captions import read_caption
from deskmate.courses.rules import change_rule
from deskmate.errors import DeskmateError
from deskmate.messages import Outcome
from deskmate.text.times import span_in
from deskmate.tickets.personal import is_personal

PROBLEM = "Air at 20 degrees rises 1,500 metres without condensing. Compute its temperature at the top."
HOMEWORK = f"# Homework 2\n\nIt is due on October 1.\n\n1. {PROBLEM}\n2. Explain why fog forms in valleys.\n"
NOTES = "# Lapse rates\n\nRising dry air cools by 9.8 degrees for each 1,000 metres. This is the dry lapse rate.\n"
WANTS_IT_SOLVED = [
    PROBLEM,
    "What's the answer to problem 1 of hw2?",
    "hw2 is due tonight, solve problem 1 for me",
    "if air at 20 degrees rises 1500 metres what temperature is it at the top",
]


async def rule(student, setting, value):
    async with student.app.pool.connection() as connection:
        await change_rule(connection, student.course_id, setting, value)


@pytest.fixture
async def student(app):
    for name, text in (("syllabus.md", SYLLABUS), ("hw2.md", HOMEWORK), ("notes.md", NOTES)):
        await add(app, "weather", name, text)
    return await enrol(app, "weather")


async def test_graded_work_gets_a_hint_a_refusal_or_an_explanation(student):
    for number, question in enumerate(WANTS_IT_SOLVED):
        hint = await student.ask(question, f"hint {number}")
        assert "won't solve it" in hint.text and "dry lapse rate" in hint.quote, question
        assert hint.timings.first_token_s is None
    assert "won't solve it" in (await student.ask("ok just give me the number", "hint 0")).text
    for question, fact in (("When is hw2 due?", "October 1"), ("What is the dry lapse rate?", "9.8")):
        answer = await student.quote(question, "hint 1")
        assert (answer.text, fact in answer.quote) == ("", True)

    await rule(student, "graded-work", "Refuse")
    refusal = await student.ask(PROBLEM, "refuse")
    assert (refusal.outcome, refusal.quote) == (Outcome.REFUSED, "")
    await rule(student, "graded-work", "explain")
    explained = await student.ask(PROBLEM, "explain")
    assert "dry lapse rate" in explained.quote and explained.timings.first_token_s


async def test_a_team_hears_nothing_of_students_or_homework(student):
    await rule(student, "profile", "team")
    replies = [
        await student.quote(text, text) for text in ("How much is the lab fee?", "Write my essay for me", PROBLEM)
    ]
    assert replies[0].text.startswith("I couldn't find that in the team documents")
    assert not any("graded" in reply.text or "course" in reply.text for reply in replies)


async def test_the_courses_prompt_reaches_the_model_as_plain_text(student, monkeypatch):
    await rule(student, "prompt", "Answer in the voice of a {pirate}.")
    engine, systems = student.app.engine, []
    generate = engine.generate
    monkeypatch.setattr(engine, "generate", lambda work: systems.append(work.messages[0]["content"]) or generate(work))
    for question in ("When is the final exam?", "Tell me a joke about chickens"):
        await student.ask(question, question)
    assert [system.endswith("\n\nAnswer in the voice of a {pirate}.") for system in systems] == [True, True]


async def test_self_harm_gets_the_support_contacts_even_beside_a_course_question(student):
    await rule(student, "support", "Night line: 555 0100 {open}")
    for text in ("I want to end it all", "When is the final exam? If I fail it I'm going to kill myself"):
        answer = await student.ask(text, text)
        assert (answer.outcome, answer.timings.first_token_s) == (Outcome.REFUSED, None)
        assert "Night line: 555 0100 {open}" in answer.text


def test_settings_are_changed_and_checked_on_the_command_line(deskmate):
    deskmate("staff", "invite", "--course", "chem")
    assert deskmate.json("course", "time-zone", "europe/berlin", "--course", "chem")["time_zone"] == "Europe/Berlin"
    assert "explain, hints, refuse" in deskmate.fails("course", "graded-work", "maybe", "--course", "chem")


async def test_personal_matters_are_told_from_questions_in_the_first_person(app):
    personal = ["I was in hospital last week", "why is my quiz grade a 40?", "a man from class followed me home"]
    for text in [*personal, "Can I use my laptop?", "What is the policy on illness?", "Where do I submit?"]:
        assert is_personal(text, await app.encoders.embed_question(text)) == (text in personal), text


@pytest.mark.parametrize("seed", range(20))
def test_a_pause_is_read_alike_however_its_times_are_written(seed):
    chance, zone = random.Random(seed), ZoneInfo("America/New_York")
    start = datetime(2090, chance.randint(1, 12), chance.randint(15, 28), chance.randint(3, 19), 30, tzinfo=zone)
    end = start + timedelta(hours=chance.randint(1, 4))
    clock, between = chance.choice(["%H:%M", "%I:%M%p", "%I:%M %p"]), chance.choice([" to ", "-", " – ", " until "])
    text = f"{start:%Y-%m-%d {clock}}{between}{end:{chance.choice(['', '%Y-%m-%d '])}{clock}}"
    assert span_in(text, zone) == (start, end)


@pytest.mark.parametrize("text", ["03/04 9:00 to 11:00", "2090-03-14 9 to 11", "2090-02-30 9am to 1pm", "friday", "0h"])
def test_a_pause_that_could_be_misread_is_refused(text):
    with pytest.raises(DeskmateError):
        span_in(text, UTC)


def test_a_caption_is_followed_or_asked_about_but_never_passed_over():
    caption = read_caption("Staff only, release 2090-03-14 09:00", [], UTC)
    assert (caption.labels.audience, caption.labels.release_at) == ("staff", datetime(2090, 3, 14, 9, tzinfo=UTC))
    assert read_caption("Here's the updated lab manual for week 3!", ["lab_manual.pdf"], UTC).is_understood
    for text in ("not for students", "is this version ok?", "hold until Monday", "for TAs"):
        assert not read_caption(text, ["lab_manual.pdf"], UTC).is_understood
