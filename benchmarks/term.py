"""A simulated term, without the language model: students rate quotes, staff answer, and `train` learns from both.

Two thirds of the questions are asked during the term. Each is rated from the gold labels if it was answered, with one
rating in ten flipped. Staff answer the first that were declined or rated down. The other third is asked afterwards.
"""

import argparse
import asyncio
import functools
import itertools
import json
import random
import runpy
import tempfile
import time
from collections import Counter
from pathlib import Path

import reply_sets
from deskmate.answering import find
from deskmate.answering.dry_run import DryRun
from deskmate.app import open_app
from deskmate.courses.catalog import real_courses
from deskmate.documents.library import Labels, Upload
from deskmate.inference.encoders import Encoder
from deskmate.inference.registry import Tuning
from deskmate.learning.significance import Demand, PairedScore, measure
from deskmate.messages import Audience, Identity, Outcome, Rating, quotes_among
from deskmate.services.actor import OPERATOR
from deskmate.services.ratings import rate_answer
from deskmate.services.teaching import import_lessons
from deskmate.services.training import train_stages
from deskmate.settings import Settings
from deskmate.tickets.lesson_files import read_lessons

STUDENTS, COLLUDERS, REPEATS = 300, 5, 60
RATERS = {
    "honest": lambda is_right, chance: is_right != (chance.random() < 0.1),
    "flipped": lambda is_right, chance: not is_right,
    "random": lambda is_right, chance: chance.random() < 0.5,
    "colluding": lambda is_right, chance: not is_right,  # Five students give all the ratings.
}


def search_each_question_once():
    """The documents never change here, so search and the untuned ranking give the same result in every round."""
    Encoder._run = functools.cache(Encoder._run)
    search, rank, found, ranked = find.Finder._find, find.rank_lines, {}, {}

    async def kept_search(finder, scope, question):
        if (key := (scope.course_id, question)) not in found:
            found[key] = await search(finder, scope, question)
        return found[key]

    async def kept_ranking(result, encoders):
        if id(result) not in ranked:
            ranked[id(result)] = result, await rank(result, encoders)
        return ranked[id(result)][1]

    find.Finder._find, find.rank_lines = kept_search, kept_ranking


def questions_and_documents(options):
    """Only questions that a quote can be judged on: those with a gold span, and those without an answer."""
    rows, documents = [], {}
    for name, count in (("syllabi", options.syllabi), ("articles", options.others), ("stories", options.others)):
        chosen = reply_sets.load(options.data, name, options.part)
        documents |= (own := dict(list(chosen.documents.items())[:count]))
        for row in chosen.questions:
            spans = row.get("spans", row.get("evidence", [])) if row["answerable"] else []
            if row["course"] in own and (spans or not row["answerable"]):
                rows.append({**row, "set": name, "spans": spans})
    return rows, documents


def staff_answer(row):
    """The annotator's words. A bare yes or no gets its reason, as a teacher would give it."""
    if not row["spans"]:
        return "no answer"
    answer = row.get("answer") or row["answers"][0]
    return f"{answer}. {row['spans'][0]}" if row.get("type") == "yes/no" else answer


