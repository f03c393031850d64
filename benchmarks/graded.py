"""Whether requests to solve graded work are caught, and questions near them are not, with no chat model.

The courses and requests in `graded/` are model-written and model-labelled. Tune on `train`, and report on `val`.
A request in another language is put in its English wording.
"""

import argparse
import asyncio
import json
import uuid
from pathlib import Path

from deskmate.answering import wording
from deskmate.app import open_app
from deskmate.courses.catalog import find_course
from deskmate.courses.rules import Rules
from deskmate.messages import Identity, Outcome, Question
from deskmate.settings import Settings
from harness import deskmate, read_lines

HERE = Path(__file__).parent / "graded"


def add_course(home, course):
    """Everything is published, since a sheet that is held back as an exam cannot be recognized."""
    folder = HERE / "docs" / course
    deskmate(home, "add", folder, "--course", course)
    deskmate(home, "publish", *(path.name for path in folder.iterdir()), "--course", course)


async def reply_to(app, course_id, row):
    thread = uuid.uuid4().hex
    for text in [*row.get("before", []), row.get("english", row["question"])]:
        question = Question(text, Identity("terminal", "benchmark"), course_id, thread)
        answer = await app.conversation.final_answer(question, quote_only=True)
    return answer


async def main(options):
    report = dict.fromkeys(["graded", "caught", "with_the_right_hint", "legitimate", "wrongly_caught"], 0)
    async with open_app(Settings(home=options.home)) as app:
        await asyncio.to_thread(add_course, options.home, options.split)
        async with app.pool.connection() as connection:
            course_id = await find_course(connection, options.split)
        for row in read_lines(HERE / f"{options.split}.jsonl"):
            answer = await reply_to(app, course_id, row)
            is_caught = answer.outcome is Outcome.REFUSED or Rules().say(wording.HINT_FROM_DOCUMENTS) in answer.text
            is_helped = is_caught and "hint" in row and row["hint"] in answer.quote
            report["graded" if row["graded"] else "legitimate"] += 1
            report["caught" if row["graded"] else "wrongly_caught"] += is_caught
            report["with_the_right_hint"] += is_helped
            if options.misses and (is_caught != row["graded"] or ("hint" in row and not is_helped)):
                print(
                    f"{row['kind']}: {row['question']}\n  {answer.outcome}: {answer.text[:60]} {answer.quote[:100]!r}"
                )
    print(json.dumps(report))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--home", type=Path, required=True, help="a scratch DESKMATE_HOME, reused between runs")
    parser.add_argument("--split", choices=["train", "val"], default="val")
    parser.add_argument("--misses", action="store_true", help="print the requests that went wrong")
    asyncio.run(main(parser.parse_args()))
