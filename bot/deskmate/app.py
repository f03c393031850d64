"""Builds the parts from settings. serving.py adds the chat platforms."""

from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, closing
from dataclasses import dataclass

from deskmate.answering.conversation import Conversation
from deskmate.delivery.jobs import Jobs
from deskmate.delivery.outbox import Outbox
from deskmate.engine.process import LocalEngine
from deskmate.engine.protocol import Engine
from deskmate.engine.remote import RemoteEngine
from deskmate.extensions.context import Services
from deskmate.extensions.host import Host
from deskmate.knowledge.candidates import Candidates
from deskmate.knowledge.holding.judge import Judge
from deskmate.knowledge.indexes import Indexes
from deskmate.knowledge.library import Library
from deskmate.knowledge.reading import ReaderProcess
from deskmate.knowledge.search import Search
from deskmate.knowledge.shelves import Shelves
from deskmate.knowledge.spelling import Speller
from deskmate.knowledge.upkeep import Upkeep
from deskmate.models.encoders import Encoders
from deskmate.models.registry import Registry, with_tuned_model
from deskmate.settings import Settings
from deskmate.store.database import Pool, open_pool


@dataclass(frozen=True)
class App:
    settings: Settings
    pool: Pool
    encoders: Encoders
    engine: Engine
    library: Library
    upkeep: Upkeep
    search: Search
    conversation: Conversation
    registry: Registry
    jobs: Jobs
    outbox: Outbox
    extensions: Host


def engine_for(settings: Settings) -> Engine:
    return RemoteEngine(settings) if settings.engine_url else LocalEngine(settings)


@asynccontextmanager
async def open_app(settings: Settings) -> AsyncIterator[App]:
    """Opens the database. Each model is loaded when it is first needed."""
    with ThreadPoolExecutor(settings.threads, "encoder") as executor, closing(ReaderProcess()) as reader:
        async with open_pool(settings) as pool, AsyncExitStack() as stack:
            async with pool.connection() as connection:
                settings = await with_tuned_model(connection, settings)
            engine = await stack.enter_async_context(aclosing(engine_for(settings)))
            encoders = Encoders(settings.cache, executor)
            shelves, indexes = Shelves(pool, encoders, settings), Indexes(pool, settings)
            search = Search(Candidates(pool, encoders, indexes, settings.metric), Speller(pool, encoders), encoders)
            registry = Registry(settings)
            library = Library(pool, shelves, reader, Judge(encoders, settings), settings)
            upkeep = Upkeep(pool, shelves, indexes)
            outbox = Outbox(pool, jobs := Jobs())
            host = Host(settings, Services(pool, search, engine, library, outbox), encoders)
            conversation = Conversation(pool, search, encoders, engine, registry, host)
            async with jobs.app.open_async(pool):
                yield App(
                    settings,
                    pool,
                    encoders,
                    engine,
                    library,
                    upkeep,
                    search,
                    conversation,
                    registry,
                    jobs,
                    outbox,
                    host,
                )
