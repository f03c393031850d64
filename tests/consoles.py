"""A console that is served for real, beside the loopback Slack."""

import asyncio
import re
import socket
import ssl
import subprocess
from contextlib import asynccontextmanager, suppress

import aiohttp
import httpx
from aiohttp import web

from chats import slack_chat
from deskmate.web.server import serve_console


@asynccontextmanager
async def console(settings, public_url=None):
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    async with slack_chat(settings.model_copy(update={"public_url": public_url or url})) as chat:
        chat.url = url
        serving = asyncio.create_task(serve_console(chat.app, listener))
        try:
            yield chat
        finally:
            serving.cancel()
            with suppress(asyncio.CancelledError):
                await serving


@asynccontextmanager
async def console_behind_tls(settings, folder):
    """The console behind a TLS proxy on loopback. Like nginx by default, it does not pass the browser's Host on."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, key)
    listener = socket.create_server(("127.0.0.1", 0))

    async def forward(request):
        headers = {name: value for name, value in request.headers.items() if name.lower() != "host"}
        url, body = chat.url + request.raw_path, await request.read()
        async with aiohttp.request(request.method, url, headers=headers, data=body, allow_redirects=False) as reply:
            return web.Response(status=reply.status, headers=reply.headers, body=await reply.read())

    async with console(settings, f"https://localhost:{listener.getsockname()[1]}") as chat:
        await (proxy := web.ServerRunner(web.Server(forward))).setup()
        await web.SockSite(proxy, listener, ssl_context=tls).start()
        try:
            yield chat
        finally:
            await proxy.cleanup()


async def link_for(chat, person):
    return re.search(r"http\S+", await chat.command(person, None, "console"))[0]


async def signed_in(chat, person):
    client = httpx.AsyncClient(base_url=chat.url, timeout=120, limits=httpx.Limits(max_keepalive_connections=0))
    await client.post("/sign-in", data={"token": (await link_for(chat, person)).partition("=")[2]})
    client.headers["X-CSRF"] = re.search(r'name="csrf" content="(\w+)"', (await client.get("/courses")).text)[1]
    return client
