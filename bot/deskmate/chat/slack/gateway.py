"""Receives Slack's events, clicks and commands, and passes them to chat/incoming/ and chat/commands/."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Coroutine
from contextlib import suppress
from typing import Any

import aiohttp
from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_sdk.errors import SlackApiError
from slack_sdk.webhook.async_client import AsyncWebhookClient

from deskmate.app import App
from deskmate.chat.commands import run_command, send_late_reply
from deskmate.chat.incoming import buttons, receive
from deskmate.chat.slack import blocks
from deskmate.chat.slack.client import PacedClient
from deskmate.chat.slack.events import PLATFORM, command_text, deleted_ts, is_direct, rating_of
from deskmate.chat.slack.platform import SlackPlatform
from deskmate.chat.slack.setup import check_tokens
from deskmate.delivery.cards import Action, Form
from deskmate.delivery.platform import Post
from deskmate.messages import Identity, Rating

log = logging.getLogger(__name__)

_ACKNOWLEDGE_SECONDS = 2  # Slack allows three.


class SlackGateway:
    def __init__(self, app: App, bot_token: str, app_token: str, api_url: str) -> None:
        self._app = app
        self._app_token = app_token
        self._client = PacedClient(bot_token, api_url)
        self._responding: set[asyncio.Task[None]] = set()
        self.platform = SlackPlatform(self._client)

    async def log_in(self) -> None:
        installation = await check_tokens(self._client.token or "", self._app_token, self._client.base_url)
        self.platform.installation = installation
        if installation.missing_scopes:
            log.warning("%s", installation.shortfall)

    async def listen(self) -> None:
        # Slack gets its acknowledgement only after a listener has stored the event, and otherwise sends it again.
        bolt = AsyncApp(client=self._client, process_before_response=True, request_verification_enabled=False)
        bolt.action(re.compile(""))(self._on_click)
        bolt.view(blocks.FORM_CALLBACK)(self._on_form)
        bolt.command(re.compile(""))(self._on_command)
        bolt.event(re.compile(""))(self._on_event)
        await self.platform.socket.listen(bolt, self._app_token, self.platform.installation.socket_url)

    async def aclose(self) -> None:
        for task in self._responding:
            task.cancel()
        await self._client.aclose()

    async def _on_event(self, event: dict[str, Any]) -> None:
        """Listens to every kind of event, because Bolt does not acknowledge one that has no listener."""
        if event["type"] in ("message", "app_mention"):
            raw = event["message"] if event.get("subtype") == "message_changed" else event
            if gone := deleted_ts(event):
                await receive.message_deleted(self._app, PLATFORM, event["channel"], gone)
            # A link preview or a new reply changes a message too, but does not edit it.
            elif (raw is event or "edited" in raw) and (message := self.platform.read(raw, event["channel"])):
                await receive.message_arrived(self._app, message)
        elif event["type"] in ("reaction_added", "reaction_removed"):
            rating, item = rating_of(event["reaction"]), event["item"]
            if rating and item["type"] == "message":
                rater, retract = Identity(PLATFORM, event["user"]), event["type"] == "reaction_removed"
                await buttons.react(self._app, rater, Post(item["channel"], item["ts"]), rating, retract=retract)

    async def _on_click(self, ack: AsyncAck, body: dict[str, Any], action: dict[str, Any]) -> None:
        person, post = Identity(PLATFORM, body["user"]["id"]), Post(body["channel"]["id"], body["message"]["ts"])
        response: buttons.Response = None
        if action["action_id"] == blocks.RATE_ACTION:
            response = await buttons.rate(self._app, person, post, Rating(action["value"]))
            response = response if isinstance(response, Form) else None  # Slack shows the thumb as pressed.
        elif name := action["action_id"].removeprefix(blocks.ACTION_PREFIX):  # A button that is a link has no name.
            response = await buttons.click(self._app, person, post, Action(name))
        await ack()
        if response:  # The acknowledgement goes out only when this listener returns.
            self._in_background(self._respond(body, response))

    def _in_background(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._responding.add(task)
        task.add_done_callback(self._responding.discard)

    async def _respond(self, click: dict[str, Any], response: Form | str) -> None:
        with suppress(SlackApiError, aiohttp.ClientError, TimeoutError):  # The click has had its effect anyway.
            if isinstance(response, Form):
                await self._client.views_open(trigger_id=click.get("trigger_id", ""), view=blocks.view(response))
            else:
                place = {"channel": click["channel"]["id"], "thread_ts": click["message"].get("thread_ts")}
                await self._client.chat_postEphemeral(
                    user=click["user"]["id"], **place, **blocks.private_reply(response)
                )

    async def _on_form(self, ack: AsyncAck, body: dict[str, Any], view: dict[str, Any]) -> None:
        text = view["state"]["values"][blocks.FIELD][blocks.FIELD].get("value") or ""
        result = await buttons.submit(self._app, Identity(PLATFORM, body["user"]["id"]), view["private_metadata"], text)
        await ack(response_action="update", view=blocks.result_view(result))

    async def _on_command(self, ack: AsyncAck, command: dict[str, Any]) -> None:
        person, channel = Identity(PLATFORM, command["user_id"]), command["channel_id"]
        text = command_text(command.get("text", ""))
        running = asyncio.create_task(run_command(self._app, person, None if is_direct(channel) else channel, text))
        await asyncio.wait([running], timeout=_ACKNOWLEDGE_SECONDS)
        if not (is_done := running.done()):
            self._in_background(self._reply_late(running, command))
        await ack(**blocks.private_reply(running.result() if is_done else "Working on it…"))

    async def _reply_late(self, running: Awaitable[str], command: dict[str, Any]) -> None:
        """Replies through the command's response_url, which works in any channel but only for 30 minutes."""
        text, hook = await running, AsyncWebhookClient(command["response_url"], session=self._client.http)
        with suppress(aiohttp.ClientError, TimeoutError):
            if (await hook.send_dict({**blocks.private_reply(text), "response_type": "ephemeral"})).status_code == 200:
                return
        await send_late_reply(self._app, Identity(PLATFORM, command["user_id"]), text)
