"""Supervises the engine's process, so that a native crash costs one explanation at most."""

import asyncio
import json
import logging
import sys
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import asdict
from typing import Any

from deskmate.engine.protocol import EngineStopped, Generation, Message
from deskmate.errors import DeskmateError
from deskmate.models.chat import ChatModel
from deskmate.settings import Settings

log = logging.getLogger(__name__)

SILENCE_SECONDS = 300  # After this long without a token, the process counts as hung.


class LocalEngine:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._process: asyncio.subprocess.Process | None = None
        self._context_tokens = 0
        self._busy = asyncio.Lock()
        self._unfinished = False
        self.model_name = ""

    async def start(self) -> int:
        async with self._busy:
            await self._ensure_running()
        return self._context_tokens

    async def count(self, messages: Sequence[Message]) -> int:
        [reply] = [reply async for reply in self._request({"count": messages})]
        return int(reply["result"])

    async def render(self, messages: Sequence[Message]) -> str:
        [reply] = [reply async for reply in self._request({"render": messages})]
        return str(reply["result"])

    async def generate(self, generation: Generation) -> AsyncGenerator[str, None]:
        async with aclosing(self._request({"generate": asdict(generation)})) as replies:
            async for reply in replies:
                if "piece" in reply:
                    yield reply["piece"]

    async def aclose(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()

    async def _request(self, request: dict[str, Any]) -> AsyncGenerator[dict[str, Any], None]:
        """If the process dies before its first reply, a new one gets the request once more."""
        async with self._busy:
            try:
                try:
                    reply = await self._begin(request)
                except EngineStopped:
                    reply = await self._begin(request)
                while "piece" in reply:
                    yield reply
                    reply = await self._receive()
                yield reply
            finally:
                if self._unfinished:
                    self._send({"stop": True})

    async def _begin(self, request: dict[str, Any]) -> dict[str, Any]:
        while self._process and self._unfinished:
            await self._receive()  # The tail of a request that was abandoned.
        await self._ensure_running()
        self._unfinished = True
        self._send(request)
        return await self._receive()

    async def _ensure_running(self) -> None:
        if self._process and self._process.returncode is None:
            return
        model = ChatModel.named(self._settings.model, self._settings.cache)
        path = await model.fetch()
        self._process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "deskmate.engine.child"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is the parent's to handle.
        )
        options = self._settings.model_dump(include={"context_tokens", "gpu_layers", "threads"})
        self._send({"load": {"path": str(path), **options}})
        try:
            self._context_tokens = (await self._receive())["result"]
        except EngineStopped as error:
            raise DeskmateError(
                f"llama.cpp crashed while loading {path}. Check the file and the free memory."
            ) from error
        except BaseException:
            await self.aclose()
            raise
        self.model_name = model.name

    def _send(self, request: dict[str, Any]) -> None:
        if self._process and self._process.stdin and not self._process.stdin.is_closing():
            self._process.stdin.write(json.dumps(request).encode() + b"\n")

    async def _receive(self) -> dict[str, Any]:
        line = b""
        if self._process and self._process.stdout:
            with suppress(TimeoutError):
                line = await asyncio.wait_for(self._process.stdout.readline(), SILENCE_SECONDS)
        reply: dict[str, Any] = json.loads(line) if line.endswith(b"\n") else {}
        self._unfinished = "piece" in reply
        if not reply:
            log.warning("The model's process died or hung; it will be started again.")
            await self.aclose()
            raise EngineStopped
        if "error" in reply:
            raise DeskmateError(reply["error"])
        return reply
