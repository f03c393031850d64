"""The connection to Slack."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import aiohttp
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_sdk.errors import SlackApiError
from slack_sdk.http_retry.builtin_async_handlers import AsyncRateLimitErrorRetryHandler
from slack_sdk.web.async_client import AsyncWebClient

from deskmate.adapters.slack import blocks
from deskmate.adapters.slack.events import PLATFORM, REACTIONS, incoming
from deskmate.delivery.inbox import Inbox
from deskmate.delivery.outbox import Address, Part, Post, Undeliverable
from deskmate.errors import DeskmateError, first_line
from deskmate.messages import Answer, Identity, Rating

_PASSING_ERRORS = {
    "ratelimited",
    "rate_limited",
    "internal_error",
    "fatal_error",
    "service_unavailable",
    "request_timeout",
}


class SlackGateway:
    platform = PLATFORM

    def __init__(self, inbox: Inbox, bot_token: str, app_token: str, api_url: str) -> None:
        self._inbox = inbox
        self._app_token = app_token
        # Not the default handler: it sends again after a lost connection, and so can post twice.
        retries = [AsyncRateLimitErrorRetryHandler(max_retry_count=5)]
        self._client = AsyncWebClient(bot_token, api_url.rstrip("/") + "/", retry_handlers=[*retries])
        self._bot_user = ""
        self._socket_url = ""

    async def log_in(self) -> None:
        with _checking("SLACK_BOT_TOKEN", "the Bot User OAuth Token (xoxb-…) from the app's OAuth & Permissions page"):
            self._bot_user = (await self._client.auth_test())["user_id"]
        # Left to the socket client, a bad token would be tried for ever.
        with _checking("SLACK_APP_TOKEN", "an app-level token (xapp-…) with connections:write from Basic Information"):
            self._socket_url = (await self._client.apps_connections_open(app_token=self._app_token))["url"]

    async def listen(self) -> None:
        # Slack gets its acknowledgement only after a listener has stored the event, and otherwise sends it again.
        app = AsyncApp(client=self._client, process_before_response=True, request_verification_enabled=False)
        app.action(blocks.RATE_ACTION)(self._on_thumb)
        app.event(re.compile(""))(self._on_event)
        handler = AsyncSocketModeHandler(app, self._app_token)
        handler.client.wss_uri = self._socket_url
        try:
            await handler.connect_async()  # type: ignore[no-untyped-call]
            await asyncio.Event().wait()
        finally:
            await handler.close_async()  # type: ignore[no-untyped-call]

    async def aclose(self) -> None:
        """The web client keeps no connection open."""

    async def _on_event(self, event: dict[str, Any]) -> None:
        """Gets every event, since one that no listener takes is not acknowledged."""
        if event["type"] in ("message", "app_mention") and (message := incoming(event, self._bot_user)):
            await self._inbox.receive(message)
        elif event["type"] in ("reaction_added", "reaction_removed"):
            rating, item = REACTIONS.get(event["reaction"].partition("::")[0]), event["item"]
            if rating and item["type"] == "message":
                rater, retract = Identity(PLATFORM, event["user"]), event["type"] == "reaction_removed"
                await self._inbox.rate(rater, item["channel"], item["ts"], rating, retract=retract)

    async def _on_thumb(self, ack: AsyncAck, body: dict[str, Any], action: dict[str, Any]) -> None:
        rater = Identity(PLATFORM, body["user"]["id"])
        await self._inbox.rate(rater, body["channel"]["id"], body["message"]["ts"], Rating(action["value"]))
        await ack()

    def lay_out(self, reply: Answer | str, key: str) -> Sequence[Part]:
        return blocks.lay_out(reply, key)

    async def send(self, to: Address, part: Part) -> Post:
        with _delivering():
            posted = await self._client.chat_postMessage(
                channel=to.channel, thread_ts=to.thread, unfurl_links=False, unfurl_media=False, **part.body
            )
        return Post(to.channel, posted["ts"])

    async def edit(self, post: Post, part: Part) -> None:
        with _delivering():
            await self._client.chat_update(channel=post.channel, ts=post.message, **part.body)

    async def own_posts(self, since: Address) -> list[tuple[str, Post]]:
        with _delivering():
            if since.thread:
                pages = await self._client.conversations_replies(
                    channel=since.channel, ts=since.thread, oldest=since.message
                )
            else:
                pages = await self._client.conversations_history(channel=since.channel, oldest=since.message)
            messages = [message async for page in pages for message in page["messages"]]
        own = (message for message in messages if message.get("user") == self._bot_user)
        return [(blocks.fingerprint_of(message), Post(since.channel, message["ts"])) for message in own]


def _code(error: SlackApiError) -> str | None:
    """Slack's name for a refusal. None for a failure that may pass."""
    data = getattr(error.response, "data", None)
    code = data.get("error") if isinstance(data, dict) else None
    return code if code not in _PASSING_ERRORS else None


@contextmanager
def _checking(setting: str, right_token: str) -> Iterator[None]:
    try:
        yield
    except (SlackApiError, aiohttp.ClientError, TimeoutError) as error:
        if isinstance(error, SlackApiError) and (code := _code(error)):
            raise DeskmateError(f"Slack refused {setting} ({code}). Set it to {right_token}.") from error
        raise DeskmateError(f"Cannot reach Slack: {first_line(error)}. Check the network, and try again.") from error


@contextmanager
def _delivering() -> Iterator[None]:
    try:
        yield
    except SlackApiError as error:
        if code := _code(error):
            raise Undeliverable(f"Slack says {code}") from error
        raise
