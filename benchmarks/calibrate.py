"""Fits the intent and confidence weights on the training split, and writes calibration.json.

Run it after any change to splitting, search or the confidence features.
"""

import asyncio
import json
import re
import runpy
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

import syllabusqa
from deskmate.app import open_app
from deskmate.conversation.confidence import features
from deskmate.conversation.intent import intent_features
from deskmate.courses.catalog import find_course
from deskmate.messages import Audience
from deskmate.settings import Settings

HERE = Path(__file__).parent
TARGET = HERE.parent / "bot/deskmate/conversation/calibration.json"
WRITTEN_WEIGHT = 6  # Of one of our messages against a SyllabusQA question, of which there are far more.


def written_messages():
    for line in (HERE / "intents.txt").read_text("utf-8").splitlines():
        if heading := re.fullmatch(r"\[(\w+)\]", line):
            intent = heading[1]
        elif line and not line.startswith("#"):
            yield from ((text, intent) for text in line.split(" | "))


def rows_of(model):
    return np.column_stack([model.coef_, model.intercept_]).round(4).tolist()


async def fit_intent(app, questions):
    written = list(written_messages())
    texts, labels = zip(*written, *((question["question"], "course") for question in questions), strict=True)
    vectors = await asyncio.gather(*map(app.encoders.embed_question, texts))
    weights = [WRITTEN_WEIGHT] * len(written) + [1] * len(questions)
    model = LogisticRegression(C=60, max_iter=3000).fit(list(map(intent_features, texts, vectors)), labels, weights)
    return dict(zip(model.classes_, rows_of(model), strict=True))


async def fit_confidence(app, questions, holds_span):
    """A quote is right if it holds an annotated span. For an unanswerable question none is."""
    rows, labels = [], []
    for question in (question for question in questions if question["spans"] or not question["answerable"]):
        async with app.pool.connection() as connection:
            course_id = await find_course(connection, question["course"])
        hits = await app.search.find(course_id, Audience.STUDENTS, question["question"])
        rows.append(features(question["question"], hits))
        labels.append(holds_span(hits[0].source.text, question["spans"]))
    [right] = rows_of(LogisticRegression(max_iter=3000).fit(rows, labels))
    return {"right": right, "wrong": [0] * len(right)}


async def main(options):
    questions = syllabusqa.read_lines(options.data / "train.jsonl")
    syllabusqa.add_syllabi(options.data, options.home, questions)
    async with open_app(Settings(home=options.home)) as app:
        weights = {
            "confidence": await fit_confidence(app, questions, runpy.run_path(options.scorer)["holds_span"]),
            "intent": await fit_intent(app, questions),
        }
    TARGET.write_text(json.dumps(weights, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    asyncio.run(main(syllabusqa.arguments(__doc__).parse_args()))
