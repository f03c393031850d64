"""A new course's first day in the console, in Chromium behind a TLS proxy: documents, settings and models."""

import asyncio
import re
import sys
from importlib.metadata import EntryPoint
from types import ModuleType

import pytest
from playwright.async_api import expect
from pydantic import BaseModel, Field, HttpUrl, SecretStr, ValidationError

from browsers import PHONE, check_accessible, chromium, follow, page_at
from conftest import SYLLABUS, add, enrol, found
from consoles import console_behind_tls
from deskmate.errors import DeskmateError, advice_on
from deskmate.learning.live_run import live_run
from deskmate.plugin import Command, hookimpl
from deskmate.plugins import switches
from deskmate.plugins.loading import Plugin, installed_plugins
from deskmate.progress import progress_bar
from deskmate.services.actor import OPERATOR
from deskmate.services.credentials import sign_in_link
from samples import deck
from test_console import trained


class GradebookSettings(BaseModel):
    login: SecretStr | None = Field(default=None, description="The gradebook's own password.")
    api_token: str = "operators-token"
    is_strict: bool = False


@pytest.fixture
def gradebook_plugin(monkeypatch):
    module = ModuleType("gradebook", "Looks marks up.\n\nThis paragraph is for its developers.")
    module.deskmate_settings = hookimpl(lambda: GradebookSettings)
    module.deskmate_commands = hookimpl(lambda: [Command("marks", "show marks", lambda context, words: "")])
    monkeypatch.setitem(sys.modules, "gradebook", module)
    plugins = (*installed_plugins(), Plugin(EntryPoint("gradebook", "gradebook", "deskmate")))
    monkeypatch.setattr(switches, "installed_plugins", lambda: plugins)


def lecture(note):
    def write(slides):
        for title in ("Clouds form when air cools.", "The surprise okapi question is on fronts."):
            slide = slides.slides.add_slide(slides.slide_layouts[5])
            slide.shapes.title.text = title
        slide.element.set("show", "0")
        slides.slides[0].notes_slide.notes_text_frame.text = note

    return deck(write)


async def press(within, name, **options):
    await follow(within.get_by_role("button", name=name, **options))


async def go_to(page, name):
    await follow(page.locator(".menu").get_by_role("link", name=name))


async def test_a_new_course_is_set_up_behind_a_tls_proxy(settings, tmp_path, gradebook_plugin):
    async with console_behind_tls(settings, tmp_path) as chat, chromium() as browser:
        link = await sign_in_link(chat.app, OPERATOR)
        async with page_at(browser, link, ignore_https_errors=True) as page:
            [cookie] = await page.context.cookies()
            assert cookie["secure"] and cookie["httpOnly"]
            page.on("dialog", lambda dialog: dialog.accept())
            for part in (first_steps, held_back_parts, many_documents, citations, settings_page, pauses, models_page):
                await part(chat, page)
                assert page.url.startswith(link.partition("/sign-in")[0]) and link.startswith("https://")
            await topics_on_a_phone(chat, page)
            await an_ended_sign_in_leaves_the_text(page)


async def first_steps(chat, page):
    await expect(page.locator("h1")).to_have_text("Welcome to deskmate")
    await check_accessible(page, "welcome")
    await page.keyboard.type("weather")
    await press(page, "Create")
    done = page.locator(".steps .done strong")
    await expect(page.locator(".steps strong")).to_have_text(["Add documents", "Try a question", "Connect a chat"])
    await expect(done).to_have_count(0)
    await check_accessible(page, "first-steps")

    files = {"syllabus.md": SYLLABUS, "clouds.pptx": lecture("Mention the narwhal."), "solutions.md": b"It is 42."}
    chosen = [{"name": name, "mimeType": "", "buffer": data} for name, data in files.items()]
    await page.get_by_label("Choose files").set_input_files(chosen)
    await expect(page.locator("#listing tr")).to_have_count(4)
    await expect(done).to_have_text(["Add documents"])
    await follow(page.get_by_role("link", name="Ask what a student would"))
    async with page.expect_response(lambda response: response.request.method == "POST"):
        await page.get_by_label("Ask as a student").fill("Hello!")
        await page.keyboard.press("Enter")
    await go_to(page, "Documents")
    await expect(done).to_have_text(["Add documents", "Try a question"])
    await chat.enlist("weather")
    await chat.command("prof", "qa", "bind weather")
    await page.reload()
    await expect(page.locator(".steps")).to_have_count(0)


