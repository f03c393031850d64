"""The Platform for Discord: posts, edits, downloads and looks things up through its HTTP API."""

import hashlib
import time
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import discord

from deskmate.chat.discord import content, sightings
from deskmate.chat.discord.direct_messages import DirectMessagePace
from deskmate.chat.discord.events import PLATFORM, files_in, home_of, incoming
from deskmate.chat.discord.privacy import check_private
from deskmate.chat.discord.setup import lacking
from deskmate.delivery.platform import Address, Attachment, Incoming, Part, Post, Sighting, Undeliverable
from deskmate.errors import DeskmateError, first_line

_THREAD_NAME = "Question"  # The question's own words would stay there after an edit or an erasure.
_EDITS_WATCHED = timedelta(days=7)
_THREAD_EXISTS, _THREAD_ARCHIVED = 160004, 50083
_TOO_MANY_THREADS = (160006, 160007)  # The second is for announcement channels.


class DiscordPlatform:
    name = PLATFORM
    lay_out = staticmethod(content.lay_out)
    takes_pictures = True

    def __init__(self, client: discord.Client) -> None:
        self._client = client
        self.connection_mark: object | None = None
        self._no_threads_until: dict[str, float] = {}
        """For each channel, when Discord's cooldown on new threads ends, by the monotonic clock."""
        self._pace = DirectMessagePace()
        self._direct_channels: dict[str, str] = {}
        """Those opened so far, by person. discord.py remembers only 128, which is fewer than a large class."""

    async def send(self, to: Address, part: Part) -> Post:
        with _delivering(), self._pace.heeding_refusals():
            if to.thread and await self._opens_thread(to):
                try:
                    return await self._send_in(to.thread, to, part)
                except discord.HTTPException as error:
                    # A post wakes an archived thread, which Discord refuses while too many others are active.
                    if error.code not in _TOO_MANY_THREADS:
                        raise
            return await self._send_in(to.channel, to, part)

    async def _send_in(self, channel: str, to: Address, part: Part) -> Post:
        details: dict[str, Any] = content.arguments(part)
        if to.message and channel == to.channel:
            details["reference"] = discord.MessageReference(
                message_id=int(to.message), channel_id=int(channel), fail_if_not_exists=False
            )
        nonce = hashlib.sha256(f"{part.key} {part.fingerprint}".encode()).hexdigest()[:25]
        sent = await self._client.get_partial_messageable(int(channel)).send(
            **details, nonce=nonce, suppress_embeds=True
        )
        return Post(channel, str(sent.id))

    async def edit(self, post: Post, part: Part) -> None:
        with _delivering():
            try:
                await self._message(post).edit(**content.arguments(part))
            except discord.HTTPException as error:
                if error.code != _THREAD_ARCHIVED:
                    raise
                await self._client.http.edit_channel(post.channel, archived=False)
                await self._message(post).edit(**content.arguments(part))

    async def delete(self, post: Post) -> None:
        with _delivering(), suppress(discord.NotFound):
            await self._message(post).delete()

    async def own_posts(self, at: Address, since: datetime) -> list[tuple[str, Post]]:
        """An earlier try may have posted in the question's thread or beside the question, so both are searched."""
        posts = []
        after = discord.Object(at.message) if at.message else since
        for channel in filter(None, (at.thread, at.channel)):
            with _delivering(), suppress(discord.NotFound):
                async for message in self._client.get_partial_messageable(int(channel)).history(
                    after=after, limit=1000
                ):
                    replied_to = message.reference and str(message.reference.message_id)
                    if message.author == self._client.user and replied_to in (None, at.message):
                        posts.append((content.fingerprint_of(message), Post(channel, str(message.id))))
        return posts

    async def direct_channel(self, user: str) -> str:
        if user not in self._direct_channels:
            self._pace.take_turn(user)
            with _delivering(), self._pace.heeding_refusals():
                self._direct_channels[user] = str((await self._client.create_dm(discord.Object(user))).id)
        return self._direct_channels[user]

    async def describe(self, file: Attachment) -> Attachment:
        return file

    async def download(self, file: Attachment) -> bytes:
        channel, message, attachment = file.locator.split("/")
        with suppress(discord.NotFound, discord.Forbidden):
            for attached in files_in(await self._message(Post(channel, message)).fetch()):
                if str(attached.id) == attachment:
                    return await attached.read()
        raise DeskmateError("Discord no longer has it; send it again")

    async def name_of(self, user: str) -> str:
        try:
            return (self._client.get_user(int(user)) or await self._client.fetch_user(int(user))).display_name
        except discord.NotFound:
            return user

    async def channel_name(self, channel: str) -> str | None:
        return getattr(self._client.get_channel(int(channel)), "name", None) if channel.isdecimal() else None

    async def member_of(self, user: str, channels: Collection[str]) -> set[str] | None:
        await self._client.wait_until_ready()
        joined = set()
        for guild in self._client.guilds:
            if theirs := [channel for channel in guild.channels if str(channel.id) in channels]:
                with suppress(discord.NotFound):
                    member = await guild.fetch_member(int(user))
                    joined |= {str(channel.id) for channel in theirs if channel.permissions_for(member).view_channel}
        return joined

    async def check_channel(self, channel: str, *, for_staff: bool, staff: Collection[str]) -> None:
        place = self._client.get_channel(int(channel))
        if not isinstance(place, discord.TextChannel if for_staff else (discord.TextChannel, discord.ForumChannel)):
            raise DeskmateError("I can't work in this kind of channel. Use a text channel, or a forum for questions.")
        missing = lacking(place.permissions_for(place.guild.me))
        if missing := [name for name in missing if for_staff or name in ("View Channel", "Read Message History")]:
            raise DeskmateError(f"In this channel I lack {', '.join(missing)}. Give me that, and try again.")
        if for_staff:
            await check_private(place, staff)

    async def missed(self, since: datetime, known: Sequence[str], reread: Collection[str]) -> AsyncIterator[Incoming]:
        """Discord does not list a bot's direct messages, so only those of people who wrote before are found."""
        ranks = {channel: rank for rank, channel in enumerate(known)}
        places: list[discord.TextChannel | discord.Thread] = [
            place for guild in self._client.guilds for place in guild.text_channels
        ]
        places += [thread for guild in self._client.guilds for thread in guild.threads]
        places.sort(key=lambda place: ranks.get(home_of(place) or "", len(ranks)))
        first_unheard = discord.utils.time_snowflake(since)
        channels: list[discord.abc.Messageable] = [
            place for place in places if str(place.id) in reread or (place.last_message_id or 0) >= first_unheard
        ]
        for channel_id in (int(channel) for channel in known if channel.isdigit()):
            with suppress(discord.Forbidden, discord.NotFound):
                other = self._client.get_channel(channel_id) or await self._client.fetch_channel(channel_id)
                channels += [other] if isinstance(other, discord.DMChannel) else []
        for channel in channels:
            start = since - _EDITS_WATCHED if home_of(channel) in reread else since
            with suppress(discord.Forbidden, discord.NotFound):
                async for raw in channel.history(after=start, limit=None):
                    message = self._client.user and incoming(raw, self._client.user.id)
                    if message and (written_at := raw.edited_at or raw.created_at) > since:
                        yield replace(message, written_at=written_at)

    async def look_again(
        self, channel: str, thread: str | None, messages: Collection[str], *, is_in_thread: bool
    ) -> dict[str, Sighting]:
        try:
            return await sightings.look_again(self._client, channel, messages)
        except (discord.Forbidden, discord.NotFound) as error:
            # Deleting a thread deletes its messages. Deleting a whole channel does not take back its documents.
            is_deleted = is_in_thread and sightings.is_channel_gone(error)
            return dict.fromkeys(messages, Sighting(is_deleted=True)) if is_deleted else {}

    def _message(self, post: Post) -> discord.PartialMessage:
        return self._client.get_partial_messageable(int(post.channel)).get_partial_message(int(post.message))

    async def _opens_thread(self, to: Address) -> bool:
        """Starts the question's thread if needed. Returns False if Discord refuses, so the reply can go beside it."""
        client = self._client
        if not (to.thread and to.message) or client.get_channel(int(to.thread)):
            return True
        try:
            channel = client.get_channel(int(to.channel)) or await client.fetch_channel(int(to.channel))
            if not isinstance(channel, discord.TextChannel):
                return False
            question = await channel.fetch_message(int(to.message))
            if not question.flags.has_thread:
                if time.monotonic() < self._no_threads_until.get(to.channel, 0):
                    return False
                await question.create_thread(name=_THREAD_NAME)
        except discord.RateLimited as cooldown:
            self._no_threads_until[to.channel] = time.monotonic() + cooldown.retry_after
            return False
        except discord.HTTPException as error:
            if error.status not in (400, 403):
                raise
            return error.code == _THREAD_EXISTS
        return True


@contextmanager
def _delivering() -> Iterator[None]:
    """Turns a lasting refusal by Discord into Undeliverable."""
    try:
        yield
    except discord.HTTPException as error:
        if error.status in (400, 403, 404) and error.code not in _TOO_MANY_THREADS:
            raise Undeliverable(f"Discord says {error.code}, {first_line(error)}") from error
        raise
