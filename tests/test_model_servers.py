"""The remote engine against stand-ins for Ollama, vLLM and OpenAI. test_remote_engine.py has a real server."""

import asyncio
import json
from contextlib import AsyncExitStack, aclosing, suppress
from pathlib import Path

import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import TestServer

from conftest import eventually
from deskmate.app import engine_for
from deskmate.errors import DeskmateError
from deskmate.inference.engine import remote
from deskmate.inference.engine.protocol import EngineStopped
from deskmate.inference.engine.usage import Usage, start_counting
from deskmate.settings import Settings
from engines import asking, reply

pytestmark = pytest.mark.slow  # LangChain takes seconds to import.
ANSWER = [{"content": text} for text in ("Yes", ",", " it", " is", ".")]
MUSING = ["No", ",", " wait", "."] * 10


def aloud(*texts):
    return [{"content": text} for text in texts]


class ModelServer:
    """Takes one request at a time, and abandons a load when its client leaves, as Ollama does."""

    def __init__(self, thoughts=(), *, obeys=False, refuses=lambda body: None, load_seconds=0, token_seconds=0):
        self.thoughts, self.obeys, self.refuses = thoughts, obeys, refuses
        self.load_seconds, self.token_seconds = load_seconds, token_seconds
        self.is_loaded, self.refused, self.turn = False, 0, asyncio.Lock()

    async def complete(self, request):
        body = await request.json()
        if refusal := self.refuses(body):
            self.refused += 1
            return web.json_response({"error": refusal[1]}, status=refusal[0])
        deltas = [*([] if self.obeys and body.get("reasoning_effort") == "none" else self.thoughts), *ANSWER]
        limit = body.get("max_tokens") or body["max_completion_tokens"]
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        async with self.turn:
            await asyncio.sleep(0 if self.is_loaded else self.load_seconds)
            self.is_loaded = True
            choices = [{"delta": delta} for delta in deltas[:limit] if delta]
            for choice in choices if body.get("logprobs") else []:
                [token] = choice["delta"].values()
                top = [{"token": token, "logprob": -0.1}, {"token": "Maybe", "logprob": -3.0}]
                choice["logprobs"] = {"content": [{**top[0], "top_logprobs": top}]}
            choices.append({"delta": {}, "finish_reason": "length" if len(deltas) >= limit else "stop"})
            with suppress(ConnectionError):
                await response.prepare(request)
                for choice in choices:
                    await asyncio.sleep(self.token_seconds)
                    await response.write(f"data: {json.dumps({'choices': [{'index': 0, **choice}]})}\n\n".encode())
                if body.get("stream_options", {}).get("include_usage"):
                    usage = {"prompt_tokens": 77, "completion_tokens": len(deltas[:limit]), "total_tokens": 0}
                    await response.write(f"data: {json.dumps({'choices': [], 'usage': usage})}\n\n".encode())
        return response


@pytest.fixture
async def connect():
    async with AsyncExitStack() as stack:

        async def engine_of(server, **settings):
            app = web.Application()
            app.router.add_post("/v1/chat/completions", server.complete)
            url = (await stack.enter_async_context(TestServer(app))).make_url("/v1")
            engine = engine_for(Settings(engine_url=str(url), model="m", context_tokens=512, **settings))
            await (await stack.enter_async_context(aclosing(engine))).start()
            return engine

        yield engine_of


def as_openai(body):
    for name in ("chat_template_kwargs", "max_tokens", "temperature"):
        if name in body:
            return 400, {"message": "This is not supported with this model.", "param": name}
    if body.get("reasoning_effort") == "none":
        return 400, {"message": "Unsupported value.", "param": "reasoning_effort"}
    if body["max_completion_tokens"] < len(MUSING):
        return 400, {"message": "Could not finish the message.", "param": None}
    return (403, {"message": "You may not request logprobs from this model."}) if "logprobs" in body else None


def as_strict_server(body):
    return (422, {"message": "Unknown field."}) if {"reasoning_effort", "chat_template_kwargs"} & set(body) else None


APART = [{"reasoning": text} for text in MUSING]
SERVERS = {
    "thinking can be switched off": ({"thoughts": APART, "obeys": True}, False),
    "unknown fields are refused": ({"refuses": as_strict_server}, False),
    "reasoning comes in its own field": ({"thoughts": APART}, True),
    "reasoning comes between tags": ({"thoughts": aloud("<", "think", ">", *MUSING, "</", "think>", "\n\n")}, True),
    "the opening tag was in the prompt": ({"thoughts": aloud(*MUSING, "</think>", "\n\n")}, True),
    "reasoning is hidden and fields are refused": ({"thoughts": [{}] * len(MUSING), "refuses": as_openai}, True),
}


