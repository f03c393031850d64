import asyncio
import os
import re
import shutil
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from chats import discord_chat, slack_chat
from conftest import SYLLABUS, Command, add, eventually
from deskmate.messages import Outcome
from deskmate.plugin import Adapter, Check, Job, chat_model, retriever
from deskmate.plugin import Command as PluginCommand
from deskmate.plugins import loading
from deskmate.plugins.jobs import defer_due_jobs
from deskmate.schedule import Schedule
from samples import word

READERS = """
import os
from deskmate.plugin import Block, Reader, decode, hookimpl

@hookimpl
def deskmate_readers():
    return [
        Reader((".log",), lambda data: [Block(decode(data), "entry 1")]),
        Reader((".crash",), lambda data: os._exit(1)),
    ]
"""


def test_an_outside_plugin_reads_a_format_and_a_broken_one_is_named(deskmate):
    deskmate.install_plugin("good", READERS)
    deskmate.install_plugin("bad", "raise RuntimeError('no licence file')")
    found = {row["name"]: (row["reads"], row["indexes"], row["error"]) for row in deskmate.json("plugins")}
    assert found["bad"] == ([], [], "RuntimeError: no licence file")
    assert (found["good"], found["faiss"]) == (([".log", ".crash"], [], None), ([], ["lsh", "pq"], None))

    files = deskmate.write("a.crash", "x"), deskmate.write("b.log", "The lab is in Room 12.")
    errors = deskmate.run("add", *files, "--course", "c").stderr
    assert "Plugin bad is off" in errors
    assert "a.crash was not added: its reader crashed" in errors
    assert deskmate.json("search", "lab")[0]["location"] == "entry 1"


def test_a_new_plugin_installs_from_outside_and_passes_its_own_test(deskmate):
    deskmate("plugins", "new", "help-desk")
    folder, site = deskmate.folder / "deskmate-help-desk", deskmate.folder / "site"
    assert "exists already" in deskmate.fails("plugins", "new", "help-desk")
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--target", site, folder], check=True)
    deskmate.variables["PYTHONPATH"] = str(site)
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=folder, env={**os.environ, **deskmate.variables}, check=True
    )

    deskmate("add", deskmate.write("syllabus.md", SYLLABUS), "--course", "weather")
    assert "No plugin that is on" in deskmate.fails("run", "line")
    deskmate("plugins", "on", "help_desk")
    assert "give a whole number" in deskmate.fails("plugins", "set", "help_desk", "minutes-each", "soon")
    shown = deskmate("chat", "--quote-only", typed="/line loops\nHow many people are waiting in line?\n")
    assert "as one of 1" in shown and "The wait is about 5 minutes." in shown
    deskmate("run", "clear", "--job")
    answer = deskmate.json("ask", "How long is the line now?", "--quote-only")
    assert [(s["document"], s["text"], s["cited"]) for s in answer["sources"]] == [
        ("help_desk", "The wait is about 0 minutes.", True)
    ]


def test_the_tutorials_example_works(install, bot):
    [code, test] = re.findall(r"(?s)```python\n(.*?)```", (Path(__file__).parents[1] / "docs/plugins.md").read_text())[
        :2
    ]
    install("glossary", code)
    exec(test, names := {})
    names["test_glossary"](bot)


@pytest.mark.parametrize("open_chat", [slack_chat, discord_chat], ids=["slack", "discord"])
async def test_a_command_is_written_once_and_its_faults_stay_its_own(install, open_chat, settings, caplog):
    erased = []

    async def note(context, words):
        context.storage_of(context.asker.id)["note"] = words
        await asyncio.sleep(2.5)
        context.send(f"Noted <!channel> @everyone {words}")
        return f"{context.search('vault code')[0].document} {context.asker.is_staff}"

    def late(context, words):
        time.sleep(0.5)
        context.send("Too late")

    commands = [PluginCommand("note", "", note), PluginCommand("hang", "", late, seconds=0.1)]
    commands += [
        PluginCommand("crash", "", lambda _, words: int(words)),
        PluginCommand("secret", "", note, for_staff=True),
    ]
    install(commands=commands, erasures=[lambda context, person: erased.append(person)])
    async with open_chat(settings) as chat:
        await add(chat.app, "weather", "syllabus.md", SYLLABUS)
        await add(chat.app, "weather", "key.md", "The vault code is 1234.", "staff")
        await chat.enlist("weather")
        assert "no such command" in await chat.command("ann", "qa", "note x")
        assert "Only staff" in await chat.command("ann", "qa", "plugins on mine")
        assert "mine: on" in await chat.command("prof", None, "plugins on mine")
        if open_chat is slack_chat:  # simcord stops the clock of a command.
            assert "more than 0.1 seconds" in await chat.command("ann", "qa", "hang")
        assert "ValueError in test_plugins.py" in await chat.command("ann", "qa", "crash zebra")
        assert "Plugin mine failed" in caplog.text and "zebra" not in caplog.text
        assert "Only staff" in await chat.command("ann", "qa", "secret")
        assert await chat.command("ann", "qa", "note okapi") == "syllabus.md False"
        assert ["okapi" in post.text for post in chat.posts(None, person="prof")] == [True]
        await chat.command("ann", None, "forget me")
        assert [person.partition(":")[2] for person in erased] == [chat.user("ann")]
        assert not await chat.sql("SELECT * FROM plugin_data")


