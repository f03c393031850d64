"""Generation by a server with OpenAI's API, such as llama-server, vLLM or Ollama."""

import asyncio
import logging
import math
import re
import time
from collections import Counter
from collections.abc import AsyncGenerator, Sequence
from contextlib import AbstractContextManager, aclosing, nullcontext
from contextvars import Context
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from deskmate.errors import DeskmateError
from deskmate.inference.engine.protocol import EngineStopped, Generation, Message
from deskmate.inference.engine.server_fields import RequestFields
from deskmate.inference.engine.usage import Usage, add_usage, is_counting
from deskmate.settings import Settings

log = logging.getLogger(__name__)

REST_SECONDS = 10  # No requests for so long after a failure, or each student would wait for the time-out.
IDLE_SECONDS = 240  # After a longer silence the server may have unloaded the model. Ollama does so after 300.
_PATIENT_SECONDS = 600  # The longest wait for a model to load, or for a turn in the server's queue.
_BYTES_A_TOKEN, _TOKENS_A_MESSAGE = 2.5, 8  # On the safe side for English, since the API has no tokenizer.
# These servers read special tokens in a message, and we do not know the model's. All known ones look like this.
_MAY_BE_SPECIAL = re.compile(r"<(?=[^\s<>]{1,40}>)|<(?=[|｜])|\[(?=/?[A-Z_]{3,30}\])")

# A server that does not separate a model's reasoning from its reply leaves it in the text, between tags like these.
_THOUGHTS_START, _THOUGHTS_END = (
    re.compile(rf"(?i)[<\[]{slash}[\w:]*(think|thought|reasoning)[\w:]*[>\]]") for slash in ("", "/")
)
_GREETING = [Message(role="user", content="Say OK.")]
_UNLISTED = math.log(0.01)  # For a word that is not among the likeliest that the server names.


@dataclass(frozen=True)
class _Piece:
    text: str
    likeliest: Sequence[dict[str, Any]] = ()
    """The tokens that the model might have written here, with their log-probabilities."""
    finish_reason: str | None = None