@pytest.mark.parametrize(("behaviour", "thinks"), SERVERS.values(), ids=SERVERS)
async def test_only_the_reply_is_written_and_weighed_and_doctor_says_whether_it_thinks(connect, behaviour, thinks):
    engine = await connect(server := ModelServer(**behaviour))
    assert await reply(engine, asking("Is it open book?")) == "Yes, it is."
    yes, no, maybe = await engine.weigh(asking("Is it open book?"), ["Yes", "No", "Maybe"])
    assert yes > maybe >= no
    assert (maybe == -3.0) == (server.refuses is not as_openai)

    refused = server.refused
    with pytest.raises(EngineStopped, match="cut short"):
        await reply(engine, asking("Is it open book?", tokens=2))
    assert ("thinks before each reply" in await engine.describe()) == thinks
    assert (server.refused, engine.totals["failures"]) == (refused, 0)


async def test_a_model_that_thinks_only_about_some_questions_is_given_room_then(connect):
    engine = await connect(server := ModelServer())
    await engine.describe()
    server.thoughts = aloud("<think>", *MUSING, "</think>")
    assert await reply(engine, asking("Is it open book?")) == "Yes, it is."


@pytest.mark.parametrize("thoughts", [APART * 10, aloud("<think>", *MUSING * 10)], ids=["apart", "aloud"])
async def test_a_model_that_never_stops_thinking_is_a_failure_that_doctor_names(connect, thoughts):
    engine = await connect(ModelServer(thoughts))
    with pytest.raises(EngineStopped):
        await engine.weigh(asking("Is it open book?"), ["Yes", "No"])
    assert engine.totals["failures"] == 1
    with pytest.raises(DeskmateError, match=r"still thinking after 256 tokens\)\. Switch its thinking off"):
        await engine.describe()


async def test_usage_is_the_servers_count_or_else_an_estimate(connect):
    def without_usage(body):
        return (400, {"message": "Bad request"}) if "stream_options" in body else None

    question = asking("Is it?")
    for server in (ModelServer(), ModelServer(refuses=without_usage)):
        engine, usage = await connect(server), start_counting()
        assert await reply(engine, question) == "Yes, it is."
        estimate = await engine.count(question.messages)
        assert usage == Usage(estimate if server.refuses is without_usage else 77, len(ANSWER))


async def test_requests_wait_their_turn_while_the_server_works_on_others(connect):
    engine = await connect(server := ModelServer(), engine_seconds=1.5)
    await engine.describe()
    server.token_seconds = 0.06
    assert await asyncio.gather(*(reply(engine, asking("Well?")) for _ in range(8))) == ["Yes, it is."] * 8


async def test_a_slow_load_finishes_although_the_student_has_stopped_waiting(connect, monkeypatch):
    engine = await connect(server := ModelServer(load_seconds=2), engine_seconds=0.7)
    with pytest.raises(DeskmateError, match="still loading"):
        await engine.describe()
    await eventually(lambda: server.is_loaded, 10)
    await asyncio.sleep(0.5)
    assert await reply(engine, asking("Well?")) == "Yes, it is."

    server.is_loaded = False
    monkeypatch.setattr(remote, "IDLE_SECONDS", 0)
    with pytest.raises(EngineStopped):
        await reply(engine, asking("Well?"))
    await eventually(lambda: server.is_loaded, 10)


def test_containers_can_reach_a_server_on_the_host_and_only_gpu_services_need_a_gpu():
    services = yaml.safe_load((Path(__file__).parents[1] / "docker-compose.yml").read_bytes())["services"]
    ours = [service for service in services.values() if "build" in service]
    assert all("host.docker.internal:host-gateway" in service["extra_hosts"] for service in ours)
    assert {name for name, service in services.items() if "deploy" in service} == {"gpu", "gpu-trainer"}


async def test_a_server_that_drops_its_connection_after_a_stream_loses_no_reply(connect):
    class Dropping(ModelServer):
        async def complete(self, request):
            if request.transport in used:
                request.transport.abort()
            used.append(request.transport)
            return await super().complete(request)

    used, engine = [], await connect(Dropping())
    assert [await reply(engine, asking("Is it?")) for _ in range(3)] == ["Yes, it is."] * 3
