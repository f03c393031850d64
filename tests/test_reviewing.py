"""Staff try the bot, and review what it was asked by every way in. Most of this happens in Chromium."""

import asyncio
from contextlib import asynccontextmanager

import httpx
import pytest
from playwright.async_api import expect

from browsers import check_accessible, follow, signed_in_page
from chats import discord_chat
from conftest import add
from consoles import console, signed_in
from deskmate.messages import Identity, Question
from deskmate.services.actor import OPERATOR
from deskmate.services.asking import TERMINAL, final_answer
from deskmate.services.credentials import make_key
from deskmate.services.erasure import forget
from deskmate.services.personal_data import stored_of
from deskmate.tickets import outside
from deskmate.web.server import web_app
from lessons import as_lines
from scripted import Script

pytestmark = pytest.mark.slow
GUIDE = """# Midterm\n\nThe midterm is on October 8.\n\nThe midterm is held in Hall 7.\n
# Lab\n\nThe lab is held in Room 12.\n\n# Lockers\n\nThe lockers are in the basement.\n
# Goggles\n\nGoggles are sold at the campus shop.\n\n# Essay 1\n\nEssay 1 is due on March 3.\n"""
PARKING, FREE = "Is there a fee for parking?", "Parking is free for all students."
WIFI, HOSPITAL = "What is the wifi password?", "I was in hospital, so who can sign my insurance form?"


@pytest.fixture
def script_for(monkeypatch):
    """Scripts the words of a model that is too small to judge, so that the quotes decide the outcomes."""

    def scripted(app):
        script = Script(monkeypatch, app.engine)
        monkeypatch.setattr(app.engine, "can_judge", lambda: asyncio.sleep(0, False))
        return script

    return scripted


@asynccontextmanager
async def api_of(app):
    """Gives a function that asks with a new key, and returns the reply."""
    key = await app.pool.run(make_key, OPERATOR, 1, "portal")
    options = {"base_url": "http://console/v1", "headers": {"Authorization": f"Bearer {key}"}}
    async with httpx.AsyncClient(transport=httpx.ASGITransport(web_app(app)), **options) as client:

        async def ask(*texts, user=None):
            messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]
            reply = await client.post("/chat/completions", json={"model": "art", "messages": messages, "user": user})
            return reply.json()["choices"][0]["message"]["content"]

        yield ask


async def press(page, name, within="main"):
    await follow(page.locator(within).get_by_role("button", name=name).first)


async def test_staff_try_review_and_teach_in_the_browser(settings, script_for, deskmate, monkeypatch):
    async with console(settings) as chat:
        await add(chat.app, "art", "guide.md", GUIDE)
        await chat.enlist("art")
        await chat.command("prof", None, f"staff add {chat.mention('ta')}")
        script = script_for(chat.app)
        async with signed_in_page(chat, "prof") as page, api_of(chat.app) as api:
            ta = await signed_in(chat, "ta")
            await trying_is_a_conversation(chat, page, script)
            await a_wrong_reply_is_corrected_on_the_spot(page, api)
            await answers_are_edited_and_ranked_without_losing_anything(chat, page, script)
            await every_way_in_reaches_review(chat, page, api, deskmate, ta)
            await replies_reach_only_their_askers(chat, page, api, deskmate, ta)
            await confident_answers_are_sampled(chat, page, api, ta)
            await a_long_queue_is_worked_through(chat, page, ta)
            monkeypatch.setattr(outside, "MOST_WAITING_IN_COURSE", 1)
            assert "passed this on" in await api("Is there a dress code?")
            assert "passed this on" not in await api("Who won the football cup?")


async def try_asking(page, text):
    count = await page.locator(".reply").count()
    await page.get_by_label("Ask as a student").fill(text)
    await page.keyboard.press("Enter")
    await expect(page.locator(".reply")).to_have_count(count + 1)
    return page.locator(".reply").last


