import subprocess
import threading
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from deskmate_sync.network import is_public

PAGE = '<html><head><meta name="workflow_state" content="{}"/></head><body><p>{}</p></body></html>'
CANVAS = 'xmlns="http://canvas.instructure.com/xsd/cccv1p0"'


@pytest.fixture
def deskmate(deskmate):
    deskmate("add", deskmate.write("own.txt", "Staff uploaded this."), "--course", "c")
    deskmate("plugins", "on", "sync")
    deskmate.audiences = lambda: {row["document"]: row["audience"] for row in deskmate.json("docs")}
    return deskmate


@contextmanager
def serving(folder):
    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            if not (reply := server.replies.get(self.path)):
                return super().do_GET()
            self.send_response(reply[0])
            self.send_header("Location", reply[1])
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        server.asked, server.replies, server.url = [], {}, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_folder_is_followed_through_changes_and_deletions(deskmate):
    for name in ("labs.md", "old.md", "hw1-solutions.md", "exam2.md"):
        deskmate.write(f"notes/{name}", f"The text of {name}, which is about Room 12.")
    (deskmate.folder / "notes/link.txt").symlink_to(deskmate.write("elsewhere.txt", "Not for the course."))
    assert "4 files, 4 new" in deskmate("run", "sync", "add", "notes")
    deskmate.write("notes/labs.md", "The lab has moved to Room 99.")
    (deskmate.folder / "notes/old.md").unlink()
    assert "3 files, 1 new or changed, 1 removed" in deskmate("run", "sync", "now")
    (deskmate.folder / "notes").rename(deskmate.folder / "away")
    assert "removed nothing" in deskmate("run", "sync", "now")
    expected = {"notes/exam2.md": "staff", "notes/hw1-solutions.md": "staff", "notes/labs.md": "students"}
    assert deskmate.audiences() == {**expected, "own.txt": "students"}
    assert "Room 99" in deskmate.json("search", "lab")[0]["text"]


def test_a_site_and_a_repository_are_fetched_only_where_that_is_allowed(deskmate, tmp_path):
    allowed = {"DESKMATE_PLUGINS": '{"sync": {"allow_private": true}}'}
    with serving(tmp_path / "www") as site, serving(tmp_path / "www") as other:
        links = [
            "labs.html",
            "gone.html",
            "moved",
            "../staff/keys.html",
            "%2e%2e/staff/keys.html",
            f"{other.url}/course/labs.html",
        ]
        deskmate.write(
            "www/course/index.html", "<p>Welcome to all.</p>" + "".join(f'<a href="{link}">x</a>' for link in links)
        )
        deskmate.write("www/course/labs.html", "<p>The lab is in Room 12.</p>")
        site.replies["/course/moved"] = 302, f"{other.url}/course/"
        assert "private address" in deskmate.fails("run", "sync", "add", f"{site.url}/course")
        assert "Staff can set these of sync: none" in deskmate.fails("plugins", "set", "sync", "allow_private", "true")
        assert not site.asked
        assert "2 files" in deskmate("run", "sync", "add", f"{site.url}/course", **allowed)
        assert not other.asked and all(path.startswith("/course") for path in site.asked)
        site.replies["/course/labs.html"] = 503, ""
        assert "answered 503" in deskmate("run", "sync", "now", **allowed)

        deskmate.write("work/week1.md", "Week one is about clouds.")
        git = "git init -q && git add . && git -c user.name=a -c user.email=a@example.org commit -qm a && "
        git += "git clone -q --bare . ../www/notes.git && git -C ../www/notes.git update-server-info"
        subprocess.run(git, shell=True, cwd=tmp_path / "work", check=True)
        assert "1 files" in deskmate("run", "sync", "add", f"{site.url}/notes.git", **allowed)
    assert sorted(deskmate.audiences()) == ["127.0.0.1/index.html", "127.0.0.1/labs.html", "notes/week1.md", "own.txt"]


def test_staff_in_chat_cannot_name_the_servers_files(bot, tmp_path):
    bot.switch_on("sync")
    assert "Only the operator" in bot.command(f"sync add {tmp_path}", "instructor")
    assert "No plugin reads" in bot.command(f"sync add file://{tmp_path}", "instructor")


def test_which_addresses_count_as_private():
    private = ["127.0.0.1", "10.1.2.3", "169.254.0.9", "100.64.0.1", "0.0.0.0", "::1", "fd00::1", "::ffff:10.0.0.1"]
    assert not any(map(is_public, [*private, "64:ff9b::a00:1", "224.0.0.1"]))
    assert all(map(is_public, ["11.0.0.1", "2a00::1"]))


def test_what_canvas_has_not_published_stays_staff_only(deskmate):
    def export(draft_state):
        files = {
            "wiki_content/welcome.html": PAGE.format("active", "Welcome to pottery."),
            "wiki_content/glazes.html": PAGE.format(draft_state, "Glazes are fired twice."),
            "wiki_content/kilns.html": PAGE.format("active", "Kilns are hot."),
            "web_resources/clay.txt": "Clay is wet.",
            "web_resources/wheel.txt": "Wheels turn.",
            "web_resources/later/tools.txt": "Tools are sharp.",
        }
        resources = [f'<resource identifier="r{n}" type="webcontent" href="{path}"/>' for n, path in enumerate(files)]
        for name, more in (
            ("Vase", "<workflow_state>published</workflow_state><unlock_at>2099-01-01T00:00:00</unlock_at>"),
            ("Bowl", "<workflow_state>unpublished</workflow_state>"),
        ):
            files[f"{name}/page.html"] = f"<p>Make a {name}.</p>"
            files[f"{name}/assignment_settings.xml"] = f"<assignment {CANVAS}><title>{name}</title>{more}</assignment>"
            resources.append(
                f'<resource identifier="{name}" type="associatedcontent" href="{name}/page.html">'
                f'<file href="{name}/page.html"/><file href="{name}/assignment_settings.xml"/></resource>'
            )
        files["imsmanifest.xml"] = f"<manifest><resources>{''.join(resources)}</resources></manifest>"
        files["course_settings/module_meta.xml"] = (
            f"<modules {CANVAS}><module><workflow_state>unpublished</workflow_state>"
            "<items><item><identifierref>r2</identifierref></item></items></module></modules>"
        )
        files["course_settings/files_meta.xml"] = (
            f'<fileMeta {CANVAS}><folders><folder path="later"><locked>true</locked></folder></folders>'
            '<files><file identifier="r4"><hidden>true</hidden></file></files></fileMeta>'
        )
        with zipfile.ZipFile(deskmate.folder / "art.imscc", "w") as archive:
            for name, text in files.items():
                archive.writestr(name, text)

    def open_to_students():
        return {row["document"] for row in deskmate.json("search", "pottery", "--limit", 20)} - {"own.txt"}

    export("unpublished")
    assert "8 files" in deskmate("run", "sync", "add", "art.imscc")
    assert open_to_students() == {"art/welcome.html", "art/clay.txt"}
    export("active")
    deskmate("run", "sync", "--job")
    assert open_to_students() == {"art/welcome.html", "art/clay.txt", "art/glazes.html"}
