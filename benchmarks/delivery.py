"""200 questions from 50 people to `deskmate up`, through resends, 429s, lost replies, dropped sockets and three kills.

Slack is the tests' loopback one, which enforces sizes and rates and notes each ping.
"""

import argparse
import asyncio
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from importlib.resources import files
from pathlib import Path

from harness import deskmate

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from loopback_slack import LoopbackSlack, text_of

QUESTIONS, PEOPLE, CHANNELS = 200, 50, 4
KILLS, DROPS = (45, 100, 160), (20, 75, 130, 185)
ASKED = [
    "When is the first midterm?",
    "When is the final exam? <!channel>",
    "Where are office hours?",
    "What is the late policy? @everyone",
    "Which textbook do we use?",
    "How much is the final exam worth?",
    "Is there a parking fee?",
    "Who should I tell if I will miss the fire drill?",
]
PINGING = "# Fire drill\n\nIf you will miss the fire drill, tell <!channel>, <@U1> or @everyone.\n"


class Bot:
    def __init__(self, home, slack):
        self._slack = slack
        self._environment = {**os.environ, **slack.variables, "DESKMATE_HOME": str(home), "DESKMATE_DATABASE_URL": ""}
        self._environment["DISCORD_TOKEN"] = ""

    def start(self):
        self.process = subprocess.Popen([sys.executable, "-m", "deskmate", "up"], env=self._environment)

    async def connected(self):
        while self._slack.socket is None or self._slack.socket.closed:
            await asyncio.sleep(0.1)

    async def kill_and_restart(self):
        """It stays down for a while, in which Slack keeps no event for it."""
        self.process.kill()
        await asyncio.sleep(3)
        self.start()


async def rush(slack, bot, chance):
    asked, pending = [], []
    for number in range(QUESTIONS):
        user, text = f"U{number % PEOPLE}", chance.choice(ASKED)
        channel = f"D{user}" if chance.random() < 0.2 else f"C{chance.randrange(CHANNELS)}"
        slack.faults += chance.choices([None, "429", "lost"], [90, 5, 5])
        asked.append(asyncio.create_task(slack.say(f"<@UBOT> {text}", channel, user)))
        if chance.random() < 0.2 and (done := [task.result() for task in asked if task.done()]):
            pending.append(asyncio.create_task(slack.announce(chance.choice(done))))
        if number in KILLS:
            pending.append(asyncio.create_task(bot.kill_and_restart()))
        if number in DROPS:
            await slack.drop_socket()
        await asyncio.sleep(chance.uniform(0, 1.2))
    await asyncio.gather(*pending)
    return await asyncio.gather(*asked)


def answered(question):
    return question["ts"] if question["channel"].startswith("C") else question["channel"]


async def main(home):
    (home / "drill.txt").write_text(PINGING)
    deskmate(home, "add", files("deskmate.example") / "syllabus.md", home / "drill.txt", "--course", "weather")
    async with LoopbackSlack() as slack:
        bot = Bot(home, slack)
        bot.start()
        try:
            await bot.connected()
            await slack.say("help", "DWARM", "UWARM")
            while not slack.posts:
                await asyncio.sleep(0.1)
            questions = await rush(slack, bot, random.Random(0))
            deadline = time.monotonic() + 900
            while len(slack.finished()) < QUESTIONS and time.monotonic() < deadline:
                await asyncio.sleep(1)
            await asyncio.sleep(30)  # For a second answer to show itself.
        finally:
            bot.process.terminate()
            await asyncio.to_thread(bot.process.wait)
    posts = [post for post in slack.posts if post["channel"] != "DWARM"]
    wanted = Counter(map(answered, questions))
    finished, posted = (Counter(p.get("thread_ts") or p["channel"] for p in some) for some in (slack.finished(), posts))
    waits = [float(post["ts"]) - float(post["thread_ts"]) for post in posts if post.get("thread_ts")]
    report = {
        "questions": len(questions),
        "lost": (wanted - finished).total(),
        "answered_twice": (posted - wanted).total(),
        "limits_broken_or_pings": slack.violations,
        "calls_over_a_rate": slack.throttled,
        "answers_quoting_a_ping": sum(bool(re.search(r"<\u200b!channel", text_of(post))) for post in posts),
        "in_one_post": sum(len(post["versions"]) == 1 for post in posts),
        "median_seconds_to_the_first_post": round(statistics.median(waits), 1),
    }
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder)))
