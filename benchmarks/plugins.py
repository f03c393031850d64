"""With every bundled plugin on: which tool answers model-labelled requests, and the scores on SyllabusQA val."""

import asyncio
import json
import runpy
import tempfile
from collections import Counter
from pathlib import Path

import syllabusqa
from deskmate.app import open_app
from deskmate.courses.catalog import find_course
from deskmate.extensions.switches import switch
from deskmate.plugin import Person
from deskmate.settings import Settings
from deskmate.testing import Bot
from harness import ask, read_lines

PLUGINS = ("calculator", "calendar", "digest", "sync")


def chosen_tools(home):
    labelled = [
        line.split("\t") for line in (Path(__file__).parent / "messages/tools.val.tsv").read_text().splitlines()
    ]
    bot = Bot(Settings(home=home))
    for plugin in PLUGINS:
        bot.switch_on(plugin)
    bot.command("deadlines", "instructor")
    bot.command("deadlines confirm all", "instructor")
    right = Counter()
    for label, text in labelled:
        chosen = next((source.location for source in bot.ask(text).sources if source.document in PLUGINS), "none")
        right[label] += chosen == label
        if chosen != label:
            print(f"{chosen}, not {label}: {text}")
    bot.close()
    return {label: f"{right[label]} of {count}" for label, count in Counter(label for label, _ in labelled).items()}


async def switch_all(home, courses, is_on):
    async with open_app(Settings(home=home)) as app:
        for course in courses:
            async with app.pool.connection() as connection:
                course_id = await find_course(connection, course)
                for plugin in PLUGINS:
                    await switch(connection, course_id, plugin, is_on=is_on)
            if found := await app.extensions.command(course_id, "deadlines"):
                words = ""
                while "1. " in await app.extensions.run_command(
                    course_id, found, Person("terminal:staff", True), words
                ):
                    words = "confirm all"


def main(options):
    with tempfile.TemporaryDirectory() as home:
        print(json.dumps(chosen_tools(Path(home))), flush=True)
    score, val = runpy.run_path(options.scorer)["score"], read_lines(options.data / "val.jsonl")
    syllabusqa.add_syllabi(options.data, options.home, val)
    courses = {row["course"] for row in val}
    asyncio.run(switch_all(options.home, courses, True))
    answers = ask(options.home, val, "--quote-only", "--parallel", 3)
    asyncio.run(switch_all(options.home, courses, False))
    # Search gives the same each time, so only those that a tool took need asking again.
    taken = [row for row, answer in zip(val, answers, strict=True) if any("plugin" in note for note in answer["notes"])]
    plain = [*answers, *ask(options.home, taken, "--quote-only")]
    print(
        json.dumps(
            {"taken_by_a_tool": [row["question"] for row in taken], "on": score(val, answers), "off": score(val, plain)}
        )
    )


if __name__ == "__main__":
    main(syllabusqa.arguments(__doc__).parse_args())