async def trying_is_a_conversation(chat, page, script):
    await follow(page.get_by_role("link", name="Try it", exact=True))
    script("Why did the **chicken** cross the road? <b>Nobody</b> knows.")
    joke = await try_asking(page, "Tell me a joke about chickens")
    await expect(joke).to_contain_text("General reply, not from the course documents.")
    await expect(joke.locator("strong, b")).to_have_text(["chicken"])
    await try_asking(page, "When is the midterm?")
    await page.get_by_label("Ask as a student").fill("half a thought")
    await follow(page.locator(".reply").last.get_by_role("link"))
    await expect(page.locator("mark").first).to_be_in_viewport()
    assert "October 8" in " ".join(await page.locator("mark").all_inner_texts())
    await follow(page.get_by_role("link", name="Try it", exact=True))
    await expect(page.get_by_label("Ask as a student")).to_have_value("half a thought")
    follow_up = await (await try_asking(page, "Where is it held?")).inner_text()
    assert "Hall 7" in follow_up and "Room 12" not in follow_up and not await chat.sql("SELECT 1 FROM questions")
    for text in ("When is the midterm?", "Where is it held?"):
        real = await chat.app.conversation.final_answer(Question(text, Identity("terminal", "student"), 1, "thread"))
    assert real.quote in follow_up and real.text in follow_up


async def a_wrong_reply_is_corrected_on_the_spot(page, api):
    last = page.locator(".exchange").last
    await last.get_by_text("Correct this reply").click()
    await expect(last.get_by_label("The question")).to_have_value("Where is the midterm held?")
    await last.get_by_label("The question").fill("Where is it?")
    await last.get_by_label("The right answer").fill(moved := "The midterm has moved to Hall 9.")
    await last.get_by_role("button", name="Save the correction").click()
    await expect(last.locator(".fault")).to_contain_text("Name what it is about")
    await expect(last.locator(".fault")).to_be_focused()
    await last.get_by_label("The question").fill("Where is the midterm held?")
    await page.reload()
    await expect(last.get_by_label("The right answer")).to_have_value(moved)
    await last.get_by_text("Why this reply").click()
    await check_accessible(page, "try")
    await last.get_by_role("button", name="Save the correction").click()
    await last.get_by_role("button", name="Ask it in a new conversation").click()
    await expect(page.locator(".reply")).to_have_count(1)
    await expect(page.locator(".reply")).to_contain_text(moved)
    assert moved in await api("Where is the midterm held?", user="dee")


async def answers_are_edited_and_ranked_without_losing_anything(chat, page, script):
    await follow(page.get_by_role("link", name="Answers", exact=True))
    box = page.get_by_label("Answer no. 1")
    await box.evaluate("box => box.removeAttribute('maxlength')")
    await box.fill(too_long := "Hall 10. " * 400 + "Really.")
    await press(page, "Save", "#answer-1")
    await expect(page.locator("#told")).to_contain_text("Shorten it")
    await expect(box).to_have_value(too_long)
    await box.fill("The midterm has moved to Hall 10.")
    await press(page, "Save", "#answer-1")
    await expect(page.locator("#told")).to_contain_text("No. 1 is saved")

    script("They are in the basement.", "They are on the roof.")
    await page.get_by_label("Question", exact=True).fill("Where are the lockers?")
    await page.get_by_role("button", name="Rank drafts").click()
    order = page.get_by_label("The numbers of the right ones")
    await order.fill("1 7")
    await order.press("Enter")
    await expect(page.locator("#ranking-error")).to_contain_text("Type numbers from 1 to 2")
    await expect(page.locator("#drafts li")).to_have_text(["They are in the basement.", "They are on the roof."])
    await expect(order).to_have_value("1 7")
    await check_accessible(page, "answers")
    await order.fill("1")
    await order.press("Enter")
    await expect(page.locator("#drafts")).to_have_text("The ranking is saved.")
    assert len(await chat.sql("SELECT 1 FROM lessons WHERE question = 'Where are the lockers?'")) == 3


