"""`deskmate up`, with the real Bolt, against a loopback Slack."""

import asyncio
import json
import re
from contextlib import asynccontextmanager
from functools import partial
from unittest.mock import Mock

import psutil
import psycopg
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

import loopback_slack
from chats import slack_chat
from conftest import SYLLABUS, add, eventually
from deskmate.chat.background import catch_up
from loopback_slack import LoopbackSlack, text_of


@pytest.fixture
async def slack(deskmate):
    deskmate("add", deskmate.write("syllabus.md", SYLLABUS), "--course", "weather")
    async with LoopbackSlack() as slack:
        yield slack


@asynccontextmanager
async def running(deskmate, slack):
    slack.socket = None
    with deskmate.start("up", **slack.variables) as bot:
        try:
            await eventually(lambda: slack.socket is not None or bot.poll() is not None)
            yield bot
        finally:
            bot.terminate()
            print((await asyncio.to_thread(bot.communicate, timeout=60))[1])


async def answered(slack, count):
    await eventually(lambda: len(slack.finished()) >= count)
    return slack.finished()[count - 1]


async def test_a_mention_a_follow_up_after_a_restart_and_ratings(deskmate, slack):
    async with running(deskmate, slack) as bot:
        await slack.say("Anyone up for lunch?")
        await slack.event({"type": "member_joined_channel", "user": "U2", "channel": "C1"})
        question = await slack.say("<@UBOT> When is the first midterm?")
        post = await answered(slack, 1)
        assert (post["thread_ts"], post["unfurl_links"]) == (question["ts"], False)
        assert "Source: syllabus.md, section “Exams”" in post["text"]
        quote_alone, _ = map(json.dumps, post["versions"])
        assert "October 8" in quote_alone
    assert bot.returncode == 0

    async with running(deskmate, slack):
        await slack.event({**question, "type": "app_mention"})
        await slack.say("<@U2> did you see this?", thread_ts=question["ts"])
        await slack.say("When is the final exam?", thread_ts=question["ts"], bot_id="B2")
        await slack.say("When is the final exam?", thread_ts="1600000000.000001")
        await slack.say("and the second one?", thread_ts=question["ts"])
        assert "November 12" in (await answered(slack, 2))["text"]

        await slack.click(post, "👍")
        await slack.click(post, "👎")
        await slack.react(post, "+1::skin-tone-3", user="U2")
        await slack.react(post, "-1", user="U3")
        await slack.react(post, "-1", user="U3", kind="reaction_removed")
    assert len(slack.posts) == 2
    ratings = deskmate.lines("feedback", "export")
    assert [(row["rating"], row["origin"]) for row in ratings] == [("down", "slack"), ("up", "slack")]


async def test_direct_messages_are_decoded_once_and_answered_once_through_faults(deskmate, slack, database_url):
    slack.faults = ["429", "lost"]
    slack.scopes.remove("files:read")  # So a download gives Slack's login page.
    async with running(deskmate, slack):
        await slack.say("When is the final\x00 exam? a &lt; b &amp;lt; <http://a.org|a.org>", channel="D1")
        post = await answered(slack, 1)
        assert "December 15" in post["text"]
        assert "thread_ts" not in post
        await slack.say(
            "Tell me a joke about chickens", channel="D1", files=[("notes.txt", b"Use hens.", "text/plain")]
        )
        joke = await answered(slack, 2)
        assert "not from the course documents" in joke["text"]
        assert "couldn't read an attached file" in joke["text"]
    assert len(slack.posts) == 2
    with psycopg.connect(database_url) as connection:
        assert connection.execute("SELECT text FROM questions ORDER BY id").fetchone()[0].endswith("a < b &lt; a.org")


async def test_a_question_that_was_acknowledged_survives_a_kill_and_one_asked_meanwhile_is_fetched(deskmate, slack):
    async with running(deskmate, slack) as bot:
        for user in ("U1", "U2", "U3"):
            await slack.say("<@UBOT> When is the final exam?", user=user)
        await eventually(lambda: slack.posts)
        bot.kill()
    await eventually(lambda: slack.socket.closed)
    await slack.say("<@UBOT> Is anybody there? When is the final exam?", user="U4", channel="C2")
    async with running(deskmate, slack):
        await answered(slack, 4)
    assert len({post["thread_ts"] for post in slack.posts}) == len(slack.posts) == 4
    assert not slack.violations


