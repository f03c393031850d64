"""One val course's questions in file order, one at a time and all at once, beside the stock recipe.

The rush goes to a new `deskmate up` with an empty cache, through the tests' loopback Slack, with shedding off.
Its memory is sampled once a second.
"""

import asyncio
import json
import os
import statistics
import tempfile
import time
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import psutil

import syllabusqa
from delivery import Bot, LoopbackSlack
from deskmate.answering.prefetch import warm
from deskmate.app import open_app
from deskmate.courses.catalog import find_course
from deskmate.db.pool import fetch_one, open_pool
from deskmate.inference.chat_model import ChatModel
from deskmate.messages import Identity, Question
from deskmate.settings import Settings
from harness import read_lines
from stock import Stock

AROUND_RESTART = 5


async def generated(app, questions, count):
    """Asks until the model has run for `count`. Gives those, their timings, and how many were asked."""
    course_id = await app.pool.run(find_course, questions[0]["course"])
    found = []
    for asked, row in enumerate(questions, 1):
        question = Question(row["question"], Identity("terminal", "student"), course_id, uuid.uuid4().hex)
        if (timings := (await app.conversation.final_answer(question)).timings).first_token_s:
            found.append((row, vars(timings)))
        if len(found) == count or asked == len(questions):
            return *zip(*found, strict=True), asked


async def one_at_a_time(home, questions, count):
    """Gives the questions for which the model ran with their timings, and prints the figures of a restart.

    After those questions the bot reads ahead, as it does when idle. The next few are then asked before a restart and
    again after it. They leave no passages on disk, so the second time gains nothing from the first.
    """
    async with open_app(Settings(home=home)) as app:
        first_start = await seconds_to_start(app)
        rows, timings, asked = await generated(app, questions[:-AROUND_RESTART], count)
        await warm(app.conversation, app.registry)
        app.engine.totals.clear()
        later, before, _ = await generated(app, questions[asked:], min(count, AROUND_RESTART))
        read = [app.engine.totals["prompt_tokens"] - app.engine.totals["reused_tokens"]]
    async with open_app(Settings(home=home)) as app:
        restart = await seconds_to_start(app)
        app.engine.totals.clear()
        _, after, _ = await generated(app, later, len(later))
        read.append(app.engine.totals["prompt_tokens"] - app.engine.totals["reused_tokens"])
    before, after = ([round(row["total_s"], 2) for row in side] for side in (before, after))
    figures = {"first_start_s": first_start, "restart_s": restart, "before_s": before, "after_s": after}
    figures |= {"times_as_long": round(sum(after) / sum(before), 2), "tokens_read_before_and_after": read}
    figures["states_mb"] = sum(file.stat().st_size for file in app.settings.states.glob("*.state")) // 10**6
    print(json.dumps({"generated_share": round(len(rows) / asked, 2), "restart": figures}), flush=True)
    return rows, timings


async def seconds_to_start(app):
    start = time.perf_counter()
    await app.conversation.warm_up()
    return round(time.perf_counter() - start, 1)


def memory_mb(home, bot):
    """Of the bot, its children and Postgres. On Linux, a page that several of them share is counted once."""
    pids = [bot.process.pid, *(int(file.read_text().split()[0]) for file in home.rglob("postmaster.pid"))]
    total = 0
    for process in {one for pid in pids for one in (psutil.Process(pid), *psutil.Process(pid).children(True))}:
        with suppress(psutil.NoSuchProcess):
            memory = process.memory_full_info()
            total += getattr(memory, "pss", memory.rss)
    return total // 10**6


async def all_at_once(home, questions):
    os.environ["DESKMATE_MAX_WAIT_SECONDS"] = "9999"
    memory = []
    async with LoopbackSlack() as slack, open_pool(Settings(home=home)) as pool:

        async def after(count):
            query = """SELECT count(total_s) AS answered, count(first_token_s) AS generated,
                              max(asked_at + total_s * interval '1 s') AS last_answer,
                              (SELECT max(created_at) FROM outbox) AS last_quote
                       FROM answers JOIN questions ON questions.id = question_id"""
            while True:
                if bot.process.poll() is not None:
                    raise SystemExit("The bot stopped before it had answered.")
                memory.append(memory_mb(home, bot))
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
    print(json.dumps({"generated_in_rush": state["generated"] - 1, "peak_memory_mb": max(memory)}), flush=True)
    return {name: (state[name] - start).total_seconds() for name in ("last_quote", "last_answer")}


def main(options, homes):
    questions = syllabusqa.first_course(read_lines(options.data / "val.jsonl"))
    for home in homes:
        syllabusqa.add_syllabi(options.data, home, questions)
    questions, ours = asyncio.run(one_at_a_time(homes[0], questions, options.questions))
    rush = asyncio.run(all_at_once(homes[1], questions))
    medians = {key: statistics.median(row[key] for row in ours) for key in ("first_token_s", "total_s")}
    print(json.dumps({"questions": len(questions), **medians, **rush}), flush=True)

    stock = Stock().add_pdfs(syllabusqa.syllabi(options.data, questions))
    gguf = asyncio.run(ChatModel.named(Settings().model, Settings().cache).fetch())
    theirs = [stock.answer(question, gguf)["timings"] for question in questions]
    baseline = {key: statistics.median(row[key] for row in theirs) for key in medians}
    baseline |= dict.fromkeys(rush, sum(row["total_s"] for row in theirs))
    for key, seconds in (medians | rush).items():
        figures = {"deskmate": seconds, "stock": baseline[key], "times_sooner": baseline[key] / seconds}
        print(json.dumps({key: {name: round(value, 2) for name, value in figures.items()}}))


if __name__ == "__main__":
    parser = syllabusqa.arguments(__doc__)
    parser.add_argument("--questions", type=int, default=30, help="for how many the model is to run")
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        main(parser.parse_args(), [Path(first), Path(second)])
