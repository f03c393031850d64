"""Scores generated answers on 100 val questions, with peak memory, and times 15 of them against the stock recipe."""

import json
import random
import runpy
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil

import syllabusqa
from stock import Stock

QUESTIONS, TIMED, SEED = 100, 15, 0


def resident_bytes(home):
    """Of deskmate, its engine and its Postgres. Pages that they share are counted for each, so this errs high."""
    with suppress(psutil.Error, OSError, IndexError):
        postgres = psutil.Process(int((home / "postgres/postmaster.pid").read_text().split()[0]))
        processes = [*psutil.Process().children(recursive=True), postgres, *postgres.children()]
        return sum(process.memory_info().rss for process in processes)
    return 0


def medians(timings):
    return {key: round(statistics.median(row[key] for row in timings), 2) for key in ("first_token_s", "total_s")}


def main(options):
    questions = random.Random(SEED).sample(syllabusqa.read_lines(options.data / "val.jsonl"), QUESTIONS)
    syllabusqa.add_syllabi(options.data, options.home, questions)
    peak = 0
    with ThreadPoolExecutor(1) as executor:
        asking = executor.submit(syllabusqa.ask, options.home, questions)
        while not asking.done():
            peak = max(peak, resident_bytes(options.home))
            time.sleep(1)
    answers = asking.result()
    syllabusqa.write_lines(options.home / "answers.jsonl", answers)

    # A declined question has no first token, so the first 15 that got one are timed.
    generated = [pair for pair in zip(questions, answers, strict=True) if pair[1]["timings"]["first_token_s"]]
    timed, timed_answers = zip(*generated[:TIMED], strict=True)
    models = json.loads(syllabusqa.deskmate(options.home, "models", "list", "--json"))
    [model] = [model for model in models if model["kind"] == "chat" and model["active"]]
    ours = medians([answer["timings"] for answer in timed_answers])
    theirs = medians(list(Stock(syllabusqa.syllabi(options.data, timed)).timings(timed, model["path"])))
    report = {
        "model": model["name"],
        "scores": runpy.run_path(options.scorer)["score"](questions, answers),
        "generated": len(generated),
        "median_quote_s": statistics.median(answer["timings"]["quote_s"] for answer in answers),
        "deskmate": ours,
        "stock": theirs,
        "times_sooner": {key: round(theirs[key] / ours[key], 2) for key in ours},
        "peak_gb": round(peak / 1e9, 2),
    }
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main(syllabusqa.arguments(__doc__).parse_args())
