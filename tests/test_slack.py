"""`deskmate up`, with the real Bolt, against a loopback Slack."""

import asyncio
import json
from contextlib import asynccontextmanager

import psutil
import psycopg
import pytest

from conftest import SYLLABUS, eventually
from loopback_slack import LoopbackSlack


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

        await slack.click(post, "positive_button")
        await slack.click(post, "negative_button")
        await slack.react(post, "+1::skin-tone-3", user="U2")
        await slack.react(post, "-1", user="U3")
        await slack.react(post, "-1", user="U3", kind="reaction_removed")
    assert len(slack.posts) == 2
    ratings = deskmate.lines("feedback", "export")
    assert [(row["rating"], row["origin"]) for row in ratings] == [("down", "slack"), ("up", "slack")]


async def test_direct_messages_are_decoded_once_and_answered_once_through_faults(deskmate, slack, database_url):
    slack.faults = ["429", "lost"]
    async with running(deskmate, slack):
        await slack.say("When is the final exam? a &lt; b &amp;lt; <http://a.org|a.org>", channel="D1")
        post = await answered(slack, 1)
        assert "December 15" in post["text"]
        assert "thread_ts" not in post
        await slack.say("Tell me a joke about chickens", channel="D1", subtype="file_share", files=[{"id": "F1"}])
        joke = await answered(slack, 2)
        assert "not from the course documents" in joke["text"]
        assert "didn't read the attached file" in joke["text"]
    assert len(slack.posts) == 2
    with psycopg.connect(database_url) as connection:
        assert (
            connection.execute("SELECT text FROM questions ORDER BY id")
            .fetchone()[0]
            .endswith("a < b &lt; http://a.org")
        )


async def test_a_question_that_was_acknowledged_survives_a_kill(deskmate, slack):
    async with running(deskmate, slack) as bot:
        for user in ("U1", "U2", "U3"):
            await slack.say("<@UBOT> When is the final exam?", user=user)
        await eventually(lambda: slack.posts)
        bot.kill()
    async with running(deskmate, slack):
        await answered(slack, 3)
    assert len({post["thread_ts"] for post in slack.posts}) == len(slack.posts) == 3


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


async def test_with_several_courses_a_channel_and_its_people_get_their_own(deskmate, slack):
    deskmate("add", deskmate.write("art.txt", "The final exam is on June 2."), "--course", "art")
    deskmate.write("deskmate.toml", '[channels]\nCART = "art"')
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


@pytest.mark.parametrize("variable", ["SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"])
async def test_a_bad_token_gets_one_line(deskmate, variable):
    async with LoopbackSlack() as slack:
        line = await asyncio.to_thread(deskmate.fails, "up", **{**slack.variables, variable: "xoxb-wrong"})
    assert f"Slack refused {variable} (invalid_auth)" in line
    assert "xoxb-wrong" not in line
