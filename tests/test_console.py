import asyncio
import csv
import io
import re
from datetime import UTC, datetime

import httpx
import openai
import pytest
from playwright.async_api import expect

from browsers import chromium, follow, signed_in_page
from conftest import SYLLABUS, add
from consoles import console, link_for, signed_in
from deskmate.services.erasure import expire_chats
from deskmate.web.server import ROUTERS
from samples import pdf

SCRIPT = "<script>document.title='run'</script><img src=x onerror=alert(1)>"
FEE = "Is there a parking fee?"


@pytest.fixture
async def chat(settings):
    async with console(settings) as chat:
        await chat.enlist("weather")
        yield chat


async def trained(app, course_id=1):
    async with app.pool.connection() as connection:
        columns = {"kind": "adapter", "stage": "sft", "base": app.registry.chat_base, "seed": 0, "fingerprint": ""}
        model = await app.registry.begin(connection, [], [], course_id=course_id, parents=[], data={}, **columns)
        model.folder.mkdir(parents=True)
        model.path.touch()
        (model.folder / "curve.jsonl").write_text('{"step": 1, "loss": 2, "margin": 0}\n{"step": 2, "loss": 1}\n')
        return await app.registry.update(
            connection, model, finished_at=datetime.now(UTC), verdict="passed", is_announced=True
        )


async def test_the_main_paths_in_chromium(chat, tmp_path):
    (folder := tmp_path / "course").mkdir()
    (folder / "syllabus.pdf").write_bytes(
        pdf(["# Exams", "The midterm is on October 8."], ["# Labs", "Labs meet in Room 12."])
    )
    (folder / "hw1-solutions.md").write_text("The answer to problem 1 is 42.")
    (folder / "<img src=x onerror=alert(1)>.md").write_text(f"Hello to all.\n\n```\n{SCRIPT}\n```")
    async with chromium() as browser:
        page, faults = await browser.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(chat.url) or faults.append(request.url))
        await page.goto(await link_for(chat, "prof"))
        await follow(page.get_by_role("button", name="Sign in"))

        await page.locator("[webkitdirectory]").set_input_files(folder)
        await expect(page.locator("#listing tr")).to_have_count(4)
        await expect(page.locator("#uploads")).to_contain_text("hw1-solutions.md: added, for staff")
        dragged = await page.evaluate_handle(
            "() => { const d = new DataTransfer(); d.items.add(new File(['Bring a hat.'], 'trip.txt')); return d }"
        )
        await page.dispatch_event("#drop", "drop", {"dataTransfer": dragged})
        await follow(page.get_by_role("link", name="trip.txt"))
        await page.get_by_label("Not before").fill("2099-01-01T09:00")
        await follow(page.get_by_role("button", name="Save"))
        await expect(page.locator("#told")).to_have_text("Saved.")
        assert [
            row["release_at"].year for row in await chat.sql("SELECT * FROM documents WHERE name = 'trip.txt'")
        ] == [2099]
        await follow(page.get_by_role("link", name="Documents"))
        await follow(page.get_by_role("link", name="onerror"))
        await expect(page.locator("main")).to_contain_text(SCRIPT)

        await follow(page.get_by_role("link", name="Try it"))
        await page.get_by_label("Ask as a student").fill("Where do the labs meet?")
        await page.keyboard.press("Enter")
        await expect(page.locator("#trial")).to_contain_text("room for the reply")
        assert "problem 1" not in await page.locator("#trial").text_content() and not await chat.sql(
            "SELECT 1 FROM questions"
        )
        await follow(page.locator(".reply").get_by_role("link", name="page 2"))
        await expect(page.locator("mark").last).to_have_text("Labs meet in Room 12.")
        assert await page.locator("main img").evaluate("image => image.decode().then(() => image.naturalWidth)") > 500

        post, fee = await chat.ask("ann", "qa", f"What is the parking fee for the exam? {SCRIPT}")
        await chat.click("ann", post, "👎", SCRIPT)
        post, midterm = await chat.ask("bo", "qa", "When is the midterm?")
        await chat.click("bo", post, "Ask staff")
        await follow(page.get_by_role("link", name="Gaps"))
        await expect(page.locator("main")).to_contain_text(SCRIPT)
        await follow(page.get_by_role("link", name="Review"))
        await expect(page.locator("#ticket")).to_contain_text(SCRIPT)
        async with page.expect_navigation():
            await page.keyboard.press("j")
        await page.keyboard.press("r")
        await page.get_by_label("The numbers of the right ones").fill("1")
        await page.keyboard.press("Enter")
        await expect(page.locator("#drafts .notice")).to_be_focused()
        async with page.expect_navigation():
            await page.keyboard.press("Control+Shift+Enter")
        await page.keyboard.type("cParking is free.")
        await page.keyboard.press("Control+Enter")
        await expect(page.locator("main")).to_contain_text("Nothing waits")
        await chat.idle()
        assert (
            "Parking is free." in chat.replies(fee)[-1].text and "Approved by staff" in chat.replies(midterm)[-1].text
        )
        assert {tuple(row["origins"]) for row in await chat.sql("SELECT origins FROM lessons")} == {("slack",)}

        await follow(page.get_by_role("link", name="Insights"))
        await expect(page.locator("#gaps")).to_contain_text("There are no gaps")
        await expect(page.locator(".heat")).to_contain_text("Exams")
        await trained(chat.app)
        await follow(page.get_by_role("link", name="Models"))
        await expect(page.locator("polyline")).to_have_count(2)
        await follow(page.get_by_role("button", name="Promote"))
        await follow(page.get_by_role("button", name="Roll back"))
        await expect(page.locator("#told")).to_contain_text("no longer serves")

        await follow(page.get_by_role("link", name="Settings"))
        await page.get_by_label("graded work").select_option("refuse")
        await follow(page.get_by_role("button", name="Save").first)
        await page.get_by_label("calculator").uncheck()
        await follow(page.locator("form", has_text="calculator").get_by_role("button"))
        await expect(page.locator("#log")).to_contain_text(
            re.compile("calculator from “on” to “off”.*set graded-work.*promoted.*approve", re.DOTALL)
        )
        assert "no such command" in await chat.command("ann", "qa", "calc 2+2")
        await follow(page.get_by_role("button", name="Sign out"))
        await expect(page.locator("h1")).to_have_text("Sign in")
        assert not faults


