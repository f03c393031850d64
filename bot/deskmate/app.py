"""Builds the parts from settings. serving.py adds the chat platforms."""

from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass

from deskmate.conversation.core import Conversation
from deskmate.engine.process import LocalEngine
from deskmate.knowledge.library import Library
from deskmate.knowledge.search import Search
from deskmate.models.encoders import Encoders
from deskmate.settings import Settings
from deskmate.store.database import Pool, open_pool


@dataclass(frozen=True)
class App:
    settings: Settings
    pool: Pool
    encoders: Encoders
    engine: LocalEngine
    library: Library
    search: Search
    conversation: Conversation


@asynccontextmanager
async def open_app(settings: Settings) -> AsyncIterator[App]:
    """Opens the database. Each model is loaded when it is first needed."""
    with ThreadPoolExecutor(settings.threads, "encoder") as executor:
        async with open_pool(settings) as pool, aclosing(LocalEngine(settings)) as engine:
            encoders = Encoders(settings.cache, executor)
            search = Search(pool, encoders)
            conversation = Conversation(pool, search, encoders, engine)
            yield App(settings, pool, encoders, engine, Library(pool, encoders), search, conversation)
