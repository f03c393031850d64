"""Scores `ask --batch --quote-only` on SyllabusQA val, from the PDFs and the Word copies, beside the stock recipe."""

import json
import runpy

import syllabusqa
from harness import ask, read_lines, write_lines
from stock import Stock


def main(options):
    score = runpy.run_path(options.scorer)["score"]
    questions = read_lines(options.data / "val.jsonl")
    report = {}
    for name, asked in (("pdf", questions), ("word", syllabusqa.in_word(questions))):
        syllabusqa.add_syllabi(options.data, options.home, asked)
        answers = ask(options.home, asked, "--quote-only", "--parallel", 2)
        write_lines(options.home / f"quotes-{name}.jsonl", answers)
        report[name] = score(questions, answers)

    # The stock recipe has no confidence: it always goes on with its first chunk.
    stock = Stock().add_pdfs(syllabusqa.syllabi(options.data, questions))
    theirs = [
        {"id": row["id"], "outcome": "answered", "confidence": 0, "quote": sources[0]["text"], "sources": sources}
        for row, sources in zip(questions, map(stock.sources, questions), strict=True)
    ]
    report["stock"] = score(questions, theirs)
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main(syllabusqa.arguments(__doc__).parse_args())
