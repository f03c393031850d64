"""500 questions to a gateway and two workers, while a worker, an engine, the gateway and Postgres are killed.

Meanwhile a file is uploaded to a disk that is nearly full, the disk fills up during another, and a third is cut
short as it is downloaded. It needs root, to give Postgres a small disk of its own.
"""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

import psutil
import psycopg

from delivery import ASKED, LoopbackSlack
from deskmate.db.pool import fetch_one, open_pool
from deskmate.settings import Settings
from harness import deskmate

QUESTIONS, CHANNELS = 500, 50
COUNTS = """SELECT (SELECT count(*) FROM questions) AS questions, (SELECT count(total_s) FROM answers) AS answers,
                   (SELECT count(*) FROM ratings) AS ratings, (SELECT count(*) FROM documents) AS documents,
                   (SELECT count(*) FROM procrastinate_jobs WHERE status = 'failed') AS failed_jobs"""


class Installation:
    def __init__(self, home, slack):
        self.home, self.slack, self.processes = home, slack, {}
        self.environment = {**os.environ, **slack.variables, "DESKMATE_HOME": str(home), "DESKMATE_DATABASE_URL": ""}
        self.environment |= {
            "DESKMATE_MIN_FREE_MB": "100",
            "DESKMATE_PORT": "0",
            "DESKMATE_THREADS": "1",
            "DISCORD_TOKEN": "",
        }

    def start(self, name, role):
        self.processes[name] = subprocess.Popen(
            [sys.executable, "-m", "deskmate", "up", "--role", role], env=self.environment
        )

    def kill_worker(self):
        self.processes["first"].kill()

    def kill_engine(self):
        for child in psutil.Process(self.processes["second"].pid).children():
            if "deskmate.inference.engine.child" in child.cmdline():
                child.kill()

    def kill_gateway(self):
        """It is started again, as systemd or Docker would."""
        self.processes["gateway"].kill()
        self.start("gateway", "gateway")

    def kill_postgres(self):
        server = psutil.Process(int((self.home / "postgres/postmaster.pid").read_text().split()[0]))
        for process in (server, *server.children()):
            with suppress(psutil.NoSuchProcess):
                process.kill()

    async def told_of(self, name, data, meanwhile=None):
        """What the instructor is told of an upload."""
        before = len(self.slack.posts)
        await self.slack.say("", "DU0", "U0", files=[(name, data)])
        if meanwhile:
            await meanwhile()
        async with asyncio.timeout(400):
            while not (told := [post["text"] for post in self.slack.posts[before:] if name in post["text"]]):
                await asyncio.sleep(0.5)
        return told[0][:160]

    async def upload_to_a_nearly_full_disk(self):
        with (filler := self.home / "filler").open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(self.home).free - 90 * 10**6)
        told = await self.told_of("full.txt", b"The lab is in Room 12.")
        filler.unlink()
        return told

    async def upload_as_the_disk_fills(self):
        async def fill():
            with (filler := self.home / "filler").open("wb", buffering=0) as file, suppress(OSError):
                while True:
                    file.write(bytes(2**20))
            await asyncio.sleep(15)
            filler.unlink()

        return await self.told_of("during.txt", b"The review session is in Room 7.", fill)

    async def upload_cut_short(self):
        self.slack.cut_downloads = 1
        return await self.told_of("cut.txt", b"The trip is on May 4. " * 2000)


async def counts(pool):
    while True:
        with suppress(psycopg.OperationalError):
            async with pool.connection() as connection:
                return await fetch_one(connection, COUNTS)


async def main(home):
    deskmate(home, "add", files("deskmate.example").joinpath("syllabus.md"), "--course", "weather")
    code = deskmate(home, "staff", "invite").partition("/deskmate ")[2].split()[:2]
    async with LoopbackSlack() as slack, open_pool(Settings(home=home)) as pool:
        bot, start, asked, rated, uploads = Installation(home, slack), time.monotonic(), [], [], {}
        faults = {60: bot.kill_engine, 150: bot.kill_gateway, 250: bot.kill_postgres, 400: bot.kill_worker}
        troubled = {20: bot.upload_to_a_nearly_full_disk, 100: bot.upload_cut_short, 330: bot.upload_as_the_disk_fills}
        try:
            for name, role in (("gateway", "gateway"), ("first", "answers"), ("second", "answers")):
                bot.start(name, role)
            while slack.socket is None:
                await asyncio.sleep(0.2)
            await slack.command(" ".join(code), "DU0", "U0")
            for number in range(QUESTIONS):
                while (await counts(pool))["answers"] < number - 40 and time.monotonic() - start < 900:
                    await asyncio.sleep(0.3)
                asked.append(
                    await slack.say(f"<@UBOT> {ASKED[number % 6]}", f"C{number % CHANNELS}", f"U{1 + number % 250}")
                )
                if number + 1 in faults:  # Each is stored just before a fault.
                    while not (slack.finished() and await slack.react(slack.finished()[0], "+1", f"U{number}")):
                        await asyncio.sleep(0.5)
                    rated.append(number)
                if upload := troubled.get(number):
                    uploads[upload.__name__] = asyncio.create_task(upload())
                faults.get(number, lambda: None)()
            while time.monotonic() - start < 900:
                replies = Counter(post.get("thread_ts") for post in slack.posts)
                if (await counts(pool))["answers"] >= QUESTIONS and all(replies[message["ts"]] for message in asked):
                    break
                await asyncio.sleep(1)
            report = {
                "replies_to_a_question": Counter(replies[message["ts"]] for message in asked),
                "rated": len(rated),
            }
            report |= {name: await task for name, task in uploads.items()}
            print(json.dumps({**report, **await counts(pool), "seconds": round(time.monotonic() - start)}))
        finally:
            for process in bot.processes.values():
                process.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=900m", "tmpfs", folder], check=True)
        try:
            asyncio.run(main(Path(folder)))
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)
