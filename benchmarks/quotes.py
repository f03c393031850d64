"""Scores `ask --batch --quote-only` on all of SyllabusQA val, beside the stock recipe's retrieval."""

import json
import runpy

import syllabusqa
from stock import Stock


def main(options):
    score = runpy.run_path(options.scorer)["score"]
    questions = syllabusqa.read_lines(options.data / "val.jsonl")
    syllabusqa.add_syllabi(options.data, options.home, questions)
    ours = syllabusqa.ask(options.home, questions, "--quote-only", "--parallel", 2)
    syllabusqa.write_lines(options.home / "quotes.jsonl", ours)

    stock = Stock(syllabusqa.syllabi(options.data, questions))
    declined = {"outcome": "unsure", "quote": "", "confidence": 0}
    theirs = [
        {**declined, "id": row["id"], "sources": [{"text": text, "cited": False} for text in stock.retrieve(row)]}
        for row in questions
    ]
    evidence = {
        name: value for name, value in score(questions, theirs).items() if name.startswith(("evidence", "all_spans"))
    }
    print(json.dumps({"deskmate": score(questions, ours), "stock": evidence}, indent=2))


if __name__ == "__main__":
    main(syllabusqa.arguments(__doc__).parse_args())
