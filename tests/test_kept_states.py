"""What the model has read is reused from memory and from disk, and goes when its text does."""

import asyncio
import os
import random
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from deskmate.answering.kept_states import sweep_states
from deskmate.answering.prefetch import warm
from deskmate.answering.prompts import Prompt, template
from deskmate.courses.rules import Rules, change_rule
from deskmate.inference.engine.state_files import StateFiles, StateHeader
from engines import Watched, asking, divergence, reply, tiny_gemma, tiny_hybrid, tiny_mamba

SYSTEM = "Answer with the sentence from the text that holds the answer, word for word. " * 3
PASSAGE = "The final exam is on December 15 at 9:00 am in Science Hall 210 and is cumulative. " * 2 + "\n\n"
ASKED = asking("My aunt Zelda asks: when is the exam?", SYSTEM, 4, PASSAGE, made_from=[])
WARMING = [replace(ASKED, max_tokens=0, shared_characters=None), replace(ASKED, max_tokens=0)]


def uncached(path, generation):
    plain = Watched(path, slots=1, batch_tokens=256)
    plain.run(replace(generation, fixed_messages=0, shared_characters=None))
    return plain.logits[0]


@pytest.mark.slow
@pytest.mark.parametrize("build", [tiny_gemma, tiny_hybrid, tiny_mamba])
def test_a_prompt_that_shares_part_of_a_cached_one_gets_the_right_logits(build, tmp_path):
    path, chance = build(tmp_path / "tiny.gguf"), random.Random(0)
    busy, plain = Watched(path, cache_mb=0, slots=16, batch_tokens=48), Watched(path, batch_tokens=256)
    texts = [[chance.choice(["red", "cat", "sun", "exam", "late", "room"]) for _ in range(200)] for _ in range(5)]
    reused = 0
    for number in range(40):
        passage = " ".join(chance.choice(texts)[: chance.choice([40, 80, 200])]) + "\n\n"
        busy.run(generation := asking(f"Why {number}?", SYSTEM, 1, passage))
        plain.forget()
        plain.run(generation)
        assert plain.reused[0] == 0
        assert divergence(plain.logits[0][0], busy.logits[0][0]) < 1e-3
        reused += busy.reused[0] > 80
    assert reused


@pytest.mark.parametrize("build", [None, tiny_gemma, tiny_hybrid, tiny_mamba])
def test_a_new_process_goes_on_from_the_states_on_disk(build, model_path, tmp_path):
    path, files = build(tmp_path / "tiny.gguf") if build else model_path, StateFiles(tmp_path / "states", 50)
    first = Watched(path, files)
    for generation in (*WARMING, ASKED):
        first.run(generation)
    fixed, passage = sorted(files.headers(), key=lambda header: len(header.tokens))
    assert passage.start == (0 if build else len(fixed.tokens))
    kept = b"".join(map(first.vocabulary.piece, passage.tokens)).decode()
    assert "cumulative" in kept and "My" not in kept

    second = Watched(path, files)
    second.run(ASKED)
    assert second.reused[0] == len(passage.tokens) > len(fixed.tokens) + 40
    assert max(map(divergence, uncached(path, ASKED), second.logits[0])) < (1e-3 if build else 0.03)
    third = Watched(path, files)
    third.run(WARMING[1])
    assert (third.steps, third.reused[0]) == (1, len(passage.tokens))


@pytest.mark.slow
def test_a_damaged_or_foreign_state_is_not_used(tmp_path):
    path, files = tiny_gemma(tmp_path / "tiny.gguf"), StateFiles(folder := tmp_path / "states", 50)

    def reused(generation=ASKED, **config):
        (runner := Watched(path, files, **config)).run(generation)
        return runner.reused[0]

    assert reused(replace(ASKED, made_from=None)) == 0 and not files.headers()
    assert reused() == 0 < reused()
    [file] = folder.glob("*.state")
    good = file.read_bytes()
    flipped = good[:-99] + bytes([good[-99] ^ 1]) + good[-98:]
    for damaged in (flipped, good[:-200], good.replace(b'"start": 0', b'"start": 1'), b"", b"[]\n", b"\xff" * 99):
        file.write_bytes(damaged)
        files = StateFiles(folder, 50)
        assert reused() == 0 < reused()

    assert reused(state_type="F32") == 0
    path.write_bytes(path.read_bytes())
    assert reused() == 0


