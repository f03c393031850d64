"""Runs the deskmate command on a scratch home."""

import json
import os
import runpy
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").split("\n") if line]


def write_lines(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))


def load_scorer(path):
    """A scorer's functions by name. The scorers import each other, so their folder goes on the path."""
    sys.path.append(str(Path(path).parent))
    return runpy.run_path(str(path))


def deskmate(home, *words):
    environment = {**os.environ, "DESKMATE_HOME": str(home), "DESKMATE_DATABASE_URL": ""}
    command = [sys.executable, "-m", "deskmate", *map(str, words)]
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout


def given_lines(home, rows, *words):
    """Runs a command whose last word is a file of those rows, and gives the lines that it prints."""
    with tempfile.NamedTemporaryFile(suffix=".jsonl") as file:
        write_lines(file.name, rows)
        return [json.loads(line) for line in deskmate(home, *words, file.name).split("\n") if line]


def ask(home, questions, *options):
    rows = ({key: row[key] for key in ("id", "course", "question")} for row in questions)
    return given_lines(home, rows, "ask", *options, "--batch")


def import_lessons(home, rows):
    given_lines(home, rows, "feedback", "import", "--json")


@contextmanager
def served(home, model):
    """Whatever the gate made of it."""
    deskmate(home, "models", "promote", model["id"], "--force")
    try:
        yield
    finally:
        deskmate(home, "models", "rollback")
