"""The scheduler with no model: a dictionary is the memory, and the next token is a function of all before it."""

import random
from functools import partial

import pytest

from deskmate.inference.engine.prefix_cache import Copy, PrefixCache
from deskmate.inference.engine.scheduler import SPARE_SEQUENCES, THREAD_SECONDS, Request, Scheduler

SYSTEM = list(range(100, 140))


def next_token(tokens, adapter):
    """Mostly what followed the last token before, as when an answer copies."""
    luck = hash((*tokens, len(adapter or ""))) % 40
    earlier = tokens.index(tokens[-1]) + 1
    return None if luck == 0 else tokens[earlier] if luck > 5 and earlier < len(tokens) else 200 + luck


def alone(request):
    written = []
    while len(written) < request.max_tokens and (token := next_token(request.prompt + written, request.adapter)):
        written.append(token)
    return written


class Machine:
    def __init__(self, slots=3, cached=5, cells=400, batch=32, can_cut=True):
        self.prefixes = PrefixCache(slots + SPARE_SEQUENCES + cached, cells, can_cut=can_cut)
        self.scheduler, self.slots, self.batch = Scheduler(self.prefixes, slots, batch), slots, batch
        self.memory = {sequence: [] for sequence in range(slots + SPARE_SEQUENCES + cached)}

    def step(self):
        entries = self.scheduler.plan()
        for change in self.prefixes.changes:
            if isinstance(change, Copy):
                assert not self.memory[change.target]
                assert self.prefixes.can_cut or change.length == len(self.memory[change.source])
                self.memory[change.target] = self.memory[change.source][: change.length]
            else:
                assert self.prefixes.can_cut or not change.length
                del self.memory[change.sequence][change.length :]
        self.prefixes.changes.clear()
        assert len(entries) <= self.slots and sum(len(entry.tokens) for entry in entries) <= self.batch
        assert len({entry.request.adapter for entry in entries}) <= 1
        for entry in entries:
            cells = self.memory[entry.sequence]
            assert len(cells) == entry.position and all(cell[1] == entry.request.adapter for cell in cells)
            cells += [(token, entry.request.adapter, object()) for token in entry.tokens]
        assert len({cell for cells in self.memory.values() for cell in cells}) <= self.prefixes.cells
        for entry in entries:
            held, adapter = [cell[0] for cell in self.memory[entry.sequence]], entry.request.adapter
            self.scheduler.accept(entry, partial(next_token, held, adapter), 0)
        return entries

    def finish(self, *requests):
        for request in requests:
            self.scheduler.add(request)
        while self.step():
            pass


def request(passage, question=(7, 8), max_tokens=20, **options):
    prompt = [*SYSTEM, *range(1000 * passage, 1000 * passage + 60), *question]
    return Request(0, prompt, max_tokens, prefix_lengths=[40, 100], **options)


@pytest.mark.parametrize("can_cut", [True, False])
@pytest.mark.parametrize("seed", range(25))
def test_any_mix_writes_what_each_would_alone_within_the_limits(seed, can_cut):
    chance = random.Random(seed)
    machine = Machine(
        chance.randint(1, 6), chance.randint(0, 6), chance.randint(150, 700), chance.randint(12, 90), can_cut
    )
    requests, cancelled = [], set()
    for _ in range(200):
        if chance.random() < 0.2:
            passage, question = chance.randint(1, 6), [chance.randint(1, 4) for _ in range(chance.randint(0, 5))]
            options = {"adapter": chance.choice([None, None, "a"]), "is_thread": chance.random() < 0.3}
            requests.append(request(passage, [*question, 1000 * passage], chance.choice([0, 1, 20, 40]), **options))
            machine.scheduler.add(requests[-1])
        if requests and chance.random() < 0.05 and not (victim := chance.choice(requests)).is_done:
            machine.scheduler.end(victim, 0)
            cancelled.add(victim)
        machine.step()
    machine.finish()
    assert all(one.is_done for one in requests) and not machine.prefixes.running
    assert all(one.written == alone(one) for one in requests if one not in cancelled)


