"""What `deskmate up` runs: the chat gateways, the console, the workers and the periodic tasks."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence, Set
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from deskmate.answering.kept_states import keep_sweeping
from deskmate.answering.prefetch import keep_warm
from deskmate.app import App
from deskmate.chat.background.catch_up import keep_caught_up
from deskmate.chat.background.periodic import run_housekeeping, run_scheduler
from deskmate.chat.background.queues import lanes
from deskmate.chat.plugin_platforms import plugged_adapters
from deskmate.delivery import gateway_lock
from deskmate.delivery.platform import Platform
from deskmate.delivery.workers import Workers, keep_running
from deskmate.errors import DeskmateError
from deskmate.messages import Role
from deskmate.plugins.loading import warn_of_failures
from deskmate.plugins.switches import all_loaded
from deskmate.services.conflicts import keep_finding_conflicts
from deskmate.services.reindexing import keep_reindexing
from deskmate.settings import Settings

log = logging.getLogger(__name__)

_ALL = frozenset(Role)
_NO_PLATFORM = "the console alone (`deskmate connect slack` or `deskmate connect discord` adds a chat)"


class Gateway(Protocol):
    """The connection over which a chat platform sends its events."""

    @property
    def platform(self) -> Platform: ...

    async def log_in(self) -> None:
        """Checks the tokens."""

    async def listen(self) -> None:
        """Passes the platform's events to chat/ until cancelled."""

    async def aclose(self) -> None: ...


@dataclass(frozen=True)
class Runtime:
    app: App
    gateways: Sequence[Gateway]
    workers: Workers
    roles: Set[Role]

    async def work(self) -> None:
        """Runs the workers and the periodic tasks of this process's roles, until cancelled."""
        async with asyncio.TaskGroup() as group:
            group.create_task(self.workers.run())
            if Role.BACKGROUND in self.roles:
                group.create_task(keep_running("The schedule", partial(run_scheduler, self.app)))
            if Role.GATEWAY in self.roles:
                group.create_task(keep_running("Housekeeping", partial(run_housekeeping, self.app)))
                for adapter in await plugged_adapters(self.app):
                    group.create_task(adapter)
            for gateway in self.gateways:
                group.create_task(keep_running("Catching up", partial(keep_caught_up, self.app, gateway.platform)))


def check_tokens(settings: Settings) -> None:
    if bool(settings.slack_bot_token) != bool(settings.slack_app_token):
        missing = "SLACK_APP_TOKEN" if settings.slack_bot_token else "SLACK_BOT_TOKEN"
        raise DeskmateError(f"Slack needs two tokens, and {missing} is not set. Run `deskmate connect slack`.")


@asynccontextmanager
async def open_bot(app: App, roles: Set[Role] = _ALL) -> AsyncIterator[Runtime]:
    """Builds the workers, and for the gateway role a gateway for each platform that has tokens."""
    settings = app.settings
    async with AsyncExitStack() as stack:
        gateways: list[Gateway] = []
        if Role.GATEWAY in roles and settings.slack_bot_token and settings.slack_app_token:
            from deskmate.chat.slack.gateway import SlackGateway

            tokens = settings.slack_bot_token.get_secret_value(), settings.slack_app_token.get_secret_value()
            gateways.append(SlackGateway(app, *tokens, settings.slack_api_url))
        if Role.GATEWAY in roles and settings.discord_token:
            from deskmate.chat.discord.gateway import DiscordGateway

            gateways.append(DiscordGateway(app, settings.discord_token.get_secret_value()))
        for gateway in gateways:
            await stack.enter_async_context(aclosing(gateway))
            app.platforms[gateway.platform.name] = gateway.platform
        by_role = lanes(app)
        yield Runtime(app, gateways, Workers(app.jobs, [lane for role in roles for lane in by_role[role]]), roles)


async def serve(app: App, roles: Set[Role] = _ALL) -> None:
    """Runs the given roles until cancelled."""
    await all_loaded()
    warn_of_failures()
    async with open_bot(app, roles) as bot, AsyncExitStack() as stack:
        try:
            async with asyncio.TaskGroup() as group:
                # Listening comes first: questions are stored while the models load.
                if Role.GATEWAY in roles:
                    await _listen(bot, group, stack)
                if Role.ANSWERS in roles:
                    await app.conversation.warm_up()
                    group.create_task(keep_running("Warming", partial(keep_warm, app.conversation, app.registry)))
                    group.create_task(keep_running("Sweeping states", partial(keep_sweeping, app.pool, app.settings)))
                if Role.BACKGROUND in roles:
                    group.create_task(keep_reindexing(app))
                    group.create_task(keep_running("Sorting gaps", app.gaps.keep_up))
                    group.create_task(keep_running("Looking for conflicts", partial(keep_finding_conflicts, app)))
                group.create_task(bot.work())
                platforms = " and ".join(name.title() for name in bot.app.platforms) or _NO_PLATFORM
                doing = (
                    f"Answering on {platforms} with {app.engine.model_name}"
                    if roles == _ALL
                    else f"Running as {' and '.join(sorted(roles))}"
                )
                log.info("%s. Ctrl-C stops it.", doing)
        except* DeskmateError as errors:
            raise errors.exceptions[0] from None


async def _listen(bot: Runtime, group: asyncio.TaskGroup, stack: AsyncExitStack) -> None:
    from deskmate.web.server import listening_socket, serve_console  # Slow to import, and only the gateway needs it.

    pool, settings = bot.app.pool, bot.app.settings
    secrets = {"Slack": settings.slack_bot_token, "Discord": settings.discord_token}
    tokens = {platform: secret.get_secret_value() for platform, secret in secrets.items() if secret}
    claim = await stack.enter_async_context(gateway_lock.claimed(pool, tokens))
    group.create_task(gateway_lock.keep_claim(pool, tokens, claim))
    for gateway in bot.gateways:
        await gateway.log_in()
    listener = listening_socket(settings)
    for gateway in bot.gateways:
        group.create_task(gateway.listen())
    if listener:
        group.create_task(serve_console(bot.app, listener))
        address = settings.public_url or f"http://localhost:{listener.getsockname()[1]}"
        log.info("The console is at %s. `deskmate login` prints a link to sign in.", address)