def test_writers_at_once_keep_to_the_budget_and_leave_only_whole_files(tmp_path):
    def write(number):
        StateFiles(tmp_path, 1).write(StateHeader("model", [number], 0), bytes([number]) * 300_000)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(write, range(12)))
    files = StateFiles(tmp_path, 1)
    used, *others = files.headers()
    assert len(others) == 2 and all(files.read(one) == bytes(one.tokens) * 300_000 for one in (used, *others))
    for other in others:
        os.utime(tmp_path / other.name, (0, 0))
    write(20)
    write(21)
    assert {header.tokens[0] for header in files.headers()} == {used.tokens[0], 20, 21}

    StateFiles(tmp_path, 1, min_free_mb=10**9).write(StateHeader("model", [30], 0), b"state")
    assert len(files.headers()) == 3
    for name in (".unfinished", "broken.state", "notes.txt"):
        (tmp_path / name).write_text("text")
    StateFiles(tmp_path, 0).tidy()
    assert {path.name for path in tmp_path.iterdir()} - {".lock"} == {"notes.txt"}


@pytest.fixture
def settings(settings):
    return settings.model_copy(update={"disk_cache_mb": 200})


async def test_states_outlive_a_restart_and_go_with_their_text(app, student, deskmate, tmp_path):
    async def command(*words):
        await asyncio.to_thread(deskmate, *words, DESKMATE_DISK_CACHE_MB="200")

    def kinds():
        """For each state, whether it was made from the course's prompt and from passages."""
        marks = [header.made_from for header in StateFiles(app.settings.states, 200).headers()]
        return sorted(tuple(sorted({"prompt" if m.startswith("0:") else "passage" for m in its})) for its in marks)

    await app.pool.run(change_rule, student.course_id, "prompt", "Be brief.")
    await student.quote("When is the final exam?", "earlier")
    await warm(app.conversation, app.registry)
    await app.engine.aclose()
    await sweep_states(app.pool, app.settings)
    assert kinds() == [("passage", "prompt"), ("prompt",), ("prompt",)]

    app.engine.totals.clear()
    assert "December 15" in (await student.ask("When is the final exam?")).text
    assert 0 < app.engine.totals["prompt_tokens"] - app.engine.totals["reused_tokens"] < 20
    await app.engine.aclose()

    await command("backup", tmp_path / "backup.zip")
    assert not [name for name in zipfile.ZipFile(tmp_path / "backup.zip").namelist() if "state" in name[-6:]]
    await command("hide", "syllabus.md")
    assert kinds() == [("prompt",), ("prompt",)]
    await app.pool.run(change_rule, student.course_id, "prompt", "none")
    await sweep_states(app.pool, app.settings)
    assert kinds() == []


async def test_each_template_of_a_judging_model_is_read_ahead_and_a_student_goes_first(app, student, monkeypatch):
    async def can_judge():
        return True

    monkeypatch.setattr(app.engine, "can_judge", can_judge)
    await app.engine.start()
    warming = asyncio.create_task(warm(app.conversation, app.registry))
    await asyncio.sleep(1)
    await reply(app.engine, asking("Hello", tokens=2))
    assert not warming.done()
    await warming
    await app.engine.aclose()
    for name in ("grounded", "restate", "general"):
        app.engine.totals.clear()
        await reply(app.engine, Prompt(template(name, Rules()), "Why?").generation(1))
        assert app.engine.totals["prompt_tokens"] - app.engine.totals["reused_tokens"] < 20
