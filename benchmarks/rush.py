"""One val course's questions in file order, one at a time and thirty at once, beside the stock recipe.

The rush goes to a new `deskmate up` with an empty cache, through the tests' loopback Slack, with shedding off.
"""

import asyncio
import json
import os
import statistics
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import syllabusqa
from delivery import Bot, LoopbackSlack
from deskmate.app import open_app
from deskmate.courses.catalog import find_course
from deskmate.db.pool import fetch_one, open_pool
from deskmate.inference.chat_model import ChatModel
from deskmate.messages import Identity, Question
from deskmate.settings import Settings
from harness import read_lines
from stock import Stock

RUSH = 30


async def one_at_a_time(home, questions):
    """Until the model has run for thirty. Gives those with their timings, and their share of all that were asked."""
    generated = []
    async with open_app(Settings(home=home)) as app:
        await app.conversation.warm_up()
        async with app.pool.connection() as connection:
            course_id = await find_course(connection, questions[0]["course"])
        for asked, row in enumerate(questions, 1):
            question = Question(row["question"], Identity("terminal", "student"), course_id, row["id"])
            if (timings := (await app.conversation.final_answer(question)).timings).first_token_s:
                generated.append((row, vars(timings)))
            if len(generated) == RUSH or asked == len(questions):
                return *zip(*generated, strict=True), len(generated) / asked


async def all_at_once(home, questions):
    os.environ["DESKMATE_MAX_WAIT_SECONDS"] = "9999"
    async with LoopbackSlack() as slack, open_pool(Settings(home=home)) as pool:

        async def after(count):
            query = """SELECT count(total_s) AS answered, count(first_token_s) AS generated,
                              max(asked_at + total_s * interval '1 s') AS last_answer,
                              (SELECT max(created_at) FROM outbox) AS last_quote
                       FROM answers JOIN questions ON questions.id = question_id"""
            while True:
                async with pool.connection() as connection:
                    if (state := await fetch_one(connection, query))["answered"] == count:
                        return state
                await asyncio.sleep(1)

        (bot := Bot(home, slack)).start()
        try:
            await bot.connected()
            await slack.say("<@UBOT> Hello there!", "C9", "U99")  # Answered once the models are loaded.
            await after(1)
            start = datetime.now(UTC)
            await asyncio.gather(
                *(slack.say(f"<@UBOT> {row['question']}", f"C{n % 3}", f"U{n}") for n, row in enumerate(questions))
            )
            state = await after(1 + len(questions))
        finally:
            bot.process.terminate()
            await asyncio.to_thread(bot.process.wait)
    return {name: (state[name] - start).total_seconds() for name in ("last_quote", "last_answer")}, state[
        "generated"
    ] - 1


def main(options, homes):
    questions = syllabusqa.first_course(read_lines(options.data / "val.jsonl"))
    for home in homes:
        syllabusqa.add_syllabi(options.data, home, questions)
    questions, ours, share = asyncio.run(one_at_a_time(homes[0], questions))
    rush, generated = asyncio.run(all_at_once(homes[1], questions))
    medians = {key: statistics.median(row[key] for row in ours) for key in ("first_token_s", "total_s")}
    print(
        json.dumps({"generated_share": round(share, 2), "generated_in_rush": generated, **medians, **rush}), flush=True
    )

    stock, gguf = (
        Stock().add_pdfs(syllabusqa.syllabi(options.data, questions)),
        ChatModel.named(Settings().model, Settings().cache).path,
    )
    theirs = [stock.answer(question, gguf)["timings"] for question in questions]
    baseline = {key: statistics.median(row[key] for row in theirs) for key in medians}
    baseline |= dict.fromkeys(rush, sum(row["total_s"] for row in theirs))
    for key, seconds in (medians | rush).items():
        figures = {"deskmate": seconds, "stock": baseline[key], "times_sooner": baseline[key] / seconds}
        print(json.dumps({key: {name: round(value, 2) for name, value in figures.items()}}))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        main(syllabusqa.arguments(__doc__).parse_args(), [Path(first), Path(second)])
