"""How often the right page, slide, row or section is among the first three, with all the files in one course.

The stock recipe has no loaders for most of these formats, so it is given deskmate's text of each place.
"""

import argparse
import json
import re
from collections import defaultdict
from pathlib import Path

from deskmate.documents.formats import is_supported, readers_by_suffix
from deskmate.documents.split import split
from harness import ask, deskmate, write_lines
from stock import Stock

COURSE = "course-files"
TOP = 3


def read_questions():
    lines = Path(__file__).with_suffix(".tsv").read_text("utf-8").splitlines()
    rows = (line.split("\t") for line in lines if not line.startswith("#"))
    return [
        {"id": number, "course": COURSE, "question": question, "place": place}
        for number, (question, place) in enumerate(rows, 1)
    ]


def stock_for(files):
    places = defaultdict(dict)
    for file in files:
        for passage in split(readers_by_suffix()[file.suffix].read(file.read_bytes())):
            places[file.name, passage.location] |= enumerate(passage.text.split("\n"), passage.first_line)
    stock = Stock()
    metadatas = [{"document": document, "location": location} for document, location in places]
    stock.add(COURSE, ["\n".join(lines.values()) for lines in places.values()], metadatas)
    return stock


def is_found(question, sources):
    places = list(dict.fromkeys((source["document"], source["location"]) for source in sources))[:TOP]
    return any(re.fullmatch(question["place"], f"{Path(name).stem}, {location}") for name, location in places)


def language(question):
    return {"-ru,": "Russian", "-el,": "Greek"}.get("".join(re.findall("-(?:ru|el),", question["place"])), "English")


def main(options):
    files = [file for file in sorted(options.data.iterdir()) if is_supported(file.name) and file.stem != "SOURCES"]
    deskmate(options.home, "add", *files, "--course", COURSE)
    questions = read_questions()
    answers = ask(options.home, questions, "--quote-only", "--parallel", 2)
    write_lines(options.home / "course-files.jsonl", answers)
    stock = stock_for(files)
    rankings = {
        "deskmate": [answer["sources"] for answer in answers],
        "stock": [[chunk.metadata for chunk in stock.chunks(question, k=10)] for question in questions],
    }
    report = {}
    for name, ranked in rankings.items():
        found = defaultdict(list)
        for question, sources in zip(questions, ranked, strict=True):
            for group in ("all", language(question)):
                found[group].append(is_found(question, sources))
        report[name] = {group: f"{sum(hits)} of {len(hits)}" for group, hits in found.items()}
    missed = zip(questions, rankings["deskmate"], strict=True)
    report["missed"] = [question["question"] for question, sources in missed if not is_found(question, sources)]
    print(json.dumps(report, indent=2, ensure_ascii=False))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of course files")
    parser.add_argument("--home", type=Path, required=True, help="a scratch DESKMATE_HOME, reused between runs")
    main(parser.parse_args())