async def every_way_in_reaches_review(chat, page, api, deskmate, ta):
    def from_the_command_line():
        batch = as_lines([{"question": "Is there a batch of okapis?"}])
        [row] = deskmate.lines("ask", "--batch", "-", "--quote-only", typed=batch)
        assert row["outcome"] == "not_found" and "Review" not in deskmate("rate", row["answer_id"], "down")
        assert "passed this on to staff" in deskmate("ask", WIFI, "--quote-only", "--user", "eve")
        deskmate("chat", "--quote-only", "--user", "fay", typed="Where are goggles sold?\n/down\n")

    assert "passed this on to staff" in await api(PARKING, user="ann")
    assert "passed this on to staff" in await api(PARKING)
    assert "the instructor alone" in await api(HOSPITAL, user="bo")
    assert "passed this on" not in await api(HOSPITAL)  # Nobody could be told the reply.
    await asyncio.to_thread(from_the_command_line)
    post, _ = await chat.ask("cy", None, "When is essay 1 due?")
    await chat.click("cy", post, "Ask staff", "")

    await page.goto(f"{chat.url}/c/1/review")
    listed = [PARKING, "personal", WIFI, "goggles", "direct message"]
    await expect(page.locator("a.waiting")).to_contain_text(listed)
    await expect(page.locator("a.waiting")).to_have_count(len(listed))
    await expect(page.locator("#ticket")).to_contain_text("asked 2 times")
    await expect(page.locator("#origin")).to_contain_text("by the API")
    assert "hospital" not in (await ta.get("/c/1/review")).text + (await ta.get("/c/1/review?ticket=3&done=2")).text


async def replies_reach_only_their_askers(chat, page, api, deskmate, ta):
    async def send(text, then):
        await page.locator("#answer").fill(text)
        await press(page, "Send", "#ticket")
        await expect(page.locator("#ticket")).to_contain_text(then)

    await send(FREE, then="hospital")
    await expect(page.locator("#origin")).to_contain_text("A personal matter of bo")
    await check_accessible(page, "review")
    await send(signed := "I will sign it for you on Monday.", then=WIFI)
    await send(password := "The wifi password is on the door.", then="goggles")
    await press(page, "Approve", "#ticket")
    await expect(page.locator("#ticket h2")).to_contain_text("direct message")
    await press(page, "Close", "#ticket")

    lab = "Where is the lab held?"
    async with api_of(chat.app) as other_key:
        assert signed not in await other_key(lab, user="bo") + await api(lab) + await api(lab, user="cy")
    assert signed in await api(lab, user="bo") and signed not in await api(lab, user="bo")
    assert FREE in await api(lab, user="ann") and FREE in await api(PARKING)
    assert "Hall 10" in await api(lab, user="dee")  # She was given the answer that staff have since edited.
    assert password in await asyncio.to_thread(deskmate, "ask", lab, "--quote-only", "--user", "eve")
    await press(page, "Undo no. 3", "#settled")
    assert "taken back" in await api(lab, user="bo")
    await page.locator("#answer").fill("")
    await press(page, "Close", "#ticket")

    # After a question on essay 1, an answer to this one must not go to those who ask it about other work.
    await api("When is essay 1 due?", "On March 3.", "Can we use a typewriter?")
    await page.goto(f"{chat.url}/c/1/review")
    await expect(page.locator("#ticket")).to_contain_text("It follows: When is essay 1 due?")
    await expect(page.locator("#ticket")).to_contain_text("this ticket stands apart")
    await press(page, "Close", "#ticket")
    for user, text in (("jo", "When is essay 1 due, okapi?"), ("kit", "Can we use a typewriter?")):
        await final_answer(chat.app, Question(text, Identity("terminal", user), 1, "shared"), TERMINAL, quote_only=True)
    await page.goto(f"{chat.url}/c/1/review")
    await expect(page.locator("#ticket")).to_contain_text("It follows: When is essay 1 due, okapi?")
    await press(page, "Close", "#ticket")
    await forget(chat.app, Identity("terminal", "jo"))
    assert "due, okapi" not in await chat.stored_words()
    assert FREE in str(await chat.app.pool.run(stored_of, Identity("api", "ann")))


