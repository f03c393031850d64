"""Tunes the retriever on ratings that are simulated from train's spans, and scores its quotes on val."""

import json
import random
import runpy

import syllabusqa
from harness import ask, deskmate, import_lessons, read_lines, served

SHOWN = ("evidence@500", "evidence@2000", "right", "precision", "declined")


def main(options):
    score = runpy.run_path(options.scorer)["score"]
    train, val = (read_lines(options.data / f"{split}.jsonl") for split in ("train", "val"))
    syllabusqa.add_syllabi(options.data, options.home, [*train, *val])
    val = [row for row in val if row["spans"] or not row["answerable"]]
    train = [row for row in train if row["spans"]]
    random.Random(0).shuffle(train)

    def report(**fields):
        scores = score(val, ask(options.home, val, "--quote-only", "--parallel", 3))
        print(json.dumps(fields | {name: scores[name] for name in SHOWN}), flush=True)

    for count in options.ratings:
        if not count:
            report(ratings=0)
            continue
        # Staff answer with the annotator's span.
        ratings = [{**row, "answer": " ".join(row["spans"]), "rating": "up"} for row in train[:count]]
        import_lessons(options.home, ratings)
        [result] = json.loads(deskmate(options.home, "train", "retriever", "--no-gate", "--json"))
        if not (model := result["model"]):
            print(json.dumps({"ratings": count, "waiting_for": result["waiting_for"]}), flush=True)
            continue
        with served(options.home, model):
            report(ratings=count)


if __name__ == "__main__":
    parser = syllabusqa.arguments(__doc__)
    parser.add_argument("--ratings", nargs="+", type=int, default=[0, 100, 300, 1000])
    main(parser.parse_args())
