"""Converts Slack's messages to the form that all platforms share."""

import re
from typing import Any

from deskmate.delivery.platform import Address, Attachment, Incoming
from deskmate.messages import Identity, Rating

PLATFORM = "slack"
_REACTIONS = {"+1": Rating.UP, "thumbsup": Rating.UP, "-1": Rating.DOWN, "thumbsdown": Rating.DOWN}
FILE_ID = "id:"
"""The start of the locator of a file of which only the id is known so far."""
_WRITTEN_BY_A_PERSON = (None, "thread_broadcast", "file_share")
_MENTION = re.compile(r"<@(\w+)(?:\|[^<>]*)?>")


def is_direct(channel: str) -> bool:
    return channel.startswith("D")


def incoming(message: dict[str, Any], channel: str, bot_user: str, workspace_url: str) -> Incoming | None:
    """Returns None for anything that a person did not write, such as a bot's post or a join."""
    if message.get("bot_id") or message.get("subtype") not in _WRITTEN_BY_A_PERSON:
        return None
    if message.get("user") in (None, bot_user):
        return None
    text, ts = message.get("text") or "", message["ts"]
    mentioned = _MENTION.findall(text)
    is_in_thread = message.get("thread_ts", ts) != ts
    thread = message["thread_ts"] if is_in_thread else None if is_direct(channel) else ts
    link = f"{workspace_url}archives/{channel}/p{ts.replace('.', '')}" + f"?thread_ts={thread}" * is_in_thread
    return Incoming(
        Address(channel, ts, thread),
        Identity(PLATFORM, message["user"]),
        _as_typed(_MENTION.sub(lambda mention: "" if mention[1] == bot_user else "@someone", text)),
        thread=channel if is_direct(channel) else f"{channel}:{thread}",
        home_channel=None if is_direct(channel) else channel,
        is_addressed=is_direct(channel) or bot_user in mentioned,
        is_in_thread=is_in_thread,
        is_for_others=any(user != bot_user for user in mentioned),
        files=[attachment(file) for file in message.get("files", []) if file.get("mode") != "tombstone"],
        link=link if workspace_url else None,
        revision=float(message.get("edited", {}).get("ts", 0)),
    )


def deleted_ts(event: dict[str, Any]) -> str | None:
    """The message that the event deletes, if any. Slack turns one that has replies into a tombstone instead."""
    changed = event.get("message", {})
    deleted: str | None = changed["ts"] if is_tombstone(changed) else event.get("deleted_ts")
    return deleted


def is_tombstone(message: dict[str, Any]) -> bool:
    return message.get("subtype") == "tombstone"


def rating_of(reaction: str) -> Rating | None:
    return _REACTIONS.get(reaction.partition("::")[0])  # A skin tone follows the colons.


def command_text(text: str) -> str:
    """A command's words as they were typed, except that mentions stay as <@id>."""
    pieces = _MENTION.split(text)
    return " ".join(f"<@{piece}>" if number % 2 else _as_typed(piece) for number, piece in enumerate(pieces))


def attachment(file: dict[str, Any]) -> Attachment:
    if file.get("file_access") == "check_file_info":
        return Attachment("A file", 0, "", FILE_ID + file["id"])
    address = file.get("url_private_download") or file.get("url_private") or ""
    return Attachment(file.get("name") or "file", file.get("size", 0), file.get("mimetype", ""), address)


def _as_typed(text: str) -> str:
    """Undoes Slack's markup for links, channels and special characters."""

    def plain(token: re.Match[str]) -> str:
        target, _, label = token[1].partition("|")
        if target.startswith(("#", "!")):
            return "" if target in ("!channel", "!here", "!everyone") else label or target[1:]
        target = target.removeprefix("mailto:").removeprefix("tel:")
        is_guessed = target == f"http://{label}"  # Slack makes a link of "notes.md".
        return label if is_guessed else target if not label or label in target else f"{label} ({target})"

    # "&amp;" comes last, or a typed "&lt;" would be decoded twice.
    return re.sub(r"<([^<>]*)>", plain, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()
