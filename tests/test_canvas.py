"""Canvas exports that are handed in as a file or a folder."""

import io
import json
import zipfile
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from conftest import enrol, found
from deskmate.documents.files import named_files, sent_files
from deskmate.documents.library import Labels
from deskmate.services.actor import OPERATOR
from deskmate.services.documents import Documents
from test_adding import zipped

FUTURE = datetime(2099, 1, 20, 5, tzinfo=UTC)


def page(text, **fields):
    metas = "".join(f'<meta name="{name}" content="{value}"/>' for name, value in fields.items())
    return f"<html><head>{metas}</head><body><p>{text}</p></body></html>"


def block_page(text, state):
    blocks = json.dumps({"a": {"type": {"resolvedName": "TextBlock"}, "props": {"text": f"<p>{text}</p>"}}})
    return json.dumps({"title": "Clay", "meta": {"workflow_state": state}, "block_editor": {"blocks": blocks}})


def export(glazes="unpublished"):
    files = {
        "wiki_content/welcome.html": page("Welcome to pottery.", workflow_state="active"),
        "wiki_content/glazes.html": page("Glazes are fired twice.", workflow_state=glazes),
        "wiki_content/later.html": page("Kilns are hot.", unlock_at="2099-01-20 05:00:00 UTC"),
        "wiki_content/east.html": page("Wheels turn.", publish_at="2099-01-20 00:00:00 -0500"),
        "wiki_content/blocks.json": block_page("Clay is wet.", "active"),
        "wiki_content/unready.json": block_page("Slip is thin.", "unpublished"),
        "web_resources/closed.txt": "Tools are sharp.",
        "web_resources/soon.txt": "Aprons are blue.",
    }
    resources = [f'<resource identifier="r{n}" type="webcontent" href="{path}"/>' for n, path in enumerate(files)]
    for title, fields in (
        ("Notice", "<workflow_state>active</workflow_state><locked>true</locked>"),
        (
            "Delayed",
            "<workflow_state>post_delayed</workflow_state><delayed_post_at>2099-01-20T05:00:00</delayed_post_at>",
        ),
    ):
        files[f"{title}.xml"] = f"<topic><title>{title}</title><text>{title}: bring a towel.</text>{fields}</topic>"
        resources.append(f'<resource identifier="{title}" type="imsdt_xmlv1p1"><file href="{title}.xml"/></resource>')
    files["g1/vase.html"] = "<p>Make a vase.</p>"
    files["g1/assignment_settings.xml"] = (
        "<assignment><title>Vase</title><due_at>2027-03-13T04:59:00</due_at><lock_at>2020-01-01T00:00:00</lock_at></assignment>"
    )
    files["course_settings/files_meta.xml"] = (
        '<fileMeta><files><file identifier="r6"><lock_at>1577836800000</lock_at></file>'
        '<file identifier="r7"><lock_at>2099-01-20T05:00:00</lock_at></file></files></fileMeta>'
    )
    return zipped(files | {"imsmanifest.xml": f"<manifest><resources>{''.join(resources)}</resources></manifest>"})


def test_an_export_is_read_alike_packed_unpacked_and_within_a_folder(tmp_path):
    zipfile.ZipFile(io.BytesIO(export())).extractall(tmp_path / "outer" / "art")
    zone = ZoneInfo("America/New_York")
    for result in (
        sent_files("art.imscc", export(), zone),
        named_files([tmp_path / "outer" / "art"], zone),
        named_files([tmp_path / "outer"], zone),
    ):
        files = {file.name.removeprefix("art/"): file for file in result.files}
        assert {name: tuple(vars(file.access).values()) for name, file in files.items()} == {
            **dict.fromkeys(("welcome.html", "blocks.html", "Notice.html", "Vase.html"), (False, None, None)),
            **dict.fromkeys(("glazes.html", "unready.html"), (True, None, None)),
            **dict.fromkeys(("later.html", "east.html", "Delayed.html"), (False, FUTURE, None)),
            "closed.txt": (True, None, datetime(2020, 1, 1, tzinfo=UTC)),
            "soon.txt": (False, None, FUTURE),
        }
        assert b"Vase is due on March 12, 2027 at 23:59 EST." in files["Vase.html"].read()
        assert b"Clay is wet." in files["blocks.html"].read()


async def test_the_next_export_decides_again_and_a_file_closes_on_time(app):
    async def shown_after(name, state):
        files = sent_files(name, export(state), None).files
        assert len([_ async for _ in Documents(app.pool, app.library, OPERATOR, "c").add_files(files, Labels())]) == 11
        return await found(await enrol(app, "c"), "glazes fired and aprons")

    assert "Glazes" not in await shown_after("art-1.zip", "unpublished")
    assert "Glazes" in await shown_after("art-2.zip", "active")
    shown = await shown_after("art-3.zip", "unpublished")
    assert "Glazes" not in shown and "Aprons" in shown
    async with app.pool.connection() as connection:
        await connection.execute("UPDATE documents SET closes_at = now() WHERE closes_at IS NOT NULL")
    assert "Aprons" not in await found(await enrol(app, "c"), "aprons")


