"""Puts the chat gateways, the desk and its workers together, and runs them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, closing
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from deskmate.adapters.plugged import plugged_adapters
from deskmate.app import App
from deskmate.conversation.warming import keep_warm
from deskmate.courses.channels import Channels
from deskmate.delivery.platform import Platform
from deskmate.delivery.workers import Workers, keep_going
from deskmate.desk.lanes import lanes
from deskmate.desk.parts import Desk
from deskmate.desk.rounds import do_rounds, keep_schedule, keep_up
from deskmate.desk.routing import READING_SECONDS
from deskmate.errors import DeskmateError
from deskmate.extensions.switches import all_loaded
from deskmate.knowledge.reading import ReaderProcess
from deskmate.plugin_host import warn_of_failures
from deskmate.settings import Settings

log = logging.getLogger(__name__)

_NO_PLATFORM = "the console alone (`deskmate connect slack` or `deskmate connect discord` adds a chat)"


class Gateway(Protocol):
    @property
    def platform(self) -> Platform: ...

    async def log_in(self) -> None:
        """Checks the tokens."""

    async def listen(self) -> None:
        """Feeds the desk until cancelled."""

    async def aclose(self) -> None: ...


@dataclass(frozen=True)
class Bot:
    desk: Desk
    gateways: Sequence[Gateway]
    workers: Workers

    async def work(self) -> None:
        """All but listening, until cancelled."""
        async with asyncio.TaskGroup() as group:
            group.create_task(self.workers.run())
            group.create_task(keep_going("The round of reminders", partial(do_rounds, self.desk)))
            group.create_task(keep_going("The schedule", partial(keep_schedule, self.desk)))
            for adapter in await plugged_adapters(self.desk):
                group.create_task(adapter)
            for gateway in self.gateways:
                group.create_task(keep_going("Catching up", partial(keep_up, self.desk, gateway.platform)))


def check_tokens(settings: Settings) -> None:
    if bool(settings.slack_bot_token) != bool(settings.slack_app_token):
        missing = "SLACK_APP_TOKEN" if settings.slack_bot_token else "SLACK_BOT_TOKEN"
        raise DeskmateError(f"Slack needs two tokens, and {missing} is not set. Run `deskmate connect slack`.")


@asynccontextmanager
async def open_desk(app: App) -> AsyncIterator[Desk]:
    """With no platform yet. What it puts in the outbox waits for a bot that has one."""
    with closing(ReaderProcess(READING_SECONDS)) as reader:
        channels = Channels(app.settings.channels)
        parts = app.pool, app.jobs, app.outbox, channels, app.conversation, app.encoders, app.library
        yield Desk(app.settings, app.registry, app.extensions, *parts, reader)


@asynccontextmanager
async def open_bot(app: App) -> AsyncIterator[Bot]:
    """With a gateway for each platform that has tokens, not yet logged in."""
    settings = app.settings
    async with open_desk(app) as desk, AsyncExitStack() as stack:
        gateways: list[Gateway] = []
        if settings.slack_bot_token and settings.slack_app_token:
            from deskmate.adapters.slack.gateway import SlackGateway

            tokens = settings.slack_bot_token.get_secret_value(), settings.slack_app_token.get_secret_value()
            gateways.append(SlackGateway(desk, *tokens, settings.slack_api_url))
        if settings.discord_token:
            from deskmate.adapters.discord.gateway import DiscordGateway

            gateways.append(DiscordGateway(desk, settings.discord_token.get_secret_value()))
        for gateway in gateways:
            await stack.enter_async_context(aclosing(gateway))
            desk.platforms[gateway.platform.name] = gateway.platform
        yield Bot(desk, gateways, Workers(desk.jobs, lanes(desk)))


async def serve(app: App) -> None:
    """Until cancelled."""
    from deskmate.console.server import listening_socket, serve_console  # Slow, and other commands open a desk too.

    await all_loaded()
    warn_of_failures()
    listener = listening_socket(app.settings)
    async with open_bot(app) as bot:
        for gateway in bot.gateways:
            await gateway.log_in()
        try:
            async with asyncio.TaskGroup() as group:
                # Listening comes first: questions are stored while the models load.
                for gateway in bot.gateways:
                    group.create_task(gateway.listen())
                if listener:
                    group.create_task(serve_console(bot.desk, listener))
                    address = app.settings.public_url or f"http://localhost:{listener.getsockname()[1]}"
                    log.info("The console is at %s. `deskmate login` prints a link to sign in.", address)
                await app.conversation.warm_up()
                group.create_task(bot.work())
                group.create_task(app.upkeep.run())
                group.create_task(keep_going("Warming", partial(keep_warm, app.pool, app.registry, app.engine)))
                platforms = " and ".join(name.title() for name in bot.desk.platforms) or _NO_PLATFORM
                log.info("Answering on %s with %s. Ctrl-C stops it.", platforms, app.engine.model_name)
        except* DeskmateError as errors:
            raise errors.exceptions[0] from None
