"""The Socket Mode connection over which Slack sends its events.

Slack replaces each connection after a few hours, and says so some seconds before. The SDK would then close the old
connection before it opens the next, and every channel would have to be read again for what was missed in between.
So the next connection is opened first.
"""

import asyncio
import time
from contextlib import suppress
from typing import Any

from slack_bolt.adapter.socket_mode.async_internals import run_async_bolt_app, send_async_response
from slack_bolt.async_app import AsyncApp
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.async_client import AsyncBaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest

from deskmate.chat.proxy import proxied_session

_URL_SECONDS = 60
_OVERLAP_SECONDS = 30  # Slack closes the old connection well within this time. Until then, events may come over it.


class _Connection(SocketModeClient):
    """It connects again by itself after a failure, but only reports that Slack is about to replace it."""

    def __init__(self, bolt: AsyncApp, app_token: str) -> None:
        super().__init__(app_token, logger=bolt.logger, web_client=bolt.client)
        self.is_ending = asyncio.Event()
        self._bolt = bolt
        self.socket_mode_request_listeners.append(self._handle)

    @property
    def open_session(self) -> object | None:
        session = self.current_session
        return session if session is not None and not session.closed else None

    async def open(self, url: str | None) -> None:
        await self.aiohttp_client_session.close()
        self.aiohttp_client_session, self.wss_uri = proxied_session(), url
        await self.connect()  # type: ignore[no-untyped-call]

    async def keep(self) -> None:
        """Looks after the connection, and closes it once it has been replaced or this is cancelled."""
        try:
            while not self.is_ending.is_set():
                with suppress(TimeoutError):
                    await asyncio.wait_for(self.is_ending.wait(), _URL_SECONDS)
                if not self.open_session:
                    self.wss_uri = None  # Otherwise the SDK retries an expired URL for ever.
            await asyncio.sleep(_OVERLAP_SECONDS)
        finally:
            await self.close()  # type: ignore[no-untyped-call]

    async def run_message_listeners(self, message: dict[str, Any], raw_message: str) -> None:
        if message.get("type") == "disconnect" and message.get("reason") in ("warning", "refresh_requested"):
            self.auto_reconnect_enabled = self.default_auto_reconnect_enabled = False
            self.is_ending.set()
        else:
            await super().run_message_listeners(message, raw_message)

    async def _handle(self, client: AsyncBaseSocketModeClient, request: SocketModeRequest) -> None:
        start = time.time()
        await send_async_response(client, request, await run_async_bolt_app(self._bolt, request), start)


class SlackSocket:
    def __init__(self) -> None:
        self._connection: _Connection | None = None
        self._inherited: dict[object, object] = {}
        """The mark that the present session took over from the one before it, if there was no gap between them."""

    @property
    def mark(self) -> object | None:
        """None while disconnected. The value changes whenever events may have been missed."""
        session = self._connection and self._connection.open_session
        return self._inherited.get(session, session)

    async def listen(self, bolt: AsyncApp, app_token: str, first_url: str) -> None:
        """Passes the events to `bolt` until cancelled."""
        url: str | None = first_url
        async with asyncio.TaskGroup() as group:
            while True:
                new = _Connection(bolt, app_token)
                group.create_task(new.keep())
                await new.open(url)
                url, mark = None, self.mark
                self._connection, self._inherited = new, {new.current_session: mark} if mark else {}
                await new.is_ending.wait()
