"""Times the engine's sizes one change at a time, on questions of SyllabusQA train that share no passage.

Each round goes through all the changes, so that a drift in the machine's speed falls on them alike.
"""

import asyncio
import json
import statistics
from contextlib import aclosing
from functools import partial

import syllabusqa
from deskmate.app import open_app
from deskmate.inference.engine.process import LocalEngine
from deskmate.settings import Settings
from harness import read_lines
from prompts import answer, judging, seconds_for, unrepeated

CHANGES = [{}, {"slots": 4}, {"batch_tokens": 256}, {"state_type": "Q8_0"}]


async def timed(settings, change, first, prompts):
    """A quarter of the prompts go one at a time, and the others at once. The first only has the examples read."""
    own = settings.model_copy(update={"model": change.get("model", settings.model)})
    few = max(len(prompts) // 4, 1)
    async with aclosing(LocalEngine(own, **{k: v for k, v in change.items() if k != "model"})) as engine:
        await answer(engine, first)
        engine.totals.clear()
        alone, some = await seconds_for(partial(answer, engine), prompts[:few], 1)
        rush, others = await seconds_for(partial(answer, engine), prompts[few:], len(prompts))
    totals = engine.totals
    figures = {"alone_s": round(alone / few, 2), "in_a_rush_s": round(rush / len(others), 2)}
    figures |= {"read": totals["prompt_tokens"] - totals["reused_tokens"], "written": totals["written_tokens"]}
    return figures, some + others


async def main(options, questions):
    settings = Settings(home=options.home, disk_cache_mb=0)
    async with open_app(settings) as app:
        with judging(app):
            first, *prompts = await unrepeated(app, questions, 1 + options.questions)
    changes = [*options.changes, *({"model": model} for model in options.models)]
    runs, usual = [[] for _ in changes], None
    for number in range(1, options.rounds + 1):
        for change, its_runs in zip(changes, runs, strict=True):
            figures, answers = await timed(settings, change, first, prompts)
            usual = usual or answers
            for part, name in enumerate(("same_verdicts", "same_replies")):
                figures[name] = sum(ours[part] == theirs[part] for ours, theirs in zip(answers, usual, strict=True))
            its_runs.append(figures)
            print(json.dumps({"round": number, "change": change, **figures}), flush=True)
    for change, its_runs in zip(changes, runs, strict=True):
        medians = {name: statistics.median(run[name] for run in its_runs) for name in its_runs[0]}
        print(json.dumps({"median_of": options.rounds, "questions": len(prompts), "change": change, **medians}))


if __name__ == "__main__":
    parser = syllabusqa.arguments(__doc__)
    parser.add_argument("--questions", type=int, default=16, help="at least 2")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--changes", type=json.loads, default=CHANGES, help="a JSON list; '[{}]' is the defaults alone")
    parser.add_argument("--models", nargs="*", default=[], help="other quantizations, each as DESKMATE_MODEL takes it")
    options = parser.parse_args()
    if options.questions < 2:
        parser.error("--questions must be at least 2: one alone, and one in the rush")
    questions = read_lines(options.data / "train.jsonl")[: 6 * options.questions]
    syllabusqa.add_syllabi(options.data, options.home, questions)
    asyncio.run(main(options, questions))
