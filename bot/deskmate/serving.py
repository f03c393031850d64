"""Puts the chat gateways, the inbox, the workers and the outbox together, and runs them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass
from typing import Protocol

from deskmate.app import App
from deskmate.delivery.inbox import Inbox
from deskmate.delivery.jobs import Jobs
from deskmate.delivery.outbox import Courier, Outbox
from deskmate.delivery.workers import Workers
from deskmate.errors import DeskmateError
from deskmate.settings import Settings

log = logging.getLogger(__name__)


class Gateway(Courier, Protocol):
    async def log_in(self) -> None:
        """Checks the tokens."""

    async def listen(self) -> None:
        """Feeds the inbox until cancelled."""

    async def aclose(self) -> None: ...


@dataclass(frozen=True)
class Bot:
    gateways: Sequence[Gateway]
    workers: Workers


def check_tokens(settings: Settings) -> None:
    if bool(settings.slack_bot_token) != bool(settings.slack_app_token):
        missing = "SLACK_APP_TOKEN" if settings.slack_bot_token else "SLACK_BOT_TOKEN"
        raise DeskmateError(f"Slack needs two tokens, and {missing} is not set. See docs/chat.md for where to find it.")
    if not (settings.slack_bot_token or settings.discord_token):
        raise DeskmateError(
            "No chat platform is set up. Set SLACK_BOT_TOKEN and SLACK_APP_TOKEN, or DISCORD_TOKEN; see docs/chat.md."
        )


@asynccontextmanager
async def open_bot(app: App) -> AsyncIterator[Bot]:
    """With a gateway for each platform that has tokens, not yet logged in."""
    settings = app.settings
    jobs = Jobs()
    outbox = Outbox(app.pool, jobs)
    inbox = Inbox(app.pool, jobs, outbox, settings.channels)
    gateways: list[Gateway] = []
    if settings.slack_bot_token and settings.slack_app_token:
        from deskmate.adapters.slack.gateway import SlackGateway

        tokens = settings.slack_bot_token.get_secret_value(), settings.slack_app_token.get_secret_value()
        gateways.append(SlackGateway(inbox, *tokens, settings.slack_api_url))
    if settings.discord_token:
        from deskmate.adapters.discord.gateway import DiscordGateway

        gateways.append(DiscordGateway(inbox, settings.discord_token.get_secret_value()))
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(jobs.app.open_async(app.pool))
        for gateway in gateways:
            await stack.enter_async_context(aclosing(gateway))
        yield Bot(gateways, Workers(app.pool, jobs, outbox, app.conversation, gateways))


async def serve(app: App) -> None:
    """Until cancelled."""
    async with open_bot(app) as bot:
        for gateway in bot.gateways:
            await gateway.log_in()
        try:
            async with asyncio.TaskGroup() as group:
                # Listening comes first: questions are stored while the models load.
                for gateway in bot.gateways:
                    group.create_task(gateway.listen())
                await app.conversation.warm_up()
                group.create_task(bot.workers.run())
                group.create_task(app.upkeep.run())
                platforms = " and ".join(gateway.platform.title() for gateway in bot.gateways)
                log.info("Answering on %s with %s. Ctrl-C stops it.", platforms, app.engine.model_name)
        except* DeskmateError as errors:
            raise errors.exceptions[0] from None
