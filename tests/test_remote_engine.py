"""Against conda-forge's llama-server."""

import asyncio
import signal
import socket
import subprocess
import time
from contextlib import suppress
from urllib.request import urlopen

import pytest
import rattler
from filelock import FileLock
from pydantic import SecretStr

from conftest import SYLLABUS, add, enrol
from deskmate.app import engine_for, open_app
from deskmate.errors import DeskmateError
from deskmate.inference.engine.protocol import EngineStopped
from deskmate.settings import Settings
from engines import asking, reply


async def install(prefix):
    records = await rattler.solve(
        ["conda-forge"], ["llama.cpp * cpu*"], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, show_progress=False)


@pytest.fixture(scope="module")
def server(model_path):
    prefix = Settings().cache / "llama-server"
    with FileLock(f"{prefix}.lock"):
        if not (prefix / "complete").exists():
            asyncio.run(install(prefix))
            (prefix / "complete").touch()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--model", model_path, "--port", port, "--threads", 1, "--ctx-size", 2048, "--api-key", "sesame"]
    with subprocess.Popen([prefix / "bin/llama-server", *map(str, options)]) as process:
        process.url = f"http://127.0.0.1:{port}/v1"
        while process.poll() is None:
            with suppress(OSError), urlopen(f"{process.url}/health"):
                break
            time.sleep(0.1)
        yield process
        process.kill()


@pytest.fixture
def remote(settings, server):
    return settings.model_copy(update={"engine_url": server.url, "engine_key": SecretStr("sesame"), "model": "smol"})


async def test_it_writes_the_answer_and_the_quote_stands_alone_while_it_hangs(remote, server):
    async with open_app(remote) as app:
        await add(app, "weather", "syllabus.md", SYLLABUS)
        student = await enrol(app, "weather")
        assert "December 15" in (await student.ask("When is the final exam?")).text
    async with open_app(remote.model_copy(update={"engine_seconds": 0.5})) as app:
        server.send_signal(signal.SIGSTOP)
        try:
            student = await enrol(app, "weather")
            answers = [await student.ask("When is the final exam?", thread) for thread in "ab"]
        finally:
            server.send_signal(signal.SIGCONT)
        assert all(answer.finished and not answer.text and "December 15" in answer.quote for answer in answers)
        assert app.engine.totals["failures"] == 1


async def test_a_reply_that_is_cut_short_says_so_and_a_wrong_key_is_named(remote):
    assert "smol" in await engine_for(remote).describe()
    with pytest.raises(EngineStopped):
        await reply(engine_for(remote), asking("Write a long story.", tokens=3))
    with pytest.raises(DeskmateError, match=r"401.*DESKMATE_ENGINE_KEY"):
        await engine_for(remote.model_copy(update={"engine_key": None})).describe()
