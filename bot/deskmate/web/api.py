"""The OpenAI-compatible chat API. Each course appears as a model, and a key asks as a student of its course."""

import json
import time
import uuid
from collections import Counter, defaultdict, deque
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel, Field, ValidationError

from deskmate.answering.records import check_question
from deskmate.app import App
from deskmate.courses.credentials import key_holder
from deskmate.courses.pauses import present_pause
from deskmate.courses.rules import rules_of
from deskmate.delivery.cards import PAUSED, trailer_of
from deskmate.errors import DeskmateError, advice_on
from deskmate.messages import Answer, Done, Identity, Question, Sentence, answer_json
from deskmate.services.asking import ask
from deskmate.tickets.outside import WayIn
from deskmate.web.pages import MAX_FORM_BYTES, body_of

router = APIRouter(prefix="/v1")
MOST_AT_ONCE, MOST_A_MINUTE = 32, 300


class _Part(BaseModel):
    text: str = ""


class _Message(BaseModel):
    role: str
    content: str | list[_Part] | None = None

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.content) if isinstance(self.content, list) else self.content or ""


class _Completion(BaseModel):
    """A client's other fields and its system messages are ignored, because staff set the course's rules."""

    model: str
    messages: list[_Message] = Field(min_length=1)
    stream: bool | None = False
    user: str | None = Field(default=None, max_length=100, pattern=r"^[^\x00-\x1f]*$")


@dataclass
class RateLimits:
    """Limits how many questions each key asks at once and in a minute."""

    running: Counter[int] = field(default_factory=Counter)
    begun: dict[int, deque[float]] = field(default_factory=lambda: defaultdict(lambda: deque(maxlen=MOST_A_MINUTE)))

    def admit(self, key_id: int) -> None:
        begun = self.begun[key_id]
        if self.running[key_id] >= MOST_AT_ONCE or (len(begun) == MOST_A_MINUTE and time.monotonic() - begun[0] < 60):
            raise HTTPException(429, f"A key asks at most {MOST_AT_ONCE} at once, and {MOST_A_MINUTE} a minute. Wait.")
        begun.append(time.monotonic())


def error_json(message: str, status: int) -> dict[str, Any]:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {
        "error": {"message": message, "type": kind, "param": None, "code": "invalid_api_key" if status == 401 else None}
    }


async def _key(request: Request) -> dict[str, Any]:
    async with request.app.state.app.pool.connection() as connection:
        if holder := await key_holder(connection, request.headers.get("authorization", "").partition(" ")[2].strip()):
            return holder
    raise HTTPException(401, "That is no key of a course. Make one in the console, or with `deskmate keys new`.")


Key = Annotated[dict[str, Any], Depends(_key)]


def _model_json(key: dict[str, Any], name: str) -> dict[str, Any]:
    if name.lower() != key["course"].lower():
        raise HTTPException(404, f"This key has only the model {key['course']}.")
    return {"id": key["course"], "object": "model", "created": int(key["made_at"].timestamp()), "owned_by": "deskmate"}


@router.get("/models")
async def models(key: Key) -> Response:
    return JSONResponse({"object": "list", "data": [_model_json(key, key["course"])]})


@router.get("/models/{name:path}")
async def model(key: Key, name: str) -> Response:
    return JSONResponse(_model_json(key, name))


@router.post("/chat/completions")
async def complete(request: Request, key: Key) -> Response:
    app: App = request.app.state.app
    try:
        asked = _Completion.model_validate_json(await body_of(request, MAX_FORM_BYTES))
    except ValidationError as error:
        fault = error.errors()[0]
        raise DeskmateError(f"{'.'.join(map(str, fault['loc'])) or 'The body'}: {advice_on(fault)}.") from None
    *earlier, last = [message for message in asked.messages if message.role in ("user", "assistant")] or asked.messages
    if last.role != "user":
        raise DeskmateError("The last message must be the user's question.")
    check_question(last.text)
    head = {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "created": int(time.time()),
        "model": _model_json(key, asked.model)["id"],
    }
    request.app.state.limits.admit(key["id"])
    if await app.pool.run(present_pause, [key["course_id"]]):
        raise HTTPException(503, PAUSED)
    question = Question(
        last.text, Identity("api", asked.user or f"key-{key['id']}"), key["course_id"], uuid.uuid4().hex
    )
    turns = [(one.text, two.text) for one, two in pairwise(earlier) if (one.role, two.role) == ("user", "assistant")]
    # Without `user`, all who ask with the key share one name, and one must not get staff's reply to another.
    way_in = WayIn(f"key {key['id']}" if asked.user else None, is_confidential=bool(asked.user))
    pieces = _pieces(app, request.app.state.limits, key["id"], question, way_in, turns)
    if asked.stream:
        return StreamingResponse(
            _chunks(head, pieces), media_type="text/event-stream", headers={"X-Accel-Buffering": "no"}
        )
    given = [pair async for pair in pieces]
    message = {"role": "assistant", "content": "".join(text for text, _ in given)}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return JSONResponse({**head, "object": "chat.completion", "choices": [choice], **_details(given[-1][1])})


def _details(answer: Answer | None) -> dict[str, Any]:
    return {"deskmate": answer_json(answer)} if answer else {}


async def _pieces(
    app: App, limits: RateLimits, key_id: int, question: Question, way_in: WayIn, turns: list[tuple[str, str]]
) -> AsyncGenerator[tuple[str, Answer | None], None]:
    """Yields the checked sentences as they are written. The last piece holds the quotes and comes with the Answer."""
    limits.running[key_id] += 1
    try:
        shown = ""
        async with aclosing(ask(app, question, way_in, earlier=turns)) as events:
            async for event in events:
                if isinstance(event, Sentence):
                    shown += event.text
                    yield event.text, None
                elif isinstance(event, Done):
                    rest = "" if shown else event.answer.text
                    parts = trailer_of(event.answer, await app.pool.run(rules_of, question.course_id))
                    yield rest + "\n\n" * bool(parts and (shown or rest)) + "\n\n".join(parts), event.answer
    finally:
        limits.running[key_id] -= 1


async def _chunks(head: dict[str, Any], pieces: AsyncGenerator[tuple[str, Answer | None], None]) -> AsyncIterator[str]:
    def chunk(delta: dict[str, str], answer: Answer | None = None) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": "stop" if answer else None}
        data = {**head, "object": "chat.completion.chunk", "choices": [choice], **_details(answer)}
        return f"data: {json.dumps(data)}\n\n"

    yield chunk({"role": "assistant", "content": ""})
    try:
        async with aclosing(pieces):
            async for text, answer in pieces:
                yield chunk({"content": text}) + (chunk({}, answer) if answer else "")
    except Exception as error:  # The HTTP status has already been sent, so the error goes in the stream.
        message = str(error) if isinstance(error, DeskmateError) else "Something went wrong on the server. Try again."
        yield f"data: {json.dumps(error_json(message, 500))}\n\n"
    yield "data: [DONE]\n\n"
