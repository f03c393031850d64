"""Deletions and reactions that the bot did not hear. test_scenarios.py has the messages that it missed."""

import asyncio
import time
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import pytest

from chats import discord_chat, slack_chat
from conftest import SYLLABUS, add
from deskmate.chat.background import catch_up, recheck
from deskmate.chat.slack import client
from deskmate.db.pool import fetch_all
from deskmate.services import sql as services_sql

MIDTERM = "When is the first midterm?"


@pytest.fixture
def quick(settings, monkeypatch):
    """Quotes go out alone, and reading a few conversations is not spread over a minute."""
    monkeypatch.setattr(client, "_LIMITS", {client._POST: client._LIMITS[client._POST], "": (50, 61)})
    monkeypatch.setattr(catch_up, "_CHECK_SECONDS", 0.1)
    return settings.model_copy(update={"max_wait_seconds": 0})


@pytest.fixture
def down(monkeypatch):
    """Wraps what the bot does not hear. On leaving, the bot has read everything again once."""
    has_rechecked = asyncio.Event()

    async def once(app, platform, places):
        await recheck.recheck(app, platform, places)
        has_rechecked.set()

    @asynccontextmanager
    async def downtime(chat):
        async with chat.unheard():
            has_rechecked.clear()
            yield
        await asyncio.wait_for(has_rechecked.wait(), 60)
        await chat.idle()

    monkeypatch.setattr(catch_up, "recheck_patiently", once)
    return downtime


async def ratings(chat, *people):
    rows = await chat.sql("SELECT platform_user, rating FROM ratings JOIN identities USING (person_id)")
    names = {chat.user(person): person for person in people}
    return {names[row["platform_user"]]: row["rating"] for row in rows}


async def until_gateway_has(chat, condition):
    """The condition's parameter is the present time."""
    now = datetime.now(UTC)
    async with asyncio.timeout(60):
        while not await chat.sql(f"SELECT FROM gateways WHERE {condition}", now):
            await asyncio.sleep(0.1)


async def readable(chat):
    documents = await chat.app.library.documents()
    return sorted(row.document.split()[0] for row in documents if row.audience == "students")


@pytest.mark.parametrize("open_chat", [slack_chat, discord_chat], ids=["slack", "discord"])
async def test_deletions_and_reactions_have_the_effects_that_they_would_have_had(quick, down, open_chat):
    async with open_chat(quick) as chat:
        await add(chat.app, "weather", "syllabus.md", SYLLABUS)
        await chat.enlist("weather")
        await chat.command("prof", "staff", "bind staff")
        await chat.command("prof", "news", "bind announcements")
        announcement = await chat.say("prof", "news", "The final exam is moved to December 17.")
        await chat.say("prof", "news", "Bring a pencil to the lab.")
        upload = await chat.say("prof", "staff", "for students", files=[("key.txt", b"The answer to 1 is 42.")])
        post, _ = await chat.ask("ann", "qa", MIDTERM)
        _, regretted = await chat.ask("bo", "qa", "When is the second midterm, zebra?")
        _, private = await chat.ask("bo", None, "When is the first midterm, walrus?")
        people = ["takesback", "clicks", "overrides", "erased", "up", "alsoup", "toned", "down"]
        await chat.react("takesback", post, "👎")
        await chat.click("clicks", post, "👍")
        await chat.react("overrides", post, "👎")
        await chat.click("overrides", post, "👍")
        await chat.react("erased", post, "👍")
        await chat.command("erased", None, "forget me")

        async with down(chat):
            for message in (announcement, upload, regretted, private):
                await chat.delete(message)
            await chat.react("takesback", post, "👎", retract=True)
            for person, emoji in {"up": "👍", "alsoup": "👍", "toned": "👍🏽", "down": "👎"}.items():
                await chat.react(person, post, emoji)
            asked = await chat.say("cy", "qa", "When is the final exam?", mention=True)
            assert len(await ratings(chat, *people)) == 3 and "zebra" in await chat.stored_words()

        [reply] = chat.replies(asked)
        assert "December 15" in reply.text and "December 17" not in reply.text
        assert await readable(chat) == ["Announcement", "syllabus.md"]
        assert "so that is staff-only now" in chat.posts(None, person="prof")[-1].text
        assert not (chat.replies(regretted) or chat.replies(private))
        stored = await chat.stored_words()
        assert "zebra" not in stored and "walrus" not in stored
        expected = dict.fromkeys(["clicks", "overrides", "up", "alsoup", "toned"], "up") | {"down": "down"}
        assert await ratings(chat, *people) == expected
        waiting = "SELECT platform_user FROM referrals JOIN identities USING (person_id) WHERE is_waiting"
        assert await chat.sql(waiting) == [{"platform_user": chat.user("down")}]

        # A thumb that is known already does not open its ticket again.
        await chat.click("prof", chat.tickets()[-1], "Close")
        async with down(chat):
            pass
        assert not await chat.sql(waiting) and await ratings(chat, *people) == expected