def test_a_question_joins_a_running_one_and_a_cancelled_one_frees_its_slot():
    machine = Machine(slots=2)
    first, second, third = (request(passage, max_tokens=90) for passage in (1, 2, 3))
    machine.scheduler.add(first)
    while not first.written:
        machine.step()
    machine.scheduler.add(second)
    machine.scheduler.add(third)
    assert [(entry.request, len(entry.tokens)) for entry in machine.step()] == [(first, 1), (second, 31)]
    machine.scheduler.end(first, 0)
    assert third in [entry.request for entry in machine.step()]


@pytest.mark.parametrize("can_cut", [True, False])
def test_a_rush_reads_the_system_prompt_and_each_passage_once(can_cut):
    requests = [request(1), request(2), request(1, [9]), request(1, adapter="a")]
    Machine(can_cut=can_cut).finish(*requests)
    assert [one.reused for one in requests] == [0, 40, 100, 0]


def test_the_least_recently_used_goes_first():
    machine = Machine(slots=1, cells=250)
    for passage in (1, 2, 1, 3, 4):
        machine.finish(request(passage))
    assert [machine.prefixes.longest(None, request(passage).prompt)[1] for passage in (1, 2, 3, 4)] == [
        100,
        40,
        100,
        100,
    ]


def test_warming_yields_to_a_question_and_goes_on_after_it():
    machine, warming, asked = Machine(), request(1, (), 0), request(2)
    machine.scheduler.add(warming)
    machine.step()
    machine.scheduler.add(asked)
    while not asked.is_done:
        assert [entry.request for entry in machine.step()] == [asked]
    machine.finish()
    machine.finish(later := request(1))
    assert later.reused == 100


def test_peoples_words_are_not_kept_beyond_a_thread_and_its_time():
    machine = Machine()
    machine.finish(request(1, [777]), request(2, [888], is_thread=True))

    def kept():
        return {token for sequence in machine.prefixes.cached for token in sequence.tokens} & {777, 888}

    assert kept() == {888}
    machine.prefixes.expire(THREAD_SECONDS)
    assert not kept()


def test_a_warming_that_gave_way_does_not_start_over():
    machine, warming = Machine(), request(1, (), 0)
    machine.scheduler.add(warming)
    read = sum(len(machine.step()[0].tokens) for _ in range(8))
    machine.finish(request(2))
    assert warming.reused == read > len(SYSTEM)


@pytest.mark.parametrize("can_cut", [True, False])
@pytest.mark.parametrize("cache_mb", [200, 1800])
def test_thirty_questions_read_their_passages_once_for_verdict_and_reply(cache_mb, can_cut):
    """The sizes are those of the default model, with the smallest and the largest default cache."""
    machine = Machine(8, 200, 4096 + min(cache_mb * 10**6 // (72 * 1024), 16_384), 128, can_cut)
    fixed, length = list(range(1, 501)), 400

    def requests_for(number):
        asked = [*fixed, *range(1000 * number, 1000 * number + length + 20)]
        for ending, tokens in (([600], 1), (range(601, 626), 1), ([600, 630, 631], 160)):
            yield Request(number, [*asked, *ending], tokens, prefix_lengths=[500, 500 + length], is_thread=True)

    questions = {number: requests_for(number) for number in range(1, 31)}
    current, read = {}, 0
    while questions:
        for number in [number for number in questions if number not in current or current[number].is_done]:
            if following := next(questions[number], None):
                current[number] = following
                machine.scheduler.add(following)
            else:
                del questions[number]
        read += sum(
            500 <= position < 500 + length
            for entry in machine.step()
            for position in range(entry.position, entry.position + len(entry.tokens))
        )
    assert read == 30 * length


def test_requests_with_little_to_read_do_not_starve_a_long_one():
    machine, long = Machine(slots=1), request(2, range(50))
    machine.finish(request(1))
    machine.scheduler.add(long)
    for _ in range(60):
        machine.scheduler.add(request(1, max_tokens=1))
        machine.step()
    assert long.is_done