async def confident_answers_are_sampled(chat, page, api, ta):
    _, said = await chat.ask("gus", "qa", "Where are the lockers?")
    hidden = [
        (await chat.ask("hal", None, "On which day is the midterm?"))[0],
        (await chat.ask("ida", "qa", "I am sick. When is essay 1 due?"))[0],
    ]
    assert all("Source" in post.text for post in hidden)
    await follow(page.get_by_role("link", name="check a sample"))
    assert sorted(await page.locator("main h2").all_inner_texts()) == [
        "Where are the lockers?",
        "Where is the lab held?",
    ]
    await check_accessible(page, "sample")
    for row in await chat.sql("SELECT id FROM questions WHERE text ~ 'On which day|sick'"):
        assert (await ta.post(f"/c/1/review/sample/{row['id']}", data={"rating": "down"})).status_code == 400
    await press(page, "Right", "section:has-text('the lab')")
    await expect(page.locator("main h2")).to_have_text(["Where are the lockers?"])
    await press(page, "Wrong")
    await page.locator("#answer").fill(cafe := "The lockers are beside the café.")
    await press(page, "Send", "#ticket")
    await chat.idle()
    assert cafe in chat.replies(said)[-1].text
    await follow(page.get_by_role("link", name="check a sample"))
    await expect(page.locator("main")).to_contain_text("Nothing to check")


async def a_long_queue_is_worked_through(chat, page, ta):
    rows = await chat.sql("INSERT INTO tickets (course_id) SELECT 1 FROM generate_series(1, 53) RETURNING id")
    fiftieth = rows[49]["id"]
    await ta.post(f"/c/1/review/{fiftieth + 2}", data={"action": "claim"})
    await page.goto(f"{chat.url}/c/1/review?ticket={fiftieth}")
    async with page.expect_navigation():
        await page.keyboard.press("j")
    await page.locator("#answer").fill("Half an answer")
    await press(page, "Claim")
    await expect(page.locator("#ticket")).to_contain_text("claimed by you")
    await expect(page.locator("#answer")).to_have_value("Half an answer")
    await expect(page.locator("#waiting .tag:not(:text('unsent'))")).to_have_text(["yours", "claimed"])
    await press(page, "Send", "#ticket")
    await expect(page.locator("#ticket h2")).to_contain_text(f"No. {fiftieth + 3}")
    await follow(page.locator(f"a.waiting[data-ticket='{fiftieth + 2}']"))
    await expect(page.locator("#ticket")).to_contain_text("claimed by ta")


async def test_a_taught_answer_is_given_on_discord_and_an_api_question_gets_a_card_there(settings, script_for):
    async with discord_chat(settings) as chat:
        await add(chat.app, "art", "guide.md", GUIDE)
        await chat.enlist("art")
        script_for(chat.app)
        await chat.command("prof", "staff", "bind staff")
        assert "(taught, given)" in await chat.command("prof", None, f"teach {PARKING} {FREE}")
        assert FREE in (await chat.ask("ann", "qa", "does parking cost anything"))[0].text
        assert FREE in (await chat.ask("bo", None, PARKING))[0].text
        async with api_of(chat.app) as api:
            assert FREE in await api("does parking cost anything")
            await api(WIFI, user="cy")
            await chat.idle()
            assert "1 waiting" in await chat.command("prof", None, "queue")
            await chat.click("prof", chat.tickets()[-1], "Answer", typing="It is on the door.")
            assert "It is on the door." in await api(PARKING, user="cy")
