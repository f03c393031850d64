"""Reads Slack's message events."""

import re
from typing import Any

from deskmate.delivery.inbox import Incoming
from deskmate.delivery.outbox import Address
from deskmate.messages import Identity, Rating

PLATFORM = "slack"
REACTIONS = {"+1": Rating.UP, "thumbsup": Rating.UP, "-1": Rating.DOWN, "thumbsdown": Rating.DOWN}
_WRITTEN_BY_A_PERSON = (None, "thread_broadcast", "file_share")
_MENTION = re.compile(r"<@(\w+)(?:\|[^<>]*)?>")


def incoming(event: dict[str, Any], bot_user: str) -> Incoming | None:
    """None for what could not be a question: edits, joins, bots' posts, and words for somebody else."""
    if event.get("bot_id") or event.get("subtype") not in _WRITTEN_BY_A_PERSON or event.get("user") in (None, bot_user):
        return None
    channel, text = event["channel"], event.get("text") or ""
    mentioned = _MENTION.findall(text)
    is_direct = event.get("channel_type") == "im" or channel.startswith("D")
    addressed = is_direct or bot_user in mentioned
    if not addressed and (mentioned or "thread_ts" not in event):
        return None
    thread = event.get("thread_ts", None if is_direct else event["ts"])
    return Incoming(
        Address(channel, event["ts"], thread),
        Identity(PLATFORM, event["user"]),
        _as_typed(_MENTION.sub(lambda mention: "" if mention[1] == bot_user else "@someone", text)),
        thread=channel if is_direct else f"{channel}:{thread}",
        home_channel=None if is_direct else channel,
        addressed=addressed,
        has_unread_files=bool(event.get("files")),
    )


def _as_typed(text: str) -> str:
    def plain(token: re.Match[str]) -> str:
        target, _, label = token[1].partition("|")
        if target.startswith(("#", "!")):
            return label or target[1:]
        return target.removeprefix("mailto:") if not label or label in target else f"{label} ({target})"

    # "&amp;" comes last, or a typed "&lt;" would be decoded twice.
    return re.sub(r"<([^<>]*)>", plain, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()
