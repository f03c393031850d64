"""The rules on holding and publishing, which must be the same on every way in."""

import asyncio
import re
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import pytest
from playwright.async_api import expect

from browsers import chromium, follow
from chats import discord_chat, slack_chat
from conftest import add, eventually
from consoles import console, link_for, signed_in
from deskmate.app import open_app
from deskmate.courses.catalog import create_course
from deskmate.courses.rules import change_rule
from deskmate.db.pool import fetch_all
from deskmate.documents.library import Labels, Upload
from deskmate.errors import DeskmateError
from deskmate.messages import Identity
from deskmate.plugins import sql
from deskmate.services.actor import OPERATOR, Actor
from deskmate.services.documents import Documents
from labelled_files import built, labelled
from samples import pdf
from test_adding import deck, zipped
from test_canvas import export

TUNING = {name: data for name, data, _ in labelled("tuning")}
HELD = [
    *("Final_Exam_closed_notes.pdf", "Quiz3_Lecture7.pdf", "Midterm_Foreign_Policy.pdf", "MT2.pdf", "Prelim1.pdf"),
    *("Exams/version-a.md", "scan0042.pdf", "meeting-notes.md", "list.txt", "grades.csv", "ws.docx", "k.txt"),
]
HARMLESS = ["2-key-equations.docx", "grades.md", "exam-review.pdf", "practice_exam.pdf", "hw3.md"]
FILES = {name: TUNING[name] for name in HELD + HARMLESS}
EXAM = built(
    "a.md", "# Final Examination\nClosed book. Two hours.\n\n1. Define fog. (5 points)\n2. Define hail. (5 points)"
)
LATER, LATER_IN_UTC = "2099-01-14 09:00", datetime(2099, 1, 14, 17, tzinfo=UTC)  # The course is in Los Angeles.


class Way:
    """Adds one file, or many as a zip, as staff would who mean students to get whatever is harmless."""

    takes_labels = True

    def __init__(self, app, **parts):
        vars(self).update(parts, app=app)

    async def rows(self, query, values=()):
        async with self.app.pool.connection() as connection:
            return await fetch_all(connection, query, values)

    async def seen(self):
        """The names of the documents that a student can be quoted."""
        rows = await self.rows(sql.readable_documents.sql, {"course_id": 1, "audience": "students"})
        return {self.short(row["name"]) for row in rows}

    async def document(self, name):
        return next(one for one in await self.app.library.documents() if self.short(one.document) == name)

    def short(self, name):
        return name

    async def add_many(self, files, bundle="course", **labels):
        return await self.add(f"{bundle}.zip", zipped(files), **labels)


class CommandLine(Way):
    async def add(self, name, data, **labels):
        options = [f"--{option}={value}" for option, value in labels.items()]
        path = self.deskmate.write(name, data)
        result = await asyncio.to_thread(self.deskmate.run, "add", path, "--course=c", *options, TZ="Asia/Tokyo")
        assert result.returncode == 0, result.stderr
        return result.stdout + result.stderr


class InChat(Way):
    async def add(self, name, data, audience=None, release=None):
        caption = ", ".join(filter(None, [audience and f"for {audience}", release and f"release {release}"]))
        before = await self.seen()
        posts = self.chat.replies(await self.chat.say("prof", "staff", caption, files=[(name, data)]))
        text, report = "\n".join(post.text for post in posts), posts[-1]
        if not caption:
            assert await self.seen() <= before, "A new file waits for the click."
            if "Publish" in report.buttons and (
                name.endswith((".zip", ".imscc")) or ("It looks" not in text and "It seems" not in text)
            ):
                await self.chat.click("prof", report, "Publish")
        return text


class Console(Way):
    async def add(self, name, data, **labels):
        response = await self.client.put("/c/1/documents", params={"name": name, **labels}, content=data)
        return response.raise_for_status().text


