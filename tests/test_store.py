import asyncio
import os
import signal
import stat

import psycopg
import pytest

from chats import slack_chat
from conftest import Command, add, enrol, found, load_stored
from deskmate.app import open_app
from deskmate.db.pool import fetch_value, open_pool
from deskmate.errors import DeskmateError
from deskmate.services.ratings import stored_ratings
from deskmate.settings import Settings


@pytest.fixture
def private_folder(tmp_path):
    folder = tmp_path / ("a folder's long name " * 6).strip()
    folder.mkdir(mode=0o700)
    return folder


@pytest.mark.slow
def test_commands_that_start_together_share_one_server_and_the_last_stops_it(private_folder):
    deskmate = Command(private_folder)
    notes = deskmate.write("notes.txt", "The lab is in Room 12.")
    for process in [deskmate.start("add", notes, "--course", course) for course in "abc"]:
        _, errors = process.communicate(timeout=300)
        assert process.returncode == 0, errors
    assert [row["course"] for row in deskmate.json("docs")] == ["a", "b", "c"]
    assert not (private_folder / "home/postgres/postmaster.pid").exists()
    assert stat.S_IMODE(private_folder.stat().st_mode) == 0o700


async def test_the_server_is_private_and_outlives_another_command(private_folder):
    async with open_pool(Settings(home=private_folder / "home")) as pool, pool.connection() as connection:
        assert await fetch_value(connection, "SHOW listen_addresses") == ""
        sockets = await fetch_value(connection, "SHOW unix_socket_directories")
        assert stat.S_IMODE(os.lstat(sockets).st_mode) == 0o700
        await asyncio.to_thread(Command(private_folder), "docs")
        assert await fetch_value(connection, "SELECT count(*) FROM courses") == 0


async def test_a_server_that_dies_is_started_again_with_its_data(tmp_path):
    async with open_pool(Settings(home=tmp_path)) as pool:
        async with pool.connection() as connection:
            await connection.execute("INSERT INTO courses (name) VALUES ('kept')")
        pid_file = tmp_path / "postgres/postmaster.pid"
        os.kill(int(pid_file.read_text().split()[0]), signal.SIGQUIT)
        while pid_file.exists():
            await asyncio.sleep(0.05)
        async with pool.connection() as connection:
            assert await fetch_value(connection, "SELECT name FROM courses") == "kept"


async def test_what_the_first_format_stored_opens_whole(settings):
    load_stored(settings, "format-2")
    async with open_app(settings) as app:
        assert [(row.document, row.audience) for row in await app.library.documents()] == [
            ("key.txt", "staff"),
            ("plan.txt", "students"),
        ]
        student = await enrol(app, "c")
        async with app.pool.connection() as connection:
            [rating] = [row async for row in stored_ratings(connection, None)]
        assert (rating["rating"], rating["passages"][0]["text"]) == ("up", "The essay is due on May 1.")
        assert await found(student, "vault esay") == "The essay is due on May 3."
        await add(app, "c", "news.txt", "The essay is now due on May 9.")
        assert (await add(app, "c", "plan.txt", "The essay is due on May 3.")).status == "unchanged"
        answer = await student.quote("When is the essay due?")
        assert [quote.document for quote in answer.quotes] == ["news.txt", "plan.txt"]


async def test_a_chat_of_the_first_format_goes_on_where_it_stood(settings):
    load_stored(settings, "format-2")
    with psycopg.connect(settings.database_url.get_secret_value()) as connection:
        connection.execute(
            """SET search_path = public;
               INSERT INTO identities VALUES ('slack', 'U1', 1);
               UPDATE questions SET platform = 'slack', thread = 'C1:1.1';
               INSERT INTO questions (person_id, course_id, platform, thread, audience, text, has_unread_files,
                                      asked_at)
               VALUES (1, 1, 'slack', 'C1:2.2', 'students', 'When is the essay due?', false, now());
               INSERT INTO inbox (platform, channel, message, reply_thread, question_id)
               VALUES ('slack', 'C1', '1.1', '1.1', 1), ('slack', 'C1', '2.2', '2.2', 2);
               INSERT INTO outbox VALUES (1, NULL);
               INSERT INTO posts VALUES (1, 0, 'deskmate-1-0-old', 'C1', '1.2');
               INSERT INTO procrastinate_jobs (queue_name, task_name, args)
               VALUES ('quote', 'quote', '{"inbox_id": 2}')"""
        )
    async with slack_chat(settings) as chat:
        await chat.slack.react({"channel": "C1", "ts": "1.2"}, "-1", user="U2")
        await chat.slack.say("and when is the essay due?", thread_ts="1.1")
        await chat.idle()
        assert sorted(post["thread_ts"] for post in chat.slack.finished() if "May 3" in post["text"]) == ["1.1", "2.2"]
        assert await chat.sql("SELECT answer_id FROM ratings WHERE rating = 'down'") == [{"answer_id": 1}]


async def test_a_newer_schema_is_refused(app, settings):
    with psycopg.connect(settings.database_url.get_secret_value()) as connection:
        connection.execute("INSERT INTO deskmate_migrations VALUES (9999)")
    with pytest.raises(DeskmateError, match="newer deskmate"):
        async with open_pool(settings):
            pass
