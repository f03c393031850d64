"""A console that is served for real, beside the loopback Slack."""

import asyncio
import re
import socket
from contextlib import asynccontextmanager, suppress

import httpx

from chats import slack_chat
from deskmate.web.server import serve_console


@asynccontextmanager
async def console(settings):
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    async with slack_chat(settings.model_copy(update={"public_url": url})) as chat:
        chat.url = url
        serving = asyncio.create_task(serve_console(chat.app, listener))
        try:
            yield chat
        finally:
            serving.cancel()
            with suppress(asyncio.CancelledError):
                await serving


async def link_for(chat, person):
    return re.search(r"http\S+", await chat.command(person, None, "console"))[0]


async def signed_in(chat, person):
    client = httpx.AsyncClient(base_url=chat.url, timeout=120, limits=httpx.Limits(max_keepalive_connections=0))
    await client.post("/sign-in", data={"token": (await link_for(chat, person)).partition("=")[2]})
    client.headers["X-CSRF"] = re.search(r'name="csrf" content="(\w+)"', (await client.get("/courses")).text)[1]
    return client
