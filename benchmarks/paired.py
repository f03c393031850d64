"""Whether one run of replies.py is worse than another, by the gate's paired test on the sets of replies/, pooled."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

import reply_sets
from deskmate.learning.significance import Demand, PairedScore, measure
from harness import load_scorer, read_lines


def replies_in(home, name):
    path = home / f"replies-report-{name}.jsonl"
    return {reply["id"]: reply for reply in read_lines(path)} if path.exists() else {}


def main(options):
    scorer, right, not_wrong = load_scorer(options.tools / "score_replies.py"), [], []
    for name in reply_sets.HALVED:
        sides = [replies_in(home, name) for home in (options.before, options.after)]
        for row in reply_sets.load(options.data, name, "report").questions:
            if all(replies := [side.get(row["id"]) for side in sides]):
                not_wrong.append(PairedScore(row["id"], *(not scorer["is_wrong"](row, one) for one in replies)))
                if row["answerable"]:
                    right.append(PairedScore(row["id"], *(scorer["is_right"](row, one) for one in replies)))
    for name, scores in (("right", right), ("not wrong", not_wrong)):
        print(json.dumps(asdict(measure(name, Demand.NO_WORSE, scores))))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds replies/")
    parser.add_argument("before", type=Path, help="the --home of one run")
    parser.add_argument("after", type=Path, help="that of the other")
    parser.add_argument("--tools", type=Path, required=True, help="holds score_replies.py")
    main(parser.parse_args())
