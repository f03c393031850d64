"""Scores generated answers on val, with peak memory, and compares them with the stock recipe's."""

import json
import runpy
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil

import syllabusqa
from harness import ask, deskmate, read_lines, write_lines
from stock import Stock

COMPARED = 60
STAGES = ["generate", "compare"]


def resident_bytes(home):
    """Of deskmate, its engine and its Postgres. Pages that they share are counted for each, so this errs high."""
    with suppress(psutil.Error, OSError, IndexError):
        postgres = psutil.Process(int((home / "postgres/postmaster.pid").read_text().split()[0]))
        processes = [*psutil.Process().children(recursive=True), postgres, *postgres.children()]
        return sum(process.memory_info().rss for process in processes)
    return 0


def both_answered(pairs, stock, gguf, kept):
    """The first answerable questions that both answer. Stock is slow and greedy, so its replies are kept in a file."""
    replies = {row["id"]: row for row in read_lines(kept)} if kept.exists() else {}
    compared = []
    for question, ours in pairs:
        if question["answerable"] and ours["outcome"] == "answered" and len(compared) < COMPARED:
            if question["id"] not in replies:
                replies[question["id"]] = stock.answer(question, gguf)
                write_lines(kept, replies.values())
            if replies[question["id"]]["outcome"] == "answered":
                compared.append((question, ours, replies[question["id"]]))
    return zip(*compared, strict=True)


def generate(home, questions):
    """Writes answers.jsonl, and gives the peak of memory."""
    peak = 0
    with ThreadPoolExecutor(1) as executor:
        asking = executor.submit(ask, home, questions, "--parallel", 8)
        while not asking.done():
            peak = max(peak, resident_bytes(home))
            time.sleep(1)
    write_lines(home / "answers.jsonl", asking.result())
    return peak


def main(options):
    score = runpy.run_path(options.scorer)["score"]
    questions = syllabusqa.generation_sample(read_lines(options.data / "val.jsonl"))
    syllabusqa.add_syllabi(options.data, options.home, questions)
    if "generate" in options.only:
        print(json.dumps({"peak_gb": round(generate(options.home, questions) / 1e9, 2)}))
    answers = read_lines(options.home / "answers.jsonl")
    print(json.dumps({"deskmate": score(questions, answers)}), flush=True)

    models = json.loads(deskmate(options.home, "models", "list", "--json"))
    [gguf] = [model["path"] for model in models if model["kind"] == "chat" and model["active"]]
    stock = Stock().add_pdfs(syllabusqa.syllabi(options.data, questions))
    pairs = list(zip(questions, answers, strict=True))
    if "compare" in options.only:
        compared, ours, theirs = both_answered(pairs, stock, gguf, options.home / "stock-answers.jsonl")
        print(json.dumps({"compared": {"deskmate": score(compared, ours), "stock": score(compared, theirs)}}))


if __name__ == "__main__":
    parser = syllabusqa.arguments(__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=STAGES, default=STAGES, help="the second reads the file of the first"
    )
    main(parser.parse_args())
