"""The local engine, which supervises llama.cpp's process. After a crash, a new process continues each reply."""

import asyncio
import json
import logging
import sys
import time
from collections import Counter
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing, contextmanager, suppress
from dataclasses import asdict, replace
from itertools import count
from typing import Any

from deskmate.errors import DeskmateError
from deskmate.inference.chat_model import SMALL_MODEL_PARAMETERS, ChatModel
from deskmate.inference.engine.protocol import EngineStopped, Generation, Message
from deskmate.inference.engine.usage import add_usage
from deskmate.settings import Settings

log = logging.getLogger(__name__)

SILENCE_SECONDS = 300  # After this long without a step, the process counts as hung.
ATTEMPTS = 3
_READING_TOKENS_A_THREAD = 200  # One thread reads that many tokens of the default model in 5 to 15 seconds.
_LINE_BYTES = 2**24
_CLOSING_SECONDS = 3


class _ChildConnection:
    """The connection to one child process, from its start to its end. child.py describes the messages."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self.process = process
        self.loaded: dict[str, Any] = {}
        self._ids = count()
        self._heard_at = time.monotonic()
        self._inboxes: dict[int, asyncio.Queue[dict[str, Any]]] = {}
        self._listening = asyncio.create_task(self._listen())

    @property
    def is_alive(self) -> bool:
        return not self._listening.done()

    def send(self, message: dict[str, Any]) -> None:
        if self.process.stdin and not self.process.stdin.is_closing():
            self.process.stdin.write(json.dumps(message).encode() + b"\n")

    async def request(self, message: dict[str, Any]) -> AsyncGenerator[dict[str, Any], None]:
        if not self.is_alive:
            raise EngineStopped
        self._heard_at = self._heard_at if self._inboxes else time.monotonic()
        inbox = self._inboxes[request_id := next(self._ids)] = asyncio.Queue()
        self.send({"id": request_id, **message})
        reply: dict[str, Any] = {"piece": ""}
        try:
            while "piece" in reply:
                if not (reply := await inbox.get()):
                    raise EngineStopped
                if "error" in reply:
                    raise DeskmateError(reply["error"])
                yield reply
        finally:
            del self._inboxes[request_id]
            if "piece" in reply:
                self.send({"cancel": request_id})

    async def result(self, message: dict[str, Any]) -> Any:
        [reply] = [reply async for reply in self.request(message)]
        return reply["result"]

    async def aclose(self) -> None:
        """The child ends when its input does, as soon as the states that it is writing are on disk."""
        try:
            if self.process.stdin:
                self.process.stdin.close()
            await asyncio.wait([self._listening], timeout=_CLOSING_SECONDS)
        finally:
            with suppress(ProcessLookupError):
                self.process.kill()
        await asyncio.shield(self._listening)

    async def _listen(self) -> None:
        while self.process.stdout and not (self._inboxes and time.monotonic() - self._heard_at > SILENCE_SECONDS):
            with suppress(TimeoutError):
                line = await asyncio.wait_for(self.process.stdout.readline(), SILENCE_SECONDS / 10)
                if not line.endswith(b"\n"):
                    break
                reply = json.loads(line)
                self._heard_at = self._heard_at if reply else time.monotonic()
                if inbox := self._inboxes.get(reply.get("id")):
                    inbox.put_nowait(reply)
        with suppress(ProcessLookupError):
            self.process.kill()
        await self.process.communicate()
        for inbox in self._inboxes.values():
            inbox.put_nowait({})


class LocalEngine:
    def __init__(self, settings: Settings, **config: object) -> None:
        self._settings, self._config = settings, config
        self._child: _ChildConnection | None = None
        self._starting = asyncio.Lock()
        self._searches = 0
        self.model_name = ""
        self.totals = Counter[str]()
        """Counts of tokens and restarts, for the metrics."""

    @property
    def pid(self) -> int | None:
        return self._child.process.pid if self._child else None

    async def start(self) -> int:
        return int((await self._running()).loaded["window"])

    async def describe(self) -> str:
        loaded = (await self._running()).loaded
        place = f"{self._settings.threads} threads ({', '.join(loaded['features'])})"
        gpus = f"{loaded['gpu_layers']} of {loaded['layers']} layers on {' and '.join(loaded['gpus'])}"
        state = f"{loaded['state_bytes'] // 10**6} MB of state"
        return ", ".join([self.model_name, state, place, gpus if loaded["gpus"] else "no GPU"])

    async def count(self, messages: Sequence[Message]) -> int:
        return int(await self._result({"count": messages}))

    async def render(self, messages: Sequence[Message]) -> str:
        return str(await self._result({"render": messages}))

    async def generate(self, generation: Generation) -> AsyncGenerator[str, None]:
        is_counted = False  # The prompt is counted with the first reply, since the caller may stop before the last.
        for _ in range(ATTEMPTS):
            with suppress(EngineStopped):
                async with aclosing((await self._running()).request({"generate": asdict(generation)})) as replies:
                    async for reply in replies:
                        if not is_counted:
                            add_usage(prompt_tokens=reply.get("result", reply)["prompt_tokens"])
                            is_counted = True
                        if "result" in reply:
                            self.totals.update(reply["result"])
                            return
                        self.totals["written_tokens"] += 1
                        add_usage(completion_tokens=1)
                        generation = replace(
                            generation, begun=generation.begun + reply["piece"], max_tokens=generation.max_tokens - 1
                        )
                        yield reply["piece"]
        raise EngineStopped

    async def weigh(self, generation: Generation, openings: Sequence[str]) -> list[float]:
        result = await self._result({"generate": asdict(replace(generation, max_tokens=1)), "openings": openings})
        weights: list[float] = result.pop("weights")
        self.totals.update(result)
        add_usage(prompt_tokens=result["prompt_tokens"])
        return weights

    async def can_judge(self) -> bool:
        return bool((await self._running()).loaded["parameters"] >= SMALL_MODEL_PARAMETERS)

    async def reading_tokens(self) -> int:
        loaded = (await self._running()).loaded
        on_processor = _READING_TOKENS_A_THREAD * max(self._settings.threads, 2)
        return int(loaded["window"] if loaded["gpu_layers"] else on_processor)

    @contextmanager
    def giving_way(self) -> Iterator[None]:
        self._hold(+1)
        try:
            yield
        finally:
            self._hold(-1)

    async def aclose(self) -> None:
        child, self._child = self._child, None
        if child:
            await child.aclose()

    def _hold(self, change: int) -> None:
        self._searches += change
        if self._child:
            self._child.send({"hold": self._searches > 0})

    async def _result(self, request: dict[str, Any]) -> Any:
        for _ in range(ATTEMPTS):
            with suppress(EngineStopped):
                return await (await self._running()).result(request)
        raise EngineStopped

    async def _running(self) -> _ChildConnection:
        async with self._starting:
            if self._child and not self._child.is_alive:
                log.warning("The model's process died or hung; starting it again.")
                self.totals["restarts"] += 1
                self._child = None
            self._child = self._child or await self._load()
            return self._child

    async def _load(self) -> _ChildConnection:
        model = ChatModel.named(self._settings.model, self._settings.cache)
        options = self._settings.model_dump(include={"context_tokens", "gpu_layers", "threads", "slots", "cache_mb"})
        options |= {**self._config, "path": str(await model.fetch())}
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "deskmate.inference.engine.child"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            limit=_LINE_BYTES,
            process_group=0,  # Ctrl-C is the parent's to handle.
        )
        child = _ChildConnection(process)
        try:
            states = str(self._settings.states), self._settings.disk_cache_mb, self._settings.min_free_mb
            child.loaded = await child.result({"load": options, "states": states})
        except EngineStopped as error:
            raise DeskmateError(
                f"llama.cpp crashed while loading {model.path}. Check the file and the free memory."
            ) from error
        except BaseException:
            await child.aclose()
            raise
        self.model_name = model.name
        return child
