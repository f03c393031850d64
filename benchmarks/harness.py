"""Runs the deskmate command on a scratch home."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").split("\n") if line]


def write_lines(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))


def deskmate(home, *words):
    environment = {**os.environ, "DESKMATE_HOME": str(home), "DESKMATE_DATABASE_URL": ""}
    command = [sys.executable, "-m", "deskmate", *map(str, words)]
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout


def ask(home, questions, *options):
    with tempfile.NamedTemporaryFile(suffix=".jsonl") as batch:
        write_lines(batch.name, ({key: row[key] for key in ("id", "course", "question")} for row in questions))
        return [json.loads(line) for line in deskmate(home, "ask", "--batch", batch.name, *options).split("\n") if line]
