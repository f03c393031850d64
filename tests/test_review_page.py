"""The Review page in Chromium: nothing that staff type is lost, and nothing is settled by accident."""

from playwright.async_api import expect

from browsers import chromium, follow
from conftest import add
from consoles import console, link_for

SCHEDULE = "\n\n".join(f"# Homework {n}\n\nHomework {n} is due on January {10 + n}." for n in range(1, 6))
EXTENSION = "Yes, that is fine. Hand it in on January 31 with no penalty."


class Reviewer:
    def __init__(self, chat, page):
        self.chat, self.page, self.box = chat, page, page.locator("#answer")

    async def open(self, number):
        await self.page.goto(f"{self.chat.url}/c/1/review?ticket={number}")

    async def press(self, key):
        async with self.page.expect_navigation():
            await self.page.keyboard.press(key)

    async def click(self, name, within="#ticket"):
        await follow(self.page.locator(within).get_by_role("button", name=name).first)
        await self.chat.idle()


async def test_the_review_page_keeps_what_staff_type(settings):
    async with console(settings) as chat, chromium() as browser:
        await add(chat.app, "weather", "schedule.md", SCHEDULE)
        await chat.enlist("weather")
        await chat.command("prof", None, f"staff add {chat.mention('ta')}")
        await chat.command("prof", "staff", "bind staff")
        asked = {}
        for number in range(1, 5):
            post, asked[number] = await chat.ask(f"student{number}", "qa", f"When is homework {number} due?")
            await chat.click(f"student{number}", post, "Ask staff")
        page, faults = await browser.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        await page.goto(await link_for(chat, "prof"))
        await follow(page.get_by_role("button", name="Sign in"))
        await follow(page.get_by_role("link", name="Review"))
        prof = Reviewer(chat, page)

        await typing_settles_nothing(chat, prof)
        await typed_text_outlasts_buttons_moves_and_leaving(chat, prof)
        await undoing_returns_the_ticket_and_the_text(chat, prof, asked[1])
        await reuse_is_shown_and_set(chat, prof)
        await the_second_to_answer_is_told(chat, prof, asked[3])
        await a_withdrawn_question_leaves_the_text(chat, prof, asked[4])
        assert not faults


async def typing_settles_nothing(chat, prof):
    for text in ("a date was wrong, see xkcd", "just ask again", "read a fax", "x marks a day", "Keep calm"):
        await prof.open(1)
        await prof.page.keyboard.type(text)
        await expect(prof.box).to_have_value(text)
        await prof.box.fill("")
    assert len(await chat.sql("SELECT 1 FROM tickets WHERE raised_at IS NOT NULL AND settled_at IS NULL")) == 4


async def typed_text_outlasts_buttons_moves_and_leaving(chat, prof):
    page, text = prof.page, "It is due on February 1."
    await prof.box.fill(text)
    for button in ("Approve", "Close"):
        await prof.click(button)
        await expect(page.locator("#refusal")).to_contain_text("You have typed an answer")
        await expect(prof.box).to_have_value(text)
    assert not await chat.sql("SELECT 1 FROM tickets WHERE settled_at IS NOT NULL")
    await prof.press("j")
    await expect(page.locator("#ticket")).to_contain_text("homework 2")
    await expect(prof.box).to_have_value("")
    await expect(page.locator("a.waiting").first).to_contain_text("unsent text")
    await prof.press("k")
    await expect(prof.box).to_have_value(text)
    await follow(page.get_by_role("link", name="Insights"))
    await follow(page.get_by_role("link", name="Review"))
    await expect(prof.box).to_have_value(text)
    await prof.click("Retract, and send this text")
    assert await chat.sql("SELECT kind, text FROM rulings") == [{"kind": "retracted", "text": text}]


async def undoing_returns_the_ticket_and_the_text(chat, prof, said):
    await prof.click("Undo", "#done")
    await expect(prof.box).to_have_value("It is due on February 1.")
    await expect(prof.page.locator("main")).to_contain_text("4 waiting")
    assert "January 11" in chat.replies(said)[0].text and "taken back" in chat.replies(said)[-1].text
    await prof.press("Control+Enter")
    await expect(prof.page.locator("#settled")).to_contain_text("It is due on February 1.")
    await expect(prof.page.locator("#settled")).to_contain_text("Answered by prof")
    await prof.page.goto(f"{chat.url}/c/1/review?skip=1")
    await expect(prof.page.locator("#settled")).to_have_count(0)
    await prof.open(1)
    await expect(prof.box).to_have_value("")


async def reuse_is_shown_and_set(chat, prof):
    async def next_gets(number):
        return (await chat.ask("next", None, f"When is homework {number} due?"))[0].text

    assert "February 1" in await next_gets(1)
    await prof.click("Don't reuse")
    assert "February 1" not in await next_gets(1)

    await prof.open(2)
    await prof.box.fill("It is due on February 2.")
    await expect(prof.page.locator("#foreseen")).to_have_text("As written, it will be reused.")
    await prof.box.fill(EXTENSION)
    await expect(prof.page.locator("#foreseen")).to_have_text("As written, it will not be reused.")
    await prof.click("Send")
    await expect(prof.page.locator("#done .tag")).to_have_text("not reused")
    assert "January 31" not in await next_gets(2)
    await prof.click("Undo", "#done")
    await prof.page.get_by_label("Give it to whoever asks").select_option("yes")
    await prof.click("Send")
    assert "January 31" in await next_gets(2)


async def the_second_to_answer_is_told(chat, prof, said):
    await prof.open(3)
    await prof.box.fill("It is due on March 3.")
    await chat.click("ta", chat.tickets()[2], "Correct", typing="It is due on February 3.")
    await prof.click("Send")
    await expect(prof.page.locator("#refusal")).to_contain_text("nothing of yours was sent")
    await expect(prof.page.locator("#ruling")).to_contain_text("Answered by ta")
    await expect(prof.page.locator("#ruling")).to_contain_text("February 3")
    await expect(prof.box).to_have_value("It is due on March 3.")
    assert "February 3" in chat.replies(said)[-1].text
    await prof.click("Send")
    assert "March 3" in chat.replies(said)[-1].text


async def a_withdrawn_question_leaves_the_text(chat, prof, said):
    await prof.open(4)
    await prof.box.fill("It is due on March 4.")
    await chat.delete(said)
    await prof.click("Send")
    await expect(prof.page.get_by_label("You wrote")).to_have_value("It is due on March 4.")