async def test_on_slack_a_failed_or_partial_read_or_an_expired_message_is_no_deletion(quick, down):
    async with slack_chat(quick) as chat:
        await chat.enlist("weather")
        slack, said = chat.slack, {}
        for channel, days in {"refused": 0, "busy": 0, "partial": 0, "expired": 40, "old": 40}.items():
            await chat.command("prof", channel, "bind announcements")
            ts = f"{time.time() - days * 86400:.6f}"
            said[channel] = await slack.say(f"The {channel} room is 12.", f"C{channel.upper()}", "UPROF", ts=ts)
        await slack.say("Welcome!", "COLD", "UANN", ts="1600000000.000001")
        await chat.idle()

        async def rooms():
            rows = await chat.sql("SELECT channel FROM inbox WHERE kind = 'announcement' AND NOT is_erased")
            return sorted(row["channel"][1:].lower() for row in rows)

        async with down(chat):
            slack.errors = {"CREFUSED": "not_in_channel", "CPARTIAL": "partial"}
            slack.messages.remove(said["expired"])
            await slack.delete(said["old"])
        assert await rooms() == ["busy", "expired", "partial", "refused"]

        # A place that cannot be read just now is read again later.
        slack.errors = {"CBUSY": "internal_error"}
        slack.messages.remove(said["busy"])
        places = await recheck.watched_places(chat.app, platform := chat.gateway.platform, datetime.now(UTC))
        failed = await recheck.recheck(chat.app, platform, places)
        assert [place.channel for place in failed] == ["CBUSY"] and "busy" in await rooms()
        slack.errors = {}
        await recheck.recheck_patiently(chat.app, platform, failed)
        assert await rooms() == ["expired", "partial", "refused"]

        # While catching up is stuck, the bot is still connected, and the metric of outages says so.
        async with chat.unheard():
            slack.errors = {"CBUSY": "internal_error"}
        await until_gateway_has(chat, "connected_at > %s AND connected_at > heard_until + interval '1 second'")
        async with chat.app.pool.connection() as connection:
            [silence] = await services_sql.gateway_silence(connection)
            [behind] = await fetch_all(connection, "SELECT extract(epoch FROM now() - heard_until) s FROM gateways")
        assert silence["value"] < behind["s"] - 1


async def test_on_discord_a_failed_or_empty_read_is_no_deletion_but_a_deleted_thread_is(quick, down):
    async with discord_chat(quick) as chat:
        await add(chat.app, "weather", "syllabus.md", SYLLABUS)
        await chat.enlist("weather")
        for channel in ("closed", "broken", "unreadable"):
            await chat.command("prof", channel, "bind announcements")
            for number in (1, 2):
                await chat.say("prof", channel, f"The {channel} room no. {number} is free.")
        post, first = await chat.ask("ann", "qa", MIDTERM)
        await chat.ask("ann", first, "When is the second midterm, zebra?")
        await chat.react("bo", post, "👍")
        ids = {name: chat._channel(name).id for name in ("closed", "broken", "unreadable")}

        async with down(chat):
            chat.env.inject_error("GET", f"/channels/{ids['closed']}/*", status=403, code=50001, times=None)
            chat.env.inject_error("GET", f"/channels/{ids['broken']}/messages", status=503)
            await chat.env.bot.get_channel(ids["unreadable"]).set_permissions(
                chat.env.bot.guilds[0].me, read_message_history=False
            )
            await chat.env.bot.get_channel(first.raw.id).delete()
        assert await readable(chat) == [*["Announcement"] * 6, "syllabus.md"]
        assert await ratings(chat, "bo") == {"bo": "up"}
        assert "zebra" not in await chat.stored_words()

        # A session that Discord resumes has missed nothing, so nothing is read again.
        requests = len(chat.env.http_requests)
        await chat.env.bot.on_disconnect()
        await chat.env.bot.on_resumed()
        await until_gateway_has(chat, "heard_until > %s")
        assert len(chat.env.http_requests) == requests