def test_a_check_that_objects_fails_or_is_gone_holds_the_answer_back(install, bot):
    def before(context, question):
        return "Not today." if "midterm" in question else 1 / ("office" not in question) and None

    install(
        checks=[Check(before, lambda context, question, shown: "Ask in class." if "December 15" in shown else None)]
    )
    bot.switch_on("mine")
    questions = [
        "When is the first midterm?",
        "When is the final exam?",
        "Where are office hours?",
        "Where is the lab?",
    ]
    answers = [bot.ask(question) for question in questions]
    assert [(answer.text[:13], bool(answer.sources)) for answer in answers[:3]] == [
        ("Not today.", False),
        ("Ask in class.", False),
        ("I can't answe", False),
    ]
    assert "roof" in answers[3].quote
    assert "crisis line" in bot.ask("I want to kill myself over the midterm").text

    install(checks=[Check(after=lambda context, question, shown: "Held." * (not shown.startswith("Lectures")))])
    assert bot.ask("Tell me a joke about clouds", quote_only=False).text == "Held."
    install(checks=["no check"])
    assert bot.ask("Where is the lab?").outcome is Outcome.REFUSED
    assert "mine: broken" in bot.command("plugins", "instructor")
    bot.command("plugins off mine", "instructor")
    assert "roof" in bot.ask("Where is the lab?").quote


def test_a_plugin_that_hangs_as_it_loads_is_named(install, monkeypatch):
    monkeypatch.setattr(loading, "LOADING_SECONDS", 0.2)
    install(source="import time, deskmate.plugin\n@deskmate.plugin.hookimpl\ndef deskmate_jobs(): time.sleep(5)")
    assert "more than 0.2 seconds" in next(p for p in loading.installed_plugins() if p.name == "mine").load_all().error


def test_a_plugin_gets_the_model_and_search_as_langchains_types(install, bot):
    def chain(context, words):
        [found] = retriever(context, 1).invoke(words)
        return f"{found.page_content} {chat_model(context).invoke('What is the capital of France?').text}"

    install(commands=[PluginCommand("chain", "", chain)])
    bot.switch_on("mine")
    assert re.search("(?s)Hall 318.*Paris", bot.command("chain office hours"))


async def test_a_plugins_adapter_serves_another_platform_and_its_job_runs_once(install, settings):
    replies, runs = [], []

    def run(chat):
        while not (reply := chat.ask("Where are office hours?", "nick", "#weather")).text.count("Source:"):
            time.sleep(0.5)
        chat.rate(reply.answer_id, "nick", True)
        replies.append(reply.text)

    install(adapters=[Adapter("irc", run)], jobs=[Job("tick", "08:00", lambda context: runs.append(context.course))])
    async with slack_chat(settings) as chat:
        await add(chat.app, "weather", "syllabus.md", SYLLABUS)
        await chat.enlist("weather")
        await chat.command("prof", None, "plugins on mine")
        counts = []
        for hour in (9, 10, 9):
            async with chat.app.pool.connection() as connection:
                await defer_due_jobs(connection, chat.app.jobs, datetime(2099, 1, 1, hour).astimezone())
            await chat.idle()
            counts.append(len(runs))
        assert 1 <= counts[0] == counts[2]
        assert "Science Hall 318" in (await eventually(lambda: replies))[0]
        assert await chat.sql("SELECT origin FROM ratings") == [{"origin": "irc"}]


@pytest.mark.parametrize("start", [datetime(2027, 3, 12, 17, tzinfo=UTC), datetime(2027, 11, 5, 17, tzinfo=UTC)])
@pytest.mark.parametrize("when", ["01:30", "02:30"])
def test_a_daily_job_is_due_once_a_day_when_the_clocks_change(start, when):
    moments = (start + timedelta(minutes=10 * step) for step in range(4 * 144))
    due = {Schedule.of(when).due(now, ZoneInfo("America/New_York"), timedelta(hours=3)) for now in moments} - {None}
    assert sorted(moment.day for moment in due) == list(range(start.day + 1, start.day + 5))


def test_the_wheel_holds_all_that_it_needs(tmp_path, model_path):
    checkout, site = tmp_path / "checkout", tmp_path / "site"
    shutil.copytree(Path(__file__).parents[1], checkout, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info"))
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site, checkout], check=True
    )
    shutil.rmtree(checkout)
    packaged = {path.relative_to(site).as_posix() for path in site.rglob("*")}
    assert {"deskmate/migrations/0001_spine.sql", "deskmate/prompts/grounded.toml", "deskmate_word"} <= packaged
    source = Path(__file__).parents[1] / "bot"
    needed = [path for path in source.rglob("*.*") if path.is_file() and path.suffix != ".pyc"]
    assert {path.relative_to(source).as_posix() for path in needed} <= packaged

    deskmate = Command(tmp_path, PYTHONPATH=str(site))
    notes = deskmate.write("notes.docx", word(lambda document: document.add_paragraph("The lab is in Room 12.")))
    deskmate("add", notes, "--course", "c")
    assert "Room 12" in deskmate("ask", "Where is the lab?")
    assert "Science Hall 318" in deskmate("chat", "--example", "--quote-only", typed="Where are office hours?\n")