async def test_a_model_that_will_not_load_again_leaves_the_quote_standing(deskmate, slack, model_path):
    link = deskmate.folder / "model.gguf"
    link.symlink_to(model_path)
    deskmate.variables["DESKMATE_MODEL"] = str(link)
    async with running(deskmate, slack) as bot:
        await slack.say("When is the final exam?", channel="D1")
        await answered(slack, 1)
        link.unlink()
        for engine in psutil.Process(bot.pid).children():
            engine.kill()
        await slack.say("Where are office hours?", channel="D1")
        post = await answered(slack, 2)
    assert post["text"].startswith("Office hours\nThe instructor holds")


async def test_channels_from_the_settings_work_with_an_app_of_few_scopes(deskmate, slack):
    deskmate("add", deskmate.write("art.txt", "The final exam is on June 2."), "--course", "art")
    deskmate.write("deskmate.toml", '[channels]\nCART = "art"')
    slack.scopes = {"app_mentions:read", "channels:history", "im:history", "chat:write"}
    async with running(deskmate, slack):
        for count, channel in enumerate(["C1", "D1", "CART", "D1", "D1"], 1):
            if count == 5:
                unbound, stranger, bound, member = (post["text"] for post in slack.posts)
                await asyncio.to_thread(deskmate, "remove", "art.txt", "--course", "art")
            await slack.say("<@UBOT> When is the final exam?", channel=channel)
            await eventually(lambda count=count: len(slack.posts) == count)
    assert "couldn't find that" in slack.posts[-1]["text"]  # And not the other course's date.
    assert "which course this channel is for" in unbound
    assert "don't know your course" in stranger
    assert "June 2" in bound
    assert "June 2" in member


async def test_in_a_rush_quotes_go_out_alone_and_one_person_cannot_hold_up_another(settings):
    async with slack_chat(settings.model_copy(update={"max_wait_seconds": 5})) as chat:
        await add(chat.app, "weather", "syllabus.md", SYLLABUS)
        async with chat.app.pool.connection() as connection:
            await connection.execute("LOCK answers IN EXCLUSIVE MODE")  # Until all are in.
            for person in [*["ann"] * 8, "bo"]:
                last = await chat.say(person, "qa", "When is the final exam?", mention=True, wait=False)
        await chat.idle()
        posts = chat.slack.finished()
        assert len(posts) == 9 and all("December 15" in post["text"] for post in posts)
        assert [post["thread_ts"] for post in posts].index(last.raw["ts"]) < 5
        assert len(await chat.sql("SELECT FROM answers WHERE model IS NULL")) >= 5
        assert sum(len(post["versions"]) == 1 for post in posts) >= 5


async def test_a_general_reply_that_must_wait_says_so(settings):
    async with slack_chat(settings.model_copy(update={"slots": 1})) as chat:
        for person in ("ann", "bo", "cy", "di", "ed", "flo"):
            await chat.say(person, None, "Tell me a joke about chickens", wait=False)
        await chat.idle()
        assert len(chat.slack.finished()) == len(chat.slack.posts) == 6
        assert any("Writing a short answer" in text_of(post["versions"][0]) for post in chat.slack.posts)


async def test_after_a_gap_new_questions_come_before_threads_and_the_bots_own_are_not_read(settings):
    async with slack_chat(settings) as chat:
        await add(chat.app, "weather", "syllabus.md", SYLLABUS)
        await chat.ask("cy", "other", "When is the first midterm?")
        _, thread = await chat.ask("ann", "qa", "When is the first midterm?")
        await chat.ask("bo", "qa", "When is the first midterm?")
        chat.slack._conversations_replies = replies = Mock(wraps=chat.slack._conversations_replies)
        async with chat.unheard():
            await chat.say("ann", thread, "and the second one?", wait=False)
            await chat.say("cy", "other", "When is the final exam?", mention=True, wait=False)
        await eventually(lambda: len(chat.slack.finished()) == 5)
        asked = await chat.sql(
            "SELECT questions.text FROM inbox JOIN questions ON questions.id = question_id ORDER BY inbox.id"
        )
        assert [row["text"] for row in asked[3:]] == ["When is the final exam?", "and the second one?"]
        assert sum("oldest" in call.kwargs for call in replies.call_args_list) == 1


