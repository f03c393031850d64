"""What Discord does and simcord does not: limits on new threads and direct messages, and roles' member counts."""

import time
from collections import Counter
from contextlib import asynccontextmanager, contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import discord
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from simcord.backend.errors import BackendError
from simcord.http.router import route


@route("GET", "/guilds/{guild_id}/roles/member-counts")
def _role_member_counts(context):
    members = context.backend.guilds[context.int_arg("guild_id")].members.values()
    return Counter(str(role) for member in members for role in member.role_ids)


@asynccontextmanager
async def thread_cooldown(env, own_http, seconds):
    """Requests for a new thread get Discord's 429 for that long.

    simcord replaces the HTTP client and with it all waiting, so these requests go through `own_http`, the client
    that the bot made for itself, to a server on loopback.
    """
    cooldown = SimpleNamespace(refusals=0, left=lambda: ends - time.monotonic())
    ends, simulated = time.monotonic() + seconds, env.bot.http.request

    async def answer(request):
        body, status = {}, 200
        if request.path.endswith("/threads") and cooldown.left() > 0:
            cooldown.refusals += 1
            body, status = {"message": "You are being rate limited.", "retry_after": cooldown.left()}, 429
        response = web.json_response(body, status=status, headers={"Via": "1.1 google"})
        response.charset = None
        return response

    async def request(route, **details):
        if route.method == "POST" and route.path.endswith("/threads"):
            await own_http.request(route, **details)
        return await simulated(route, **details)

    async with RawTestServer(answer, host="127.0.0.1") as server:
        with (
            patch.object(discord.http.Route, "BASE", str(server.make_url("/api/v10"))),
            patch.object(env.bot.http, "request", request),
        ):
            await own_http.static_login("token")
            try:
                yield cooldown
            finally:
                await own_http.close()


@contextmanager
def direct_message_limit(env, most, seconds):
    """Once that many direct messages have been opened, Discord refuses more for that long, with no Retry-After."""
    limit, open_channel = SimpleNamespace(opened=0, refusals=0, ends=None), env.backend.get_dm_channel

    def limited(user_id):
        if limit.opened == most:
            limit.ends = limit.ends or time.monotonic() + seconds
        if limit.ends and time.monotonic() < limit.ends:
            limit.refusals += 1
            raise BackendError(403, 40003, "You are opening direct messages too fast")
        limit.opened += 1
        return open_channel(user_id)

    with patch.object(env.backend, "get_dm_channel", limited):
        yield limit
