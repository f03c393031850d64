"""Everything that deskmate fetches goes through the campus's proxy, unless NO_PROXY names the host."""

import asyncio
import os
from base64 import b64encode
from contextlib import aclosing, suppress
from types import SimpleNamespace

import aiohttp
import discord
import huggingface_hub
import huggingface_hub.hf_api
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from yarl import URL

from chats import slack_chat
from deskmate import conda
from deskmate.chat.discord.gateway import DiscordGateway
from deskmate.chat.slack.setup import check_tokens
from deskmate.errors import DeskmateError
from deskmate.inference import hub
from loopback_slack import APP_TOKEN, BOT_TOKEN, LoopbackSlack

SIGN_IN = f"proxy-authorization: basic {b64encode(b'me:p@ss').decode()}".lower()


@pytest.fixture
async def proxy(monkeypatch):
    """A proxy that wants a password. It forwards plain requests to 127.0.0.1, and notes but refuses tunnels."""
    requests = []

    async def pipe(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def serve(reader, writer):
        head = (await reader.readuntil(b"\r\n\r\n")).decode()
        method, target, rest = head.split(" ", 2)
        if SIGN_IN in rest.lower():
            requests.append(f"{method} {target}")
        if SIGN_IN not in rest.lower() or method == "CONNECT" or (url := URL(target)).host != "127.0.0.1":
            writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
            return writer.close()
        from_server, to_server = await asyncio.open_connection(url.host, url.port)
        to_server.write(f"{method} {url.raw_path_qs} {rest}".encode())
        await asyncio.gather(pipe(reader, to_server), pipe(from_server, writer))

    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        address = f"http://me:p%40ss@127.0.0.1:{server.sockets[0].getsockname()[1]}"
        monkeypatch.setenv("HTTP_PROXY", address)
        monkeypatch.setenv("HTTPS_PROXY", address)
        yield SimpleNamespace(requests=requests, saw=lambda part: any(part in line for line in requests))


@pytest.mark.parametrize("is_exempt", [False, True], ids=["proxied", "NO_PROXY"])
async def test_slacks_api_socket_and_files(settings, proxy, monkeypatch, is_exempt):
    monkeypatch.setenv("NO_PROXY", "example.edu, 127.0.0.1" if is_exempt else "example.edu")
    async with slack_chat(settings) as chat:
        await chat.enlist("weather")
        await chat.say("prof", None, "for students", files=[("plan.txt", b"The essay is due on May 9.")])
        assert "plan.txt: added" in chat.posts(None, person="prof")[0].text
    if is_exempt:
        assert not proxy.requests
    else:
        assert proxy.saw("/socket") and proxy.saw("/files/")
        assert sum("/api/" in line for line in proxy.requests) >= len(chat.slack.calls) > 0


@pytest.mark.parametrize("is_exempt", [False, True], ids=["proxied", "NO_PROXY"])
async def test_discords_api_gateway_and_attachments(proxy, monkeypatch, is_exempt):
    async def answer(request):
        if request.path == "/gateway":
            await (socket := web.WebSocketResponse()).prepare(request)
            await socket.send_str("hello")
            await socket.receive()
            return socket
        user = b'{"id": "1"}'
        return web.Response(body=user if "/api/" in request.path else b"the file", headers={"Connection": "close"})

    async with RawTestServer(answer, host="127.0.0.1") as api, RawTestServer(answer, host="127.0.0.1") as files:
        monkeypatch.setenv("NO_PROXY", f"127.0.0.1:{files.port}" * is_exempt)
        monkeypatch.setattr(discord.http.Route, "BASE", str(api.make_url("/api/v10")))
        async with aclosing(DiscordGateway(None, "token")) as bot:
            await bot.http.static_login("token")
            async with await bot.http.ws_connect(f"ws://127.0.0.1:{api.port}/gateway") as socket:
                assert await socket.receive_str() == "hello"
            assert await bot.http.get_from_cdn(str(files.make_url("/attachments/1"))) == b"the file"
            with pytest.raises(aiohttp.ClientHttpProxyError):
                await bot.http.ws_connect(f"wss://127.0.0.1:{api.port}/gateway")
    assert proxy.saw("/users/@me") and proxy.saw("/gateway") and proxy.saw("CONNECT")
    assert proxy.saw("/attachments/1") != is_exempt


async def test_a_proxy_that_refuses_or_is_mistyped_is_named_without_its_password(proxy, monkeypatch):
    async with LoopbackSlack() as slack:
        api = slack.variables["DESKMATE_SLACK_API_URL"].replace("http:", "https:")
        with pytest.raises(DeskmateError, match=r"Cannot reach Slack: 403.*HTTPS_PROXY") as refused:
            await check_tokens(BOT_TOKEN, APP_TOKEN, api)
        assert proxy.saw("CONNECT") and "ss@" not in str(refused.value)
        for address in ("socks5://me:secret@127.0.0.1:1", "http://me:secret@127.0.0.1:port"):
            monkeypatch.setenv("HTTPS_PROXY", address)
            with pytest.raises(DeskmateError, match="HTTPS_PROXY is not the address of an HTTP proxy") as mistyped:
                await check_tokens(BOT_TOKEN, APP_TOKEN, api)
            assert "secret" not in str(mistyped.value)


@pytest.mark.parametrize("is_exempt", [False, True], ids=["proxied", "NO_PROXY"])
async def test_models_and_postgres(proxy, monkeypatch, tmp_path, is_exempt):
    paths = []

    async def has_nothing(request):
        paths.append(request.path)
        return web.Response(status=404, headers={"Connection": "close"})

    monkeypatch.setenv("NO_PROXY", "127.0.0.1" * is_exempt)
    async with RawTestServer(has_nothing, host="127.0.0.1") as server:
        monkeypatch.setattr(conda, "_CHANNEL", str(server.make_url("/conda-forge")))
        monkeypatch.setattr(huggingface_hub.hf_api.api, "endpoint", str(server.make_url("/hub")))
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        huggingface_hub.close_session()  # The client reads the variables when it is made.
        try:
            with pytest.raises(DeskmateError, match="Could not download"):
                await asyncio.to_thread(hub.list_files, "some/model")
        finally:
            huggingface_hub.close_session()
        with pytest.raises(DeskmateError, match="Could not install Postgres"):
            await asyncio.to_thread(conda.installed_programs, tmp_path / "postgres", ["postgresql"], "Postgres", "")
    for part in ("/hub/api/models/some/model", "/conda-forge/"):
        assert any(part in path for path in paths) and proxy.saw(part) != is_exempt
