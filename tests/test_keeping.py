"""Backups, upgrades, the next term, and the floor of free disk."""

import asyncio
import json
import zipfile
from pathlib import Path

import psycopg
import pytest

from chats import slack_chat
from conftest import SYLLABUS, Command, add, load_stored
from deskmate.app import open_app
from deskmate.db.backup import MANIFEST
from deskmate.errors import DeskmateError
from loopback_slack import text_of

MIDTERM = "When is the first midterm?"


def state_of(deskmate):
    answer = deskmate.json("ask", MIDTERM, "--quote-only", "--user", "probe")
    return deskmate.json("docs"), deskmate("feedback", "export"), answer["sources"], answer["confidence"]


def test_a_backup_gives_the_same_answers_and_ratings_on_another_postgres_and_back(deskmate, tmp_path):
    deskmate(
        "add", deskmate.write("syllabus.md", SYLLABUS), deskmate.write("solutions.md", "It is 42."), "--course", "c"
    )
    for user in ("ann", "bo"):
        deskmate(
            "rate",
            deskmate.json("ask", f"{MIDTERM} I'm {user}\t\\N", "--quote-only", "--user", user)["answer_id"],
            "up",
            "--user",
            user,
        )
    deskmate.write("home/models/1/report.html", "")
    deskmate.write("home/models/1/adapter.gguf", "weights")
    before, first, second = state_of(deskmate), tmp_path / "first.zip", tmp_path / "second.zip"
    assert "not a whole backup" in deskmate.fails("backup", "syllabus.md")
    assert "Free some space" in deskmate.fails("backup", first, DESKMATE_MIN_FREE_MB="999999999")
    deskmate("backup", first)
    assert first.stat().st_mode & 0o777 == 0o600

    (tmp_path / "other").mkdir()
    embedded = Command(tmp_path / "other", deskmate.server)
    embedded("restore", first)
    assert state_of(embedded) == before
    assert (tmp_path / "other/home/models/1/adapter.gguf").read_text() == "weights"
    embedded("backup", second)

    deskmate("forget", "bo")
    assert "add --overwrite" in deskmate.fails("restore", second)
    with zipfile.ZipFile(second) as whole, zipfile.ZipFile(tmp_path / "part.zip", "w") as part:
        for name in set(whole.namelist()) - {"tables/ratings"}:
            part.writestr(name, whole.read(name))
    assert "nothing was changed" in deskmate.fails("restore", "part.zip", "--overwrite")
    result = deskmate.json("restore", second, "--overwrite")
    assert result["erased_again"] == 1 and Path(result["overwritten"]).exists()
    documents, ratings, *answer = state_of(deskmate)
    assert (documents, ratings, *answer) == (before[0], before[1].splitlines(True)[0], *before[2:])


async def test_a_restore_says_nothing_again_and_waits_for_the_bot_to_stop(settings, deskmate):
    async with slack_chat(settings) as chat:
        await add(chat.app, "weather", "syllabus.md", SYLLABUS)
        await chat.ask("ann", "qa", MIDTERM)
        await asyncio.to_thread(deskmate, "backup", "backup.zip")
        await chat.ask("bo", "qa", "When is the final exam?")
        assert "is running on it" in await asyncio.to_thread(deskmate.fails, "restore", "backup.zip", "--overwrite")
        messages = chat.slack.messages
    await asyncio.to_thread(deskmate, "restore", "backup.zip", "--overwrite")
    async with slack_chat(settings) as chat:
        chat.slack.messages += messages
        await chat.slack.drop_socket()
        await asyncio.sleep(3)
        await chat.idle()
        assert ["October 8" in text_of(post) for post in chat.slack.posts] == [True, False]


async def test_what_the_second_release_stored_opens_whole_after_a_backup_but_not_under_its_bot(settings, deskmate):
    load_stored(settings, "format-4")
    with psycopg.connect(settings.database_url.get_secret_value(), autocommit=True) as connection:
        connection.execute("INSERT INTO procrastinate_workers DEFAULT VALUES")
        with pytest.raises(DeskmateError, match="has to be upgraded, and a `deskmate up` is running"):
            async with open_app(settings):
                pass
        connection.execute("DELETE FROM procrastinate_workers")
    async with slack_chat(settings) as chat:
        assert "No. 1: When is the essay due?" in await chat.command("prof", None, "queue")
        assert "May 3" in (await chat.ask("cy", "qa", "When is the essay due?"))[0].text
    ratings = await asyncio.to_thread(deskmate, "feedback", "export", "--course", "c")
    assert json.loads(ratings)["reason"] == "It was moved"

    [copy] = (settings.home / "backups").iterdir()
    assert json.loads(zipfile.ZipFile(copy).read(MANIFEST))["format"] == 4
    await asyncio.to_thread(deskmate, "restore", copy, "--overwrite")
    assert await asyncio.to_thread(deskmate, "feedback", "export") == ratings


def test_the_next_term_gets_the_documents_but_no_student_and_no_date(deskmate):
    files = [deskmate.write("syllabus.md", SYLLABUS), deskmate.write("clouds.md", "Cirrus clouds are made of ice.")]
    deskmate(
        "add", *files, deskmate.write("hw1-solutions.md", "It is 42."), "--course", "fall", "--audience", "students"
    )
    assert (
        "Free some space"
        in deskmate.run(
            "add", deskmate.write("a.txt", "More."), "--course", "fall", DESKMATE_MIN_FREE_MB="999999999"
        ).stderr
    )
    deskmate("course", "graded-work", "refuse")
    deskmate("rate", deskmate.json("ask", MIDTERM, "--quote-only")["answer_id"], "up")
    shown = deskmate("copy", "spring").splitlines()[:-1]
    assert shown == ["clouds.md: for students", "hw1-solutions.md: for staff", "syllabus.md: for staff"]
    assert deskmate.json("course", "--course", "spring")["graded_work"] == "refuse"
    assert not deskmate("feedback", "export", "--course", "spring")
    assert not deskmate.json("ask", MIDTERM, "--quote-only", "--course", "spring")["quote"]
