"""Following a course through Canvas's API, against the stand-in in canvas_server.py."""

import logging
import re
import socket
import ssl
import subprocess
from datetime import UTC, datetime
from types import SimpleNamespace
from unittest.mock import AsyncMock
from zoneinfo import ZoneInfo

import pytest

from canvas_server import FUTURE, PAST, STUDENTS_TOKEN, TOKEN, WRITTEN, canvas_server, item, listening
from conftest import enrol, found
from consoles import console, signed_in
from deskmate.documents.next_term import copy_course
from deskmate.errors import DeskmateError
from deskmate.plugins.jobs import run_job
from deskmate_sync import canvas_client, folders, network
from deskmate_sync.canvas_course import course_documents
from deskmate_sync.settings import SyncSettings
from deskmate_sync.web import Site

LATER = datetime.fromisoformat(FUTURE)
ANY_ADDRESS = SyncSettings(allow_private=True)
THROTTLED = 403, {}, b"403 Forbidden (Rate Limit Exceeded)"


@pytest.fixture(autouse=True)
def no_proxy_of_the_machine(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def canvas():
    with canvas_server() as canvas:
        yield canvas


def listed(canvas, token=TOKEN, settings=ANY_ADDRESS, zone=None):
    """The course's documents by their bare names."""
    context = SimpleNamespace(settings=settings, storage={}, zone=zone or UTC, is_zone_set=bool(zone))
    context.can_read = lambda name: not name.endswith(".mp4")
    return {file.name.split("/")[-1].split(".")[0]: file for file in course_documents(context, canvas.address, token)}


def seen(canvas):
    return {name for name, file in listed(canvas).items() if not (file.staff_only or file.release_at == LATER)}


def test_students_get_only_what_the_whole_class_can_see(canvas):
    canvas.syllabus = "<p>Welcome.</p>"
    canvas.file("film.mp4")
    canvas.file("open", folder=canvas.folder("Week 1"), unlock_at=PAST)
    canvas.file("closing", lock_at=FUTURE)
    canvas.page("open page")
    canvas.assignment("handed in", lock_at=PAST)
    canvas.announcement("no comments", locked=True)
    canvas.announcement("was delayed", delayed_post_at=PAST)
    first, second = canvas.file("first step"), canvas.file("second step")
    steps = item(first, completion_requirement={"type": "must_view"}), item(second)
    canvas.module(*steps, require_sequential_progress=True)
    expected = {"Syllabus", "open", "closing", "open page", "handed in", "no comments", "was delayed", "first step"}

    for limit in ({"locked": True}, {"hidden": True}, {"lock_at": PAST}, {"unlock_at": FUTURE}):
        canvas.file(f"file {limit}", **limit)
        canvas.file(f"folder {limit}", folder=canvas.folder("inner", canvas.folder("outer", **limit)))
    canvas.file("unknown folder", folder=999)
    section = {"course_section_id": 3}
    for limit in (
        {"only_visible_to_overrides": True},
        {"visible_to_everyone": False},
        {"unlock_at": FUTURE},
        {"overrides": [section | {"unlock_at": FUTURE}]},
        {"overrides": [{"student_ids": [5], "unassign_item": True}]},
    ):
        canvas.page(f"page {len(canvas.details)}", details=limit)
        canvas.assignment(f"work {limit}", **limit)
    canvas.page("closed page", details={"lock_at": PAST})
    canvas.page("scheduled page", published=False, publish_at=FUTURE)
    canvas.assignment("draft", published=False, workflow_state="unpublished")
    canvas.assignment("late topic", discussion_topic={"id": 5, "delayed_post_at": FUTURE})
    canvas.assignment("unknown overrides", has_overrides=True)
    for limit in ({"delayed_post_at": FUTURE}, {"is_section_specific": True}, {"lock_at": PAST}, {"published": False}):
        canvas.announcement(f"post {limit}", **limit)
    for n, limit in enumerate(
        [{"published": False}, {"unlock_at": FUTURE}, {"prerequisite_module_ids": [1]}, {"overrides": [section]}]
    ):
        canvas.assignment(f"quiz in {n}", quiz_id=n)
        canvas.module(
            item(canvas.file(f"file in {n}")),
            item(canvas.page(f"page in {n}"), "Page"),
            item(canvas.assignment(f"work in {n}"), "Assignment"),
            item({"id": n}, "Quiz"),
            **limit,
        )
    canvas.module(item(canvas.file("unpublished item"), published=False))

    files = listed(canvas)
    assert seen(canvas) == expected and len(files) == 54
    assert files["open"].name == "Files/Week 1/open" and files["closing"].closes_at == LATER
    assert (files["file in 1"].staff_only, files["file in 1"].release_at) == (False, LATER)
    assert (files["no comments"].category, files["no comments"].date) == (
        "announcements",
        datetime.fromisoformat(WRITTEN),
    )
    assert not canvas.store.asked


def test_a_course_that_students_cannot_open_shows_them_nothing(canvas):
    canvas.page("welcome")
    canvas.course["term"] = {"start_at": FUTURE}
    assert seen(canvas) == {"welcome"}
    canvas.settings["restrict_student_future_view"] = True
    assert not seen(canvas)
    canvas.settings, canvas.course["workflow_state"] = {}, "unpublished"
    assert not seen(canvas)


def test_with_files_and_pages_out_of_the_menu_only_what_is_linked_is_seen(canvas):
    def link(file):
        return f'<a href="{canvas.address}/files/{file["id"]}?verifier=SecretVerifier&amp;wrap=1">It</a>'

    canvas.lists["tabs"] = [{"id": "home"}, {"id": "files", "hidden": True}, {"id": "pages", "hidden": True}]
    canvas.file("stray")
    canvas.page("stray page", link(canvas.file("behind a stray page")))
    canvas.page("labs", link(canvas.file("lab sheet")))
    canvas.assignment("later", description=link(canvas.file("later sheet")), unlock_at=FUTURE)
    canvas.syllabus = f'<a href="{canvas.address}/pages/labs">Labs</a>'
    canvas.module(item(canvas.file("slides")))
    assert seen(canvas) == {"Syllabus", "labs", "lab sheet", "slides"}
    assert b"SecretVerifier" not in listed(canvas)["labs"].data


def test_nobodys_own_date_is_given_as_everybodys(canvas):
    late, early = "2027-03-20T03:59:00Z", "2027-03-06T04:59:00Z"
    canvas.assignment("Plain")
    canvas.assignment("Same", [{"course_section_id": 3, "due_at": "2027-03-13T04:59:00Z"}, {"course_section_id": 4}])
    canvas.assignment("Extension", [{"student_ids": [5], "title": "Mina Okafor", "due_at": late}])
    canvas.assignment("Section", [{"course_section_id": 3, "due_at": late}])
    canvas.assignment("Group", [{"group_id": 3, "due_at": None}])
    canvas.assignment("Earlier", [{"student_ids": [5], "due_at": early}])
    canvas.assignment("Only", [{"student_ids": [5], "due_at": late}], due_at=None)
    canvas.assignment("Undated", due_at=None)
    said = {name: re.search("<p>(.*?)</p>", file.data.decode())[1] for name, file in listed(canvas).items()}
    assert said == {
        **{name: f"{name} is due on March 12, 2027 at 23:59 EST." for name in ("Plain", "Same")},
        "Extension": "Extension is due on March 12, 2027 at 23:59 EST, unless Canvas shows you a later date.",
        **{
            name: f"The due date of {name} depends on the section or student. Canvas shows yours."
            for name in ("Section", "Group", "Earlier", "Only")
        },
        "Undated": "Throw it on the wheel.",
    }
    assert b"March 12, 2027 at 20:59 PST" in listed(canvas, zone=ZoneInfo("America/Los_Angeles"))["Plain"].data


def test_it_waits_when_canvas_throttles_and_gives_up_in_the_end(canvas, monkeypatch):
    waits = []
    monkeypatch.setattr(canvas_client, "time", SimpleNamespace(sleep=waits.append, monotonic=lambda: 0))
    canvas.page("welcome", None, block_editor_attributes={"blocks": '{"a": {"props": {"text": "Clay is wet."}}}'})
    canvas.faults["/pages"] = [THROTTLED, (429, {}, b""), THROTTLED, (429, {"Retry-After": "17"}, b"")]
    assert b"Clay is wet." in listed(canvas)["welcome"].data and waits == [1, 2, 4, 17]
    canvas.faults["/pages"] = [THROTTLED] * 7
    with pytest.raises(DeskmateError, match="too many requests"):
        listed(canvas)


@pytest.mark.parametrize(
    ("part", "reply", "advice"),
    [
        ("page=2", (500, {}, TOKEN.encode()), "answered with an error for the course's files"),
        ("page=2", (200, {"Content-Length": 99}, b"[]"), "could not be reached"),
        ("/modules", (403, {}, b"unauthorized"), "may not read the course's modules"),
        ("date_details", (401, {}, {"status": "unauthorized"}), "may not read the course's pages"),
        ("/folders", (404, {}, b""), "does not find the course's folders"),
        ("/files", (200, {}, b"<html>Sign in</html>"), "not what Canvas gives"),
        ("/files", (200, {}, [{"id": 1}]), "a way that I cannot read"),
    ],
)
def test_a_list_that_fails_fails_the_whole_fetch(canvas, part, reply, advice):
    canvas.page("welcome")
    for n in range(4):
        canvas.file(str(n))
    canvas.faults[part] = [reply]
    with pytest.raises(DeskmateError, match=advice) as refusal:
        listed(canvas)
    assert TOKEN not in str(refusal.value)


def test_the_token_goes_to_canvas_alone(canvas, caplog):
    caplog.set_level(logging.DEBUG)
    canvas.file("redirected")
    direct = canvas.file("direct")
    direct["url"] = f"{canvas.store.url}/{direct['id']}"
    assert [file.download() for file in listed(canvas).values()] == [b"Clay is wet."] * 2
    canvas.store.reply = lambda *_: (200, {}, [])
    canvas.faults["/tabs"] = [(302, {"Location": f"{canvas.store.url}/tabs"}, b"")]
    canvas.faults["/files?"] = [(200, {"Link": f'<{canvas.store.url}/api/v1/more>; rel="next"'}, [])]
    with pytest.raises(DeskmateError, match="not what Canvas gives"):
        listed(canvas)
    assert [token for _, token in canvas.store.asked] == [None] * 3
    assert TOKEN[-4:] not in caplog.text + str([path for path, _ in canvas.server.asked])


def test_private_addresses_are_refused_after_a_redirect_too(canvas):
    canvas.file("notes")
    with pytest.raises(DeskmateError, match="private address"):
        listed(canvas, settings=SyncSettings())
    assert not canvas.server.asked
    canvas.store.url = canvas.store.url.replace("127.0.0.1", "localhost")
    with pytest.raises(DeskmateError, match="localhost is a private address"):
        listed(canvas, settings=SyncSettings(allowed_hosts=["127.0.0.*"]))["notes"].download()
    assert not canvas.store.asked


def test_a_courses_address_is_taken_from_any_of_its_pages():
    for typed in ("Canvas.example.edu/courses/12", " https://canvas.example.edu:443/courses/12/pages/a?b=c"):
        assert canvas_client.course_address(typed) == "https://canvas.example.edu/courses/12"
    for typed, advice in {
        "http://canvas.example.edu/courses/12": "unencrypted",
        "https://canvas.example.edu/": "address of the course",
        "https://me:pw@canvas.example.edu/courses/12": "address of the course",
        "https://canvas..edu/courses/12": "address of the course",
    }.items():
        with pytest.raises(DeskmateError, match=advice):
            canvas_client.course_address(typed)


def test_canvas_sites_and_repositories_are_reached_directly_or_by_a_proxy_with_the_same_guards(tmp_path, monkeypatch):
    """The made-up name school.test resolves to this machine, which counts as public once the guard has been tried."""
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=school.test"
    words = [*request.split(), "-addext", "subjectAltName=DNS:school.test", "-keyout", key, "-out", certificate]
    subprocess.run(words, check=True, capture_output=True)
    (tls := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)).load_cert_chain(certificate, key)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    resolve, known, looked_up = socket.getaddrinfo, {"127.0.0.1", "school.test", "other.test"}, []

    def getaddrinfo(host, *rest, **named):
        looked_up.append(host)
        if host not in known:
            raise socket.gaierror
        return resolve("127.0.0.1", *rest, **named)

    def crawled(address, settings=None):
        return [file.data for file in Site(address, settings or SyncSettings()).crawl(bool)]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    with canvas_server(tls) as canvas, listening() as proxy:
        proxy.target_port = canvas.server.server_port
        canvas.url = f"https://{(host := f'school.test:{proxy.target_port}')}"
        canvas.address, site = f"{canvas.url}/courses/7", f"{canvas.url}/site/"
        canvas.page("welcome")
        canvas.faults |= {"/site/": [(200, {}, b"Hello")] * 9, ".git": [(404, {}, b"")]}
        monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("//", "//me:pw@"))
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        for fetch in (lambda: crawled(site), lambda: listed(canvas, settings=SyncSettings())):
            with pytest.raises(DeskmateError, match="private address"):
                fetch()
        monkeypatch.setattr(network, "is_public", lambda _: True)
        with pytest.raises(DeskmateError, match="only by https"):
            crawled(site.replace("https", "http"))
        assert not proxy.asked

        assert crawled(site) == [b"Hello"] and list(listed(canvas, settings=SyncSettings())) == ["welcome"]
        with pytest.raises(DeskmateError, match="git cannot fetch"):
            list(folders.in_repository("", Site(f"{canvas.url}/notes.git", SyncSettings()), bool))
        assert canvas.server.asked[-1][0].startswith("/notes.git/info/refs")
        assert proxy.asked[0] == (host, "Basic bWU6cHc=") and len(proxy.asked) == len(canvas.server.asked)
        with pytest.raises(DeskmateError, match="SSLError"):  # The proxy leads another name to this server.
            crawled(site.replace("school", "other"))
        known.remove("school.test")
        with pytest.raises(DeskmateError, match="only the proxy can look up"):
            crawled(site)
        assert crawled(site, SyncSettings(allowed_hosts=["*.test"])) == [b"Hello"]

        known.add("school.test")
        monkeypatch.setenv("NO_PROXY", "school.test")
        proxy.asked.clear()
        assert crawled(site) == [b"Hello"] and not proxy.asked
        assert looked_up[-2:] == ["school.test", "127.0.0.1"], "It connects to the address that it has checked."


