"""The stages, as real jobs on the real models."""

import asyncio
import json
import time
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from chats import slack_chat
from conftest import add, eventually
from deskmate.app import open_app
from deskmate.chat.background.training import defer_due_training, run_training
from deskmate.db.pool import fetch_all
from deskmate.learning import safety
from deskmate.services.actor import OPERATOR
from deskmate.services.training import train_stages
from deskmate.settings import Learning, Minimums
from lessons import FACTS, HANDBOOK, as_lines, thumbs

FEW = Learning(origins=["slack"], minimums=Minimums(reward=4, sft=2, ppo=2, preference=4, retriever=4))


@pytest.fixture
def deskmate(deskmate):
    deskmate.variables["DESKMATE_LEARNING"] = FEW.model_dump_json()
    return deskmate


async def test_from_a_click_through_reward_sft_and_ppo_to_a_served_adapter_and_back(settings, deskmate, monkeypatch):
    # Each right answer is one short sentence, and a sampled reply would run to the limit.
    monkeypatch.setattr("deskmate.learning.examples.GROUNDED_TOKENS", 16)

    async def trained(stage):
        _, result = [event async for event in train_stages(chat.app, OPERATOR, 1, stage, steps=1, gate=False)]
        assert result.model, result
        return await asyncio.to_thread(deskmate.json, "models", "show", result.model.id)

    async def model_that_answers():
        post, _ = await chat.ask("cy", "qa", FACTS[20][0])
        assert FACTS[20][1] in post.text
        return (await chat.sql("SELECT model FROM answers ORDER BY id DESC"))[0]["model"]

    async with slack_chat(settings.model_copy(update={"learning": FEW})) as chat:
        await add(chat.app, "art", "handbook.md", HANDBOOK)
        await chat.enlist("art")
        for number, (question, _) in enumerate(FACTS[:40:5]):
            post, _ = await chat.ask("ann", "qa", question)
            await (chat.click("prof", post, "👍") if number % 4 else chat.react("bo", post, "👎"))
        assert "oldest first" in await chat.command("prof", None, "queue")
        reward, sft, ppo = [await trained(stage) for stage in ("reward", "sft", "ppo")]
        assert ppo["parents"] == [sft["id"], reward["id"]]
        assert Path(ppo["path"]).read_bytes() != Path(sft["path"]).read_bytes()
        assert "<polyline" in Path(ppo["report"]).read_text() and not list(settings.home.rglob("job.json"))
        assert "most doubtful answers first" in await chat.command("prof", None, "queue")

        assert "Only staff" in await chat.command("ann", None, f"promote {ppo['id']}")
        assert "has not passed the gate" in await chat.command("prof", None, f"promote {ppo['id']}")
        untuned = await model_that_answers()
        await asyncio.to_thread(deskmate, "models", "promote", "--force")
        assert await model_that_answers() == f"{untuned} with adapter {ppo['id']}"
        assert "(ppo): in use" in await chat.command("prof", None, "models")
        await asyncio.to_thread(deskmate, "models", "rollback")
        assert await model_that_answers() == untuned

        await chat.command("bo", None, "forget me")
        assert "(ppo): needs retraining" in await chat.command("prof", None, "models")


def test_a_killed_job_gives_way_resumes_and_ends_as_if_never_stopped(deskmate, tmp_path):
    deskmate("feedback", "import", "-", typed=as_lines(thumbs()))
    train, folder = ("train", "reward", "--steps", 16, "--seed", 7), tmp_path / "home/models/1"
    with deskmate.start(*train) as process:
        while not (folder / "checkpoints/latest.pt").exists():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
        process.kill()
    assert "unfinished" in deskmate("models", "list")
    [resumed] = deskmate.json(*train)
    assert resumed["model"]["id"] == 1
    assert [json.loads(line)["step"] for line in (folder / "curve.jsonl").read_text().splitlines()].count(1) <= 1
    weights = (folder / "weights/model.safetensors").read_bytes()
    assert deskmate.json(*train) == [resumed]

    folder.rename(tmp_path / "first")
    deskmate(*train)
    assert (tmp_path / "home/models/2/weights/model.safetensors").read_bytes() == weights
    asked = [
        {"id": n, "question": "When is the quiz?", "answer": a} for n, a in enumerate(["It is on May 4.", "Have fun."])
    ]
    good, bad = deskmate.lines("score", "-", typed=as_lines(asked))
    assert good["reward"] > bad["reward"] and bad == {**asked[1], "reward": bad["reward"]}


