"""How a trained retriever and a reward model change what students get."""

from types import SimpleNamespace

import pytest

from conftest import add
from deskmate.answering.dry_run import DryRun
from deskmate.inference.registry import Tuning
from deskmate.learning.corpus import fold_of, load_corpus
from deskmate.learning.examples import ExampleBuilder
from deskmate.learning.written_questions import written_questions
from deskmate.services.actor import OPERATOR
from deskmate.services.training import train_stages
from deskmate.settings import Learning, Minimums
from deskmate.tickets.lesson_files import read_lessons
from deskmate.tickets.lessons import store_lessons
from lessons import FACTS, HANDBOOK, as_lines

KILN = "The kiln shed stays unlocked until midnight."
ASKED, LATER = "How late can I fire my sculpture?", "Until how late may we fire sculptures?"
REWARD = SimpleNamespace(path="reward")


@pytest.fixture
def settings(settings):
    return settings.model_copy(update={"learning": Learning(minimums=Minimums(retriever=4, gate=4))})


@pytest.mark.slow
async def test_a_line_that_staff_pointed_to_rises_for_new_wordings_and_the_gate_never_sees_its_own_lesson(app):
    await add(app, "art", "handbook.md", f"{HANDBOOK}\n\n# Buildings\n\n{KILN}")
    rows = [{"question": q, "answer": a, "rating": "up"} for q, a in [(ASKED, KILN), *FACTS[::12]]]
    await app.pool.run(store_lessons, [line.lesson for line in read_lessons(as_lines(rows))])
    _, result = [event async for event in train_stages(app, OPERATOR, 1, "retriever", steps=2)]
    [family] = [q.family for q in (await load_corpus(app.pool, app.encoders, 1, [])).questions if q.text == ASKED]

    async def chance_of_line(retriever):
        evidence = await DryRun(app.conversation).evidence(1, LATER, Tuning(retriever=retriever))
        return sum(entry.chance for entry in evidence.ranked if entry.line.text == KILN)

    twin = result.model.without_fold(fold_of(family))
    untuned, tuned, unseen = [await chance_of_line(model) for model in (None, result.model, twin)]
    assert tuned > 3 * max(untuned, unseen) > 0
    assert result.model.verdict == "failed" and result.model.measures[1]["questions"] > 4


@pytest.mark.slow
async def test_without_ratings_the_model_writes_questions_whose_rivals_come_from_search(app):
    await add(app, "art", "handbook.md", HANDBOOK)
    builder = ExampleBuilder(DryRun(app.conversation), app.pool)
    examples = await builder.for_retriever(await written_questions(builder, app.pool, 1, 8))
    assert examples
    for example in examples:
        assert example.question.text.endswith("?") and not example.question.reference
        assert example.fields["right_lines"][0].endswith(example.question.answers[0].text)
        assert len(example.fields["lines"]) > 10


@pytest.mark.slow
async def test_the_reward_moves_the_confidence_and_picks_a_draft_only_where_there_is_time(app, monkeypatch):
    drafts = ["The essay is due on May 2.", "It is due on May 2.", "The essay is due on May 30."]
    seeds, rewards = [], {drafts[1]: 1.0, drafts[2]: 9.0}

    async def score(pairs):
        return [[rewards.get(answer, -2.0)] for _, answer in pairs]

    async def generate(generation):
        seeds.append(generation.seed)
        yield drafts[generation.seed]

    await add(app, "art", "handbook.md", HANDBOOK)
    monkeypatch.setattr(app.encoders, "tuned", lambda path: SimpleNamespace(run=score))
    monkeypatch.setattr(app.engine, "generate", generate)
    dry_run = DryRun(app.conversation)
    plain, doubted = [await dry_run.prepare(1, FACTS[0][0], Tuning(reward=model)) for model in (None, REWARD)]
    assert doubted.decision.confidence < plain.decision.confidence

    for room, model, written, shown in ((10**6, None, 1, 0), (100, REWARD, 1, 0), (10**6, REWARD, 3, 1)):

        async def reading_tokens(room=room):
            return room

        monkeypatch.setattr(app.engine, "reading_tokens", reading_tokens)
        seeds.clear()
        assert (await dry_run.reply(plain, Tuning(reward=model))).text == drafts[shown]
        assert len(seeds) == written
