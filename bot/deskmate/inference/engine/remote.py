"""Generation by a server with OpenAI's API, such as llama-server, vLLM or Ollama."""

import asyncio
import logging
import math
import re
import time
from collections import Counter
from collections.abc import AsyncGenerator, Sequence
from contextlib import AbstractContextManager, aclosing, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any

from deskmate.errors import DeskmateError
from deskmate.inference.engine.protocol import EngineStopped, Generation, Message
from deskmate.settings import Settings

log = logging.getLogger(__name__)

REST_SECONDS = 10  # No requests for so long after a failure, or each student would wait for the time-out.
_BYTES_A_TOKEN, _TOKENS_A_MESSAGE = 2.5, 8  # On the safe side for English, since the API has no tokenizer.
# These servers read special tokens in a message, and we do not know the model's. All known ones look like this.
_MAY_BE_SPECIAL = re.compile(r"<(?=[^\s<>]{1,40}>)|<(?=[|｜])|\[(?=/?[A-Z_]{3,30}\])")

# A model that thinks first would spend its tokens on that. Ollama reads the first field, and others the second.
_NO_THINKING = {"reasoning_effort": "none", "chat_template_kwargs": {"enable_thinking": False}}
_UNLISTED = math.log(0.01)  # For a word that is not among the likeliest that the server names.


class RemoteEngine:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._failed_at = -float(REST_SECONDS)
        self._extras = _NO_THINKING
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
            model=settings.model, base_url=settings.engine_url, api_key=key, max_retries=0, use_responses_api=False
        )

    async def start(self) -> int:
        await asyncio.to_thread(lambda: self._model)
        return self._settings.context_tokens

    async def describe(self) -> str:
        await self.start()
        try:
            [chunk async for chunk in self._chunks(Generation([Message(role="user", content="Hi")], 1))]
        except EngineStopped as error:
            raise DeskmateError(
                f"The engine's server does not answer ({error}). Check DESKMATE_ENGINE_URL, which ends in /v1, "
                "DESKMATE_ENGINE_KEY, and that DESKMATE_MODEL is the server's name for its model."
            ) from error
        return f"{self.model_name}, on the server of DESKMATE_ENGINE_URL"

    async def count(self, messages: Sequence[Message]) -> int:
        return sum(int(len(message["content"].encode()) / _BYTES_A_TOKEN) + _TOKENS_A_MESSAGE for message in messages)

    async def render(self, messages: Sequence[Message]) -> str:
        raise DeskmateError(
            "A model on another server cannot be tuned from here. Train the retriever, or unset DESKMATE_ENGINE_URL."
        )

    async def generate(self, generation: Generation) -> AsyncGenerator[str, None]:
        if not generation.max_tokens:
            return
        reason = None
        async with aclosing(self._chunks(generation)) as chunks:
            async for chunk in chunks:
                reason = chunk.response_metadata.get("finish_reason") or reason
                if chunk.text:
                    self.totals["written_tokens"] += 1
                    yield chunk.text.replace("\u200b", "")
        if reason != "stop":
            raise EngineStopped("the reply was cut short")

    async def weigh(self, generation: Generation, openings: Sequence[str]) -> list[float]:
        """A server that gives no probabilities is taken to be sure of the token that it wrote."""
        likeliest: list[dict[str, Any]] = []
        async for chunk in self._chunks(replace(generation, max_tokens=1), logprobs=True, top_logprobs=10):
            named = (chunk.response_metadata.get("logprobs") or {}).get("content")
            if chunk.text and not likeliest:
                likeliest = (named and named[0]["top_logprobs"]) or [{"token": chunk.text, "logprob": 0.0}]
        starts = [(start, row["logprob"]) for row in likeliest if (start := row["token"].strip().lower())]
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

    async def _chunks(self, generation: Generation, **options: object) -> AsyncGenerator[Any, None]:
        if time.monotonic() - self._failed_at < REST_SECONDS:
            raise EngineStopped("it failed a moment ago")
        messages = [{**m, "content": _MAY_BE_SPECIAL.sub("\\g<0>\u200b", m["content"])} for m in generation.messages]
        options |= {"temperature": generation.temperature, "seed": generation.seed}
        # A strict server refuses the fields that switch thinking off. It is then asked without them from now on.
        for extras in [self._extras, {}] if self._extras else [{}]:
            # LangChain would send the limit under a newer name, which not all of these servers know.
            stream = self._model.astream(
                messages, extra_body={"max_tokens": generation.max_tokens, **extras}, **options
            )
            try:
                async with aclosing(stream):
                    while chunk := await asyncio.wait_for(anext(stream, None), self._settings.engine_seconds):
                        self._extras = extras
                        yield chunk
                return
            except Exception as error:  # The client lets its HTTP library's own errors through.
                if not (extras and getattr(error, "status_code", None) in (400, 422)):
                    raise self._failure(error) from error

    def _failure(self, error: Exception) -> EngineStopped:
        # A rejected prompt does not mean that the server is down. The error's text may quote it, so is not logged.
        if (status := getattr(error, "status_code", None)) not in (400, 413, 422):
            self._failed_at = time.monotonic()
        self.totals["failures"] += 1
        cause = f"{type(error).__name__} {status or ''}".strip()
        log.warning("The engine's server failed (%s), so quotes stand alone. `deskmate doctor` says more.", cause)
        return EngineStopped(cause)
