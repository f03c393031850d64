"""Documents that contradict each other: what is found, what staff can decide, and what students are then told."""

import asyncio
from datetime import UTC, datetime

import pytest
from playwright.async_api import expect

from browsers import check_accessible, follow, signed_in_page
from conftest import add, enrol, eventually, found
from consoles import console
from deskmate.conflicts import finding
from deskmate.errors import DeskmateError
from deskmate.messages import Audience, Identity, Outcome
from deskmate.services import conflicts as service
from deskmate.services.actor import OPERATOR, Actor
from deskmate.services.conflicts import ConflictChoice
from deskmate.services.staff_answers import teach_answer
from scripted import Script

SYLLABUS = """# Weather 101

## Deadlines

Homework 1 is due on October 1. Homework 2 is due on October 15.

## Late work

Late homework is not accepted.

## Grading

Your grade is based on the homework (20%), the midterm (30%) and the final exam (50%).
"""
LATE = "You may hand in homework after the deadline, for half credit."
GUIDE = f"""# Handing in

Please upload HW2 by October 18.

# Missed a deadline

{LATE}

# The midterm

The midterm is worth 25% of your grade.
"""
SEPTEMBER = datetime(2026, 9, 1, tzinfo=UTC)


class Course:
    def __init__(self, app):
        self.app = app

    async def add(self, name, text, *audience, **labels):
        await add(self.app, "weather", name, text, *audience, **labels)

    async def listed(self):
        """The conflicts, once the new documents are compared."""
        [_ async for _ in service.find_conflicts(self.app, OPERATOR, 1)]
        return await service.list_conflicts(self.app, OPERATOR, 1)

    async def on(self, *words):
        """The conflicts in whose lines all of those words occur."""
        texts = {" ".join(side.line.text for side in one.sides): one for one in await self.listed()}
        return [one for text, one in texts.items() if all(word in text for word in words)]

    async def decide(self, conflict, choice):
        await service.decide_conflict(self.app, OPERATOR, 1, conflict.number, ConflictChoice(choice))


@pytest.fixture
async def course(app):
    course = Course(app)
    await course.add("syllabus.md", SYLLABUS, date=SEPTEMBER)
    return course


async def test_what_is_a_conflict_and_what_rightly_differs(course):
    await course.add("copy-of-syllabus.txt", SYLLABUS.replace("#", ""))
    await course.add("hw3.md", "# Due date\n\nDue on November 2.")
    await course.add("hw4.md", "# Due date\n\nDue on November 16.")
    await course.add("sections.md", "Section A meets on Monday at 9 am.")
    await course.add("other-section.md", "Section B meets on Tuesday at 2 pm.")
    await course.add("marks.md", "The solutions to homework 1 are posted on October 4.")
    await course.add("last-year.md", "Homework 1 is due on October 3.", Audience.STAFF)
    await course.add("later.md", "Homework 2 is due on October 20.", release_at=datetime(2099, 1, 1, tzinfo=UTC))
    assert not await course.listed()

    await course.add("reminder.md", "Homework 3 is due on November 5.")
    await course.add("labs.md", "# Labs\n\nLab 1 is due on May 3.\n\n# Dates\n\nHand in lab 1 by May 5.")
    await course.add("news.md", "The deadline for homework 4 has been extended to November 20.")
    assert [(one.state, [side.source.document for side in one.sides]) for one in await course.listed()] == [
        ("waiting", ["hw3.md", "reminder.md"]),
        ("waiting", ["labs.md", "labs.md"]),
        ("announced", ["hw4.md", "news.md"]),
    ]
    [handout] = await course.on("November 2.")
    assert handout.sides[1].if_it_loses == "[Corrected by staff] Homework 3, Due date: Due on November 2."
    with pytest.raises(DeskmateError, match="Only staff"):
        await service.decide_conflict(course.app, Actor(Identity("slack", "U1")), 1, 1, ConflictChoice.FIRST)


async def test_answers_follow_a_pick(course, monkeypatch):
    await course.add("guide.md", GUIDE)
    student, script = await enrol(course.app, "weather"), Script(monkeypatch, course.app.engine)
    await teach_answer(course.app, OPERATOR, 1, "When is homework 2 due?", "On October 18.")
    [date], [figure], [rule] = [await course.on(word) for word in ("October 18", "25%", "half credit")]
    assert [one.matter for one in (date, figure, rule)] == ["date", "figure", "rule"]
    await course.decide(date, "1")  # The older line, against the newer one and what staff taught before.
    await course.decide(figure, "2")
    await course.decide(rule, "2")

    for question, right, wrong in [
        ("When is homework 2 due?", "October 15", "October 18"),
        ("When do I upload HW2?", "October 15", "October 18"),
        ("How much is the midterm worth?", "25%", "30%"),
        ("How much is the final exam worth?", "50%", "30%"),
        ("Is late homework accepted?", "half credit", "not accepted"),
    ]:
        script()
        quoted = await student.quote(question, question)
        await student.ask(question, f"again {question}")
        assert (quoted.outcome, right in quoted.quote) == (Outcome.ANSWERED, True), question
        assert right in script.prompts[0]
        assert wrong not in " ".join([*script.prompts, quoted.text, *(source.text for source in quoted.sources)])
    assert (await student.quote("Is late homework accepted?", "cited")).quotes[0].document == "guide.md"

    await course.decide(rule, "undo")
    assert "not accepted" in await found(student, "late homework")


