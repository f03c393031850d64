"""Reads known messages again, to tell which were deleted and what thumbs the bot's own have now."""

import time
from collections.abc import Collection
from typing import Any

from slack_sdk.errors import SlackApiError

from deskmate.chat.slack.client import PacedClient, refusal_in
from deskmate.chat.slack.events import is_tombstone, rating_of
from deskmate.delivery.platform import Sighting

_SHORTEST_RETENTION_SECONDS = 24 * 3600


async def look_again(
    client: PacedClient, channel: str, thread: str | None, wanted: Collection[str]
) -> dict[str, Sighting]:
    if thread:
        listed = await _thread(client, channel, thread)
    else:
        since = {"oldest": min(wanted, key=float), "latest": max(wanted, key=float), "inclusive": "true"}
        listing = client.listing("conversations.history", "messages", channel=channel, **since)
        listed = {message["ts"]: message async for message in listing}
    seen = {}
    for ts in wanted:
        # A listing may be incomplete, so Slack is asked about each message that it lacks.
        message = listed.get(ts) or (await _thread(client, channel, ts)).get(ts)
        if message and not is_tombstone(message):
            seen[ts] = await _with_reactions(client, channel, message)
        elif message and not await _may_have_expired(client, channel, ts):
            seen[ts] = Sighting(is_deleted=True)
    return seen


async def _thread(client: PacedClient, channel: str, ts: str) -> dict[str, dict[str, Any]]:
    """The message and its replies, by their ts. One that Slack says does not exist is given as a tombstone."""
    try:
        listing = client.listing("conversations.replies", "messages", channel=channel, ts=ts)
        return {message["ts"]: message async for message in listing}
    except SlackApiError as error:
        if refusal_in(error) != "thread_not_found":
            raise
        return {ts: {"subtype": "tombstone"}}


async def _may_have_expired(client: PacedClient, channel: str, ts: str) -> bool:
    """A retention policy or the free plan's limit also makes messages vanish, but always the oldest first."""
    if time.time() - float(ts) < _SHORTEST_RETENTION_SECONDS:
        return False
    older = await client.conversations_history(channel=channel, latest=ts, limit=20)
    return all(map(is_tombstone, older["messages"]))


async def _with_reactions(client: PacedClient, channel: str, message: dict[str, Any]) -> Sighting:
    if not _lists_everyone(message):  # Only reactions.get names all the people behind a large count.
        message = (await client.reactions_get(channel=channel, timestamp=message["ts"], full=True))["message"]
    reactions = {
        (user, rating)
        for reaction in message.get("reactions", [])
        if (rating := rating_of(reaction["name"]))
        for user in reaction["users"]
    }
    return Sighting(reactions=reactions, has_all_reactions=_lists_everyone(message))


def _lists_everyone(message: dict[str, Any]) -> bool:
    thumbs = (reaction for reaction in message.get("reactions", []) if rating_of(reaction["name"]))
    return all(len(thumb["users"]) >= thumb["count"] for thumb in thumbs)
