"""The Platform for Slack: posts, edits, downloads and looks things up through the Web API."""

import time
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError
from yarl import URL

from deskmate.chat.proxy import proxied_session
from deskmate.chat.slack import blocks, sightings
from deskmate.chat.slack.client import PacedClient, refusal_in
from deskmate.chat.slack.events import FILE_ID, PLATFORM, attachment, incoming
from deskmate.chat.slack.setup import SlackInstallation
from deskmate.chat.slack.socket_mode import SlackSocket
from deskmate.delivery.platform import Address, Attachment, Incoming, Part, Post, Sighting, Undeliverable
from deskmate.documents.formats import check_size
from deskmate.errors import DeskmateError

_FILE_HOST = URL("https://files.slack.com")
_THREADS_WATCHED = timedelta(days=7)  # A channel's history lists only the first message of each thread.
_MEMBERSHIP_SECONDS = 60


class SlackPlatform:
    name = PLATFORM
    lay_out = staticmethod(blocks.lay_out)

    def __init__(self, client: PacedClient) -> None:
        self.client = client
        self.installation = SlackInstallation("", "", "", "", [])
        self.socket = SlackSocket()
        self._names: dict[str, str] = {}
        self._channel_names: dict[str, tuple[float, str | None]] = {}
        self._joined: dict[str, tuple[float, set[str]]] = {}

    @property
    def takes_pictures(self) -> bool:
        return "files:write" not in self.installation.missing_scopes

    @property
    def connection_mark(self) -> object | None:
        return self.socket.mark

    def read(self, message: dict[str, Any], channel: str) -> Incoming | None:
        return incoming(message, channel, self.installation.bot_user, self.installation.workspace_url)

    async def send(self, to: Address, part: Part) -> Post:
        with _delivering():
            if "file" in part.body:  # Slack does not say which message it makes of a file.
                shared = await self.client.files_upload_v2(channel=to.channel, thread_ts=to.thread, **part.body)
                return Post(to.channel, shared["files"][0]["id"])
            posted = await self.client.chat_postMessage(
                channel=to.channel, thread_ts=to.thread, unfurl_links=False, unfurl_media=False, **part.body
            )
        return Post(to.channel, posted["ts"])

    async def edit(self, post: Post, part: Part) -> None:
        with _delivering():
            await self.client.chat_update(channel=post.channel, ts=post.message, **part.body)

    async def delete(self, post: Post) -> None:
        with _delivering(unless=("message_not_found", "file_not_found", "file_deleted")):
            if post.message.startswith("F"):
                await self.client.files_delete(file=post.message)
            else:
                await self.client.chat_delete(channel=post.channel, ts=post.message)

    async def own_posts(self, at: Address, since: datetime) -> list[tuple[str, Post]]:
        messages = []
        with _delivering(unless=("thread_not_found",)):
            messages = await self._messages(at.channel, at.message or _ts(since), at.thread)
        return [
            (blocks.fingerprint_of(own), Post(at.channel, own["files"][0]["id"] if own.get("files") else own["ts"]))
            for own in messages
            if own.get("user") == self.installation.bot_user
        ]

    async def direct_channel(self, user: str) -> str:
        with _delivering():
            return str((await self.client.conversations_open(users=user))["channel"]["id"])

    async def describe(self, file: Attachment) -> Attachment:
        """A message in a channel that is shared with another workspace gives only the ids of its files."""
        if file.locator.startswith(FILE_ID):
            with suppress(Undeliverable), _delivering():
                return attachment((await self.client.files_info(file=file.locator.removeprefix(FILE_ID)))["file"])
        return file

    async def download(self, file: Attachment) -> bytes:
        if file.locator.startswith(FILE_ID):
            raise DeskmateError("Slack would not tell me about it; send it to me in a direct message")
        # The request carries the bot's token, so it may only go to Slack. aiohttp drops the token if it is redirected
        # to another host.
        url = URL(file.locator)
        if not url.absolute or url.origin() not in (_FILE_HOST, URL(self.client.base_url).origin()):
            raise DeskmateError("Slack has only a link to it; download the file, and drop that")
        headers = {"Authorization": f"Bearer {self.client.token}"}
        async with proxied_session() as session, session.get(url, headers=headers) as reply:
            if reply.status == 429 or reply.status >= 500:
                reply.raise_for_status()
            data = bytearray()
            async for chunk in reply.content.iter_any():
                data += chunk
                check_size(len(data))
        is_login_page = reply.content_type == "text/html" and len(data) != file.size
        if reply.status != 200 or is_login_page:
            raise DeskmateError("Slack would not hand it over; the operator can check why with: deskmate connect slack")
        return bytes(data)

    async def name_of(self, user: str) -> str:
        if user not in self._names:
            with suppress(SlackApiError):
                person = (await self.client.users_info(user=user))["user"]
                self._names[user] = person.get("real_name") or person["name"]
        return self._names.get(user, user)

    async def channel_name(self, channel: str) -> str | None:
        asked_at, name = self._channel_names.get(channel, (0.0, None))
        if not name or time.monotonic() - asked_at > _MEMBERSHIP_SECONDS:
            with suppress(SlackApiError, aiohttp.ClientError, TimeoutError):
                name = (await self.client.conversations_info(channel=channel))["channel"].get("name")
                self._channel_names[channel] = time.monotonic(), name
        return name

    async def member_of(self, user: str, channels: Collection[str]) -> set[str] | None:
        asked_at, joined = self._joined.get(user, (0.0, set()))
        if time.monotonic() - asked_at > _MEMBERSHIP_SECONDS or joined.isdisjoint(channels):
            try:
                with _delivering():
                    joined = set(await self._conversations(user=user, types="public_channel,private_channel"))
            except Undeliverable:
                return None
            self._joined[user] = time.monotonic(), joined
        return joined & {*channels}

    async def check_channel(self, channel: str, *, for_staff: bool, staff: Collection[str]) -> None:
        try:
            about = (await self.client.conversations_info(channel=channel))["channel"]
        except SlackApiError as error:
            if (code := refusal_in(error)) != "channel_not_found":
                raise DeskmateError(
                    f"Slack won't tell me about this channel ({code or 'busy'}). Try again, or have "
                    "the operator run: deskmate connect slack"
                ) from error
            about = {}
        if not about.get("is_member"):
            raise DeskmateError("I'm not in this channel, so I can't hear it. Type /invite @deskmate, and try again.")
        if for_staff and not about.get("is_private"):
            raise DeskmateError("This channel is public, so anyone could read the queue. Use a private one for staff.")

    async def missed(self, since: datetime, known: Sequence[str], reread: Collection[str]) -> AsyncIterator[Incoming]:
        """This finds edits in every channel, since the last week of each must be read anyway to find its threads."""
        joined = []
        with suppress(Undeliverable), _delivering():
            joined = await self._conversations(types="public_channel,private_channel,im")
        channels = dict.fromkeys([*(channel for channel in known if not channel.isdigit()), *joined])
        for are_announcements in (True, False):
            async for message in self._missed_in([c for c in channels if (c in reread) == are_announcements], since):
                yield message

    async def look_again(
        self, channel: str, thread: str | None, messages: Collection[str], *, is_in_thread: bool
    ) -> dict[str, Sighting]:
        with suppress(Undeliverable), _delivering():
            return await sightings.look_again(self.client, channel, thread, messages)
        return {}

    async def _missed_in(self, channels: Sequence[str], since: datetime) -> AsyncIterator[Incoming]:
        threads = []
        for channel in channels:
            firsts = await self._readable(channel, since - _THREADS_WATCHED)
            threads += [(channel, first["ts"]) for first in firsts if self._has_new_replies(first, since)]
            for message in self._written_since(since, channel, firsts):
                yield message
        # Threads come after all the channels, because each takes a call and Slack allows only 50 a minute.
        for channel, thread in threads:
            for message in self._written_since(since, channel, await self._readable(channel, since, thread)):
                yield message

    def _has_new_replies(self, first: dict[str, Any], since: datetime) -> bool:
        is_ours_alone = first.get("reply_users") == [self.installation.bot_user]
        return not is_ours_alone and float(first.get("latest_reply", 0)) > since.timestamp()

    def _written_since(self, since: datetime, channel: str, messages: list[dict[str, Any]]) -> Iterator[Incoming]:
        for raw in sorted(messages, key=lambda message: float(message["ts"])):
            message = self.read(raw, channel)
            if message and (at := max(message.revision, float(raw["ts"]))) > since.timestamp():
                yield replace(message, written_at=datetime.fromtimestamp(at, UTC))

    async def _readable(self, channel: str, since: datetime, thread: str | None = None) -> list[dict[str, Any]]:
        with suppress(Undeliverable), _delivering():
            return await self._messages(channel, _ts(since), thread)
        return []

    async def _messages(self, channel: str, oldest: str, thread: str | None = None) -> list[dict[str, Any]]:
        method, place = ("conversations.replies", {"ts": thread}) if thread else ("conversations.history", {})
        return [
            entry async for entry in self.client.listing(method, "messages", channel=channel, oldest=oldest, **place)
        ]

    async def _conversations(self, **which: str) -> list[str]:
        listing = self.client.listing("users.conversations", "channels", exclude_archived="true", **which)
        return [channel["id"] async for channel in listing]


def _ts(when: datetime) -> str:
    return f"{when.timestamp():.6f}"


@contextmanager
def _delivering(unless: Collection[str] = ()) -> Iterator[None]:
    """Turns a lasting refusal by Slack into Undeliverable, and ignores those that are listed in `unless`."""
    try:
        yield
    except SlackApiError as error:
        if not (code := refusal_in(error)):
            raise
        if code not in unless:
            raise Undeliverable(f"Slack says {code}") from error
