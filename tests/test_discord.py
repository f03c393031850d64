"""The real discord.py against simcord, with the real inbox, queues and outbox behind it."""

import asyncio
from contextlib import suppress

import discord
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from pydantic import SecretStr

from conftest import eventually
from deskmate.errors import DeskmateError
from deskmate.review.ratings import export
from deskmate.serving import open_bot


@pytest.fixture
def settings(settings):
    return settings.model_copy(update={"discord_token": SecretStr("token")})


@pytest.fixture
async def simcord_bot(student):
    async with open_bot(student.app) as bot:
        workers = asyncio.create_task(bot.workers.run())
        yield bot.gateways[0]
        workers.cancel()
        with suppress(asyncio.CancelledError):
            await workers


@pytest.fixture
def env(simcord_env):
    simcord_env.settle_timeout = 60
    simcord_env.create_guild()
    return simcord_env


def posts(env, channel):
    return [message for message in channel.history() if message.author == env.bot.user and not message.is_system()]


async def answered(env, channel, count=1):
    def finished():
        return [message for message in posts(env, channel) if message.components][count - 1 :]

    return (await eventually(finished))[0]


async def test_a_mention_opens_a_thread_where_follow_ups_and_ratings_work(env, app):
    channel = env.guild.create_text_channel("questions")
    ann, bo = (env.guild.add_member(env.create_user(name)) for name in ("ann", "bo"))
    await ann.send(channel, "@everyone anyone up for lunch?")
    question = await ann.send(channel, f"{env.bot.user.mention} When is the first midterm?")
    [thread] = await eventually(lambda: channel.threads)
    post = await answered(env, thread)
    assert (thread.id, thread.name) == (question.id, "When is the first midterm?")
    assert "> The first midterm is on October 8" in post.content
    assert "Source: syllabus.md, section “Exams”" in post.content

    await env.bot.on_message(question)
    await ann.send(thread, f"{bo.mention} look at this")
    await bo.send(thread, "and the second one?")
    assert "November 12" in (await answered(env, thread, 2)).content
    assert (len(posts(env, thread)), posts(env, channel)) == (2, [])

    assert (await ann.click(post, custom_id="deskmate:rate:up")).ephemeral
    await ann.click(post, custom_id="deskmate:rate:down")
    await bo.react(post, "👎")
    await bo.react(post, "👍")
    await bo.unreact(post, "👎")
    async with app.pool.connection() as connection:
        ratings = [(row["rating"], row["origin"]) async for row in export(connection, None)]
    assert ratings == [("down", "discord"), ("up", "discord")]

    sent = [
        request.json
        for request in env.http_requests
        if "/messages" in request.path and "content" in (request.json or {})
    ]
    assert len(sent) >= 3
    assert all(message["allowed_mentions"]["parse"] == [] for message in sent)


async def test_a_direct_message_with_a_long_paste_is_answered_despite_an_error(env):
    ann = env.create_user("ann")
    env.guild.add_member(ann)
    env.inject_error("POST", "/channels/*/messages", status=503)
    paste = ("I was thinking about the sky today. " * 1400 + "When is the final exam?").encode()
    files = env.backend.store_attachments(ann.dm_channel.id, [("message.txt", paste), ("screen.png", b"\x89PNG")])
    await ann.send_dm("", attachments=files)
    post = await answered(env, ann.dm_channel)
    assert "December 15" in post.content
    assert "didn't read the attached file" in post.content
    assert len(posts(env, ann.dm_channel)) == 1


async def test_without_leave_to_start_threads_it_replies_in_the_channel(env):
    no_threads = {env.guild.default_role: discord.PermissionOverwrite(create_public_threads=False)}
    channel = env.guild.create_text_channel("questions", overwrites=no_threads)
    env.inject_error("POST", "/channels/*/threads", status=403, code=50013, times=None)
    ann = env.guild.add_member(env.create_user("ann"))
    question = await ann.send(channel, f"{env.bot.user.mention} How much is the lab fee?")
    post = await answered(env, channel)
    assert "couldn't find that" in post.content
    assert post.reference.message_id == question.id


async def test_a_bad_token_is_named(app, monkeypatch, refusing_discord):
    monkeypatch.setattr(discord.http.Route, "BASE", refusing_discord)
    async with open_bot(app) as bot:
        with pytest.raises(DeskmateError, match="Discord refused DISCORD_TOKEN"):
            await bot.gateways[0].log_in()


@pytest.fixture
async def refusing_discord():

    async def refuse(request):
        return web.json_response({"message": "401: Unauthorized", "code": 0}, status=401)

    async with RawTestServer(refuse, host="127.0.0.1") as server:
        yield str(server.make_url("/api"))