async def test_a_browser_keeps_the_scripts_but_no_page(chat):
    async with signed_in_page(chat, "prof") as page:
        await follow(page.get_by_role("link", name="Review"))
        await follow(page.get_by_role("link", name="Insights"))
        await follow(page.get_by_role("link", name="Review"))
        fetched = await page.evaluate(
            "performance.getEntriesByType('resource').filter(one => /[.](js|css)$/.test(one.name))"
            ".map(one => one.transferSize)"
        )
        assert fetched == [0] * 4
        assert (await page.reload()).headers["cache-control"] == "no-store"


async def test_no_route_gives_a_stranger_or_another_courses_staff_anything(chat):
    await add(chat.app, "weather", "zebra.pdf", pdf(["The zebra midterm is on October 8."]))
    await chat.command("prof", "qa", "bind weather")
    await chat.ask("ann", "qa", "Is there a zebra parking fee?")
    await trained(chat.app)
    owner = await signed_in(chat, "prof")
    await owner.post("/c/1/settings/keys", data={"name": "zebra"})
    await chat.enlist("other", "rival")
    stranger, rival, forger = (
        httpx.AsyncClient(base_url=chat.url),
        await signed_in(chat, "rival"),
        await signed_in(chat, "prof"),
    )
    forger.headers["X-CSRF"] = rival.headers["X-CSRF"]
    form = {"action": "close", "ticket": 1, "channel": "slack:CQA", "order": "1", "answer0": "x"}
    tables = ("documents", "tickets", "channels", "api_keys", "promotions", "lessons", "courses", "staff")
    before = [await chat.sql(f"SELECT * FROM {table}") for table in tables]

    routes = [(method, route.path) for router in ROUTERS for route in router.routes for method in route.methods]
    assert len(routes) > 30
    routes = [(method, path.replace("{plugin}/{page}", "calendar/deadlines")) for method, path in routes]
    await chat.sql("UPDATE course_plugins SET is_on = true WHERE plugin = 'calendar' RETURNING plugin")
    for method, path in (route for route in routes if route[1] not in ("/healthz", "/sign-in")):
        theirs, own = (re.sub(r"{[\w:]+}", "1", path.replace("{course_id}", n).replace("{name}", "gaps")) for n in "12")
        assert (await stranger.request(method, theirs, data=form)).status_code == 401, path
        if method != "GET" and "/v1/" not in path:
            assert (await forger.request(method, theirs, data=form)).status_code == 403, path
        if "{course_id}" in path:
            assert (await rival.request(method, theirs, data=form)).status_code == 404, path
            # Under their own course's address, with the other's ids.
            for query in ("", "?ticket=1&model=1"):
                response = await rival.request(method, own + query, data=form)
                assert response.status_code < 500 and "zebra" not in response.text, path
                assert response.status_code >= 400 or own == path.replace("{course_id}", "2").replace(
                    "{name}", "gaps"
                ), path
                assert "default-src 'none'" in response.headers["Content-Security-Policy"]
            assert method != "GET" or (await owner.get(theirs)).status_code == 200, path
    assert (await rival.post("/courses", data={"name": "mine"})).status_code == 403
    assert [await chat.sql(f"SELECT * FROM {table}") for table in tables] == before
    assert (await stranger.get("/healthz")).text == "ok"


