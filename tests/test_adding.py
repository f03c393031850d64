"""`deskmate add` on folders and zips, and what it keeps from students."""

import io
import json
import re
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import PurePath

import pptx
import pytest

from conftest import add, enrol, found
from deskmate.db.pool import fetch_value
from deskmate.documents import files
from deskmate.documents.holding.wording import hold_by_wording
from deskmate.errors import DeskmateError
from deskmate.messages import Audience
from deskmate.services.actor import OPERATOR
from deskmate.services.documents import Documents
from samples import pdf


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(saved := io.BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return saved.getvalue()


def deck(*slides, notes=""):
    presentation = pptx.Presentation()
    for title, body in slides:
        slide = presentation.slides.add_slide(presentation.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = title, body
        slide.notes_slide.notes_text_frame.text = notes
    presentation.save(saved := io.BytesIO())
    return saved.getvalue()


def test_a_folder_with_a_zip_and_bad_files_adds_the_rest_and_says_what_happened(deskmate):
    inner = zipped({"deep.txt": "The kiln is in Room 9."})
    members = {"lab.md": "The lab is in Room 12.", "solutions/1.txt": "It is 42.", "more.zip": inner}
    deskmate.write("course/week1.zip", zipped({**members, "__MACOSX/._lab.md": "x", "film.mp4": "x"}))
    deskmate.write("course/broken.zip", b"PK\x03\x04 cut short")
    deskmate.write("course/broken.pdf", b"%PDF-1.7 cut short")
    deskmate.write("course/notes.pdf", pdf(["Bring a pencil."], []))
    deskmate.write("course/deck.pptx", deck(("Clouds", "Clouds are water."), notes="The quiz answer is B."))
    result = deskmate.run("add", "course", "--course", "c")
    assert result.returncode == 1
    assert "broken.zip was not added: it is damaged" in result.stderr
    assert "broken.pdf was not added: it is damaged" in result.stderr
    assert "film.mp4: skipped" in result.stderr
    assert "No text could be read from page 2." in result.stdout
    assert "Staff-only: its speaker notes." in result.stdout
    assert "It looks like solutions or grades." in result.stdout
    assert {row["document"]: (row["audience"], row["category"]) for row in deskmate.json("docs")} == {
        "deck.pptx": ("students", None),
        "notes.pdf": ("students", None),
        "week1/lab.md": ("students", "week1"),
        "week1/more/deep.txt": ("students", "week1"),
        "week1/solutions/1.txt": ("staff", "week1"),
    }


def refusals(path):
    causes = {}
    for file in files.named_files([path]).files:
        with pytest.raises(DeskmateError) as refused:
            file.read()
        causes[PurePath(file.origin).name] = str(refused.value)
    return causes


def test_a_zip_past_a_limit_is_refused_with_its_cause(tmp_path):
    path = tmp_path / "a.zip"
    locked = bytearray(zipped({"a.txt": "text"}))
    locked[locked.rindex(b"PK\x01\x02") + 8] |= 1
    path.write_bytes(locked)
    assert "password" in refusals(path)["a.txt"]
    path.write_bytes(zipped({"b.zip": zipped({"c.zip": zipped({"d.txt": "text"})})}))
    assert "zip within a zip within a zip" in refusals(path)["c.zip"]
    path.write_bytes(zipped({"huge.txt": bytes(101 * 2**20)}))
    assert "larger than 100 MB" in refusals(path)["huge.txt"]
    path.write_bytes(zipped({f"{number}.txt": "" for number in range(files.MAX_ZIP_FILES + 1)}))
    assert "more than 20,000 files" in refusals(path)["a.zip"]


async def test_speaker_notes_are_for_staff_until_they_are_shown_and_again_in_the_next_version(app):
    slides = deck(("Clouds", "Clouds are water."), notes="The quiz answer is zebra.")
    assert (await add(app, "c", "deck.pptx", slides, Audience.STUDENTS)).staff_only == ["speaker notes"]
    student = await enrol(app, "c")
    assert await found(student, "quiz answer zebra") == "Clouds\nClouds are water."
    assert (await app.search.find(student.scope, "zebrra")).query == "zebrra"
    assert "zebra" in await found(student, "quiz answer", Audience.STAFF)
    assert (await add(app, "c", "deck.pptx", slides, shows_hidden=True)).staff_only == []
    assert "zebra" in await found(student, "quiz answer")
    await add(app, "c", "deck.pptx", deck(("Clouds", "Clouds are water."), notes="The exam answer is yak."))
    assert "yak" not in await found(student, "exam answer")


def test_one_kind_of_part_is_published_and_hidden_by_name(deskmate):
    slides = deskmate.write("deck.pptx", deck(("Clouds", "Clouds are water."), notes="The quiz answer is zebra."))
    deskmate("add", slides, "--course", "c")
    for verb, held_back in (("publish", []), ("hide", ["speaker notes"])):
        deskmate(verb, "deck.pptx", "--part", "speaker notes")
        assert [(one["audience"], one["staff_only"]) for one in deskmate.json("docs")] == [("students", held_back)]


def test_a_release_time_holds_a_document_back_also_when_it_is_replaced(deskmate):
    later = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
    exam = deskmate.write("exam.txt", "Question 1 asks about fog.")
    assert re.search(r"for students from \w+ 20", deskmate("add", exam, "--course", "c", "--release", later))
    deskmate("add", deskmate.write("exam.txt", "Question 1 asks about hail."), "--course", "c")
    assert deskmate.json("search", "question 1") == []
    deskmate("add", exam, "--course", "c", "--release", "now")
    assert "hail" in deskmate.json("search", "question 1")[0]["text"]
    assert "Write it as 2027-03-14" in deskmate.fails("add", exam, "--course", "c", "--release", "03/04/2027")


async def test_a_deck_in_two_formats_is_embedded_once_and_found_once(app):
    slides = [("Clouds", "Clouds are drops of water."), ("Fog", "Fog is a cloud on the ground.")]
    await add(app, "c", "deck.pptx", deck(*slides))
    copy = pdf(*([f"# {title}", body.rstrip(".")] for title, body in slides))
    assert (await add(app, "c", "deck.pdf", copy)).copy_of == "deck.pptx"
    async with app.pool.connection() as connection:
        # The PDF lacks the full stops, so the embedder would have given it other vectors.
        assert await fetch_value(connection, "SELECT count(DISTINCT embedding) FROM embeddings") == 2
    student = await enrol(app, "c")
    assert (await found(student, "What is fog?")).count("on the ground") == 1
    await Documents(app.pool, app.library, OPERATOR, "c").remove(["deck.pptx"])
    assert (await found(student, "What is fog?")).count("on the ground") == 1


async def test_a_copy_of_a_staff_document_stays_with_staff(app):
    await add(app, "c", "draft.txt", "The vault code is zebra.", Audience.STAFF)
    assert (await add(app, "c", "final.md", "The vault code is zebra.")).audience is Audience.STAFF


async def test_a_table_of_grades_is_for_staff_whatever_it_is_called(app):
    rows = "".join(f"{name};{score}\n" for name, score in (("Lin, Ada", 91), ("Roy, Sam", 55), ("Oz, Eli", 78)))
    assert (await add(app, "c", "export.csv", f"Student;Midterm\n{rows}")).held_back


@pytest.mark.parametrize(
    ("name", "text", "secret"),
    [
        ("hw3.pdf", "Homework 3\n1. Find the limit.\nSolution: It is 42.", True),
        ("quiz2.pdf", "1. Name a gas.\nAnswer:\nArgon", True),
        ("quiz2.pdf", "1. Name a gas.\nAnswer: ______\n2. Name a metal.\nAnswer:", False),
        ("exam-review.pdf", "Exam review\n1. Find the limit.\nSolution: It is 42.", False),
        ("faq.md", "Homework FAQ\nMay I work with others?\nAnswer: Yes.", False),
        ("midterm_instructor_copy.docx", "", True),
        ("дз3_решения.pdf", "", True),
        ("Blatt4-Musterlösung.pdf", "", True),
        ("ch11.pdf", "Solutions\nA solute dissolves in a solvent.", False),
        ("a.csv", "\n".join(f"Name: {name} | HW1: 9 | Total: 88" for name in ("Ada Lin", "Sam Roy", "Eli Oz")), True),
        (
            "a.csv",
            "\n".join(f"Name: {work} | Points: 10" for work in ("Final Exam", "Lab Report", "Term Paper")),
            False,
        ),
        ("a.csv", "\n".join(f"Name: {name} | Office: 12" for name in ("Ada Lin", "Sam Roy", "Eli Oz")), False),
    ],
)
def test_what_its_contents_give_away(name, text, secret):
    assert bool(hold_by_wording(PurePath(name), text.splitlines())) is secret


def test_a_reader_that_takes_too_much_memory_fails_alone(deskmate):
    deskmate.install_plugin(
        "greedy",
        "from deskmate.plugin import Reader, hookimpl\n"
        "deskmate_readers = hookimpl(lambda: [Reader(('.big',), lambda data: [bytearray(5 * 2**30)])])",
    )
    result = deskmate.run(
        "add", deskmate.write("a.big", "x"), deskmate.write("b.txt", "Hello."), "--course=c", "--json"
    )
    assert "a.big was not added: reading it takes more than 4 GB of memory" in result.stderr
    assert [row["document"] for row in json.loads(result.stdout)] == ["b.txt"]
