"""The SyllabusQA files, and a deskmate home that holds its syllabi."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="SyllabusQA: train.jsonl, val.jsonl and documents/")
    parser.add_argument("--home", type=Path, required=True, help="a scratch DESKMATE_HOME, reused between runs")
    parser.add_argument("--scorer", required=True, help="score_answers.py")
    return parser


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").split("\n") if line]


def write_lines(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))


def deskmate(home, *words):
    environment = {**os.environ, "DESKMATE_HOME": str(home), "DESKMATE_DATABASE_URL": ""}
    command = [sys.executable, "-m", "deskmate", *map(str, words)]
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout


def syllabi(data, questions):
    return {question["course"]: data / "documents" / f"{question['course']}.pdf" for question in questions}


def add_syllabi(data, home, questions):
    present = {document["course"] for document in json.loads(deskmate(home, "docs", "--json"))}
    for course, path in syllabi(data, questions).items():
        if course not in present:
            deskmate(home, "add", path, "--course", course)


def ask(home, questions, *options):
    with tempfile.NamedTemporaryFile(suffix=".jsonl") as batch:
        write_lines(batch.name, ({key: row[key] for key in ("id", "course", "question")} for row in questions))
        return [json.loads(line) for line in deskmate(home, "ask", "--batch", batch.name, *options).split("\n") if line]