async def test_a_link_works_once_and_a_session_only_as_long_as_the_role(chat, deskmate):
    await add(chat.app, "weather", "syllabus.md", SYLLABUS)
    assert "Only staff" in await chat.command("ann", None, "console")
    await chat.command("prof", None, f"staff add {chat.mention('ta')}")
    post, _ = await chat.ask("ann", None, "I was in hospital with an injury, can I have more time?")
    await chat.click("ann", post, "Ask the instructor", "")
    helper, instructor = await signed_in(chat, "ta"), await signed_in(chat, "prof")
    assert "hospital" in (await instructor.get("/c/1/review")).text
    for path in ("review", "review?ticket=1", "insights"):
        assert "hospital" not in (await helper.get(f"/c/1/{path}")).text
    for action in ("instructor", "invite"):
        assert (
            await helper.post("/c/1/settings/staff", data={"action": action, "person": "slack:UTA"})
        ).status_code == 400
    await instructor.post("/c/1/settings/staff", data={"action": "remove", "person": "slack:UTA"})
    assert (await helper.get("/c/1/review")).status_code == 404

    token = {"token": (await asyncio.to_thread(deskmate, "login")).strip().partition("=")[2]}
    async with httpx.AsyncClient(base_url=chat.url) as operator:
        await operator.get("/sign-in", params=token)
        assert (
            await operator.post("/sign-in", data=token, headers={"Sec-Fetch-Site": "cross-site"})
        ).status_code == 403
        assert [(await operator.post("/sign-in", data=token)).status_code for _ in range(2)] == [303, 401]
        assert "syllabus.md" in (await operator.get("/", follow_redirects=True)).text
        stored = await chat.stored_words()
        assert token["token"] not in stored and operator.cookies["deskmate"] not in stored


async def test_insights_name_nobody_keep_formulas_as_text_and_outlast_the_chats(chat):
    await add(chat.app, "weather", "=cmd.txt", "The midterm is on October 8.")
    for person in ("ann", "bo"):
        await chat.ask(person, "qa", f"=1+1 {FEE}")
    await chat.ask("cy", None, "Is there a dress code for the okapi excursion?")
    await chat.ask("cy", "qa", "When is the midterm?")
    client = await signed_in(chat, "prof")

    async def exported(name):
        return list(
            csv.reader(io.StringIO((await client.get(f"/c/1/insights/{name}.csv")).content.decode("utf-8-sig")))
        )[1:]

    assert [row[:2] for row in await exported("gaps")] == [[f"'=1+1 {FEE}", "2"], ["(asked in private)", "1"]]
    counts = [row[1:] for row in await exported("weeks")]
    assert ["topic", "'=cmd.txt", "1"] in counts
    await chat.sql("UPDATE questions SET asked_at = asked_at - interval '53 weeks' RETURNING id")
    async with chat.app.pool.connection() as connection:
        await expire_chats(chat.app, connection)
    await chat.idle()
    assert not re.search("parking|okapi", await chat.stored_words())
    assert [row[1:] for row in await exported("weeks")] == counts


