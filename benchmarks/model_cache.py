"""Keeps what a model wrote on disk, so that a change to the checks or the confidence is measured without it."""

import hashlib
import json
import sqlite3
from contextlib import aclosing, asynccontextmanager
from dataclasses import asdict, replace
from unittest.mock import patch

from deskmate import app
from deskmate.settings import Settings


class CachedEngine:
    """An engine that asks its model only what it has not asked before. Its timings mean nothing."""

    def __init__(self, engine, path):
        self._engine = engine
        self._kept = sqlite3.connect(path, isolation_level=None)
        self._kept.execute("CREATE TABLE IF NOT EXISTS outputs (key PRIMARY KEY, value)")

    def __getattr__(self, name):
        return getattr(self._engine, name)

    async def weigh(self, generation, openings):
        key = await self._key(generation, openings)
        return self._get(key) or self._put(key, await self._engine.weigh(generation, openings))

    async def generate(self, generation):
        """A reply that was stopped early is taken up where it stood, if more of it is wanted."""
        key = await self._key(generation)
        pieces, is_whole = self._get(key) or ([], False)
        for piece in pieces:
            yield piece
        if is_whole or (pieces and len(pieces) == generation.max_tokens):
            return
        rest = replace(generation, begun=generation.begun + "".join(pieces))
        try:
            async with aclosing(self._engine.generate(replace(rest, max_tokens=rest.max_tokens - len(pieces)))) as new:
                async for piece in new:
                    pieces.append(piece)
                    yield piece
            is_whole = True
        finally:
            self._put(key, (pieces, is_whole))

    async def _key(self, generation, openings=()):
        await self._engine.start()
        fields = asdict(replace(generation, seed=0))
        del fields["made_from"]  # It has no bearing on what the model writes.
        asked = [self._engine.model_name, fields, openings]
        return hashlib.sha256(json.dumps(asked).encode()).hexdigest()

    def _get(self, key):
        row = self._kept.execute("SELECT value FROM outputs WHERE key = ?", [key]).fetchone()
        return row and json.loads(row[0])

    def _put(self, key, value):
        self._kept.execute("REPLACE INTO outputs VALUES (?, ?)", [key, json.dumps(value)])
        return value


@asynccontextmanager
async def cached_app(home):
    real = app.engine_for
    with patch.object(app, "engine_for", lambda settings: CachedEngine(real(settings), home / "outputs.sqlite")):
        async with app.open_app(Settings(home=home)) as opened:
            yield opened
