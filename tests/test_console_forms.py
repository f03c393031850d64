"""The forms of the Settings, Models and sign-in pages, when two people use them at once or one sends them twice."""

import asyncio
from itertools import pairwise

import httpx
import pytest
from playwright.async_api import expect

from browsers import chromium, follow
from consoles import console, link_for, signed_in
from deskmate.services.actor import OPERATOR
from deskmate.services.staff_log import log_entries
from loopback_slack import links_of
from test_console import trained


@pytest.fixture
async def chat(settings):
    async with console(settings) as chat:
        await chat.enlist("weather")
        await chat.command("prof", None, " ".join(["staff add", *map(chat.mention, ("ta", "bo", "cy"))]))
        yield chat


async def promoted_models(chat, count):
    for _ in range(count):
        model = await trained(chat.app)
        async with chat.app.pool.connection() as connection:
            await chat.app.registry.promote(connection, model, force=True)


async def standing(chat):
    return [
        row["model_id"] for row in await chat.sql("SELECT * FROM promotions WHERE rolled_back_at IS NULL ORDER BY id")
    ]


async def test_pages_that_were_opened_earlier_wipe_nothing_and_keep_what_was_typed(chat):
    await chat.command("prof", "qa", "bind weather")
    async with chromium() as browser:
        page = await browser.new_page()
        told = page.locator("#told")

        async def press(name, within):
            await follow(page.locator("form", has_text=within).get_by_role("button", name=name))

        async def course():
            [row] = await chat.sql("SELECT prompt, support, time_zone FROM courses")
            return [*row.values()]

        await page.goto(await link_for(chat, "prof"))
        async with page.expect_navigation():
            await page.get_by_role("button", name="Sign in").dblclick()
        await follow(page.get_by_role("link", name="Settings"))
        await page.get_by_label("Prompt", exact=True).fill("Be brief.\nBe kind.")
        await chat.command("ta", None, "set support Call 555 0100.")
        await press("Save", "Prompt and policy")
        assert await course() == ["Be brief.\nBe kind.", "Call 555 0100.", ""]

        await chat.command("ta", None, "set support Call <b>555 0199</b>.")
        await page.get_by_label("Contacts").fill('Call "the night line".')
        await page.get_by_label("Time zone").fill("Mars/Olympus")
        await press("Save", "Prompt and policy")
        await expect(told).to_contain_text("somebody else has set support to “Call <b>555 0199</b>.”")
        await press("Save", "Prompt and policy")
        await expect(told).to_contain_text("I don't know that time zone")
        assert await course() == ["Be brief.\nBe kind.", "Call <b>555 0199</b>.", ""]
        await page.get_by_label("Time zone").fill("Asia/Tokyo")
        await press("Save", "Prompt and policy")
        assert await course() == ["Be brief.\nBe kind.", 'Call "the night line".', "Asia/Tokyo"]

        await chat.command("ta", "qa", "mode drafts")
        await page.get_by_label("Mode of #qa").select_option("all")
        await press("Save", "#qa")
        await expect(told).to_contain_text("set mode to “drafts”")
        await expect(page.get_by_label("Mode of #qa")).to_have_value("all")
        await chat.command("ta", "qa", "bind weather announcements")
        await press("Unbind", "#qa")
        await expect(told).to_contain_text("is for announcements now")

        await chat.command("ta", None, "plugins on calendar")
        await chat.command("ta", None, "plugins set calendar year 2027")
        await chat.command("ta", None, "plugins set calendar remind-hours 6")
        await page.get_by_label("remind hours").fill("48")
        await press("Save", "calendar")
        await expect(told).to_contain_text("set remind hours to “6”")
        await press("Save", "calendar")
        assert "calendar: on, date_order ask, year 2027, remind_hours 48" in await chat.command("ta", None, "plugins")

        await chat.command("prof", None, f"staff remove {chat.mention('bo')} confirm")
        await follow(page.locator("form:has([value='slack:UBO'])").get_by_role("button", name="Make instructor"))
        await expect(told).to_contain_text("no longer on the staff")
        remove, asked = page.locator("form:has([value='slack:UCY'])").get_by_role("button", name="Remove"), []
        page.once("dialog", lambda dialog: asked.append(dialog.message) or dialog.dismiss())
        await remove.click()
        assert asked[0].startswith("Remove cy from the staff?") and len(await chat.sql("SELECT 1 FROM staff")) == 3
        page.once("dialog", lambda dialog: dialog.accept())
        await follow(remove)
        assert len(await chat.sql("SELECT 1 FROM staff")) == 2

        for count in (1, 2):
            await page.get_by_label("What will use it").fill("Open WebUI")
            await press("Make a key", "What will use it")
            await expect(page.locator("#secret")).to_contain_text("dm-")
            await page.reload()
            await expect(told).to_contain_text("made already")
            assert len(await chat.sql("SELECT 1 FROM api_keys")) == count

        await promoted_models(chat, 4)
        await follow(page.get_by_role("link", name="Models"))
        await chat.command("ta", None, "rollback")
        await press("Roll back adapter 4", "Roll back")
        await expect(told).to_contain_text("The latest promotion is now adapter 3")
        # The second click of a slow double click lands on the page that the first has brought.
        await press("Roll back adapter 3", "Roll back")
        await page.get_by_role("button", name="Roll back adapter 2").hover()
        await page.mouse.down(click_count=2)
        await page.mouse.up(click_count=2)
        await follow(page.get_by_role("link", name="Settings"))
        assert await standing(chat) == [1, 2]


