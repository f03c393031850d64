"""The permissions that the Discord application needs, and the check of its token and settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import aiohttp
import discord

from deskmate.chat.proxy import NETWORK_ADVICE, ProxyConnector
from deskmate.errors import DeskmateError, first_line

PERMISSIONS = discord.Permissions(
    view_channel=True,
    send_messages=True,
    attach_files=True,
    read_message_history=True,
    create_public_threads=True,
    send_messages_in_threads=True,
)
NO_CONTENT = (
    "Discord withholds the text of messages. Switch on Message Content Intent on the developer portal's Bot page. "
    "If the bot's servers have 10,000 people or more, apply for it there, since Discord must review the bot first."
)


@dataclass(frozen=True)
class DiscordInstallation:
    name: str
    servers: list[str]
    invite_link: str
    faults: list[str]


def lacking(permissions: discord.Permissions) -> list[str]:
    """The needed permissions that are missing, named as in Discord's settings."""
    missing = [name for name, is_needed in PERMISSIONS if is_needed and not getattr(permissions, name)]
    names = (name.replace("read_messages", "view_channel").replace("_", " ").title() for name in missing)
    return [] if permissions.administrator else list(names)


async def check_token(token: str) -> DiscordInstallation:
    async with discord.Client(intents=discord.Intents.none(), connector=ProxyConnector()) as client:
        with logging_in():
            await client.login(token)
            application = await client.application_info()
            servers = await client.http.get_guilds(200)
    link = discord.utils.oauth_url(application.id, permissions=PERMISSIONS)
    flags, faults = application.flags, []
    if not (flags.gateway_message_content or flags.gateway_message_content_limited):
        faults.append(NO_CONTENT)
    if application.bot_public:
        faults.append(
            "Anyone could add the bot to a server of theirs and ask about your documents. In the developer portal, "
            "set Install Link to None under Installation, and switch off Public Bot on the Bot page."
        )
    if not servers:
        faults.append(f"The bot is in no server yet. Invite it: {link}")
    for server in servers:
        if missing := lacking(discord.Permissions(int(server.get("permissions", 0)))):
            faults.append(f"In {server['name']} the bot lacks {', '.join(missing)}. Invite it again: {link}")
    return DiscordInstallation(application.name, [server["name"] for server in servers], link, faults)


@contextmanager
def logging_in() -> Iterator[None]:
    try:
        yield
    except discord.LoginFailure as error:
        raise DeskmateError(
            "Discord refused DISCORD_TOKEN. Set it to the token from the Bot page of the developer portal."
        ) from error
    except (discord.HTTPException, aiohttp.ClientError, OSError) as error:
        raise DeskmateError(f"Cannot reach Discord: {first_line(error)}. {NETWORK_ADVICE}") from error
