import asyncio
import json
import socket
from contextlib import ExitStack

import httpx

from conftest import SYLLABUS, eventually
from loopback_slack import LoopbackSlack, text_of


async def test_roles_run_apart_and_a_worker_that_is_stopped_hands_its_questions_back(deskmate):
    deskmate("add", deskmate.write("syllabus.md", SYLLABUS), "--course", "weather")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    deskmate.variables |= {"DESKMATE_LOG_FORMAT": "json", "DESKMATE_METRICS_KEY": "sesame", "DESKMATE_SLOTS": "1"}
    async with LoopbackSlack() as slack, httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}") as web:
        with ExitStack() as stack:

            def start(role, **variables):
                process = stack.enter_context(deskmate.start("up", "--role", role, **variables))
                stack.callback(process.kill)
                return process

            gateway = start("gateway", **slack.variables, DESKMATE_PORT=str(port))
            await eventually(lambda: slack.socket is not None)
            second = await asyncio.to_thread(deskmate.fails, "up", "--role", "gateway", **slack.variables)
            assert "Another `deskmate up` is the gateway for this Slack token" in second
            for number in range(6):
                await slack.say(f"<@UBOT> When is homework {number % 4 + 1} due?", f"C{number}", f"U{number}")
            metrics = await web.get("/metrics", headers={"Authorization": "Bearer sesame"})
            assert 'deskmate_jobs{queue="quote",status="todo"} 6.0' in metrics.text

            worker = start("answers")
            await eventually(lambda: slack.posts)
            worker.terminate()
            assert await asyncio.to_thread(worker.wait, 30) == 0
            start("answers")
            await eventually(lambda: len(slack.finished()) == 6)
            assert len(slack.posts) == 6 and all("is due on" in text_of(post) for post in slack.posts)
            metrics = await web.get("/metrics", headers={"Authorization": "Bearer sesame"})
            assert 'deskmate_recent_answers{outcome="answered"} 6.0' in metrics.text

            gateway.terminate()
            log = (await asyncio.to_thread(gateway.communicate, timeout=30))[1]
    assert "Running as gateway. Ctrl-C stops it." in [json.loads(line)["message"] for line in log.splitlines()]
    assert "homework" not in log and slack.variables["SLACK_BOT_TOKEN"] not in log
