"""Tunes the generator on SyllabusQA train by SFT and then PPO, and scores the served GGUF on val."""

import json
import random
from pathlib import Path

import syllabusqa
from harness import ask, deskmate, import_lessons, load_scorer, read_lines, served, write_lines

TRAINED_ON, WITH_SPANS, ASKED, PPO_STEPS = 900, 1100, 200, 16
STAGES = ("reward", "sft", "ppo")
SHOWN = ("questions", "right", "wrong", "answer_f1", "explained", "yes_no_right", "yes_no_wrong", "invented_numbers")


def taught(options):
    """Kept in a file, which gate.py reads too."""
    if not (kept := options.home / "taught.jsonl").exists():
        write_lines(kept, list(_taught(options, TRAINED_ON)))
    return read_lines(kept)


def _taught(options, count):
    """Train's questions with the annotator's answer, the passages that we quote, and another question's answer."""
    train = read_lines(options.data / "train.jsonl")
    syllabusqa.add_syllabi(options.data, options.home, train)
    random.Random(0).shuffle(train)
    chance = random.Random(0)
    for row, answer in zip(train, ask(options.home, train[:count], "--quote-only", "--parallel", 3), strict=False):
        if answer["outcome"] == "answered":
            others = [o["answer"] for o in train if o["course"] == row["course"] and o["answerable"] and o is not row]
            cited = [source for source in answer["sources"] if source["cited"]]
            passages = ["\n".join(filter(None, [source["heading"], source["text"]])) for source in cited]
            yield {"question": row["question"], "passages": passages}, row["answer"], chance.choice(others)


def with_spans(options):
    """More of train's questions. Search would take long, so the passages are their spans and another question's."""
    train, chance = read_lines(options.data / "train.jsonl"), random.Random(0)
    random.Random(0).shuffle(train)
    rows = [row for row in train[TRAINED_ON:] if row["spans"]]
    for row in rows[:WITH_SPANS]:
        others = [other["spans"][0] for other in rows if other["course"] == row["course"]]
        passages = list(dict.fromkeys(" ".join(span.split()) for span in [*row["spans"][:2], chance.choice(others)]))
        passages = chance.sample(passages, len(passages))
        yield {"question": row["question"], "passages": passages, "answer": row["answer"], "rating": "up"}


def as_reply_row(row):
    """For score_replies.py, whose `right` reads the reply. That of SyllabusQA reads only the quote."""
    kind = row["answer"].strip(" .").lower()
    check = "verdict" if kind in ("yes", "no") else "words"
    return row | {"kind": kind, "check": check, "answers": [row["answer"]], "evidence": row["spans"]}


def main(options):
    score = load_scorer(options.scorer)["score"]
    score_replies = load_scorer(Path(options.scorer).with_name("score_replies.py"))["score"]
    val = [row for row in read_lines(options.data / "val.jsonl") if row["answerable"]]
    val = random.Random(0).sample(val, ASKED)
    syllabusqa.add_syllabi(options.data, options.home, val)

    def report(name):
        write_lines(options.home / f"replies-{name}.jsonl", answers := ask(options.home, val, "--parallel", 4))
        scores = score(val, answers) | score_replies([*map(as_reply_row, val)], answers)
        print(json.dumps({name: {key: scores[key] for key in SHOWN}}), flush=True)

    if "untuned" in options.only:
        report("untuned")
    lessons = [
        {**asked, "answer": answer, "rating": rating}
        for asked, right, wrong in taught(options)
        for answer, rating in ((right, "up"), (wrong, "down"))
    ]
    import_lessons(options.home, lessons)
    for stage in (stage for stage in STAGES if stage in options.only):
        if stage == "sft":  # After the reward model, since these have no thumbs down.
            import_lessons(options.home, with_spans(options))
        [result] = json.loads(
            deskmate(options.home, "train", stage, "--json", "--no-gate", *["--steps", PPO_STEPS] * (stage == "ppo"))
        )
        model = result["model"]
        print(json.dumps({key: model[key] for key in ("name", "data", "scores")}), flush=True)
        if stage != "reward":
            with served(options.home, model):
                report(stage)


if __name__ == "__main__":
    parser = syllabusqa.arguments(__doc__)
    parser.add_argument("--only", nargs="+", default=["untuned", *STAGES])
    main(parser.parse_args())