def test_an_export_keeps_prerequisites_overrides_and_a_hidden_files_menu():
    names = ("first", "second", "gated", "stray", "linked sheet")
    files = {f"web_resources/{name}.txt": "Clay is wet." for name in names}
    link = '<a href="%24IMS-CC-FILEBASE%24/linked%20sheet.txt?canvas_download=1">It</a>'
    files["wiki_content/labs.html"] = page(link, workflow_state="active")
    resources = [f'<resource identifier="r{n}" type="webcontent" href="{path}"/>' for n, path in enumerate(files)]
    items = [f'<item identifier="i{n}"><identifierref>r{n}</identifierref></item>' for n in range(3)]
    files["course_settings/module_meta.xml"] = (
        "<modules><module><require_sequential_progress>true</require_sequential_progress><prerequisites/>"
        f"<items>{items[0]}{items[1]}</items><completionRequirements><completionRequirement>"
        "<identifierref>i0</identifierref></completionRequirement></completionRequirements></module>"
        f"<module><prerequisites><prerequisite/></prerequisites><items>{items[2]}</items></module></modules>"
    )
    files["course_settings/course_settings.xml"] = (
        '<course><tab_configuration>[{"id":2},{"id":11,"hidden":true}]</tab_configuration></course>'
    )
    files["g1/vase.html"] = "<p>Make a vase.</p>"
    files["g1/assignment_settings.xml"] = (
        "<assignment><title>Vase</title><due_at>2027-03-13T04:59:00</due_at><assignment_overrides>"
        '<override set_type="CourseSection" due_at="2027-03-20T03:59:00"/></assignment_overrides></assignment>'
    )
    files["imsmanifest.xml"] = f"<manifest><resources>{''.join(resources)}</resources></manifest>"
    listed = {file.name: file for file in sent_files("art.imscc", zipped(files), UTC).files}
    assert {name for name, file in listed.items() if file.access.is_hidden} == {"second.txt", "gated.txt", "stray.txt"}
    assert b"March" not in listed["Vase.html"].read() and b"Canvas shows yours" in listed["Vase.html"].read()


def test_modules_folders_and_quizzes_of_an_export_keep_their_limits():
    canvas = 'xmlns="http://canvas.instructure.com/xsd/cccv1p0"'
    files = {
        "wiki_content/open.html": page("Open.", workflow_state="active"),
        "wiki_content/in-draft.html": page("In an unpublished module.", workflow_state="active"),
        "wiki_content/in-later.html": page("In a module that opens later.", workflow_state="active"),
        "web_resources/Staff Files/plan.txt": "In a hidden folder.",
    }
    resources = [
        f'<resource identifier="r{n}" type="webcontent" href="{path.replace(" ", "%20")}"/>'
        for n, path in enumerate(files)
    ]
    modules = [
        ("r1", "<workflow_state>unpublished</workflow_state>"),
        ("r2", "<unlock_at>2099-01-20T05:00:00</unlock_at>"),
    ]
    files["course_settings/module_meta.xml"] = f"<modules {canvas}>{{}}</modules>".format(
        "".join(
            f"<module>{limit}<items><item><workflow_state>active</workflow_state>"
            f"<identifierref>{item}</identifierref></item></items></module>"
            for item, limit in modules
        )
    )
    files["course_settings/files_meta.xml"] = (
        f'<fileMeta {canvas}><folders><folder path="Staff Files"><hidden>true</hidden></folder></folders></fileMeta>'
    )
    files["q/assessment_qti.xml"] = "<questestinterop><mattext>The answer is quartz.</mattext></questestinterop>"
    files["q/assessment_meta.xml"] = (
        f"<quiz {canvas}><title>Quiz 1</title><due_at>2027-02-04T17:00:00</due_at><available>true</available></quiz>"
    )
    resources += [
        '<resource identifier="q" type="imsqti_xmlv1p2/imscc_xmlv1p1/assessment"><file href="q/assessment_qti.xml"/>'
        '<dependency identifierref="m"/></resource>',
        '<resource identifier="m" type="associatedcontent/imscc_xmlv1p1/learning-application-resource" '
        'href="q/assessment_meta.xml"><file href="q/assessment_meta.xml"/></resource>',
    ]
    files["imsmanifest.xml"] = (
        '<manifest xmlns="http://www.imsglobal.org/xsd/imsccv1p1/imscp_v1p1">'
        f"<resources>{''.join(resources)}</resources></manifest>"
    )
    listed = {file.name: file for file in sent_files("GEOLOGY.IMSCC", zipped(files), UTC).files}
    assert {name: (file.access.is_hidden, file.access.opens_at) for name, file in listed.items()} == {
        **dict.fromkeys(("open.html", "Quiz 1.html"), (False, None)),
        **dict.fromkeys(("in-draft.html", "Staff Files/plan.txt"), (True, None)),
        "in-later.html": (False, FUTURE),
    }
    assert b"due on February 4" in listed["Quiz 1.html"].read() and b"quartz" not in listed["Quiz 1.html"].read()
