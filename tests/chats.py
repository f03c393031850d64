"""Slack and Discord behind one face, so that a scenario runs on both. Each action waits until the bot is idle again."""

import asyncio
import re
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from unittest.mock import patch

import discord
import simcord
from pydantic import SecretStr

import discord_limits
from conftest import eventually
from deskmate.app import open_app
from deskmate.courses.catalog import create_course
from deskmate.db.pool import fetch_all, fetch_value
from deskmate.plugins.switches import switch
from deskmate.services.actor import OPERATOR
from deskmate.services.staff import invite_instructor
from deskmate.serving import open_bot
from loopback_slack import APP_TOKEN, BOT_TOKEN, BOT_USER, LoopbackSlack, buttons_of, text_of


@dataclass
class Shown:
    text: str
    buttons: list[str]
    picture: bytes
    raw: Any


@dataclass
class Said:
    person: str
    channel: str | None
    """None for a direct message."""
    raw: Any
    first: "Said | None" = None
    """Of its thread, if it is a reply."""


@dataclass
class OpenForm:
    initial: str
    send: Any
    """Takes the text, and gives what the sender is told."""


class Chat:
    """People and channels go by name, and are made as they are first named. A channel named …staff is private."""

    app: Any

    async def idle(self):
        async with asyncio.timeout(120):
            while await self.sql("SELECT 1 FROM procrastinate_jobs WHERE status IN ('todo', 'doing')"):
                await asyncio.sleep(0.05)
        assert not await self.sql("SELECT queue_name FROM procrastinate_jobs WHERE status = 'failed'")

    async def sql(self, query, *values):
        async with self.app.pool.connection() as connection:
            return await fetch_all(connection, query, values)

    async def stored_words(self):
        """Every row of every table, as text."""
        tables = await self.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        async with self.app.pool.connection() as connection:
            query = "SELECT coalesce(string_agg(t::text, ' '), '') FROM {} t"
            return " ".join([await fetch_value(connection, query.format(table["tablename"])) for table in tables])

    async def enlist(self, course, instructor="prof"):
        async with self.app.pool.connection() as connection:
            code = await invite_instructor(connection, OPERATOR, course_id := await create_course(connection, course))
            # The calendar writes to staff by the clock, which would put a post among those that a test counts.
            await switch(connection, course_id, "calendar", is_on=False)
        assert "You are now" in await self.command(instructor, None, f"join {code}")

    async def say(self, person, where, text, *, mention=False, files=(), wait=True):
        """`where` is a channel, None for a direct message, or an earlier message to reply to in its thread."""
        first = (where.first or where) if isinstance(where, Said) else None
        channel = first.channel if first else where
        raw = await self._say(person, channel, first, f"{self.mention()} {text}" if mention else text, files)
        if wait:
            await self.idle()
        return Said(person, channel, raw, first)

    async def ask(self, person, where, text, **options):
        """The bot's last post there after that, and the question."""
        said = await self.say(person, where, text, mention=where is not None, **options)
        return self.replies(said)[-1], said

    def replies(self, said):
        return self.posts(said.channel, said.first or said) if said.channel else self.posts(None, person=said.person)

    def tickets(self, channel="staff", person=None):
        return [post for post in self.posts(channel, person=person) if re.search(r" no\. \d", post.text)]

    async def command(self, person, channel, text):
        reply = await self._command(person, channel, text)
        await self.idle()
        return reply

    async def click(self, person, shown, label, typing=None):
        """What that person alone is told. A form that opens is sent if there is `typing`, and closed otherwise."""
        told = await self._click(person, shown.raw, label, typing)
        await self.idle()
        return told

    async def form(self, person, shown, label):
        """Opens a form, to be sent later."""
        initial, submit = await self._form(person, shown.raw, label)

        async def send(text):
            told = await submit(text)
            await self.idle()
            return told

        return OpenForm(initial or "", send)

    async def edit(self, said, text):
        await self._edit(said, text)
        await self.idle()

    async def delete(self, said):
        await self._delete(said)
        await self.idle()

    async def react(self, person, shown, emoji, *, retract=False):
        await self._react(person, shown.raw, emoji, retract)
        await self.idle()