class RemoteEngine:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._failed_at = self._heard_at = -math.inf
        self._refusals = Counter[str]()
        self._waking: asyncio.Task[EngineStopped | None] | None = None
        self._is_known = self._thinks = self._thinks_aloud = False
        self._thinking_tokens = settings.context_tokens // 2
        self.model_name = settings.model
        self.totals = Counter[str]()

    @cached_property
    def _model(self) -> Any:
        from langchain_openai import ChatOpenAI
        from pydantic import SecretStr

        settings = self._settings
        # With no key of ours, the client would send this server the one in OPENAI_API_KEY.
        key = settings.engine_key or SecretStr("none")
        return ChatOpenAI(
            model=settings.model,
            base_url=settings.engine_url,
            api_key=key,
            max_retries=0,
            # A server may close the connection just after a stream, and a request that has reused it is then lost.
            default_headers={"Connection": "close"},
            use_responses_api=False,
            stream_chunk_timeout=None,
        )

    async def start(self) -> int:
        await asyncio.to_thread(lambda: self._model)
        return self._settings.context_tokens

    async def describe(self) -> str:
        await self.start()
        try:
            await self._awake()
            [piece async for piece in self._reply(Generation(_GREETING, 1))]
        except EngineStopped as error:
            if isinstance(error.__cause__, TimeoutError):
                advice = "It may be busy, or still loading the model. Try again, or raise DESKMATE_ENGINE_SECONDS."
            elif error.__cause__:
                advice = (
                    "Check DESKMATE_ENGINE_URL, which ends in /v1, DESKMATE_ENGINE_KEY, "
                    "and that DESKMATE_MODEL is the server's name for its model."
                )
            else:
                advice = "Switch its thinking off on the server, or set DESKMATE_MODEL to another model."
            raise DeskmateError(f"The engine's server gives no reply ({error}). {advice}") from error
        thinking = "; it thinks before each reply although asked not to, which is slow" if self._thinks else ""
        return f"{self.model_name}, on the server of DESKMATE_ENGINE_URL{thinking}"

    async def count(self, messages: Sequence[Message]) -> int:
        return sum(int(len(message["content"].encode()) / _BYTES_A_TOKEN) + _TOKENS_A_MESSAGE for message in messages)

    async def render(self, messages: Sequence[Message]) -> str:
        raise DeskmateError(
            "A model on another server cannot be tuned from here. Train the retriever, or unset DESKMATE_ENGINE_URL."
        )

    async def generate(self, generation: Generation) -> AsyncGenerator[str, None]:
        if not generation.max_tokens:
            self._wake()
            return
        await self._awake()
        reason = None
        async with aclosing(self._reply(generation)) as pieces:
            async for piece in pieces:
                reason = piece.finish_reason or reason
                if piece.text:
                    self.totals["written_tokens"] += 1
                    yield piece.text.replace("\u200b", "")
        if reason != "stop":
            raise EngineStopped("the reply was cut short")

    async def weigh(self, generation: Generation, openings: Sequence[str]) -> list[float]:
        """A server that gives no probabilities is taken to be sure of the token that it wrote."""
        await self._awake()
        pieces = [piece async for piece in self._reply(replace(generation, max_tokens=1), weighs=True) if piece.text]
        likeliest = [row for p in pieces[:1] for row in p.likeliest or [{"token": p.text.split()[0], "logprob": 0.0}]]
        starts = [(start, row["logprob"]) for row in likeliest if (start := row["token"].strip(" \n.,").lower())]
        unlisted = min([_UNLISTED, *(weight for _, weight in starts)])
        return [
            max((weight for start, weight in starts if word.lower().startswith(start)), default=unlisted)
            for word in openings
        ]

    async def can_judge(self) -> bool:
        return True

    async def reading_tokens(self) -> int:
        return self._settings.context_tokens

    def giving_way(self) -> AbstractContextManager[None]:
        return nullcontext()

    async def aclose(self) -> None:
        """The server keeps its model."""
        if self._waking:
            self._waking.cancel()
            await asyncio.wait([self._waking])
            self._waking = None

    def _wake(self) -> asyncio.Task[EngineStopped | None]:
        """Greets the server if it may have to load the model. Returns the latest greeting.

        Ollama abandons a load when its client leaves, so this request stays when students have stopped waiting.
        """
        is_loaded = self._is_known and self._heard_at > max(self._failed_at, time.monotonic() - IDLE_SECONDS)
        if not self._waking or (self._waking.done() and not is_loaded):
            self._waking = asyncio.create_task(self._greet(), context=Context())  # No request's usage includes it.
        return self._waking

    async def _greet(self) -> EngineStopped | None:
        """The first greeting also shows whether the model thinks, and whether its reasoning is in the reply's text."""

        async def written(tokens: int) -> str:
            pieces = self._pieces(Generation(_GREETING, tokens), _PATIENT_SECONDS)
            return "".join([piece.text async for piece in pieces])

        try:
            if self._is_known:
                await written(self._thinking_tokens if self._refuses_low_limits else 1)
            else:
                whole = await written(self._thinking_tokens)
                self._thinks_aloud = bool(_THOUGHTS_START.search(whole) or _THOUGHTS_END.search(whole))
                hides = self._refusals["reasoning_effort"] if self._refuses_low_limits else not await written(1)
                self._is_known, self._thinks = True, self._thinks_aloud or bool(hides)
        except EngineStopped as error:
            return error
        self._failed_at = -math.inf
        return None

    @property
    def _refuses_low_limits(self) -> bool:
        """OpenAI's reasoning models, known by refusing `max_tokens`, can reject a request that they cannot finish."""
        return bool(self._refusals["max_tokens"])

    async def _awake(self) -> None:
        if time.monotonic() - self._failed_at < REST_SECONDS:
            raise EngineStopped("it failed a moment ago")
        greeting = self._wake()
        if not self._is_known:
            try:
                await self._wait_for(greeting, self._settings.engine_seconds)
            except TimeoutError as error:
                raise self._failure(error) from error
            if failure := EngineStopped("it was closed") if greeting.cancelled() else greeting.result():
                raise failure

    async def _wait_for(self, task: asyncio.Future[Any], seconds: float) -> None:
        """Waits until the server has sent nothing to any request for that long, since it may take them in turn."""
        start = time.monotonic()
        while not task.done():
            deadline = min(max(start, self._heard_at), start + _PATIENT_SECONDS) + seconds
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            await asyncio.wait([task], timeout=left)

    async def _reply(self, generation: Generation, *, weighs: bool = False) -> AsyncGenerator[_Piece, None]:
        """The reply without any reasoning. A model that spends all its tokens on that is given more from then on."""
        for extra in [*([] if self._thinks or self._refuses_low_limits else [0]), self._thinking_tokens]:
            longer, written = replace(generation, max_tokens=generation.max_tokens + extra), 0
            reason = None
            async with aclosing(self._pieces(longer, self._settings.engine_seconds, weighs=weighs)) as pieces:
                async for piece in _without_thoughts(pieces, is_expected=self._thinks_aloud):
                    reason = piece.finish_reason or reason
                    text = piece.text if written else piece.text.lstrip()
                    written += bool(text)
                    yield replace(piece, text=text)
                    if extra and written >= generation.max_tokens:
                        break
            if written or reason == "stop":
                return
            self._thinks = True
        self.totals["failures"] += 1
        log.warning("The server's model only thought, so a quote stands alone. `deskmate doctor` says more.")
        raise EngineStopped(f"the model was still thinking after {self._thinking_tokens:,} tokens")

    async def _pieces(
        self, generation: Generation, seconds: float, *, weighs: bool = False
    ) -> AsyncGenerator[_Piece, None]:
        """One request's stream. If the server refuses a field, it is asked in another way, now and from then on."""
        messages = [{**m, "content": _MAY_BE_SPECIAL.sub("\\g<0>\u200b", m["content"])} for m in generation.messages]
        fields = RequestFields(generation, self._refusals, weighs=weighs, wants_usage=is_counting())
        while True:
            # The server's own count comes last, so an estimate stands if it gives none or the caller stops early.
            estimate, reported = Usage(), None
            try:
                # LangChain would rename some fields that are passed as its own options.
                async with aclosing(self._model.astream(messages, extra_body=fields.body())) as stream:
                    while chunk := await self._next(stream, seconds):
                        self._heard_at = time.monotonic()
                        self._refusals |= fields.refusals
                        estimate.prompt_tokens = estimate.prompt_tokens or await self.count(generation.messages)
                        estimate.completion_tokens += bool(chunk.text)
                        if counts := chunk.usage_metadata:
                            reported = Usage(counts["input_tokens"], counts["output_tokens"])
                        named = (chunk.response_metadata.get("logprobs") or {}).get("content")
                        likeliest = named[0]["top_logprobs"] if named else ()
                        yield _Piece(str(chunk.text), likeliest, chunk.response_metadata.get("finish_reason"))
                return
            except Exception as error:  # The client lets its HTTP library's own errors through.
                if not fields.give_way(error):
                    raise self._failure(error) from error
            finally:
                add_usage(**vars(reported or estimate))

    async def _next(self, stream: AsyncGenerator[Any, None], seconds: float) -> Any:
        reading = asyncio.ensure_future(anext(stream, None))
        try:
            await self._wait_for(reading, seconds)
            return reading.result()
        finally:
            if reading.cancel():
                await asyncio.wait([reading])

    def _failure(self, error: Exception) -> EngineStopped:
        # A rejected prompt does not mean that the server is down. The error's text may quote it, so is not logged.
        if (status := getattr(error, "status_code", None)) not in (400, 413, 422):
            self._failed_at = time.monotonic()
        self.totals["failures"] += 1
        cause = f"{type(error).__name__} {status or ''}".strip()
        log.warning("The engine's server failed (%s), so quotes stand alone. `deskmate doctor` says more.", cause)
        return EngineStopped(cause)


async def _without_thoughts(pieces: AsyncGenerator[_Piece, None], *, is_expected: bool) -> AsyncGenerator[_Piece, None]:
    """Holds text back while it may be reasoning. The opening tag is missing if it was the end of the prompt."""
    held, is_reply = "", False
    async for piece in pieces:
        if is_reply:
            yield piece
            continue
        held += piece.text
        start = held.lstrip()
        may_be_tag = re.fullmatch(r"([<\[][A-Za-z:]*)?", start)
        if end := _THOUGHTS_END.search(held):
            is_reply = True
            yield _Piece(held[end.end() :], (), piece.finish_reason)
        elif not _THOUGHTS_START.match(start) and (piece.finish_reason == "stop" or not (is_expected or may_be_tag)):
            is_reply = True
            yield piece if start == piece.text.lstrip() else _Piece(held, (), piece.finish_reason)