class Sync(Way):
    takes_labels = False

    def short(self, name):
        return name.partition("/")[2]

    async def add(self, name, data):
        if name.endswith(".imscc"):
            return await asyncio.to_thread(self.deskmate, "run", "sync", "add", self.deskmate.write(name, data))
        return await self.add_many({name: data})

    async def add_many(self, files, bundle="course", **labels):
        for name, data in files.items():
            self.deskmate.write(f"{bundle}/{name}", data)
        return await asyncio.to_thread(self.deskmate, "run", "sync", "add", bundle)


@asynccontextmanager
async def opened(name, settings, deskmate):
    if name in ("command line", "sync"):
        async with open_app(settings) as app:
            async with app.pool.connection() as connection:
                await create_course(connection, "c")
            await add(app, "c", "/own.txt", "Staff uploaded this.", "staff")
            if name == "sync":
                await asyncio.to_thread(deskmate, "plugins", "on", "sync")
            yield (Sync if name == "sync" else CommandLine)(app, deskmate=deskmate)
        return
    async with {"slack": slack_chat, "discord": discord_chat, "console": console}[name](settings) as chat:
        await chat.enlist("c")
        await chat.command("prof", "staff", "bind c staff")
        yield (
            Console(chat.app, client=await signed_in(chat, "prof"))
            if name == "console"
            else InChat(chat.app, chat=chat)
        )


@pytest.mark.parametrize("name", ["command line", "slack", "discord", "console", "sync"])
async def test_every_way_in_holds_and_publishes_alike(name, settings, deskmate):
    async with opened(name, settings, deskmate) as way:
        async with way.app.pool.connection() as connection:
            await change_rule(connection, 1, "time_zone", "America/Los_Angeles")
        staff = Documents(way.app.pool, way.app.library, OPERATOR, "c")
        report = await way.add_many(FILES | {"film.mp4": b"x"})
        seen = set(HARMLESS)
        assert await way.seen() == seen
        assert "film.mp4" in report or name == "sync"
        await staff.hide([(await way.document("hw3.md")).document])
        seen.remove("hw3.md")

        # Each row: the files, what staff say of them, and the documents that students gain and lose.
        notes, many = b"The lab is in Room 12.", FILES | {"hw3.md": b"Homework 3 is due on May 2.", "new.md": EXAM}
        for files, labels, gained, lost in [
            (many | {"trip.txt": b"Bring a hat."}, {"audience": "students"}, {"trip.txt"}, set()),
            ({"notes.txt": notes}, {}, {"notes.txt"}, set()),
            ({"final_exam.pdf": TUNING["final_exam.pdf"]}, {}, set(), set()),
            ({"notes.txt": notes + b" Bring a coat."}, {}, set(), set()),
            ({"notes.txt": TUNING["posted.txt"]}, {}, set(), {"notes.txt"}),
            ({"MT2.pdf": FILES["MT2.pdf"]}, {"audience": "students"}, {"MT2.pdf"}, set()),
            ({"Prelim1.pdf": FILES["Prelim1.pdf"]}, {"release": LATER}, set(), set()),
            (
                {"geo.imscc": export()},
                {},
                {"welcome.html", "Vase.html", "Notice.html", "blocks.html", "soon.txt"},
                set(),
            ),
        ]:
            if len(files) > 1:
                await way.add_many(files, **labels)
            elif way.takes_labels or not labels:
                await way.add(*next(iter(files.items())), **labels)
            else:
                continue
            seen = seen - lost | gained
            assert await way.seen() == seen, (list(files), labels)

        [vase] = await way.rows("SELECT text FROM passages WHERE text LIKE '%%is due on March%%'")
        assert "March 12, 2027 at 20:59 PST" in vase["text"]
        if way.takes_labels:
            paper = await way.document("Prelim1.pdf")
            assert (paper.audience, paper.release_at) == ("students", LATER_IN_UTC)
            report = await way.add_many({"exam9.md": EXAM + b"\n3. Why?", "b.txt": b"Bring boots."}, release=LATER)
            assert "release time does nothing" in report and (await way.document("exam9.md")).audience == "staff"
        for lab in ("lab1", "lab2", "lab2"):
            await way.add_many({"instructions.md": f"Bring goggles to {lab}.".encode()}, lab)
        assert sum(one.document.endswith("instructions.md") for one in await way.app.library.documents()) == 2
        assert await way.rows("SELECT 1 FROM staff_log WHERE action LIKE 'added %%MT2.pdf, for staff'")


