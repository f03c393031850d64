"""The OpenAI-compatible chat API, with each course as a model, and the way in to MCP. Both take a course's key."""

import asyncio
import json
import time
import uuid
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import asdict
from importlib import import_module
from itertools import pairwise
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel, Field, ValidationError
from starlette.types import Receive, Scope, Send

from deskmate.answering.housekeeping import ClientRequest
from deskmate.courses.rules import rules_of
from deskmate.delivery.cards import trailer_of
from deskmate.errors import DeskmateError, advice_on
from deskmate.inference.engine.usage import Usage, start_counting
from deskmate.messages import Answer, Done, Sentence, answer_json
from deskmate.services.api_access import KeyHolder, TooManyRequests, UnknownKey, holder_of
from deskmate.services.asking import CoursePaused
from deskmate.web.pages import MAX_FORM_BYTES, SERVER_FAULT, body_of

router = APIRouter(prefix="/v1")
STATUSES: dict[type[Exception], int] = {UnknownKey: 401, TooManyRequests: 429, CoursePaused: 503}
MCP_PATHS = ("/mcp", "/mcp/")
Pieces = AsyncGenerator[tuple[str, Answer | None], None]


class _Part(BaseModel):
    text: str = ""


class _Message(BaseModel):
    role: str
    content: str | list[_Part] | None = None

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.content) if isinstance(self.content, list) else self.content or ""


class _StreamOptions(BaseModel):
    include_usage: bool | None = False


class _Completion(BaseModel):
    """A client's other fields and its system messages do not shape an answer, because staff set the course's rules."""

    model: str
    messages: list[_Message] = Field(min_length=1)
    stream: bool | None = False
    stream_options: _StreamOptions | None = None
    response_format: dict[str, Any] | None = None
    user: str | None = None


def error_response(message: str, status: int) -> Response:
    return JSONResponse(_error_json(message, status), status, {"WWW-Authenticate": "Bearer"} if status == 401 else {})


def _error_json(message: str, status: int) -> dict[str, Any]:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {
        "error": {"message": message, "type": kind, "param": None, "code": "invalid_api_key" if status == 401 else None}
    }


async def _holder(request: Request) -> KeyHolder:
    key = request.headers.get("authorization", "").partition(" ")[2].strip()
    return await holder_of(request.app.state.app, request.app.state.limits, key)


Holder = Annotated[KeyHolder, Depends(_holder)]


class McpEndpoint:
    """An ASGI application that checks the key, and hands the request to the MCP SDK."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        holder = (await _holder(request)).named(request.headers.get("x-deskmate-user"))
        tools = await asyncio.to_thread(import_module, "deskmate.web.mcp_tools")
        await tools.serve_request(holder, scope, receive, send)


def _model_json(holder: KeyHolder, name: str) -> dict[str, Any]:
    if name.lower() != holder.course.lower():
        raise HTTPException(404, f"This key has only the model {holder.course}.")
    return {"id": holder.course, "object": "model", "created": int(holder.made_at.timestamp()), "owned_by": "deskmate"}


@router.get("/models")
async def models(holder: Holder) -> Response:
    return JSONResponse({"object": "list", "data": [_model_json(holder, holder.course)]})


@router.get("/models/{name:path}")
async def model(holder: Holder, name: str) -> Response:
    return JSONResponse(_model_json(holder, name))


@router.post("/chat/completions")
async def complete(request: Request, holder: Holder) -> Response:
    try:
        asked = _Completion.model_validate_json(await body_of(request, MAX_FORM_BYTES))
    except ValidationError as error:
        fault = error.errors()[0]
        raise DeskmateError(f"{'.'.join(map(str, fault['loc'])) or 'The body'}: {advice_on(fault)}.") from None
    head = {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "created": int(time.time()),
        "model": _model_json(holder, asked.model)["id"],
    }
    usage, pieces = start_counting(), _pieces(holder.named(asked.user), asked)
    first = await anext(pieces)  # A limit or a pause is met here, while it can still set the HTTP status.
    if asked.stream:
        wants_usage = asked.stream_options and asked.stream_options.include_usage
        chunks = _chunks(head, first, pieces, usage if wants_usage else None)
        return StreamingResponse(chunks, media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})
    given = [first, *[pair async for pair in pieces]]
    message = {"role": "assistant", "content": "".join(text for text, _ in given)}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    body = {"object": "chat.completion", "choices": [choice], "usage": _usage_json(usage)}
    return JSONResponse({**head, **body, **_details(given[-1][1])})


def _details(answer: Answer | None) -> dict[str, Any]:
    return {"deskmate": answer_json(answer)} if answer else {}


def _usage_json(usage: Usage) -> dict[str, int]:
    return {**asdict(usage), "total_tokens": usage.prompt_tokens + usage.completion_tokens}


async def _pieces(holder: KeyHolder, asked: _Completion) -> Pieces:
    """Yields the checked sentences as they are written. An answer's last piece holds the quotes and the Answer."""
    whole = ClientRequest([(one.role, one.text) for one in asked.messages], asked.response_format or {})
    if reply := await holder.housekeeping(whole):
        yield reply, None
        return
    *earlier, last = [message for message in asked.messages if message.role in ("user", "assistant")] or asked.messages
    if last.role != "user":
        raise DeskmateError("The last message must be the user's question.")
    turns = [(one.text, two.text) for one, two in pairwise(earlier) if (one.role, two.role) == ("user", "assistant")]
    shown = ""
    async with aclosing(holder.ask(last.text, uuid.uuid4().hex, turns)) as events:
        async for event in events:
            if isinstance(event, Done):
                rest = "" if shown else event.answer.text
                parts = trailer_of(event.answer, await holder.app.pool.run(rules_of, holder.course_id))
                yield rest + "\n\n" * bool(parts and (shown or rest)) + "\n\n".join(parts), event.answer
            else:
                shown += (text := event.text if isinstance(event, Sentence) else "")
                yield text, None


async def _chunks(
    head: dict[str, Any], first: tuple[str, Answer | None], pieces: Pieces, usage: Usage | None
) -> AsyncIterator[str]:
    def event(**fields: object) -> str:
        data = {**head, "object": "chat.completion.chunk", **({"usage": None} if usage else {}), **fields}
        return f"data: {json.dumps(data)}\n\n"

    def chunk(delta: dict[str, str], finish_reason: str | None = None, **fields: object) -> str:
        return event(choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}], **fields)

    text, answer = first
    try:
        async with aclosing(pieces):
            yield chunk({"role": "assistant", "content": text})
            async for piece in pieces:
                text, answer = piece
                yield chunk({"content": text})
        yield chunk({}, "stop", **_details(answer))
        if usage:
            yield event(choices=[], usage=_usage_json(usage))
    except Exception as error:  # The HTTP status has already been sent, so the error goes in the stream.
        message = str(error) if isinstance(error, DeskmateError) else SERVER_FAULT
        yield f"data: {json.dumps(_error_json(message, 500))}\n\n"
    yield "data: [DONE]\n\n"
