"""Console pages that plugins add, with the calendar's Deadlines page as the real one."""

import re
from dataclasses import replace
from pathlib import Path

import httpx
import pytest
from markupsafe import Markup
from playwright.async_api import expect

from browsers import check_accessible, follow, signed_in_page
from conftest import add
from consoles import console, signed_in
from deskmate.messages import Identity, Question
from deskmate.plugin import ConsolePage, PageField, PageForm, PageRow, PageSection

pytestmark = pytest.mark.slow
LABS = "Lab,Topic,Due\n1,Sockets,2031-01-29\n2,Caching,2031-02-12\n3,Routing,2031-02-26\n4,Queues,2031-03-12\n"


@pytest.fixture
async def chat(settings):
    async with console(settings) as chat:
        await chat.enlist("weather")
        yield chat


async def test_deadlines_are_seen_corrected_and_confirmed_in_the_browser(chat):
    await chat.command("prof", None, "plugins on calendar")
    await add(chat.app, "weather", "labs.csv", LABS)
    await add(chat.app, "weather", "essay.md", "The essay is due on 03/04/2031.")
    await chat.command("prof", None, "deadlines")
    async with signed_in_page(chat, "prof") as page:
        await follow(page.get_by_role("link", name="Deadlines 4 to do"))
        await expect(page.get_by_role("region", name="Not read")).to_contain_text("could be read in two ways")
        lab = page.locator(".entry", has_text="Lab 1: Sockets")
        await lab.locator("summary").press("Enter")
        await lab.get_by_label("Date").fill("2301-01-31")
        await lab.get_by_label("Time").fill("17:00")
        await follow(lab.get_by_role("button", name="Save"))
        await expect(page.get_by_role("alert")).to_contain_text("Check the year")
        await expect(lab.get_by_label("Time")).to_have_value("17:00")
        await check_accessible(page, "deadlines")

        await lab.get_by_label("Date").fill("2031-01-31")
        await follow(lab.get_by_role("button", name="Save"))
        await expect(page.get_by_role("region", name="Confirmed")).to_contain_text("Fri January 31, 2031 at 17:00")
        await follow(page.locator(".entry", has_text="Lab 4").get_by_role("button", name="Reject"))
        await expect(page.get_by_role("link", name="Deadlines 2 to do")).to_be_visible()

        # Staff confirm only what they saw, although the document has changed meanwhile.
        await add(chat.app, "weather", "labs.csv", LABS.replace("02-26", "02-27"))
        await follow(page.get_by_role("button", name="Confirm all 2"))
        await expect(page.get_by_role("status")).to_contain_text("Confirmed: 1. Left out")
        await expect(page.get_by_role("region", name="To confirm")).to_contain_text("February 27")
        await expect(page.get_by_role("link", name="Deadlines 1 to do")).to_be_visible()
        await check_accessible(page, "deadlines-decided")

    question = Question("When is lab 1 due?", Identity("terminal", "ann"), 1, "thread")
    reply = (await chat.app.conversation.final_answer(question, quote_only=True)).text
    assert "January 31" in reply and "Staff have corrected" in reply and "29" not in reply
    other = replace(question, text="Which lab is on sockets?", thread="other")
    answer = await chat.app.conversation.final_answer(other)
    assert "2031-01-29" in answer.quotes[0].text and "Lab 1: Sockets is Fri January 31, 2031 at 17:00" in answer.text
    assert "1. Lab 3: Routing" in await chat.command("prof", None, "deadlines")
    assert "as in: deadlines correct" in await chat.command("prof", None, "deadlines correct 1 2031-02-30")
    said = await chat.command("prof", None, "deadlines correct 1 2031-03-01 9:30 as Lab 3: Routers")
    assert "Lab 3: Routers: Sat March 1, 2031 at 09:30 (corrected by staff)" in said and "Nothing waits" in said

    await add(chat.app, "weather", "labs.csv", LABS.replace("01-29", "02-03"))
    assert "1. Lab 1: Sockets: Mon February 3" in await chat.command("prof", None, "deadlines")


async def test_the_console_guards_a_plugins_page_and_keeps_its_text_as_text(install, chat):
    text = Markup('"><img src=x>')
    form = PageForm(text, {text: text}, [PageField(text, text, text, text)])
    shown = [PageSection(text, text, [PageRow(text, text, text, text, [form])])]
    pages = [
        ConsolePage("odd", text, lambda context: shown, waiting=lambda context: 7),
        ConsolePage("broken", "Broken", lambda context: ["<b>"], waiting=lambda context: 1 / 0),
    ]
    manual = (Path(__file__).parents[1] / "docs/plugins.md").read_text()
    install("glossary", next(code for code in re.findall(r"(?s)```python\n(.*?)```", manual) if "ConsolePage" in code))
    install("mine", pages=pages)
    client, terms = await signed_in(chat, "prof"), "/c/1/plugins/glossary/terms"
    assert (await client.get(terms)).status_code == 404
    for name in ("glossary", "mine"):
        await chat.command("prof", None, f"plugins on {name}")

    page = (await client.get("/c/1/plugins/mine/odd")).text
    assert "<img src=x" not in page and "&lt;img src=x" in page and '"count">7' in page
    assert "The plugin mine failed" in (await client.get("/c/1/plugins/mine/broken")).text

    typed = {"field.term": "virga", "field.meaning": ""}
    refused = await client.post(terms, data=typed)
    assert refused.status_code == 400 and 'value="virga"' in refused.text
    typed["field.meaning"] = "rain that never lands"
    assert (await client.post(terms, data=typed, headers={"X-CSRF": "stale"})).status_code == 403
    async with httpx.AsyncClient(base_url=chat.url) as stranger:
        assert (await stranger.post(terms, data=typed)).status_code == 401
    assert "never lands" not in (await client.get(terms)).text
    assert "never lands" in (await client.post(terms, data=typed, follow_redirects=True)).text
