"""The sets that judge written replies, each in a part to tune on and a part to report on."""

import asyncio
import json
import random
import uuid
from dataclasses import dataclass
from pathlib import Path

import syllabusqa
from deskmate.courses.catalog import real_courses
from deskmate.messages import Identity, Question, answer_json
from harness import deskmate, read_lines

OWN_COURSE = Path(__file__).parent / "courses"
HALVED = ("articles", "stories", "threads", "rules")
REWRITINGS = ("forum", "typos", "learner")
NAMES = ("course", *HALVED, "syllabi", *REWRITINGS, "instructions")
_TUNED_SYLLABI = 12


@dataclass(frozen=True)
class QuestionSet:
    questions: list
    documents: dict
    """For each course, its file or folder."""


def load(data, name, part):
    """`data` holds replies/ and syllabusqa/. The order is fixed and shuffled, so the first few are a fair sample."""
    is_tuning = part == "tune"
    if name == "syllabi":
        questions = read_lines(data / "syllabusqa" / ("train.jsonl" if is_tuning else "val.jsonl"))
        courses = sorted({row["course"] for row in questions})[:: 39 // _TUNED_SYLLABI if is_tuning else 1]
        questions = [row for row in questions if row["course"] in courses]
        random.Random(0).shuffle(questions)
        return QuestionSet(questions, syllabusqa.syllabi(data / "syllabusqa", questions))
    is_own = name in REWRITINGS or (name == "course" and not is_tuning)
    folder = OWN_COURSE if is_own else data / "replies" / name
    if name == "instructions":  # Its documents try to give the model orders.
        folder = OWN_COURSE.with_name(name)
    questions = read_lines(folder / "questions.jsonl")
    if name in REWRITINGS:
        rewritten = {row["id"]: row["question"] for row in read_lines(folder / f"{name}.jsonl")}
        questions = [row | {"question": rewritten[row["id"]]} for row in questions]
    if name in HALVED:
        questions = questions[0 if is_tuning else 1 :: 2]
    return QuestionSet(questions, {path.name: path for path in sorted((folder / "docs").iterdir())})


def add_documents(home, chosen):
    present = {document["course"] for document in json.loads(deskmate(home, "docs", "--json"))}
    for course, path in chosen.documents.items():
        if course not in present:
            deskmate(home, "add", path, "--course", course)


async def answered(app, questions, *, at_once=4, quote_only=False):
    """Yields the answers in order. They are asked as `ask --batch` asks them."""
    async with app.pool.connection() as connection:
        courses = await real_courses(connection)
    free, run, latest = asyncio.Semaphore(at_once), uuid.uuid4().hex, {}

    async def ask(row, thread, previous_turn):
        async with free:
            if previous_turn:
                await previous_turn
            question = Question(row["question"], Identity("terminal", "student"), courses[row["course"]], thread)
            return await app.conversation.final_answer(question, quote_only=quote_only, earlier=row.get("earlier", ()))

    tasks = []
    for row in questions:
        thread = f"{run} {row.get('thread', row['id'])}"
        tasks.append(asyncio.create_task(ask(row, thread, latest.get(thread))))
        latest[thread] = tasks[-1]
    for row, task in zip(questions, tasks, strict=True):
        yield answer_json(await task, row["id"])