async def test_a_pick_lasts_while_both_lines_do(course):
    async def is_old_rule_read():
        return "not accepted" in await found(student, "late homework")

    student = await enrol(course.app, "weather")
    await course.add("guide.md", LATE)
    [rule] = await course.listed()
    await course.decide(rule, "2")
    await course.add("syllabus.md", SYLLABUS.replace("Late work", "Lateness") + "\nBring a pencil.")
    assert not await is_old_rule_read()  # Even before the new version is compared.
    await course.add("copy.md", "Late homework is not accepted.")
    assert [one.state for one in await course.listed()] == ["picked", "picked"]
    assert not await is_old_rule_read()

    await course.add("guide.md", LATE, Audience.STAFF)
    assert not await course.listed()
    assert "half credit" not in await found(student, "late homework")
    await course.add("guide.md", LATE, Audience.STUDENTS)
    assert not await is_old_rule_read()

    await course.add("third.md", "Homework cannot be handed in after its deadline.")
    [third] = await course.on("cannot", "half credit")
    assert third.state == "waiting"
    await course.decide(third, "2")
    assert "half credit" not in await found(student, "late homework")
    assert not await is_old_rule_read()

    await course.add("guide.md", "Bring an umbrella.")
    assert await is_old_rule_read()
    assert not await course.listed()
    await course.add("guide.md", LATE)
    assert {one.state for one in await course.listed()} == {"waiting"}


async def test_the_conflicts_page(settings, monkeypatch):
    monkeypatch.setattr(service, "_PAUSE_SECONDS", 0.1)
    monkeypatch.setattr(finding, "QUIET_SECONDS", 1)
    async with console(settings) as chat:
        course = Course(chat.app)
        await course.add("syllabus.md", SYLLABUS, date=SEPTEMBER)
        await course.add("<b>guide.md", GUIDE)
        await chat.enlist("weather")
        async with signed_in_page(chat, "prof") as page:
            await page.goto(f"{chat.url}/c/1/conflicts")
            await expect(page.get_by_text("2 new documents are still to be compared")).to_be_visible()
            background = asyncio.create_task(service.keep_finding_conflicts(chat.app))
            try:
                await eventually(lambda: [one for one in chat.posts(None, person="prof") if "3 places" in one.text], 45)
            finally:
                background.cancel()
            await page.reload()
            menu, late = page.get_by_role("link", name="Conflicts"), page.locator(".conflict", has_text="two rules")
            await expect(menu).to_contain_text("3")
            await expect(late.locator("mark")).to_have_text(["Late homework is not accepted.", LATE])

            async with page.expect_navigation():
                await late.get_by_role("button", name="<b>guide.md").press("Enter")
            await expect(page.get_by_role("status")).to_contain_text("Answers now follow <b>guide.md")
            post, _ = await chat.ask("ann", "qa", "Is late homework accepted?")
            assert ("half credit" in post.text, "not accepted" in post.text) == (True, False)
            await follow(page.locator(".conflict", has_text="two figures").get_by_role("button", name="No conflict"))
            await expect(menu).to_contain_text("1")
            await check_accessible(page, "conflicts")
            await follow(late.get_by_role("button", name="Undo"))
            await expect(menu).to_contain_text("2")

            await course.add("<b>guide.md", "Bring an umbrella.")  # While the page is open.
            await follow(late.get_by_role("button", name="syllabus.md"))
            await expect(page.get_by_role("alert")).to_contain_text("There is no conflict no.")
            await expect(page.get_by_text("Nothing is waiting")).to_be_visible()


def test_the_command_lists_and_picks_and_the_calendar_follows(deskmate):
    deskmate.write("a.md", "Homework 2 is due on October 15, 2030.")
    deskmate.write("b.md", "Homework 2 is due on October 18, 2030.")
    deskmate("add", "a.md", "b.md", "--course", "weather")
    [conflict] = deskmate.json("conflicts")
    assert (conflict["state"], [side["document"] for side in conflict["sides"]]) == ("waiting", ["a.md", "b.md"])
    assert "--pick" in deskmate.fails("conflicts", "1")
    question = "Which homeworks are due in October 2030?"
    deskmate("ask", "--quote-only", question)  # The calendar reads the documents before the pick.
    assert "Answers now follow a.md" in deskmate("conflicts", "1", "--pick", "1")
    assert "a.md, opening section (picked)" in deskmate("conflicts")
    reply = deskmate("ask", "--quote-only", question)
    assert "plugin calendar" in reply
    assert (reply.count("Tuesday, October 15"), "October 18" in reply) == (1, False)
