"""The gate by itself. A ruined model serves, so the untuned one is a candidate that is truly better."""

import random
import shutil
from datetime import UTC, datetime

import pytest

from adapters import noisy_adapter
from chats import slack_chat
from conftest import add, eventually
from deskmate.answering.dry_run import DryRun
from deskmate.errors import DeskmateError
from deskmate.inference.registry import Kind
from deskmate.learning.corpus import load_corpus
from deskmate.learning.examples import ExampleBuilder
from deskmate.learning.gate import Gate
from deskmate.learning.significance import Demand, PairedScore, measure
from deskmate.tickets.lesson_files import read_lessons
from deskmate.tickets.lessons import store_lessons
from lessons import HANDBOOK, as_lines, thumbs


@pytest.fixture(scope="module")
def adapters(tmp_path_factory):
    paths = {name: tmp_path_factory.mktemp(name) / "adapter.gguf" for name in ("sound", "ruined")}
    noisy_adapter(paths["sound"], 0)
    noisy_adapter(paths["ruined"], 1)
    return paths


@pytest.fixture(autouse=True)
def short_replies(monkeypatch):
    """Each right answer is one short sentence, and the ruined model would babble to the limit every time."""
    monkeypatch.setattr("deskmate.answering.write.GROUNDED_TOKENS", 24)


async def entered(app, path, stage="sft", course_id=None, kind=Kind.ADAPTER, **learnt):
    async with app.pool.connection() as connection:
        columns = {"kind": kind, "stage": stage, "base": app.registry.base_for(kind), "seed": 0, "fingerprint": ""}
        model = await app.registry.begin(connection, [], [], course_id=course_id, parents=[], data={}, **columns)
        model.folder.mkdir(parents=True)
        shutil.copy(path, model.path)
        return await app.registry.update(connection, model, finished_at=datetime.now(UTC), **learnt)


async def promote(app, model, **options):
    async with app.pool.connection() as connection:
        await app.registry.promote(connection, model, **options)


async def judged(app, model, rows):
    async with app.pool.connection() as connection:
        await store_lessons(connection, [line.lesson for line in read_lessons(as_lines(rows))])
        current = await app.registry.tuning(connection, model.course_id)
    corpus = await load_corpus(app.pool, app.encoders, model.course_id, [])
    examples = ExampleBuilder(DryRun(app.conversation), app.pool)
    return await Gate(app.pool, app.registry, examples, 8).judge(model, corpus, current)


async def test_a_better_model_passes_once_and_staff_confirm_it(settings, adapters):
    async with slack_chat(settings) as chat:
        app = chat.app
        await add(app, "art", "handbook.md", HANDBOOK)
        await chat.enlist("art")
        await promote(app, await entered(app, adapters["ruined"]), force=True)
        model = await judged(app, await entered(app, adapters["sound"], course_id=1), thumbs())
        assert model.verdict == "passed", model.reason
        [notice] = await eventually(lambda: [p for p in chat.posts(None, person="prof") if "adapter" in p.text])
        assert f"/deskmate promote {model.id}" in notice.text

        again = await judged(app, await entered(app, adapters["sound"], course_id=1), thumbs())
        assert again.verdict == "waiting" and "no earlier attempt" in again.reason
        assert f"I use adapter {model.id}" in await chat.command("prof", None, f"promote {model.id}")
        assert f"no longer use adapter {model.id}" in await chat.command("prof", None, "rollback")
        assert "No promotion is left" in await chat.command("prof", None, "rollback")


async def test_a_model_that_is_the_same_does_not_pass(app, adapters):
    model = await judged(app, await entered(app, adapters["sound"]), thumbs())
    assert [one["name"] for one in model.measures if not one["is_met"]] == ["agreement with staff's answers"]
    with pytest.raises(DeskmateError, match="has not passed the gate"):
        await promote(app, model)


@pytest.mark.parametrize(
    ("rows", "verdict"),
    [
        (thumbs(flipped=True), "failed"),
        ([{**row, "rating": random.Random(n).choice(["up", "down"])} for n, row in enumerate(thumbs())], "failed"),
        ([row for rater in "abcde" for row in thumbs(rater=rater)], "waiting"),
    ],
    ids=["flipped", "random", "students alone"],
)
async def test_not_even_a_better_model_passes_on_ratings_that_prove_nothing(app, adapters, rows, verdict):
    await promote(app, await entered(app, adapters["ruined"]), force=True)
    assert (await judged(app, await entered(app, adapters["sound"]), rows)).verdict == verdict


@pytest.mark.parametrize("flipped", [False, True])
async def test_staffs_many_ratings_do_not_hide_what_students_thumbs_are_worth(app, adapters, flipped):
    students = [
        {**row, "question": f"Quick one: {row['question']}", "rater": f"student {number}"}
        for number, row in enumerate(thumbs(flipped=flipped)[:24])
    ]
    model = await judged(app, await entered(app, adapters["sound"]), thumbs() + students)
    assert "more to the point" in model.measures[0]["name"]
    assert model.measures[0]["is_met"] != flipped


async def test_thumbs_are_checked_when_students_only_rate_down_and_staff_only_up(app, adapters):
    rows = [
        row if row["rating"] == "up" else {**row, "rater": f"student {number}"}
        for number, row in enumerate(thumbs(flipped=True))
    ]
    model = await judged(app, await entered(app, adapters["sound"]), rows)
    assert "more to the point" in model.measures[0]["name"]
    assert not model.measures[0]["is_met"]


async def test_a_reward_model_that_doubts_every_quote_falls_short(app, tmp_path, monkeypatch):
    async def doubts(encoders, model, question, answer):
        return -9.0 if model else 0.0

    monkeypatch.setattr("deskmate.answering.find.reward_shift", doubts)
    await add(app, "art", "handbook.md", HANDBOOK)
    (tmp_path / "weights").touch()
    model = await judged(app, await entered(app, tmp_path / "weights", "reward", 1, Kind.REWARD), thumbs())
    [right] = [one for one in model.measures if one["name"] == "right quotes are given as the answer"]
    assert right["current"] > 0.5 and right["candidate"] == 0 and not right["is_met"]


@pytest.mark.slow
def test_noise_is_seldom_taken_for_a_gain_and_paraphrases_count_once():
    chance = random.Random(2)

    def passes(gain):
        marks = [PairedScore(str(n), chance.random(), chance.random() + gain) for n in range(40)]
        return measure("", Demand.BETTER, marks).is_met

    assert sum(passes(0) for _ in range(300)) <= 8
    assert sum(passes(0.3) for _ in range(50)) >= 45
    assert not measure("", Demand.BETTER, [PairedScore("one family", 0, 1)] * 100).is_met
    one_lost = [PairedScore(str(n), 1, n > 0) for n in range(30)]
    assert [measure("", demand, one_lost).is_met for demand in (Demand.NO_WORSE, Demand.NO_LOSS)] == [True, False]
    assert not measure("", Demand.NO_WORSE, [PairedScore(str(n), 1, n > 2) for n in range(30)]).is_met
