"""The connection to Discord."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Self

import aiohttp
import discord

from deskmate.adapters.discord import content
from deskmate.adapters.layout import THANKS, THUMBS
from deskmate.conversation.records import MAX_QUESTION_CHARACTERS
from deskmate.delivery.inbox import Inbox, Incoming
from deskmate.delivery.outbox import Address, Part, Post, Undeliverable
from deskmate.errors import DeskmateError, first_line
from deskmate.messages import Answer, Identity, Rating
from deskmate.text import decode

PLATFORM = "discord"
_PASTE = "message.txt"  # What Discord makes of a long paste.
_THREAD_NAME_CHARACTERS = 80
_RATINGS = {thumb: rating for rating, thumb in THUMBS.items()}


class Thumb(discord.ui.DynamicItem[discord.ui.Button[discord.ui.View]], template=r"deskmate:rate:(?P<rating>up|down)"):
    """Known by its id alone, so it works after a restart."""

    def __init__(self, rating: Rating) -> None:
        super().__init__(discord.ui.Button(emoji=THUMBS[rating], custom_id=f"deskmate:rate:{rating}"))
        self.rating = rating

    @classmethod
    async def from_custom_id(
        cls, interaction: discord.Interaction, item: discord.ui.Item[Any], match: re.Match[str]
    ) -> Self:
        return cls(Rating(match["rating"]))

    async def callback(self, interaction: discord.Interaction[Any]) -> None:
        await interaction.client.on_thumb(interaction, self.rating)


class DiscordGateway(discord.Client):
    platform = PLATFORM

    def __init__(self, inbox: Inbox, token: str) -> None:
        intents = discord.Intents(guilds=True, messages=True, reactions=True, message_content=True)
        super().__init__(intents=intents, allowed_mentions=discord.AllowedMentions.none())
        self._inbox = inbox
        self._token = token
        self.add_dynamic_items(Thumb)

    async def log_in(self) -> None:
        try:
            await self.login(self._token)
        except discord.LoginFailure as error:
            raise DeskmateError(
                "Discord refused DISCORD_TOKEN. Set it to the token from the Bot page of the developer portal."
            ) from error
        except (discord.HTTPException, aiohttp.ClientError, OSError) as error:
            raise DeskmateError(
                f"Cannot reach Discord: {first_line(error)}. Check the network, and try again."
            ) from error

    async def listen(self) -> None:
        try:
            await self.connect()
        except discord.PrivilegedIntentsRequired as error:
            raise DeskmateError(
                "Discord withholds the text of messages. "
                "Switch on Message Content Intent on the developer portal's Bot page."
            ) from error
        except discord.ConnectionClosed as error:
            raise DeskmateError(
                f"Discord closed the connection for good (code {error.code}). Check DISCORD_TOKEN."
            ) from error

    async def aclose(self) -> None:
        await self.close()

    async def on_message(self, message: discord.Message) -> None:
        if message.author.bot or message.is_system() or not self.user:
            return
        channel, guild = message.channel, message.guild
        # People often pick the bot's role, which has the same name, from the list.
        me = {self.user.id, *([guild.self_role.id] if guild and guild.self_role else [])}
        mentioned = {target.id for target in (*message.mentions, *message.role_mentions)}
        addressed = not guild or not me.isdisjoint(mentioned)
        in_thread = isinstance(channel, discord.Thread)
        if not addressed and (
            mentioned or not in_thread or not await self._inbox.is_in_thread(PLATFORM, str(channel.id))
        ):
            return
        text = re.sub(r"<@[!&]?(\d+)>", lambda mention: "" if int(mention[1]) in me else "@someone", message.content)
        if isinstance(channel, discord.Thread) and message.id == channel.id:
            text = f"{channel.name}\n{text}"  # A forum post's title.
        pastes = [paste for paste in [await _pasted(file) for file in message.attachments] if paste is not None]
        # A thread that is started from a message gets that message's id.
        new_thread = str(message.id) if guild and not in_thread else None
        await self._inbox.receive(
            Incoming(
                Address(str(channel.id), str(message.id), new_thread),
                Identity(PLATFORM, str(message.author.id)),
                "\n".join([text, *pastes]).strip(),
                thread=new_thread or str(channel.id),
                home_channel=str(getattr(channel, "parent_id", channel.id)) if guild else None,
                addressed=addressed,
                has_unread_files=len(pastes) < len(message.attachments),
            )
        )

    async def on_thumb(self, interaction: discord.Interaction[Any], rating: Rating) -> None:
        rater, post = Identity(PLATFORM, str(interaction.user.id)), interaction.message
        saved = post and await self._inbox.rate(rater, str(post.channel.id), str(post.id), rating)
        await interaction.response.send_message(THANKS if saved else "I no longer have that answer.", ephemeral=True)

    async def on_raw_reaction_add(self, event: discord.RawReactionActionEvent) -> None:
        if rating := _RATINGS.get((event.emoji.name or "")[:1]):  # Without its skin tone.
            rater, retract = Identity(PLATFORM, str(event.user_id)), event.event_type == "REACTION_REMOVE"
            await self._inbox.rate(rater, str(event.channel_id), str(event.message_id), rating, retract=retract)

    on_raw_reaction_remove = on_raw_reaction_add

    def lay_out(self, reply: Answer | str, key: str) -> Sequence[Part]:
        return content.lay_out(reply, key)

    async def send(self, to: Address, part: Part) -> Post:
        with _delivering():
            channel = await self._reply_channel(to)
            question = discord.MessageReference(
                message_id=int(to.message), channel_id=channel.id, fail_if_not_exists=False
            )
            reference: dict[str, Any] = {"reference": question} if str(channel.id) == to.channel else {}
            sent = await channel.send(**_message(part), nonce=part.key[-25:], suppress_embeds=True, **reference)
        return Post(str(channel.id), str(sent.id))

    async def edit(self, post: Post, part: Part) -> None:
        with _delivering():
            await (
                self.get_partial_messageable(int(post.channel))
                .get_partial_message(int(post.message))
                .edit(**_message(part))
            )

    async def own_posts(self, since: Address) -> list[tuple[str, Post]]:
        with _delivering():
            channel = await self._reply_channel(since)
            return [
                (
                    content.fingerprint_of(message.content, bool(message.components)),
                    Post(str(channel.id), str(message.id)),
                )
                async for message in channel.history(after=discord.Object(since.message), limit=1000)
                if message.author == self.user
            ]

    async def _reply_channel(self, to: Address) -> discord.PartialMessageable:
        """The question's thread, started if need be. Where the bot may not start one, the channel itself."""
        if to.thread and not self.get_channel(int(to.thread)):
            try:
                channel = self.get_channel(int(to.channel)) or await self.fetch_channel(int(to.channel))
                if not isinstance(channel, discord.TextChannel):
                    return self.get_partial_messageable(int(to.channel))
                question = await channel.fetch_message(int(to.message))
                if not question.flags.has_thread:
                    name = " ".join(re.sub(r"<[@#][!&]?\d+>", "", question.content).split())
                    await question.create_thread(name=name[:_THREAD_NAME_CHARACTERS] or "Question")
            except discord.Forbidden:
                return self.get_partial_messageable(int(to.channel))
        return self.get_partial_messageable(int(to.thread or to.channel))


async def _pasted(file: discord.Attachment) -> str | None:
    is_text = file.filename == _PASTE or (file.content_type or "").startswith("text/")
    if is_text and file.size <= 4 * MAX_QUESTION_CHARACTERS:
        with suppress(DeskmateError, discord.HTTPException, aiohttp.ClientError):
            return decode(await file.read())
    return None


def _message(part: Part) -> dict[str, Any]:
    text, has_thumbs = part.body
    if not has_thumbs:
        return {"content": text}
    view = discord.ui.View(timeout=None)
    for rating in Rating:
        view.add_item(Thumb(rating))
    return {"content": text, "view": view}


@contextmanager
def _delivering() -> Iterator[None]:
    try:
        yield
    except discord.HTTPException as error:
        if error.status in (400, 403, 404) and error.code != 160004:  # Somebody else has just started the thread.
            raise Undeliverable(f"Discord says {error.code}, {first_line(error)}") from error
        raise
