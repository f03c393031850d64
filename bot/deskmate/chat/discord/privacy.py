"""Checks that a Discord channel is private enough to hold the staff's queue."""

from collections.abc import Collection
from contextlib import suppress

import discord

from deskmate.errors import DeskmateError


async def check_private(channel: discord.abc.GuildChannel, staff: Collection[str]) -> None:
    """Raises DeskmateError if a role opens the channel to anybody but `staff`, who are given by their ids.

    People who were let in by name are accepted, as in a private channel of Slack. So are administrators, from whom
    Discord hides no channel.
    """
    guild = channel.guild
    if channel.permissions_for(guild.default_role).view_channel:
        raise DeskmateError("This channel is public, so anyone could read the queue. Use a private one for staff.")
    readers = [
        role
        for role in guild.roles
        if channel.permissions_for(role).view_channel and not (role.permissions.administrator or role.is_bot_managed())
    ]
    if readers and (open_roles := await _not_only_for_staff(guild, readers, staff)):
        raise DeskmateError(
            f"People who are not staff could read the queue here, through these roles: {', '.join(open_roles)}. "
            "Take View Channel from them in this channel. If one is a role for staff, first add everyone who has it "
            "with /deskmate staff add."
        )


async def _not_only_for_staff(guild: discord.Guild, roles: list[discord.Role], staff: Collection[str]) -> list[str]:
    """Discord tells the bot how many people have a role but not who, so that count is compared with staff's own.

    A role that none of the staff have is named even while it is empty, as the students' role is before term.
    """
    trusted = [guild.me]
    for user in staff:
        with suppress(discord.NotFound):
            trusted.append(await guild.fetch_member(int(user)))
    held = {role: sum(bool(member.get_role(role.id)) for member in trusted) for role in roles}
    if foreign := [role.name for role in roles if not held[role]]:
        return foreign
    try:
        counts = {role.id: count for role, count in (await guild.role_member_counts()).items()}
    except (discord.HTTPException, discord.RateLimited) as error:
        raise DeskmateError(
            "Discord won't tell me how many people have this channel's roles. Try again, or let staff in by name."
        ) from error
    return [role.name for role in roles if counts.get(role.id, 0) > held[role]]