class SlackChat(Chat):
    def __init__(self, slack, app, gateway):
        self.slack, self.app, self.gateway = slack, app, gateway

    def mention(self, person=None):
        return f"<@{self.user(person) if person else BOT_USER}>"

    def user(self, person):
        return f"U{person.upper()}"

    def _channel(self, channel, person=None):
        if channel is None:
            return f"D{self.user(person)}"
        name = f"{'G' if channel.endswith('staff') else 'C'}{channel.upper()}"
        self.slack.members[name].add(BOT_USER)
        return name

    def restrict(self, channel, *people):
        self.slack.members[self._channel(channel)] = {*map(self.user, people)}

    def posts(self, channel, thread=None, person=None):
        place = self._channel(channel, person), thread and thread.raw["ts"]
        there = [post for post in self.slack.posts if (post["channel"], post.get("thread_ts")) == place]
        return [Shown(text_of(post), list(buttons_of(post)), self.slack.picture_in(post), post) for post in there]

    def _escaped(self, text):
        return re.sub(r"&lt;(@\w+)&gt;", r"<\1>", text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"))

    async def _say(self, person, channel, first, text, files):
        thread = {"thread_ts": first.raw["ts"]} if first else {}
        return await self.slack.say(
            self._escaped(text), self._channel(channel, person), self.user(person), files, **thread
        )

    async def _edit(self, said, text):
        await self.slack.edit(said.raw, self._escaped(text))

    async def _delete(self, said):
        await self.slack.delete(said.raw)

    async def _react(self, person, post, emoji, retract):
        name = {"👍": "+1", "👍🏽": "+1::skin-tone-4", "👎": "-1"}[emoji]
        await self.slack.react(post, name, self.user(person), "reaction_removed" if retract else "reaction_added")

    async def _command(self, person, channel, text):
        return await self.slack.command(self._escaped(text), self._channel(channel, person), self.user(person))

    async def _click(self, person, post, label, typing):
        self.slack.views, self.slack.ephemerals = [], []
        await self.slack.click(post, label, self.user(person))
        await asyncio.gather(*self.gateway._responding)
        if self.slack.views and typing is not None:
            return await self.slack.submit(self.slack.views[0], typing, self.user(person))
        return "".join(map(text_of, self.slack.ephemerals))

    async def _form(self, person, post, label):
        await self._click(person, post, label, None)
        [view] = self.slack.views
        initial = view["blocks"][0]["element"].get("initial_value")
        return initial, lambda text: self.slack.submit(view, text, self.user(person))

    @asynccontextmanager
    async def unheard(self):
        socket, self.slack.socket = self.slack.socket, None
        yield
        await socket.close()


class DiscordChat(Chat):
    def __init__(self, env, app, own_http):
        self.env, self.app, self._own_http = env, app, own_http
        self._people, self._channels = {}, {}

    def thread_cooldown(self, seconds):
        return discord_limits.thread_cooldown(self.env, self._own_http, seconds)

    def mention(self, person=None):
        return (self._member(person) if person else self.env.bot.user).mention

    def user(self, person):
        return str(self._member(person).id)

    def _member(self, person):
        if person not in self._people:
            user = self.env.create_user(person)
            self._people[person] = user, self.env.guild.add_member(user)
        return self._people[person][1]

    def _actor(self, person, channel):
        member = self._member(person)
        return member if channel else self._people[person][0]

    def _channel(self, channel):
        if channel not in self._channels and channel.endswith("staff"):
            self.restrict(channel, "prof", "ta", "guest")
        elif channel not in self._channels:
            self._channels[channel] = self.env.guild.create_text_channel(channel)
        return self._channels[channel]

    def restrict(self, channel, *people):
        allowed = [self.env.bot.user, *map(self._member, people)]
        overwrites = {member: discord.PermissionOverwrite(view_channel=True) for member in allowed}
        overwrites[self.env.guild.default_role] = discord.PermissionOverwrite(view_channel=False)
        self._channels[channel] = self.env.guild.create_text_channel(channel, overwrites=overwrites)

    def _thread(self, first):
        return next((thread for thread in self._channel(first.channel).threads if thread.id == first.raw.id), None)

    def posts(self, channel, thread=None, person=None):
        place = (
            self._thread(thread)
            if thread
            else self._channel(channel)
            if channel
            else self._actor(person, None).dm_channel
        )
        own = [m for m in (place.history() if place else ()) if m.author == self.env.bot.user and not m.is_system()]
        return [Shown(_plain(post.content), list(_buttons(post)), self._picture(post), post) for post in own]

    def _picture(self, post):
        return b"".join(self.env.backend.cdn.get(file.url) for file in post.attachments)

    async def _say(self, person, channel, first, text, files):
        files = [file[:2] for file in files]
        if not channel:
            user = self._actor(person, None)
            return await user.send_dm(text, attachments=self.env.backend.store_attachments(user.dm_channel.id, files))
        if first and not self._thread(first):
            await first.raw.create_thread(name="Thread")
        return await self._member(person).send(
            self._thread(first) if first else self._channel(channel), text, attachments=files
        )

    async def _edit(self, said, text):
        await self._actor(said.person, said.channel).edit(said.raw, text)

    async def _delete(self, said):
        await self._actor(said.person, said.channel).delete(said.raw)

    async def _react(self, person, post, emoji, retract):
        await self._actor(person, post.guild).set_reaction(post, emoji, reacted=not retract)

    async def _command(self, person, channel, text):
        place = [self._channel(channel)] if channel else []
        result = await self._actor(person, channel).slash(*place, "deskmate", command=text)
        return self._told(result)

    async def _click(self, person, post, label, typing):
        actor = self._actor(person, post.guild)
        result = await actor.click(post, custom_id=_buttons(post)[label])
        assert result.acknowledged
        if result.modal and typing is not None:
            result = await actor.submit_modal(result, {"text": typing})
        return self._told(result)

    async def _form(self, person, post, label):
        actor = self._actor(person, post.guild)
        opened = await actor.click(post, custom_id=_buttons(post)[label])

        async def submit(text):
            return self._told(await actor.submit_modal(opened, {"text": text}))

        return opened.modal["components"][0]["component"].get("value"), submit

    def _told(self, result):
        messages = {message.id: message for message in (result.response, *result.followups) if message}
        return _plain("\n".join(message.content for message in messages.values() if message.ephemeral))

    @asynccontextmanager
    async def unheard(self):
        async def ignore(*_):
            pass

        bot = self.env.bot
        await bot.on_disconnect()
        listeners = [name for name in vars(type(bot)) if name.startswith(("on_message", "on_raw_"))]
        with patch.multiple(bot, **dict.fromkeys(listeners, ignore)):
            yield
        await bot.on_ready()


def _buttons(post):
    return {button.label or str(button.emoji): button.custom_id for row in post.components for button in row.children}


def _plain(markdown):
    return re.sub(r"\\(.)|\*\*|^(?:> |-# )", lambda mark: mark[1] or "", markdown, flags=re.MULTILINE)


@asynccontextmanager
async def _running(*work):
    tasks = [asyncio.create_task(coroutine) for coroutine in work]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        for task in tasks:
            with suppress(asyncio.CancelledError):
                await task


@asynccontextmanager
async def slack_chat(settings):
    async with LoopbackSlack() as slack:
        tokens = {"slack_bot_token": SecretStr(BOT_TOKEN), "slack_app_token": SecretStr(APP_TOKEN)}
        settings = settings.model_copy(update={**tokens, "slack_api_url": slack.variables["DESKMATE_SLACK_API_URL"]})
        async with open_app(settings) as app, open_bot(app) as bot:
            [gateway] = bot.gateways
            # Slack must have the messages that a stored database knows, or the bot would find them deleted.
            known = 'SELECT channel, message AS ts, author AS "user" FROM inbox WHERE author IS NOT NULL'
            slack.messages += await app.pool.run(fetch_all, known)
            await gateway.log_in()
            async with _running(gateway.listen(), bot.work()):
                await eventually(lambda: slack.socket is not None)
                yield SlackChat(slack, app, gateway)
        assert (slack.violations, slack.throttled) == ([], 0)


@asynccontextmanager
async def discord_chat(settings):
    async with open_app(settings.model_copy(update={"discord_token": SecretStr("token")})) as app, open_bot(app) as bot:
        own_http = bot.gateways[0].http
        env = simcord.Env(bot.gateways[0], settle_timeout=60)
        await env.start()
        await env.advance_time((datetime.now(UTC) - env.now()).total_seconds())
        env.create_guild()
        try:
            async with _running(bot.work()):
                yield DiscordChat(env, app, own_http)
        finally:
            await env.shutdown()
        env.raise_errors()
        sent = [request.json for request in env.http_requests if "content" in (request.json or {})]
        assert all(message["allowed_mentions"]["parse"] == [] for message in sent if "allowed_mentions" in message)