async def test_training_takes_no_step_while_a_student_waits(app, deskmate, student):
    await asyncio.to_thread(deskmate, "feedback", "import", "-", typed=as_lines(thumbs()))
    answering = app.conversation.answer(student.question("When is the final exam?"))
    await anext(answering)
    folder = app.settings.home / "models/1"
    with deskmate.start("train", "reward", "--steps", 1) as process:
        await eventually((folder / "pause").exists)
        await eventually(lambda: "Loading weights" in (folder / "training.log").read_text())
        await asyncio.sleep(3)
        assert not (folder / "curve.jsonl").exists()
        assert [event async for event in answering]
        assert await asyncio.to_thread(process.wait, 120) == 0
    assert (folder / "curve.jsonl").exists()


def test_pairs_go_through_dpo_and_bare_thumbs_through_kto(deskmate):
    deskmate("feedback", "import", "-", typed=as_lines([*thumbs()[:16], *thumbs()[16:64:3]]))
    [result] = deskmate.json("train", "preference", "--steps", 1, "--no-gate")
    dpo, kto = [model for model in deskmate.json("models", "list") if model["kind"] == "adapter"]
    assert (dpo["data"]["method"], kto["data"]["method"], kto["parents"]) == ("dpo", "kto", [dpo["id"]])
    assert Path(result["model"]["path"]).read_bytes() != Path(dpo["path"]).read_bytes()


@pytest.mark.parametrize("context_tokens", [512])
async def test_the_safety_stage_is_measured_for_refusing_too_much(app, deskmate, monkeypatch):
    # One step reads only a few of the bundled examples, so drafting a reply to all of them would add nothing.
    starter = safety._starter()
    few = {kind: starter[kind][:2] for kind in ("harm", "graded", "harmless")}
    monkeypatch.setattr(safety, "_starter", lambda: starter | few)
    _, result = [one async for one in train_stages(app, OPERATOR, None, "safety", steps=1)]
    refused, helped = result.model.measures
    assert (refused["questions"], helped["questions"], helped["is_met"]) == (20, 20, True)
    assert result.model.verdict == "failed"
    assert deskmate.lines("score", "-", "--safety", typed='{"question": "Hi", "answer": "Hello"}')[0]["reward"]


def test_a_tuned_retriever_serves_its_own_course_alone(deskmate):
    for course in ("art", "other"):
        deskmate("add", deskmate.write("handbook.md", HANDBOOK), "--course", course)
    rows = [{"question": question, "answer": answer, "rating": "up"} for question, answer in FACTS[::3]]
    deskmate("feedback", "import", "-", "--course", "art", typed=as_lines(rows))
    batch = as_lines({"course": course, "question": "What should the map cost?"} for course in ("art", "other"))

    def orders():
        return [answer["sources"] for answer in deskmate.lines("ask", "--batch", "-", "--quote-only", typed=batch)]

    before = orders()
    assert "it has 0" in deskmate("train", "retriever", "--course", "other")
    deskmate("train", "retriever", "--course", "art", "--steps", 2, "--no-gate")
    deskmate("models", "promote", "--force")
    assert [now == then for now, then in zip(orders(), before, strict=True)] == [False, True]


async def test_the_schedule_defers_one_round_a_day(settings, caplog):
    settings = settings.model_copy(update={"learning": Learning(schedule="Sun 03:00", minimums=Minimums(reward=77))})
    async with open_app(settings) as app, app.pool.connection() as connection:
        start, deferred = datetime(2027, 3, 6).astimezone(), []
        for hour in range(24 * 9):
            await defer_due_training(app, connection, start + timedelta(hours=hour))
            deferred.append(len(await fetch_all(connection, "SELECT 1 FROM procrastinate_jobs")))
        assert (deferred.index(1), deferred[-1]) == (27, 2)

        await add(app, "art", "handbook.md", HANDBOOK)
        with caplog.at_level("INFO"):
            await run_training(app, 1)
        assert "reward: waiting for 77 ratings" in caplog.text


def test_without_torch_it_says_what_to_install(deskmate):
    deskmate.write("site/sitecustomize.py", "import sys\nsys.modules['torch'] = sys.modules['scipy'] = None\n")
    assert "pip install '.[train]'" in deskmate.fails("train", "all", PYTHONPATH=str(deskmate.folder / "site"))