async def test_a_person_gets_their_data_and_after_forget_the_database_has_none(chat, deskmate, caplog):
    caplog.set_level("INFO", "deskmate")
    await add(chat.app, "weather", "syllabus.md", SYLLABUS)
    await chat.command("prof", None, "plugins on calendar")
    await chat.command("zed", "qa", "remind on")
    post, _ = await chat.ask("zed", "qa", "When is the okapi final exam?")
    await chat.click("zed", post, "👎", "The aardvark says otherwise")
    await chat.ask("zed", "qa", "Tell me a joke about a narwhal")
    client = await signed_in(chat, "prof")
    ranking = {"ticket": 1, "order": "1", "answer0": "On December 15.", "answer1": "Soon."}
    assert "is saved" in (await client.post("/c/1/rankings", data=ranking)).text
    await chat.command("zed", None, "export")
    sent = " ".join(post.text for post in chat.posts(None, person="zed"))
    assert all(word in sent for word in ("okapi", "aardvark", "narwhal", "remind"))
    assert len((await asyncio.to_thread(deskmate.json, "export", "UZED"))["slack:UZED"]["questions"]) == 2

    await asyncio.to_thread(deskmate, "forget", "slack:UZED")
    await chat.idle()
    assert not re.findall("(?i).{0,60}(?:okapi|aardvark|narwhal|UZED)", await chat.stored_words() + caplog.text)
    assert not chat.posts(None, person="zed")


async def test_openais_client_asks_streams_and_follows_up(chat, deskmate):
    await add(chat.app, "weather", "syllabus.md", SYLLABUS)
    await add(chat.app, "other", "plan.md", "The okapi exam is on May 1.")
    key = (await asyncio.to_thread(deskmate, "keys", "new", "--course", "weather")).strip()
    assert key not in await chat.stored_words()
    async with openai.AsyncOpenAI(base_url=f"{chat.url}/v1", api_key=key, max_retries=0) as client:
        create, messages = client.chat.completions.create, [{"role": "user", "content": "When is the first midterm?"}]
        assert [model.id async for model in client.models.list()] == ["weather"]
        whole = await create(model="weather", messages=messages)
        text = whole.choices[0].message.content
        assert "October 8" in text and "Source: syllabus.md" in text and whole.deskmate["outcome"] == "answered"
        chunks = [chunk.choices[0] async for chunk in await create(model="weather", messages=messages, stream=True)]
        assert ("".join(chunk.delta.content or "" for chunk in chunks), chunks[-1].finish_reason) == (text, "stop")
        messages += [
            {"role": "assistant", "content": text},
            {"role": "user", "content": [{"type": "text", "text": "and the second one?"}]},
        ]
        assert "November 12" in (await create(model="weather", messages=messages)).choices[0].message.content

        with pytest.raises(openai.NotFoundError):
            await create(model="other", messages=messages)
        with pytest.raises(openai.BadRequestError, match="last message"):
            await create(model="weather", messages=messages[:2])
        await chat.command("prof", None, "set profile team")
        joke = await create(model="weather", messages=[{"role": "user", "content": "Tell me a joke about chickens"}])
        assert "not from the team documents" in joke.choices[0].message.content
        typed = await asyncio.to_thread(deskmate, "ask", "Tell me a joke about chickens", "--course", "weather")
        assert "not from the team documents" in typed
        await chat.command("prof", None, "pause")
        with pytest.raises(openai.InternalServerError, match="paused"):
            await create(model="weather", messages=messages)
        await asyncio.to_thread(deskmate, "keys", "revoke", 1, "--course", "weather")
        with pytest.raises(openai.AuthenticationError):
            await client.models.list()
