"""Converts Discord's messages to the form that all platforms share."""

import re
from pathlib import PurePath

import discord

from deskmate.chat.posts.layout import THUMBS
from deskmate.delivery.platform import Address, Attachment, Incoming
from deskmate.messages import Identity, Rating

PLATFORM = "discord"
_RATINGS = {thumb: rating for rating, thumb in THUMBS.items()}


def rating_of(emoji: object) -> Rating | None:
    return _RATINGS.get(str(emoji)[:1])  # The slice drops a skin tone.


def home_of(channel: object) -> str | None:
    """The channel whose course applies. None for a direct message."""
    if not getattr(channel, "guild", None):
        return None
    return str(channel.parent_id if isinstance(channel, discord.Thread) else getattr(channel, "id", ""))


def incoming(message: discord.Message, bot_user: int) -> Incoming | None:
    """Returns None for a bot's post or a system message."""
    if message.author.bot or message.is_system():
        return None
    channel, guild = message.channel, message.guild
    # People often pick the bot's role, which has the same name, from the list.
    me = {bot_user, *([guild.self_role.id] if guild and guild.self_role else [])}
    mentioned = {target.id for target in (*message.mentions, *message.role_mentions)}
    # Discord counts "Reply" as a mention. In a thread, that is often just thanks, so only typed mentions count there.
    meant = {*message.raw_mentions, *message.raw_role_mentions} if isinstance(channel, discord.Thread) else mentioned
    text = "\n".join([message.content, *(forwarded.content for forwarded in message.message_snapshots)])
    text = re.sub(r"<@[!&]?(\d+)>", lambda mention: "" if int(mention[1]) in me else "@someone", text)
    text = re.sub(r"(?<!\S)@(everyone|here)\b", "", text)
    opens_post = isinstance(channel, discord.Thread) and message.id == channel.id
    if isinstance(channel, discord.Thread) and opens_post:
        text = f"{channel.name}\n{text}"  # A forum post's title.
    # A thread that is started from a message gets that message's id.
    new_thread = str(message.id) if guild and not isinstance(channel, discord.Thread) else None
    return Incoming(
        Address(str(channel.id), str(message.id), new_thread),
        Identity(PLATFORM, str(message.author.id)),
        text.strip(),
        thread=new_thread or str(channel.id),
        home_channel=home_of(channel),
        is_addressed=not guild or not me.isdisjoint(meant),
        is_in_thread=isinstance(channel, discord.Thread) and not opens_post,
        is_for_others=bool(mentioned - me),
        files=[_attachment(message, file) for file in files_in(message)],
        link=message.jump_url,
        revision=message.edited_at.timestamp() if message.edited_at else 0,
        forwarded_from=next((snapshot.created_at for snapshot in message.message_snapshots), None),
    )


def files_in(message: discord.Message) -> list[discord.Attachment]:
    return [*message.attachments, *(file for forwarded in message.message_snapshots for file in forwarded.attachments)]


def _attachment(message: discord.Message, file: discord.Attachment) -> Attachment:
    # Discord strips spaces and other alphabets from a file's name, and keeps the real one as its title.
    name = f"{file.title}{PurePath(file.filename).suffix}" if file.title else file.filename
    # The file's URL expires, so it is located by ids.
    return Attachment(name, file.size, file.content_type or "", f"{message.channel.id}/{message.id}/{file.id}")