async def held_back_parts(chat, page):
    async def students_find():
        return set(re.findall("narwhal|okapi", await found(await enrol(chat.app, "weather"), "narwhal okapi")))

    await follow(page.get_by_role("link", name="clouds.pptx"))
    assert not await students_find()
    await press(page, "Publish the speaker notes")
    assert await students_find() == {"narwhal"}
    await check_accessible(page, "document")
    assert "are staff-only now" in await chat.command("prof", None, "hide clouds.pptx part: Speaker notes")
    assert not await students_find()
    assert "Choose from: hidden slides, speaker notes" in await chat.command("prof", None, "show clouds.pptx part: x")

    await press(page, "Hold back the speaker notes")
    await press(page, "Publish the speaker notes")
    await add(chat.app, "weather", "clouds.pptx", lecture("The narwhal is the answer."))
    await press(page, "Publish the hidden slides")
    await expect(page.get_by_role("alert")).to_contain_text("nothing was published")
    assert not await students_find()


async def many_documents(chat, page):
    async def staff_only():
        return [row["name"] for row in await chat.sql("SELECT name FROM documents WHERE audience = 'staff' ORDER BY 1")]

    await chat.sql("""
        WITH added AS (INSERT INTO documents (course_id, name, audience)
                       SELECT 1, 'week ' || n || ' reading.md', 'students' FROM generate_series(10, 69) n RETURNING id)
        INSERT INTO versions (document_id, sha256, original, dated_at, language, reading)
        SELECT added.id, sha256, '', dated_at, language, reading FROM added, versions WHERE versions.id = 1
        RETURNING 1""")
    await chat.sql("""UPDATE documents SET version_id = versions.id FROM versions
                      WHERE document_id = documents.id AND version_id IS NULL RETURNING 1""")
    await go_to(page, "Documents")
    await expect(page.locator(".pager")).to_contain_text("1 to 50 of 63")
    await check_accessible(page, "documents")
    await follow(page.get_by_role("link", name="Next"))
    await expect(page.locator("#listing td a")).to_have_count(13)
    await press(page, "Make staff-only")
    await expect(page.get_by_role("alert")).to_have_text("Tick the documents first.")

    await page.get_by_label("Name, category or author").fill("READING 11")
    await press(page, "Search")
    await expect(page.locator("#listing td a")).to_have_text(["week 11 reading.md"])
    await page.get_by_label("Tick all").press("Space")
    await page.keyboard.press("Enter")
    await press(page, "Make staff-only")
    await expect(page.locator("#listing td a")).to_have_text(["week 11 reading.md"])
    assert await staff_only() == ["solutions.md", "week 11 reading.md"]

    await go_to(page, "Documents")
    await page.get_by_label("Tick all").check()
    await press(page, "Publish")
    await expect(page.locator("main")).to_contain_text("It looks like solutions")
    await check_accessible(page, "documents-held")
    await page.get_by_label("week 11 reading.md").check()
    await press(page, "Publish the ticked ones")
    assert await staff_only() == ["solutions.md"]
    for week in (10, 12):
        await page.get_by_label(f"Tick week {week}").check()
    await press(page, "Remove")
    await expect(page.locator(".pager")).to_contain_text("of 61")


async def citations(chat, page):
    [last] = await chat.sql("""SELECT passages.* FROM passages JOIN documents USING (version_id)
                               WHERE name = 'syllabus.md' ORDER BY first_line DESC LIMIT 1""")
    await page.set_viewport_size(PHONE)
    await page.goto(page.url.replace("documents", f"passages/{last['id']}?first={last['first_line']}"))
    await expect(page.locator("mark")).to_have_text(last["text"].split("\n")[0])
    await expect(page.locator("mark")).to_be_in_viewport()
    await expect(page.locator("mark")).to_be_focused()
    await expect(page.locator(".line").first).not_to_be_in_viewport()
    await check_accessible(page, "citation")


async def settings_page(chat, page):
    await go_to(page, "Settings")
    await page.keyboard.press("Tab")
    await expect(page.get_by_role("link", name="Skip to the page")).to_be_focused()
    await expect(page.locator("#channels")).to_contain_text("#qa")
    calendar, gradebook = (page.locator(f"form:has([name=plugin][value={name}])") for name in ("calendar", "gradebook"))
    year, hours = calendar.get_by_label("Year"), calendar.get_by_label("Remind hours")
    await expect(gradebook.get_by_role("checkbox")).to_have_accessible_description("Looks marks up. /deskmate marks")
    await expect(gradebook.get_by_label("Login")).to_have_accessible_description("The gradebook's own password.")

    await year.fill("next")
    await hours.fill("48")
    await press(calendar, "Save")
    await expect(year).to_be_focused()
    await expect(year).to_have_accessible_description(re.compile("For the year of the calendar plugin, give a whole"))
    await expect(year).to_have_value("next")
    await expect(hours).to_have_value("48")
    await check_accessible(page, "settings")
    for typed, kept in (("2027", "2027"), ("", "0")):
        await year.fill(typed)
        await press(calendar, "Save")
        await expect(year).to_have_value(kept)

    await gradebook.get_by_label("Login").fill("hunter2")
    await press(gradebook, "Save")
    await gradebook.get_by_label("Is strict").select_option("Yes")
    await press(gradebook, "Save")
    [stored] = await chat.sql("SELECT settings FROM course_plugins WHERE plugin = 'gradebook'")
    assert stored["settings"] == {"login": "hunter2", "is_strict": "true"}
    said = await chat.command("prof", None, "plugins set gradebook api-token hunter3")
    await page.reload()
    logged = str(await chat.sql("SELECT * FROM staff_log"))
    assert not re.search("hunter|operators-token", await page.content() + said + logged)
    await follow(page.get_by_role("link", name="The whole log"))
    await follow(page.get_by_role("link", name="List only changed values"))
    await expect(page.locator(".logged p")).to_contain_text(
        [
            "prof set api-token of gradebook from “a secret” to “a new secret”",
            "operator set login of gradebook from nothing to “a new secret”",
            "operator set year of calendar from “2027” to “0”",
            "prof set the use of #qa from nothing to “questions”",
        ]
    )
    await check_accessible(page, "log")