@pytest.mark.parametrize(
    "writes",
    [
        ["INSERT ON inbox"],
        ["INSERT ON answers", "UPDATE ON procrastinate_jobs FOR EACH ROW WHEN (OLD.status = 'doing')"],
    ],
    ids=["the message", "its answer and the retry"],
)
async def test_a_question_that_met_a_full_disk_is_answered_when_there_is_room(settings, monkeypatch, writes):
    monkeypatch.setattr(catch_up, "_RETRY_SECONDS", 0.5)
    async with slack_chat(settings) as chat:
        await add(chat.app, "weather", "syllabus.md", SYLLABUS)
        await chat.ask("ann", "qa", "When is the first midterm?")
        async with chat.app.pool.connection() as connection:
            await connection.execute(
                """CREATE SEQUENCE refusals; CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql
                   AS $$ BEGIN PERFORM nextval('refusals'); RAISE disk_full; END $$"""
            )
            for write in writes:
                await connection.execute(f"CREATE TRIGGER no_room BEFORE {write} EXECUTE FUNCTION no_room()")
        monkeypatch.setattr(loopback_slack, "RESENDS", 0)
        await chat.slack.say("<@UBOT> When is the final exam?", chat.slack.posts[0]["channel"])
        while not await chat.sql(f"SELECT FROM refusals WHERE is_called AND last_value >= {len(writes)}"):
            await asyncio.sleep(0.1)
        async with chat.app.pool.connection() as connection:
            await connection.execute("DROP FUNCTION no_room CASCADE")
        assert "December 15" in (await answered(chat.slack, 2))["text"]


async def test_the_token_goes_to_no_other_host_than_slacks(settings):
    requests = []

    async def note(request):
        requests.append(request)
        return web.Response(text="When is the final exam?")

    async with slack_chat(settings) as chat, RawTestServer(note, host="127.0.0.1") as elsewhere:
        file = {"name": "a.txt", "size": 23, "url_private_download": str(elsewhere.make_url("/a.txt"))}
        await chat.slack.event({"type": "message", "channel": "DU1", "user": "U1", "ts": "1.1", "files": [file]})
        await chat.idle()
        assert "can't read that file" in chat.slack.posts[0]["text"]
    assert not requests


async def test_connect_checks_the_scopes_saves_the_tokens_and_leads_to_a_first_answer(deskmate):
    assert json.loads(deskmate("connect", "slack", "--manifest"))["settings"]["socket_mode_enabled"]
    async with LoopbackSlack() as slack:
        typed = f"{slack.variables.pop('SLACK_BOT_TOKEN')}\n{slack.variables.pop('SLACK_APP_TOKEN')}\n"
        connect = partial(asyncio.to_thread, deskmate.run, "connect", "slack", "--course", "chem", **slack.variables)
        slack.scopes.remove("files:read")
        first = await connect(typed=typed)
        assert first.returncode == 1
        assert "api.slack.com/apps?new_app=1" in first.stdout and "files:read, to read uploads" in first.stdout
        assert (deskmate.folder / "home/deskmate.toml").stat().st_mode & 0o777 == 0o600
        slack.scopes.add("files:read")
        assert "permission to train" in (await connect(typed="y\n")).stdout
        assert 'origins = ["slack"]' in (deskmate.folder / "home/deskmate.toml").read_text()
        again = (await connect()).stdout
        assert "permission to train" not in again
        code = re.search(r"/deskmate (join \w+)", again)[1]
        async with running(deskmate, slack):
            assert "You are now instructor of chem" in await slack.command(code, "DU1")
            assert "wrong, used or too old" in await slack.command(code, "DU2", "U2")
            await slack.say("for students", "DU1", files=[("plan.txt", b"The final exam is on June 2.")])
            await eventually(lambda: slack.posts)
            await slack.say("<@UBOT> When is the final exam?", user="U2")
            assert "June 2" in (await answered(slack, 1))["text"]
            assert "1 question" in await asyncio.to_thread(deskmate, "forget", "slack:U2")
            await eventually(lambda: not slack.finished())
    assert deskmate.json("staff", "list") == [{"person": "slack:U1", "role": "instructor"}]
    deskmate("staff", "remove", "U1")
    assert "Nothing is stored" in deskmate.fails("forget", "U2")


@pytest.mark.parametrize("variable", ["SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"])
async def test_a_bad_token_gets_one_line(deskmate, variable):
    async with LoopbackSlack() as slack:
        line = await asyncio.to_thread(deskmate.fails, "up", **{**slack.variables, variable: "xoxb-wrong"})
    assert f"Slack refused {variable} (invalid_auth)" in line
    assert "xoxb-wrong" not in line
