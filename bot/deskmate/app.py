"""Builds the parts from settings. serving.py adds the chat platforms."""

from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, closing
from dataclasses import dataclass, field

from deskmate.answering.conversation import Conversation
from deskmate.answering.kept_states import sweep_states
from deskmate.courses.channels import Channels
from deskmate.db.pool import Pool, open_pool
from deskmate.delivery.jobs import Jobs
from deskmate.delivery.outbox import Outbox
from deskmate.delivery.platform import Platform
from deskmate.documents.collections import Collections
from deskmate.documents.holding.judge import Judge
from deskmate.documents.library import Library
from deskmate.documents.sandbox import ReaderProcess
from deskmate.gaps.upkeep import GapKeeper
from deskmate.inference.encoders import Encoders
from deskmate.inference.engine.process import LocalEngine
from deskmate.inference.engine.protocol import Engine
from deskmate.inference.engine.remote import RemoteEngine
from deskmate.inference.registry import Registry, with_tuned_model
from deskmate.messages import Identity
from deskmate.plugins.context import AppParts
from deskmate.plugins.pages import PluginPages
from deskmate.plugins.runner import PluginRunner
from deskmate.search.indexes import Indexes
from deskmate.search.reindex import Reindexer
from deskmate.search.retrieval import Retriever
from deskmate.search.search import Search
from deskmate.search.spelling import Speller
from deskmate.settings import Settings

QUICK_READING_SECONDS = 45


@dataclass(frozen=True)
class App:
    """The long-lived parts of one process, which the command line, chat and the console all work with."""

    settings: Settings
    pool: Pool
    encoders: Encoders
    engine: Engine
    library: Library
    reindexer: Reindexer
    search: Search
    conversation: Conversation
    registry: Registry
    jobs: Jobs
    outbox: Outbox
    plugins: PluginRunner
    plugin_pages: PluginPages
    gaps: GapKeeper
    channels: Channels
    reader: ReaderProcess
    """Reads students' files and draws pages. The library has its own, so that these never wait for a long book."""
    platforms: dict[str, Platform] = field(default_factory=dict)
    """The chat platforms that this process is connected to, by name. serving.py adds them."""
    unstored_on: set[str] = field(default_factory=set)
    """The platforms from which a message could not be stored, and must be fetched again."""

    async def name_of(self, person: Identity | None) -> str:
        """The person's display name, or their id if this process is not connected to their platform."""
        if not person:
            return "somebody who has left"
        platform = self.platforms.get(person.platform)
        return await platform.name_of(person.user) if platform else person.user

    async def channel_name(self, platform: str, channel: str) -> str:
        """The channel's name, as in #questions, or its id if its platform cannot be asked."""
        name = await self.platforms[platform].channel_name(channel) if platform in self.platforms else None
        return f"#{name}" if name else f"channel {channel}"


def engine_for(settings: Settings) -> Engine:
    return RemoteEngine(settings) if settings.engine_url else LocalEngine(settings)


@asynccontextmanager
async def open_app(settings: Settings) -> AsyncIterator[App]:
    """Opens the database. Each model is loaded when it is first needed."""
    with (
        ThreadPoolExecutor(settings.threads, "encoder") as executor,
        closing(ReaderProcess(cache=settings.cache)) as reader,
    ):
        async with open_pool(settings) as pool, AsyncExitStack() as stack:
            async with pool.connection() as connection:
                settings = await with_tuned_model(connection, settings)
            engine = await stack.enter_async_context(aclosing(engine_for(settings)))
            encoders = Encoders(settings.cache, executor)
            collections, indexes = Collections(pool, encoders, settings), Indexes(pool, settings)
            search = Search(
                pool, Retriever(pool, encoders, indexes, settings.metric), Speller(pool, encoders), encoders
            )
            registry = Registry(settings)
            library = Library(pool, collections, reader, Judge(encoders, settings), settings)
            reindexer = Reindexer(collections, indexes)
            outbox = Outbox(pool, jobs := Jobs())
            gaps = GapKeeper(pool, search, encoders, registry)
            parts = AppParts(pool, search, engine, library, outbox, gaps, settings.learning.origins)
            plugins = PluginRunner(settings, parts, encoders)
            conversation = Conversation(pool, search, encoders, engine, registry, plugins)
            async with jobs.app.open_async(pool):
                yield App(
                    settings,
                    pool,
                    encoders,
                    engine,
                    library,
                    reindexer,
                    search,
                    conversation,
                    registry,
                    jobs,
                    outbox,
                    plugins,
                    PluginPages(pool, plugins),
                    gaps,
                    Channels(settings.channels),
                    stack.enter_context(closing(ReaderProcess(QUICK_READING_SECONDS, settings.cache))),
                )
            await sweep_states(pool, settings)  # The command may have hidden a document while no bot is running.
