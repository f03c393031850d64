"""The SyllabusQA files, and a deskmate home that holds its syllabi."""

import argparse
import json
import random
from pathlib import Path

from harness import deskmate


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="SyllabusQA: train.jsonl, val.jsonl, documents/ and word/")
    parser.add_argument("--home", type=Path, required=True, help="a scratch DESKMATE_HOME, reused between runs")
    parser.add_argument("--scorer", required=True, help="score_answers.py")
    return parser


def generation_sample(questions):
    """All yes/no questions and 200 others, in a fixed random order."""
    chance = random.Random(0)
    sample = [row for row in questions if row["type"] == "yes/no"]
    sample += chance.sample([row for row in questions if row["type"] != "yes/no"], 200)
    chance.shuffle(sample)
    return sample


def first_course(questions):
    return [row for row in questions if row["course"] == questions[0]["course"]]


def in_word(questions):
    """The same questions, put to the courses that hold the Word copies."""
    return [{**question, "course": f"{question['course']}.docx"} for question in questions]


def syllabi(data, questions):
    courses = dict.fromkeys(question["course"] for question in questions)
    return {
        course: data / "word" / course if course.endswith(".docx") else data / "documents" / f"{course}.pdf"
        for course in courses
    }


def add_syllabi(data, home, questions):
    present = {document["course"] for document in json.loads(deskmate(home, "docs", "--json"))}
    for course, path in syllabi(data, questions).items():
        if course not in present:
            deskmate(home, "add", path, "--course", course)
