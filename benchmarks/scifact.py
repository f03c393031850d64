"""nDCG@10 on SciFact, each abstract being a document of one course, beside the stock recipe."""

import argparse
import csv
import gzip
import json
import math
import statistics
import tempfile
from pathlib import Path

from harness import ask, deskmate
from stock import Stock

COURSE = "scifact"


def read_gzip(path):
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def add_abstracts(home, corpus):
    """Unchanged files cost nothing, so a second run goes straight on."""
    with tempfile.TemporaryDirectory() as folder:
        for paper in corpus:
            # Escaped, so that "*" or "<" in an abstract is not taken for markup.
            title, text = (paper[key].translate({ord(c): f"\\{c}" for c in "\\*_<[`~#"}) for key in ("title", "text"))
            Path(folder, f"{paper['_id']}.md").write_text(f"# {title}\n\n{' '.join(text.split())}\n", "utf-8")
        deskmate(home, "add", folder, "--course", COURSE, "--audience", "students")


def ndcg(ranked, relevant):
    """Of the first ten distinct documents."""
    gains = [1 / math.log2(rank + 2) for rank in range(10)]
    found = sum(gain for gain, paper in zip(gains, dict.fromkeys(ranked), strict=False) if paper in relevant)
    return found / sum(gains[: len(relevant)])


def read_judgements(data):
    relevant = {}
    with (data / "qrels.tsv").open() as rows:
        for row in csv.DictReader(rows, delimiter="\t"):
            relevant.setdefault(row["query-id"], set()).add(row["corpus-id"])
    return relevant


def main(options):
    corpus, relevant = read_gzip(options.data / "corpus.jsonl.gz"), read_judgements(options.data)
    claims = [
        {"id": str(row["_id"]), "course": COURSE, "question": row["text"]}
        for row in read_gzip(options.data / "queries.jsonl.gz")
    ]
    add_abstracts(options.home, corpus)
    answers = ask(options.home, claims, "--quote-only", "--parallel", 2)
    stock = Stock()
    stock.add(COURSE, [f"{row['title']}\n{row['text']}" for row in corpus], [{"id": row["_id"]} for row in corpus])
    rankings = {
        "deskmate": [[Path(source["document"]).stem for source in answer["sources"]] for answer in answers],
        "stock": [[str(chunk.metadata["id"]) for chunk in stock.chunks(claim, k=40)] for claim in claims],
    }
    report = {}
    for name, ranked in rankings.items():
        scores = [ndcg(papers, relevant[claim["id"]]) for claim, papers in zip(claims, ranked, strict=True)]
        halves = {"all": scores, "even": scores[::2], "odd": scores[1::2]}
        report[name] = {half: round(statistics.mean(values), 3) for half, values in halves.items()}
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="SciFact: corpus.jsonl.gz, queries.jsonl.gz and qrels.tsv")
    parser.add_argument("--home", type=Path, required=True, help="a scratch DESKMATE_HOME, reused between runs")
    main(parser.parse_args())