async def pauses(chat, page):
    await go_to(page, "Settings")
    await page.get_by_label("When to pause").fill("for the exam")
    await press(page, "Pause")
    await expect(page.get_by_label("When to pause")).to_have_accessible_description(re.compile("^Say for how long"))
    await expect(page.get_by_label("When to pause")).to_have_value("for the exam")
    await page.get_by_label("When to pause").fill("2h")
    await press(page, "Pause")
    assert "paused" in await chat.command("ann", "qa", "calc 2+2")
    await press(page, "Resume now")
    assert "4" in await chat.command("ann", "qa", "calc 2+2")


async def topics_on_a_phone(chat, page):
    topic = "Late work, extensions, and what to do if you are ill on the day of an exam"
    weeks = "SELECT 1, date '2027-01-04' + 7 * n, 'topic', %s, 1 FROM generate_series(0, 15) n"
    await chat.sql(f"INSERT INTO tallies {weeks} RETURNING 1", topic)
    await page.set_viewport_size(PHONE)
    await go_to(page, "Insights")
    cell = page.get_by_role("cell", name=topic)
    assert await cell.evaluate("cell => cell.scrollWidth <= cell.clientWidth && cell.clientWidth < innerWidth / 2")
    await check_accessible(page, "insights")


async def an_ended_sign_in_leaves_the_text(page):
    await go_to(page, "Settings")
    await page.get_by_label("Prompt", exact=True).fill("Be <b>brief</b>.")
    await page.context.clear_cookies()
    await press(page, "Save", exact=True)
    await expect(page.get_by_label("This was not saved")).to_have_value("Be <b>brief</b>.")
    await check_accessible(page, "signed-out")


async def models_page(chat, page):
    await go_to(page, "Models")
    await expect(page.locator("#stage-reward")).to_contain_text("more needed")
    await press(page, "Start training")
    await expect(page.locator("#run")).to_contain_text("The last run ended", timeout=120_000)
    await expect(page.locator("#run")).to_contain_text("reward")
    await expect(page.locator("#stage-sft")).to_contain_text("answers from staff")
    await expect(page.locator("#stage-safety code")).to_have_text("feedback import --safety")
    await check_accessible(page, "models-waiting")

    async def train():
        async with live_run(chat.app.pool, 1) as run:
            await run.watch("reward", asyncio.Event().wait())

    with progress_bar("Training", 10) as move:
        move(completed=2)
        await trained(chat.app)
        training = asyncio.create_task(train())
        while not await chat.sql("SELECT 1 FROM training_runs WHERE ended_at IS NULL"):
            await asyncio.sleep(0.05)
        await page.reload()
        await expect(page.locator("#run")).to_contain_text("(20%)")
        move(completed=7)
        await expect(page.locator("#run")).to_contain_text("(70%)")
        await check_accessible(page, "models")
        await press(page, "Stop training")
        with pytest.raises(DeskmateError, match="stopped"):
            await training
    await expect(page.get_by_role("button", name="Start training")).to_be_visible()


class Kinds(BaseModel):
    count: int = Field(default=1, ge=1)
    share: float = Field(default=0.5, lt=1)
    is_on: bool = True
    site: HttpUrl | None = None
    code: str = Field(default="", max_length=2)


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ({"count": ""}, "give a whole number, in digits"),
        ({"count": "0"}, "give a value of at least 1"),
        ({"share": "half"}, "give a number in digits, such as 12 or 0.5"),
        ({"is_on": "perhaps"}, "write true or false"),
        ({"site": "canvas"}, "give a whole address, such as https://example.edu"),
        ({"code": "abc"}, "shorten it to 2 characters"),
    ],
)
def test_a_refused_value_is_explained_in_plain_words(typed, advice):
    with pytest.raises(ValidationError) as refusal:
        Kinds(**typed)
    assert advice_on(refusal.value.errors()[0]) == advice
