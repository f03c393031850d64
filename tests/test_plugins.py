import shutil
import subprocess
import sys
from pathlib import Path

from conftest import Command
from samples import word

READERS = """
import os
from deskmate.plugin import Block, Reader, decode, hookimpl

@hookimpl
def deskmate_readers():
    return [
        Reader((".log",), lambda data: [Block(decode(data), "entry 1")]),
        Reader((".crash",), lambda data: os._exit(1)),
    ]
"""


def test_an_outside_plugin_reads_a_format_and_a_broken_one_is_named(deskmate):
    deskmate.install_plugin("good", READERS)
    deskmate.install_plugin("bad", "raise RuntimeError('no licence file')")
    assert deskmate.json("plugins") == [
        {"name": "bad", "reads": [], "indexes": [], "error": "RuntimeError: no licence file"},
        {"name": "faiss", "reads": [], "indexes": ["lsh", "pq"], "error": None},
        {"name": "good", "reads": [".log", ".crash"], "indexes": [], "error": None},
        {"name": "word", "reads": [".docx"], "indexes": [], "error": None},
    ]

    files = deskmate.write("a.crash", "x"), deskmate.write("b.log", "The lab is in Room 12.")
    errors = deskmate.run("add", *files, "--course", "c").stderr
    assert "Plugin bad is off" in errors
    assert "a.crash was not added: its reader crashed" in errors
    assert deskmate.json("search", "lab")[0]["location"] == "entry 1"


def test_the_wheel_holds_all_that_it_needs(tmp_path, model_path):
    checkout, site = tmp_path / "checkout", tmp_path / "site"
    shutil.copytree(Path(__file__).parents[1], checkout, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info"))
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site, checkout], check=True
    )
    shutil.rmtree(checkout)
    packaged = {path.relative_to(site).as_posix() for path in site.rglob("*")}
    assert {"deskmate/migrations/0001_spine.sql", "deskmate/prompts/grounded.toml", "deskmate_word"} <= packaged
    source = Path(__file__).parents[1] / "bot"
    assert {path.relative_to(source).as_posix() for path in source.rglob("*.py")} <= packaged

    deskmate = Command(tmp_path, PYTHONPATH=str(site))
    notes = deskmate.write("notes.docx", word(lambda document: document.add_paragraph("The lab is in Room 12.")))
    deskmate("add", notes, "--course", "c")
    assert "Room 12" in deskmate("ask", "Where is the lab?")
    assert "Science Hall 318" in deskmate("chat", "--example", "--quote-only", typed="Where are office hours?\n")