async def test_a_request_that_arrives_twice_is_carried_out_once(chat):
    link = await link_for(chat, "prof")
    assert links_of(chat.slack.command_replies[-1]) == [(link, link)]
    token = {"token": link.partition("=")[2]}
    async with httpx.AsyncClient(base_url=chat.url) as own, httpx.AsyncClient(base_url=chat.url) as other:
        for browser in (own, other):
            await browser.get(link)
        # A browser drops the first reply of a double click, and so sends the same request again.
        request = own.build_request("POST", "/sign-in", data=token)
        assert [(await own.send(request)).status_code for _ in range(2)] == [303, 303]
        assert (await own.get("/c/1/settings")).status_code == 200
        assert (await other.post("/sign-in", data=token)).status_code == 401

    await promoted_models(chat, 2)
    client = await signed_in(chat, "prof")
    for path, form, statuses in [
        ("models/rollback", {"was.latest": 2}, [303, 409]),
        ("models/2/promote", {"was.latest": 2}, [409, 409]),
        ("settings/keys", {"name": "site", "page": "1"}, [200, 303]),
        ("settings/staff", {"action": "invite", "page": "1"}, [200, 303]),
    ]:
        replies = await asyncio.gather(*(client.post(f"/c/1/{path}", data=form) for _ in range(2)))
        assert sorted(reply.status_code for reply in replies) == statuses, path
    assert await standing(chat) == [1]
    assert [len(await chat.sql(f"SELECT 1 FROM {table}")) for table in ("api_keys", "invitations")] == [1, 1]


async def test_chat_asks_before_it_removes_staff_and_every_way_in_logs_alike(chat, deskmate):
    async def logged():
        entries = await log_entries(chat.app, OPERATOR, 1, count=50)
        await chat.sql("DELETE FROM staff_log RETURNING id")
        return [f"{entry.action}{entry.change}" for entry in reversed(entries)]

    await logged()
    assert "Only instructors" in await chat.command("ta", None, f"staff remove {chat.mention('prof')}")
    assert "Remove ta from the staff of weather?" in await chat.command(
        "prof", None, f"staff remove {chat.mention('ta')}"
    )
    assert len(await chat.sql("SELECT 1 FROM staff")) == 4 and not await logged()
    await promoted_models(chat, 3)

    def actions(person, old, new, model):
        removed = f"changed the role of {person} from “staff” to nothing"
        return [removed, f"set graded-work from “{old}” to “{new}”", f"rolled back adapter {model}"]

    for words in (f"staff remove {chat.mention('ta')} confirm", "set graded-work refuse", "rollback"):
        await chat.command("prof", None, words)
    assert await logged() == actions("ta", "hints", "refuse", 3)

    client = await signed_in(chat, "prof")
    await client.post("/c/1/settings/staff", data={"action": "remove", "person": "slack:UBO"})
    await client.post("/c/1/settings/rules", data={"graded_work": "explain"})
    await client.post("/c/1/models/rollback")
    assert await logged() == actions("bo", "refuse", "explain", 2)

    for words in ("staff remove slack:UCY", "course graded-work hints", "models rollback"):
        await asyncio.to_thread(deskmate, *words.split())
    assert "operator: set graded-work from “explain” to “hints”" in await asyncio.to_thread(deskmate, "log")
    assert await logged() == actions("cy", "explain", "hints", 1)
    assert len(await chat.sql("SELECT 1 FROM staff")) == 1

    assert "Only staff" in await chat.command("ta", None, "promote 1")
    assert "I use adapter 1" in await chat.command("prof", None, "promote 1")
    assert await logged() == ["promoted adapter 1"]

    await chat.command("prof", None, "plugins off calculator")
    for _ in range(2):
        await client.post("/c/1/settings/plugins", data={"plugin": "calculator", "on": "on", "was.on": ""})
    await asyncio.to_thread(deskmate, "plugins", "off", "calculator")
    assert await logged() == [
        f"switched calculator from “{old}” to “{new}”" for old, new in pairwise(["on", "off"] * 2)
    ]

    await client.post("/c/1/lessons", data={"question": "Is there a lab?", "answer": "Yes."})
    await asyncio.to_thread(deskmate, "feedback", "teach", "Is there a quiz?", "No.")
    assert await logged() == ["teach on no. 1", "teach on no. 2"]

    await chat.command("prof", "qa", "bind weather")
    [channel] = [row["channel"] for row in await chat.sql("SELECT channel FROM channels WHERE purpose = 'questions'")]
    assert await logged() == ["set the use of #qa from nothing to “questions”"]
    await chat.command("prof", "qa", "mode all")
    await client.post("/c/1/settings/channels", data={"channel": f"slack:{channel}", "mode": "drafts"})
    assert await logged() == [
        f"set the mode of #qa from “{old}” to “{new}”" for old, new in pairwise(["mentions", "all", "drafts"])
    ]
    assert len(await chat.sql("SELECT 1 FROM outbox WHERE notice LIKE '%%staff check each%%'")) == 1