async def test_an_instructor_follows_a_course_in_the_console(settings, canvas, caplog, monkeypatch):
    monkeypatch.setattr(
        "deskmate.chat.background.periodic.defer_due_jobs", AsyncMock()
    )  # The test decides when to fetch.
    caplog.set_level(logging.DEBUG)
    canvas.syllabus = "<p>The studio is in Room 12.</p>"
    canvas.assignment("Vase")
    canvas.announcement("Towels")
    glazes, tools = canvas.file("glazes.txt", "Glazes are fired twice."), canvas.file("tools.txt", "Tools are sharp.")
    aprons = canvas.file("aprons  list.txt", "Aprons are blue.", unlock_at=FUTURE)
    canvas.file("huge.txt")["size"] = 2**30
    async with console(settings.model_copy(update={"plugins": {"sync": {"allow_private": True}}})) as chat:
        await chat.enlist("art")
        await chat.command("prof", "staff", "bind art staff")
        student, client, shown = await enrol(chat.app, "art"), await signed_in(chat, "prof"), []
        path = f"/c/{student.course_id}/plugins/sync/sources"

        async def command(words):
            shown.append(await chat.command("prof", "staff", words))
            return shown[-1]

        async def send(action, token=TOKEN, kind="field"):
            form = {"value.action": action, f"{kind}.address": canvas.address, "secret.token": token}
            shown.append((await client.post(path, data=form, follow_redirects=True)).text)
            return shown[-1]

        async def readable():
            text = await found(student, "glazes tools aprons studio vase towels")
            return {word for word in ("Glazes", "Tools", "Aprons", "Room 12", "23:59 EST", "towel") if word in text}

        await command("plugins on sync")
        assert "open Sources in the console" in await command(f"sync add {canvas.address}")
        assert "seems to hold a token" in await command(f"sync add <{canvas.address}|it> {STUDENTS_TOKEN}")
        assert "does not accept the token" in await send("canvas", TOKEN + "x") and canvas.address in shown[-1]
        assert "not the token of one of the course" in await send("canvas", STUDENTS_TOKEN)
        assert "Paste the whole access token" in await send("canvas", f"{TOKEN}\nX: y", "value")
        assert "I follow Pottery" in await send("canvas")
        await run_job(chat.app.plugins, student.course_id, "sync-waiting")
        shown.append((await client.get(path)).text)
        assert "7 files, 6 new" in shown[-1] and "huge.txt was not added: it is larger than 100 MB" in shown[-1]
        everything = {"Glazes", "Tools", "Aprons", "Room 12", "23:59 EST", "towel"}
        assert await readable() == everything - {"Aprons"}

        # A change of who may see a file needs no download, and leaves alone what staff have hidden here.
        assert "staff-only now" in await command("hide Canvas/Syllabus.html")
        glazes["locked"], aprons["unlock_at"], canvas.course["term"] = True, None, {"start_at": PAST}
        canvas.settings["restrict_student_future_view"] = False
        assert "2 new or changed" in await command("sync now") and len(canvas.store.asked) == 3
        assert await readable() == everything - {"Glazes", "Room 12"}
        canvas.settings["restrict_student_future_view"] = True
        assert "6 new or changed" in await command("sync now") and len(canvas.store.asked) == 3
        assert await readable() == everything - {"Glazes", "Room 12"}

        canvas.lists["files"].remove(aprons)
        canvas.faults["/assignments"] = [(503, {}, b"")]
        assert "removed nothing" in await command("sync now") and "Aprons" in await readable()
        # While a download fails, the old version of an unlocked file stays held, and so does a deleted file.
        canvas.write(glazes, "Glazes are fired once.", "2026-10-01T12:00:00Z")
        glazes["locked"], tools["hidden"] = False, True
        canvas.faults["/download"] = [(200, {}, b"<html>Sign in</html>")]
        assert "1 of 6 files could not be downloaded" in await command("sync now")
        assert (
            await readable() == {"23:59 EST", "towel"} and len(await chat.app.library.documents(student.course_id)) == 6
        )
        assert "1 new or changed, 1 removed" in await command("sync now")
        assert "fired once" in await found(student, "glazes")
        assert not [one for one in await chat.app.library.documents() if "aprons" in one.document]
        tools |= {"hidden": False, "folder_id": canvas.folder("Week 2")}
        assert "1 removed" in await command("sync now") and "Tools" in await readable()

        shown += [
            await command("plugins"),
            (await client.get(f"/c/{student.course_id}/settings")).text,
        ]
        assert TOKEN[2:] not in "".join(shown) + caplog.text and STUDENTS_TOKEN not in "".join(shown)
        copied = [added.document async for added in copy_course(chat.app.pool, chat.app.library, 1, "next")]
        assert "Canvas/Assignments/Vase.html" in copied and "Canvas/Announcements/Towels.html" not in copied
        assert "have deleted its token" in await send("stop", "", "value")
        assert TOKEN not in str(await chat.sql("SELECT * FROM plugin_data"))
        await client.aclose()
