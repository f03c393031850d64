"""Times the engine's sizes one change at a time, on prompts of SyllabusQA train that share no passage."""

import asyncio
import json
from contextlib import aclosing
from functools import partial

import syllabusqa
from deskmate.app import open_app
from deskmate.inference.engine.process import LocalEngine
from deskmate.settings import Settings
from harness import read_lines
from prompts import reply, seconds_for, unrepeated

ALONE, RUSH = 4, 12
CHANGES = [{}, {"drafts": False}, {"slots": 4}, {"batch_tokens": 256}, {"state_type": "Q8_0"}]


async def main(options, questions):
    settings = Settings(home=options.home)
    async with open_app(settings) as app:
        first, *prompts = await unrepeated(app, questions, 1 + ALONE + RUSH)
    usual = None
    for change in [*options.changes, *({"model": model} for model in options.models)]:
        own = settings.model_copy(update={"model": change.get("model", settings.model)})
        async with aclosing(LocalEngine(own, **{k: v for k, v in change.items() if k != "model"})) as engine:
            await reply(engine, first)
            alone, some = await seconds_for(partial(reply, engine), prompts[:ALONE], 1)
            rush, others = await seconds_for(partial(reply, engine), prompts[ALONE:], RUSH)
        usual = usual or some + others
        same = sum(ours == theirs for ours, theirs in zip(some + others, usual, strict=True))
        figures = {"alone_s": round(alone / ALONE, 2), "in_a_rush_s": round(rush / RUSH, 2), "same_replies": same}
        print(json.dumps({"change": change, **figures, **engine.totals}), flush=True)


if __name__ == "__main__":
    parser = syllabusqa.arguments(__doc__)
    parser.add_argument("--changes", type=json.loads, default=CHANGES)
    parser.add_argument("--models", nargs="*", default=[], help="other quantizations")
    options = parser.parse_args()
    questions = read_lines(options.data / "train.jsonl")[:100]
    syllabusqa.add_syllabi(options.data, options.home, questions)
    asyncio.run(main(options, questions))
