"""Tunes the retriever on ratings that are simulated from train's spans, and scores its quotes on val."""

import asyncio
import functools
import json
import random
import runpy
import uuid

import syllabusqa
from deskmate.answering.dry_run import DryRun
from deskmate.app import open_app
from deskmate.courses.catalog import real_courses
from deskmate.inference.encoders import Encoder
from deskmate.learning.jobs import JobRunner
from deskmate.learning.stages import Stage
from deskmate.learning.training_run import train
from deskmate.messages import Identity, Question, answer_json
from deskmate.settings import Settings
from harness import import_lessons, read_lines, served

SHOWN = ("evidence@500", "evidence@2000", "right", "precision", "declined")
# Each round puts the same texts to the pretrained encoders.
Encoder._run = functools.cache(Encoder._run)


async def quotes(app, questions):
    async with app.pool.connection() as connection:
        courses, free = await real_courses(connection), asyncio.Semaphore(3)

    async def ask(row):
        async with free:
            question = Question(row["question"], Identity("terminal", "val"), courses[row["course"]], uuid.uuid4().hex)
            return answer_json(await app.conversation.final_answer(question, quote_only=True), row["id"])

    return await asyncio.gather(*map(ask, questions))


async def main(options):
    score = runpy.run_path(options.scorer)["score"]
    rated, val = (read_lines(options.data / f"{split}.jsonl") for split in ("train", "val"))
    syllabusqa.add_syllabi(options.data, options.home, [*rated, *val])
    val = [row for row in val if row["spans"] or not row["answerable"]]
    # Staff answer with the annotator's span.
    rated = [{**row, "answer": " ".join(row["spans"]), "rating": "up"} for row in rated if row["spans"]]
    random.Random(0).shuffle(rated)
    async with open_app(Settings(home=options.home)) as app:

        async def report(count):
            scores = score(val, await quotes(app, val))
            print(json.dumps({"ratings": count} | {name: scores[name] for name in SHOWN}), flush=True)

        await report(0)
        for count in options.ratings:
            import_lessons(options.home, rated[:count])
            runner = JobRunner(app.pool, app.registry, app.engine, app.settings, None, 0, None)
            [result] = [one async for one in train(runner, DryRun(app.conversation), [Stage.RETRIEVER], gates=False)]
            with served(options.home, vars(result.model)):
                await report(count)


if __name__ == "__main__":
    parser = syllabusqa.arguments(__doc__)
    parser.add_argument("--ratings", nargs="+", type=int, default=[100, 300, 1000])
    asyncio.run(main(parser.parse_args()))
