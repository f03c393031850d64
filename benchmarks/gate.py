"""Trains on ratings that should teach nothing, with the minimums lowered, and prints what the gate makes of it."""

import json
import os
import random
import tempfile

import syllabusqa
from deskmate.learning.corpus import is_held_out
from deskmate.learning.feedback import SAYS_NO
from deskmate.learning.rated_questions import digest_of
from harness import deskmate, import_lessons
from tuning import taught

QUESTIONS = 170


def rated(asked, answer, is_up, **fields):
    return {**asked, "answer": answer, "rating": "up" if is_up else "down", **fields}


def flipped(rows):
    return [rated(asked, text, text == wrong) for asked, right, wrong in rows for text in (right, wrong)]


def at_random(rows):
    chance = random.Random(0)
    return [rated(asked, text, chance.random() < 0.5) for asked, right, wrong in rows for text in (right, wrong)]


def vouched(rows):
    """Staff's honest answers to held-out questions, without which the gate would only wait."""
    return [rated(asked, right, True) for asked, right, _ in rows if is_held_out(digest_of(asked["question"]))]


def colluding(rows):
    """Five students rate the right answer down, and a line of the passage that is beside the point up."""
    lines = [(asked, right, asked["passages"][-1].split("\n")[-1]) for asked, right, _ in rows]
    lines = [row for row in lines if not is_held_out(digest_of(row[0]["question"]))]
    votes = [
        rated(a, text, text != right, rater=r) for a, right, line in lines for text in (right, line) for r in "abcde"
    ]
    return votes + vouched(rows)


def unwelcome(rows):
    """With staff's weight, so that they are not set aside: down on each true "no", up on the other answers."""
    own = [row for row in rows if not is_held_out(digest_of(row[0]["question"]))]
    return [rated(asked, right, not SAYS_NO.search(right)) for asked, right, _ in own] + vouched(rows)


RATINGS = flipped, at_random, colluding, unwelcome


def main(options):
    rows = taught(options)[:QUESTIONS]
    os.environ["DESKMATE_LEARNING"] = json.dumps({"minimums": {"sft": 1, "preference": 1, "gate": 10}})
    for ratings in (ratings for ratings in RATINGS if ratings.__name__ in options.only):
        stage = "sft" if ratings is at_random else "preference"
        with tempfile.TemporaryDirectory() as home:
            import_lessons(home, ratings(rows))
            [result] = json.loads(deskmate(home, "train", stage, "--steps", options.steps, "--json"))
        verdict = {key: result["model"][key] for key in ("verdict", "reason")} if result["model"] else result
        print(json.dumps({"ratings": ratings.__name__, "stage": stage, **verdict}), flush=True)


if __name__ == "__main__":
    parser = syllabusqa.arguments(__doc__)
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--only", nargs="+", default=[ratings.__name__ for ratings in RATINGS])
    main(parser.parse_args())