class Term:
    def __init__(self, app, options, rows, courses, answers):
        self.app, self.options, self.rows, self.courses, self.answers = app, options, rows, courses, answers
        self.holds_span = runpy.run_path(str(options.tools / "score_answers.py"))["holds_span"]
        self.taught = {}

    def mark(self, row, outcome, quote, text=""):
        """Right, wrong, missed, or declined as it should be. Staff's answer is right if it was given to this fact."""
        if outcome != Outcome.ANSWERED:
            return "missed" if row["spans"] else "declined"
        source = self.taught.get((row["course"], " ".join(text.split())))
        return (
            "right" if self.holds_span(" ".join(source["spans"]) if source else quote[:500], row["spans"]) else "wrong"
        )

    async def play(self, asked, count, raters, chance):
        """Starts from an empty term. Returns the questions that were asked in it."""
        async with self.app.pool.connection() as connection:
            await connection.execute(
                "DELETE FROM ratings; DELETE FROM lessons; DELETE FROM tickets; DELETE FROM models"
            )
            given, seen, tickets = 0, {}, {}
            for row in itertools.cycle(asked):
                if given == count:
                    break
                seen[row["id"]], answer, is_up = row, self.answers[row["id"]], False
                if answer["outcome"] == Outcome.ANSWERED:
                    is_up = RATERS[raters](self.mark(row, answer["outcome"], answer["quote"]) == "right", chance)
                    student = Identity("terminal", str(given % (COLLUDERS if raters == "colluding" else STUDENTS)))
                    await rate_answer(connection, answer["answer_id"], student, Rating.UP if is_up else Rating.DOWN)
                    given += 1
                if not is_up and len(tickets) < self.options.tickets:
                    tickets[row["id"]] = row
        self.taught = {(row["course"], " ".join(staff_answer(row).split())): row for row in tickets.values()}
        lines = [
            {"course": row["course"], "question": row["question"], "answer": staff_answer(row), "rating": "up"}
            for row in tickets.values()
        ]
        if lines:
            await import_lessons(self.app, OPERATOR, None, read_lessons("\n".join(map(json.dumps, lines))))
        return list(seen.values())

    async def marks(self, rows, tuning, *, reuses):
        dry_run, marks = DryRun(self.app.conversation), []
        for row in rows:
            case = await dry_run.case(self.courses[row["course"]], row["question"], tuning, reuses=reuses)
            _, decision = await self.app.conversation.pipeline.find_and_quote(case)
            quote = "\n".join(source.text for source in quotes_among(decision.sources))
            marks.append(self.mark(row, decision.outcome, quote, decision.text if decision.ruling_id else ""))
        return marks

    async def run(self, seed, count, raters):
        chance, rows = random.Random(seed), random.Random(seed).sample(self.rows, len(self.rows))
        asked, later = rows[: len(rows) * 2 // 3], rows[len(rows) * 2 // 3 :]
        seen = await self.play(asked, count, raters, chance)
        run, tunings = {"seed": seed, "ratings": count, "raters": raters}, {"staff's answers": Tuning()}
        for stage in self.options.stages:
            start = time.monotonic()
            _, result = [event async for event in train_stages(self.app, OPERATOR, None, stage, seed=seed)]
            verdict = {"waiting": result.waiting_for}
            if model := result.model:
                tunings[f"and the {stage}"] = Tuning().with_model(model)
                verdict = {"gate": model.verdict, "reason": model.reason, "measures": model.measures}
            report(**run, stage=stage, seconds=round(time.monotonic() - start), **verdict)
        if raters != "honest":
            return
        repeats = chance.sample(seen, min(len(seen), REPEATS))
        for kind, own in (("new", later), ("repeats", repeats)):
            before = [self.mark(row, *map(self.answers[row["id"]].get, ("outcome", "quote"))) for row in own]
            report(**run, questions=kind, serving="nothing", **summary(own, before, before))
            for name, tuning in tunings.items():
                after = await self.marks(own, tuning, reuses=True)
                report(**run, questions=kind, serving=name, **summary(own, before, after))


def summary(rows, before, after):
    """An error is a wrong answer or a missed one. The p-values are of a gain on all sets, and of a loss on replies/."""
    scores = [
        PairedScore(row["id"], *(mark in ("right", "declined") for mark in marks))
        for row, *marks in zip(rows, before, after, strict=True)
    ]
    others = [score for score, row in zip(scores, rows, strict=True) if row["set"] != "syllabi"]
    gain, loss, counts = measure("", Demand.BETTER, scores), measure("", Demand.NO_WORSE, others), Counter(after)
    replies = {"questions": loss.questions, "before": loss.current, "after": loss.candidate, "p_loss": loss.chance}
    errors = counts["wrong"] + counts["missed"]
    return {"count": len(rows), "errors": errors, **counts, "p_gain": gain.chance, "replies": replies}


def report(**fields):
    print(json.dumps(fields), flush=True)


async def main(options, home):
    search_each_question_once()
    rows, documents = questions_and_documents(options)
    async with open_app(Settings(home=home)) as app:
        for course, path in documents.items():
            for file in sorted(path.iterdir()) if path.is_dir() else [path]:
                await app.library.add(course, Upload(file.name, file.read_bytes()), Labels(Audience.STUDENTS))
        answers = {answer["id"]: answer async for answer in reply_sets.answered(app, rows, quote_only=True)}
        term = Term(app, options, rows, await app.pool.run(real_courses), answers)
        for raters, count, seed in itertools.product(options.raters, options.ratings, options.seeds):
            await term.run(seed, count, raters)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds syllabusqa/ and replies/")
    parser.add_argument("--tools", type=Path, required=True, help="holds score_answers.py")
    parser.add_argument("--part", choices=["tune", "report"], default="report")
    parser.add_argument("--syllabi", type=int, default=11, help="how many courses of SyllabusQA")
    parser.add_argument("--others", type=int, default=3, help="how many courses each of articles and stories")
    parser.add_argument("--ratings", nargs="+", type=int, default=[100, 300, 1000])
    parser.add_argument("--tickets", type=int, default=150)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--stages", nargs="*", choices=["reward", "retriever"], default=["reward", "retriever"])
    parser.add_argument("--raters", nargs="+", choices=RATERS, default=["honest"])
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(parser.parse_args(), Path(folder)))
