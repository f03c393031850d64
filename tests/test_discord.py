"""What is particular to Discord: the real discord.py against simcord. test_scenarios.py has the rest."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import discord
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from chats import discord_chat
from conftest import SYLLABUS, add
from deskmate.chat.discord.setup import PERMISSIONS, check_token
from deskmate.errors import DeskmateError
from deskmate.services.ratings import stored_ratings


@pytest.fixture
async def chat(settings):
    async with discord_chat(settings) as chat:
        await add(chat.app, "weather", "syllabus.md", SYLLABUS)
        yield chat


async def test_a_mention_opens_a_thread_and_a_resend_or_an_error_doubles_nothing(chat):
    assert not chat.replies(await chat.say("ann", "qa", "@everyone anyone up for lunch?"))
    chat.env.inject_error("POST", "/channels/*/messages", status=503)
    post, question = await chat.ask("ann", "qa", "When is the first midterm?")
    assert post.raw.channel.id == question.raw.id
    assert "> The first midterm is on October 8" in post.raw.content
    await chat.env.bot.on_message(question.raw)
    await chat.say("ann", question, f"{chat.mention('bo')} look at this")
    await chat.say("bo", question, "and the second one?")
    assert ["November 12" in reply.text for reply in chat.replies(question)] == [False, True]

    # The bot dies between posting and noting that it has.
    await chat.sql("UPDATE posts SET channel = NULL, message = NULL RETURNING part")
    async with chat.app.pool.connection() as connection:
        await chat.app.outbox.refresh(connection, platform="discord")
    await chat.idle()
    assert len(chat.replies(question)) == 2

    assert "rating is saved" in await chat.click("ann", post, "👍")
    await chat.click("ann", post, "👎")
    await chat.react("bo", post, "👎")
    await chat.react("bo", post, "👍")
    async with chat.app.pool.connection() as connection:
        ratings = [(row["rating"], row["origin"]) async for row in stored_ratings(connection, None)]
    assert ratings == [("down", "discord"), ("up", "discord")]


async def test_without_leave_to_start_threads_it_replies_in_the_channel(chat):
    chat.env.inject_error("POST", "/channels/*/threads", status=403, code=50013, times=None)
    question = await chat.say("ann", "qa", "How much is the lab fee?", mention=True)
    [post] = chat.posts("qa")
    assert "couldn't find that" in post.text
    assert post.raw.reference.message_id == question.raw.id


async def test_a_private_reply_waits_until_direct_messages_are_open(chat):
    await chat.enlist("weather")
    post, question = await chat.ask("ann", "qa", "When is the first midterm?")
    await chat.click("ann", post, "👎", typing="I'm in hospital that week.")
    [ticket] = [ticket for ticket in chat.tickets(None, "prof") if "hospital" in ticket.text]
    chat.env.inject_error("POST", "/users/@me/channels", status=403, code=50007)
    await chat.click("prof", ticket, "Correct", typing="Take it a week later.")
    assert "can't send you direct messages" in chat.replies(question)[-1].text
    await chat.say("ann", None, "help")
    assert any("a week later" in post.text for post in chat.posts(None, person="ann"))


async def test_an_announcement_may_use_discords_own_timestamps_and_strike_text_out(chat):
    await chat.enlist("weather")
    await chat.command("prof", "news", "bind announcements")
    await chat.command("prof", "news", "set time-zone America/New_York")
    await chat.say("prof", "news", "@everyone The poster is due on ~~May 1~~ <t:1809226740:F>.")
    await chat.say("prof", "news", "No lab tomorrow.")
    tomorrow = datetime.now(ZoneInfo("America/New_York")) + timedelta(1)
    assert f"No lab [{tomorrow:%A, %B} {tomorrow.day}]." in await chat.stored_words()
    post, _ = await chat.ask("ann", None, "When is the poster due?")
    assert "The poster is due on Saturday, May 1, 2027 at 22:59 EDT." in post.text


@pytest.fixture
async def portal(monkeypatch):
    """What Discord says of the application, for a test to change."""
    user = {"id": "1", "username": "deskmate", "discriminator": "0", "avatar": None}
    application = {"id": "1", "name": "deskmate", "description": "", "icon": None, "owner": user, "verify_key": ""}
    application |= {"bot_public": True, "bot_require_code_grant": False, "flags": 0}
    state = {"/users/@me": user, "/oauth2/applications/@me": application, "/users/@me/guilds": []}

    async def answer(request):
        if request.headers["Authorization"] != "Bot good":
            return web.json_response({"message": "401: Unauthorized", "code": 0}, status=401)
        response = web.json_response(state[request.path])
        response.charset = None
        return response

    async with RawTestServer(answer, host="127.0.0.1") as server:
        monkeypatch.setattr(discord.http.Route, "BASE", str(server.make_url("")))
        yield state


async def test_the_check_names_a_bad_token_and_all_that_is_to_be_mended(portal):
    with pytest.raises(DeskmateError, match="Discord refused DISCORD_TOKEN"):
        await check_token("bad")
    intent, public, invitation = (await check_token("good")).faults
    assert "Message Content Intent" in intent and "10,000" in intent and "Public Bot" in public
    assert f"client_id=1&scope=bot+applications.commands&permissions={PERMISSIONS.value}" in invitation

    portal["/oauth2/applications/@me"] |= {"bot_public": False, "flags": 1 << 19}
    portal["/users/@me/guilds"] = [{"name": "Uni", "permissions": str(PERMISSIONS.value - (1 << 15))}]
    [permission] = (await check_token("good")).faults
    assert permission.startswith("In Uni the bot lacks Attach Files.")
    portal["/users/@me/guilds"][0]["permissions"] = str(PERMISSIONS.value)
    assert not (await check_token("good")).faults
