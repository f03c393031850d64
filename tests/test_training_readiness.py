"""What staff see of training, before and while it runs, and how they keep a document out of it."""

import asyncio
import json

import psutil
import pytest

from conftest import add, eventually
from consoles import console, signed_in
from deskmate.settings import Learning, Minimums
from lessons import FACTS, HANDBOOK, as_lines, thumbs

TEXTBOOK = "# The quiz\n\nThe quiz on the essay is graded by Zephyrine Quillfeather.\n\nPigments fade in sunlight."


@pytest.mark.slow
def test_nothing_is_trained_that_the_gate_could_not_judge(deskmate):
    deskmate("add", deskmate.write("handbook.md", HANDBOOK), "--course", "art")
    deskmate("feedback", "import", "-", "--course", "art", typed=as_lines(thumbs()))
    stages = deskmate.json("train", "all", "--dry-run")["stages"]
    held_out = stages["sft"]["gate"]["has"]
    assert 0 < held_out < stages["sft"]["gate"]["needs"] == 20 and stages["sft"]["training"]["has"] >= 50

    said = deskmate("train", "sft")
    assert f"{held_out} of 20 held-out questions" in said and f"{held_out} questions are held out" in said
    assert "sft: waiting for 20 held-out questions" in said and "--no-gate" in said

    slow = Learning(minimums=Minimums(reward=999, gate=999)).model_dump_json()
    waits = {r["stage"]: r["waiting_for"] for r in deskmate.json("train", "all", DESKMATE_LEARNING=slow)}
    assert waits["sft"].startswith("a GPU")
    assert all(waits[stage].startswith(f"`deskmate train {stage}`") for stage in ("retriever", "ppo"))
    assert "for the gate" in deskmate("train", "all", "--generator", DESKMATE_LEARNING=slow)
    assert not [model for model in deskmate.json("models", "list") if "stage" in model]


def test_a_rating_on_the_server_can_count_as_staffs(deskmate):
    deskmate("add", deskmate.write("handbook.md", HANDBOOK), "--course", "art")
    deskmate("ask", FACTS[0][0], "--quote-only")

    def from_staff():
        sft = deskmate.json("train", "sft", "--dry-run")["stages"]["sft"]
        return sft["training"]["has"] + sft["gate"]["has"]

    deskmate("rate", 1, "up")
    assert from_staff() == 0
    deskmate("rate", 1, "up", "--staff")
    assert from_staff() == 1


@pytest.mark.slow
def test_no_text_of_a_document_that_is_not_for_training_enters_an_example(deskmate):
    for name, text in (("handbook.md", HANDBOOK), ("textbook.md", TEXTBOOK)):
        deskmate("add", deskmate.write(name, text), "--course", "art")
    assert "Pigments fade" in deskmate("ask", "Do pigments fade?", "--quote-only")
    deskmate("rate", 1, "up", "--staff")
    taught = [
        FACTS[0],
        ("Who grades the quiz on the essay?", "A teacher does."),
        ("Why?", "Pigments fade in sunlight."),
    ]
    rows = [{"question": question, "answer": answer, "rating": "up"} for question, answer in taught]
    deskmate("feedback", "import", "-", "--course", "art", typed=as_lines(rows))

    def examples(course="art"):
        return json.dumps(deskmate.lines("feedback", "export", "--format", "sft", "--course", course))

    assert "Quillfeather" in examples() and "Pigments fade" in examples()
    deskmate("no-training", "textbook.md")
    deskmate("add", deskmate.write("textbook.md", f"{TEXTBOOK}\n\nOil dries slowly."), "--course", "art")
    deskmate("publish", "textbook.md")
    assert FACTS[0][1] in (kept := examples()) and "Quillfeather" not in kept and "Pigments fade" not in kept
    assert "not for training" in deskmate("train", "all", "--dry-run")
    assert "Quillfeather" in deskmate("search", "Who grades the quiz on the essay?")
    deskmate("copy", "art2", "--course", "art")
    assert [one["is_for_training"] for one in deskmate.json("docs")] == [True, False] * 2
    deskmate("no-training", "textbook.md", "--undo", "--course", "art")
    assert "Quillfeather" in examples()


@pytest.mark.slow
async def test_the_console_counts_what_is_left_out_and_starts_and_stops_training(settings, deskmate):
    async with console(settings) as chat:
        await add(chat.app, "art", "handbook.md", HANDBOOK)
        await chat.enlist("art")
        post, _ = await chat.ask("ann", "qa", FACTS[0][0])
        await chat.click("ann", post, "👍")
        await asyncio.to_thread(deskmate, "feedback", "import", "-", "--course", "art", typed=as_lines(thumbs()))
        client = await signed_in(chat, "prof")

        async def page(path="models"):
            return (await client.get(f"/c/1/{path}")).text

        async def until_shown(text, path="models"):
            async with asyncio.timeout(120):
                while text not in await page(path):
                    await asyncio.sleep(0.2)

        await chat.command("prof", None, "plugins on digest")
        for text in (await page("models/needs"), await chat.command("prof", None, "digest")):
            assert "leaves out 1 rating from Slack" in text and "learning.origins" in text
        assert "of 100 ratings" in (needs := await page("models/needs")) and "more needed" in needs

        assert [(await client.post("/c/1/models/train")).status_code for _ in range(2)] == [303, 409]
        await until_shown("Training (", "models/run")
        assert "Stop training" in await page()
        await client.post("/c/1/models/stop")
        await until_shown("Training was stopped in the console")
        assert "Start training" in await page()
        await eventually(lambda: not list(settings.home.rglob("job.json")))

        await client.post("/c/1/documents/1/training", data={"allowed": "no"})
        assert "It is not for training" in await page("documents/1")


@pytest.mark.slow
async def test_a_stop_holds_while_the_trainer_is_still_starting(settings):
    def trainers():
        return [child for child in psutil.Process().children() if "train" in child.as_dict(["cmdline"], [])["cmdline"]]

    async with console(settings) as chat:
        await add(chat.app, "art", "handbook.md", HANDBOOK)
        await chat.enlist("art")
        client = await signed_in(chat, "prof")
        await client.post("/c/1/models/train")
        [trainer] = await eventually(trainers)
        trainer.suspend()
        try:
            assert (await client.post("/c/1/models/stop")).status_code == 303
        finally:
            trainer.resume()
        await eventually(lambda: not trainer.is_running())
        page = (await client.get("/c/1/models")).text
        assert "The last run ended" in page and "reward: waiting" not in page
