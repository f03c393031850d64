"""Reads known messages again, to tell which were deleted and what thumbs the bot's own have now."""

from collections.abc import Collection

import discord

from deskmate.chat.discord.events import rating_of
from deskmate.delivery.platform import Sighting

_UNKNOWN_CHANNEL, _UNKNOWN_MESSAGE = 10003, 10008
_PAGE = 100


async def look_again(client: discord.Client, channel_id: str, wanted: Collection[str]) -> dict[str, Sighting]:
    channel, listed, seen = client.get_partial_messageable(int(channel_id)), {}, {}
    if len(wanted) > 1:  # The limit keeps this to fewer requests than fetching each message would take.
        before_first, last = discord.Object(min(map(int, wanted)) - 1), max(map(int, wanted))
        async for message in channel.history(after=before_first, limit=_PAGE * (len(wanted) - 1)):
            listed[str(message.id)] = message
            if message.id >= last:
                break
    for one in wanted:
        try:
            # Without permission to read it, a history is empty. So Discord is asked about each message that it lacks.
            message = listed.get(one) or await channel.fetch_message(int(one))
            seen[one] = await _with_reactions(message) if message.author == client.user else Sighting()
        except discord.NotFound as error:
            if error.code != _UNKNOWN_MESSAGE:
                raise
            seen[one] = Sighting(is_deleted=True)
    return seen


def is_channel_gone(error: discord.HTTPException) -> bool:
    """A channel that is only closed to the bot gives another code."""
    return error.code == _UNKNOWN_CHANNEL


async def _with_reactions(message: discord.Message) -> Sighting:
    reactions, has_all = set(), True
    for reaction in message.reactions:
        if rating := rating_of(reaction.emoji):
            counts = {
                discord.ReactionType.normal: reaction.normal_count,
                discord.ReactionType.burst: reaction.burst_count,
            }
            users = [user.id for kind in counts if counts[kind] async for user in reaction.users(type=kind)]
            reactions |= {(str(user), rating) for user in users}
            has_all &= len(users) >= reaction.count
    return Sighting(reactions=reactions, has_all_reactions=has_all)