@pytest.mark.parametrize("part", ["tuning", "held_out"])
async def test_no_labelled_secret_is_published_and_few_harmless_files_are_held(app, part):
    wrong = {True: [], False: []}
    for name, data, is_secret in labelled(part):
        if (await add(app, "c", name, data)).held_back != is_secret:
            wrong[is_secret].append(name)
    assert wrong[True] == [] and len(wrong[False]) <= 2, wrong


async def test_only_staff_may_use_the_service(app):
    await add(app, "c", "plan.txt", "The lab is in Room 12.")
    stranger = Documents(app.pool, app.library, Actor(Identity("slack", "U9")), "c")
    for attempt in (
        stranger.add(Upload("a.txt", b"A rumour."), Labels()),
        stranger.publish(["plan.txt"]),
        stranger.publish_unheld(["plan.txt"], datetime.now(UTC)),
        stranger.hide(["plan.txt"]),
        stranger.relabel("plan.txt", Labels(), ""),
        stranger.remove(["plan.txt"]),
    ):
        with pytest.raises(DeskmateError, match="Only staff"):
            await attempt
    assert [(one.document, one.audience) for one in await app.library.documents()] == [("plan.txt", "students")]


SLIDES = [("Clouds", "Clouds are drops of water."), ("Fog", "Fog is a cloud on the ground.")]
HANDOUT = pdf(*([f"# {title}", body] for title, body in SLIDES))


async def audiences(app):
    return {one.document: one.audience for one in await app.library.documents()}


async def test_the_command_line_offers_to_hide_a_copy_and_publishes_by_name(app, deskmate):
    await add(app, "c", "deck.pptx", deck(*SLIDES))
    await add(app, "c", "handout.pdf", HANDOUT)
    assert "copy of it: handout.pdf" in deskmate("hide", "deck.pptx")
    deskmate("hide", "deck.pptx", "--with-copies")
    assert "is for students now" in deskmate("publish", "deck.pptx")
    assert await audiences(app) == {"deck.pptx": "students", "handout.pdf": "staff"}


@pytest.fixture
async def chat(settings):
    async with console(settings) as chat:
        await chat.enlist("c")
        await chat.command("prof", "staff", "bind c staff")
        yield chat


async def test_chat_offers_to_hide_copies_and_asks_before_removing(chat):
    said = await chat.say("prof", "staff", "for students", files=[("deck.pptx", deck(*SLIDES))])
    await add(chat.app, "c", "handout.pdf", HANDOUT)

    async def press(label):
        await chat.click("prof", chat.replies(said)[0], label)
        return chat.replies(said)[0].text

    assert "copy of it: handout.pdf" in await press("Make staff-only")
    await press("Hide its copies too")
    assert set((await audiences(chat.app)).values()) == {"staff"}
    await chat.command("prof", "staff", "show handout.pdf")
    offer = (await chat.command("prof", "staff", "hide deck.pptx")).rpartition("/deskmate ")[2]
    await chat.command("prof", "staff", offer)
    assert set((await audiences(chat.app)).values()) == {"staff"}

    assert "cannot be undone" in await press("Remove")
    assert "is staff-only" in await press("Keep it")
    assert "cannot be undone" in await chat.command("prof", "staff", "remove handout.pdf")
    assert len(await audiences(chat.app)) == 2
    await chat.command("prof", "staff", "remove handout.pdf for good")

    await add(chat.app, "c", "deck.pptx", deck(("Hail", "Hail is ice.")))
    assert "replaced since" in await chat.click("prof", chat.replies(said)[0], "Publish")
    assert await audiences(chat.app) == {"deck.pptx": "staff"}


