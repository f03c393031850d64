"""Receives Discord's events, clicks and commands, and passes them to chat/incoming/ and chat/commands/."""

import asyncio
import logging
import re
import sys
from typing import Any

import aiohttp
import discord

from deskmate.app import App
from deskmate.chat import sql
from deskmate.chat.commands import run_command, send_late_reply
from deskmate.chat.discord import content
from deskmate.chat.discord.events import PLATFORM, home_of, incoming, rating_of
from deskmate.chat.discord.platform import DiscordPlatform
from deskmate.chat.discord.setup import NO_CONTENT, logging_in
from deskmate.chat.incoming import buttons, receive
from deskmate.chat.proxy import ProxyConnector
from deskmate.delivery.cards import Action, Form
from deskmate.delivery.platform import Post
from deskmate.errors import DeskmateError
from deskmate.messages import Identity, Rating

log = logging.getLogger(__name__)

# After 1,000 starts in a day, Discord resets the token. These allow at most 40 an hour.
_FREE_STARTS, _START_SECONDS = 10, 120
# discord.py waits out a rate limit up to this long, and raises RateLimited for a longer one. This is its minimum.
_LONGEST_WAIT_SECONDS = 30


class DiscordGateway(discord.Client):
    def __init__(self, app: App, token: str) -> None:
        intents = discord.Intents(guilds=True, messages=True, reactions=True, message_content=True)
        super().__init__(
            intents=intents,
            connector=ProxyConnector(),
            allowed_mentions=discord.AllowedMentions.none(),
            max_ratelimit_timeout=_LONGEST_WAIT_SECONDS,
        )
        self._app = app
        self._token = token
        self._mark = object()
        self.platform = DiscordPlatform(self)
        self.tree = discord.app_commands.CommandTree(self)

        @self.tree.command(description="Set up and run the bot. Leave it empty for help.")
        @discord.app_commands.describe(command="For example: privacy, or bind chem")
        async def deskmate(interaction: discord.Interaction, command: str = "") -> None:
            await interaction.response.defer(ephemeral=True)
            text = re.sub(r"<@!", "<@", command)
            reply = await run_command(app, _person(interaction), home_of(interaction.channel), text)
            try:
                for piece in content.private_reply(reply):
                    await interaction.followup.send(piece, ephemeral=True, suppress_embeds=True)
            except (discord.HTTPException, aiohttp.ClientError, OSError):  # An interaction lasts only 15 minutes.
                await send_late_reply(app, _person(interaction), reply)

    async def log_in(self) -> None:
        with logging_in():
            await self.login(self._token)

    async def setup_hook(self) -> None:
        try:
            await self.tree.sync()
        except discord.RateLimited:  # Only many starts in a row cause this, and those have registered the command.
            log.warning("Discord is limiting changes to commands, so /deskmate stays as it was last registered.")

    async def listen(self) -> None:
        starts = await self._app.pool.run(sql.count_start, platform=PLATFORM)
        if starts > _FREE_STARTS:
            log.warning("This is start %s within an hour, so Discord is joined in %s seconds.", starts, _START_SECONDS)
            await asyncio.sleep(_START_SECONDS)
        try:
            await self.connect()
        except discord.PrivilegedIntentsRequired as error:
            raise DeskmateError(NO_CONTENT) from error
        except discord.ConnectionClosed as error:
            raise DeskmateError(
                f"Discord closed the connection for good (code {error.code}). Check DISCORD_TOKEN."
            ) from error

    async def aclose(self) -> None:
        await self.close()

    async def on_ready(self) -> None:
        self.platform.connection_mark = self._mark = object()

    async def on_resumed(self) -> None:
        """Discord has replayed the events of the gap, so there is nothing to catch up on."""
        self.platform.connection_mark = self._mark

    async def on_disconnect(self) -> None:
        self.platform.connection_mark = None

    async def on_error(self, event_method: str, /, *args: Any, **kwargs: Any) -> None:
        """Discord never resends an event, so a new mark makes catch_up.py fetch what could not be stored."""
        log.warning("Discord's event %s failed: %s", event_method, type(sys.exception()).__name__)
        self._mark = object()
        self.platform.connection_mark = self.platform.connection_mark and self._mark

    async def on_message(self, message: discord.Message) -> None:
        if self.user and (heard := incoming(message, self.user.id)):
            await receive.message_arrived(self._app, heard)

    async def on_raw_message_edit(self, event: discord.RawMessageUpdateEvent) -> None:
        if event.message.edited_at:  # A link preview or a new thread changes a message too.
            await self.on_message(event.message)

    async def on_raw_message_delete(self, event: discord.RawMessageDeleteEvent) -> None:
        await receive.message_deleted(self._app, PLATFORM, str(event.channel_id), str(event.message_id))

    async def on_raw_bulk_message_delete(self, event: discord.RawBulkMessageDeleteEvent) -> None:
        for message_id in event.message_ids:
            await receive.message_deleted(self._app, PLATFORM, str(event.channel_id), str(message_id))

    async def on_raw_thread_delete(self, event: discord.RawThreadDeleteEvent) -> None:
        await receive.thread_deleted(self._app, PLATFORM, str(event.thread_id))

    async def on_raw_reaction_add(self, event: discord.RawReactionActionEvent) -> None:
        if rating := rating_of(event.emoji):
            rater, post = Identity(PLATFORM, str(event.user_id)), Post(str(event.channel_id), str(event.message_id))
            await buttons.react(self._app, rater, post, rating, retract=event.event_type == "REACTION_REMOVE")

    on_raw_reaction_remove = on_raw_reaction_add

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        data: dict[str, Any] = dict(interaction.data or {})
        name, person, clicked = data.get("custom_id", ""), _person(interaction), interaction.message
        post = Post(str(interaction.channel_id), str(clicked and clicked.id))
        response: buttons.Response
        if name.startswith(content.FORM_PREFIX):
            await interaction.response.defer(ephemeral=True, thinking=True)
            text = data["components"][0]["component"].get("value") or ""
            result = await buttons.submit(self._app, person, name.removeprefix(content.FORM_PREFIX), text)
            for piece in content.private_reply(result):
                await interaction.followup.send(piece, ephemeral=True)
            return
        if name.startswith(content.RATE_PREFIX):
            response = await buttons.rate(self._app, person, post, Rating(name.removeprefix(content.RATE_PREFIX)))
        elif name.startswith(content.ACTION_PREFIX):
            action = Action(name.removeprefix(content.ACTION_PREFIX))
            if action not in buttons.OPEN_FORMS:  # The action may take longer than Discord's three seconds.
                await interaction.response.defer()
            response = await buttons.click(self._app, person, post, action)
        else:
            return
        if isinstance(response, Form):
            await interaction.response.send_modal(content.modal(response))
        elif response:
            tell = interaction.followup.send if interaction.response.is_done() else interaction.response.send_message
            await tell(content.private_reply(response)[0], ephemeral=True)


def _person(interaction: discord.Interaction) -> Identity:
    return Identity(PLATFORM, str(interaction.user.id))
