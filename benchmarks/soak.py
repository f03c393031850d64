"""A thousand questions, with the memory after each hundred. Then a hundred more, while the engine is killed."""

import asyncio
import json
import os
import signal
from contextlib import suppress

import psutil

import syllabusqa
from deskmate.app import open_app
from deskmate.courses.catalog import real_courses
from deskmate.messages import Identity, Question
from deskmate.settings import Settings
from harness import read_lines

QUESTIONS, EACH, KILLS = 1000, 100, 3


async def main(options, questions):
    async with open_app(Settings(home=options.home)) as app:
        async with app.pool.connection() as connection:
            courses = await real_courses(connection)
        free = asyncio.Semaphore(app.settings.slots)

        async def answer(row):
            async with free:
                question = Question(
                    row["question"], Identity("terminal", "soak"), courses[row["course"]], os.urandom(8).hex()
                )
                return await app.conversation.final_answer(question)

        for start in range(0, QUESTIONS, EACH):
            answers = await asyncio.gather(*map(answer, questions[start : start + EACH]))
            megabytes = [psutil.Process(pid).memory_info().rss // 10**6 for pid in (os.getpid(), app.engine.pid)]
            print(
                json.dumps({"questions": start + EACH, "bot_mb": megabytes[0], "engine_mb": megabytes[1]}), flush=True
            )

        asking = asyncio.gather(*map(answer, questions[QUESTIONS - EACH : QUESTIONS]))
        for _ in range(KILLS):
            written = app.engine.totals["written_tokens"]
            while app.engine.totals["written_tokens"] < written + 200 and not asking.done():
                await asyncio.sleep(0.05)
            with suppress(ProcessLookupError):
                os.kill(app.engine.pid, signal.SIGKILL)
        for name, given in (("undisturbed", answers), ("killed", await asking)):
            counts = {
                "finished": sum(a.finished for a in given),
                "generated": sum(bool(a.timings.first_token_s) for a in given),
            }
            print(json.dumps({name: counts | {"with_text": sum(bool(a.text) for a in given)}}))
        print(json.dumps({"restarts": app.engine.totals["restarts"]}))


if __name__ == "__main__":
    options = syllabusqa.arguments(__doc__).parse_args()
    questions = read_lines(options.data / "train.jsonl")[:QUESTIONS]
    syllabusqa.add_syllabi(options.data, options.home, questions)
    asyncio.run(main(options, questions))