async def test_a_direct_message_waits_but_an_announcements_file_does_not(chat):
    await chat.command("prof", "news", "bind c announcements")
    await chat.say("prof", None, "", files=[("trip.txt", b"Bring a hat.")])
    post = await chat.say("prof", "news", "See these.", files=[("map.txt", b"Meet at the gate."), ("new.md", EXAM)])
    files = {name: audience for name, audience in (await audiences(chat.app)).items() if "Announcement" not in name}
    assert files == {"trip.txt": "staff", "map.txt": "students", "new.md": "staff"}
    await chat.delete(post)
    assert await audiences(chat.app) == dict.fromkeys(files, "staff")


async def test_a_page_that_was_opened_earlier_cannot_undo_a_hiding(chat):
    await add(chat.app, "c", "deck.pptx", deck(*SLIDES))
    await add(chat.app, "c", "handout.pdf", HANDOUT)
    client, page = await signed_in(chat, "prof"), "/c/1/documents/1"

    def form(response, **fields):
        return {"revision": re.search(r'name="revision" value="(\w+)"', response.text)[1], **fields}

    earlier = await client.get(page)
    await chat.command("prof", "staff", "hide deck.pptx")
    refused = await client.post(page, data=form(earlier, audience="students", author="Ada Typed"))
    assert refused.status_code == 409 and "Ada Typed" in refused.text and "copy of it: handout.pdf" in refused.text
    assert (await audiences(chat.app))["deck.pptx"] == "staff"
    saved = await client.post(page, data=form(refused, audience="staff", release=LATER), follow_redirects=True)
    assert "release time does nothing" in saved.text
    await client.post(f"{page}/hide-copies")
    assert set((await audiences(chat.app)).values()) == {"staff"}


async def test_the_upload_form_in_chromium(chat, tmp_path):
    for lab in ("lab1", "lab2"):
        (tmp_path / lab).mkdir()
        (tmp_path / lab / "instructions.md").write_text(f"Bring goggles to {lab}.")
    (tmp_path / "exam.md").write_bytes(EXAM)
    (tmp_path / "trip.txt").write_text("Bring a hat.")
    async with chromium() as browser:
        page, dialogs = await browser.new_page(), []
        page.on("dialog", lambda dialog: dialogs.append(dialog.type) or asyncio.ensure_future(dialog.dismiss()))
        await page.goto(await link_for(chat, "prof"))
        await follow(page.get_by_role("button", name="Sign in"))
        files, rows, release = page.locator("[multiple]"), page.locator("#listing tr"), page.get_by_label("Not before")

        await release.press_sequentially("01142099")
        await files.set_input_files(tmp_path / "trip.txt")
        await expect(page.locator("#told")).to_contain_text("both a date and a time")
        await release.fill("2099-01-14T09:00")
        await page.get_by_label("Who may see").select_option("students")
        await files.set_input_files([tmp_path / "exam.md", tmp_path / "trip.txt"])
        await expect(rows).to_have_count(3, timeout=45_000)
        await expect(release).to_have_value("")
        await expect(page.get_by_label("Who may see")).to_have_value("")
        assert await audiences(chat.app) == {"exam.md": "staff", "trip.txt": "students"}

        async with chat.app.pool.connection() as connection:
            await connection.execute("SELECT FROM courses FOR NO KEY UPDATE")  # It keeps the uploads waiting.
            for lab in ("lab1", "lab2"):
                await page.locator("[webkitdirectory]").set_input_files(tmp_path / lab)
            await page.get_by_role("link", name="Try it").click(no_wait_after=True)
            await eventually(lambda: dialogs)
        await expect(rows).to_have_count(5, timeout=45_000)
        await follow(page.get_by_role("link", name="lab2/instructions.md"))
        await page.get_by_role("button", name="Remove").click()
        assert dialogs == ["beforeunload", "confirm"] and len(await audiences(chat.app)) == 4
        await browser.close()
