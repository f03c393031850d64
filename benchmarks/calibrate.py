"""Fits the linear models on the training split, each on the output of the one before, and writes calibration.json.

Run it after any change to reading, splitting, search or a model's features. Name models to fit only those.
"""

import asyncio
import json
import random
import runpy
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

import classifiers
import syllabusqa
from classifiers import written_messages
from deskmate.answering.find import Finder
from deskmate.answering.unaddressed import speaking_features
from deskmate.app import open_app
from deskmate.courses.catalog import find_course
from deskmate.documents.scope import Scope
from deskmate.inference import calibration
from deskmate.inference.registry import Tuning
from deskmate.search.rerank import rank_lines
from deskmate.settings import Settings
from deskmate.tickets.personal import personal_features, sounds_personal
from deskmate.tickets.reusable import exchange_features
from harness import read_lines

HERE = Path(__file__).parent
TARGET = HERE.parent / "bot/deskmate/inference/calibration.json"
WRITTEN_WEIGHT = 6  # Of one of our messages against a SyllabusQA question, of which there are far more.
UNANSWERABLE_WEIGHT = 3  # Answering one of those is worse than quoting other lines than the annotator did.
SAMPLED_QUESTIONS = 300
INTENT_QUESTIONS = 1000
LONGEST_SPAN = 8  # Lines.


def save(model, weights):
    TARGET.write_text(json.dumps(json.loads(TARGET.read_text()) | {model: weights}, separators=(",", ":")) + "\n")
    calibration.weights.cache_clear()


async def for_each(app, questions, step):
    turns = asyncio.Semaphore(3)

    async def run(question):
        async with turns:
            async with app.pool.connection() as connection:
                scope = Scope(await find_course(connection, question["course"]))
            return await step(scope, question)

    return await asyncio.gather(*map(run, questions))


def logistic(rows, labels, weights=None, without=()):
    names = [name for name in rows[0] if name not in without]
    model = LogisticRegression(max_iter=3000).fit([[row[name] for name in names] for row in rows], labels, weights)
    return dict(zip([*names, "bias"], np.append(model.coef_, model.intercept_).round(4).tolist(), strict=True))


def span_shares(lines, spans, holds_span):
    """For each line, its share of the question's spans. A span lies in each shortest run of lines that holds it."""
    texts = {line.place: line.text for line in lines}
    shares = dict.fromkeys(texts, 0.0)

    def holds(run, span):
        return holds_span(" ".join(texts[place] for place in run), [span])

    for span in (span for span in spans if holds(sorted(texts), span)):
        holders = set()
        for version, first in texts:
            run = []
            while len(run) < LONGEST_SPAN and (place := (version, first + len(run))) in texts:
                run.append(place)
                if holds(run, span):
                    holders.update([] if holds(run[1:], span) else run)
                    break
        for place in holders:
            shares[place] += 1 / len(holders)
    return np.array([shares[line.place] for line in lines])


def softmax_weights(groups):
    """For a softmax over each question's lines. `groups` holds their features and their shares."""
    names = list(groups[0][0][0])
    groups = [(np.array([list(row.values()) for row in rows]), shares / shares.sum()) for rows, shares in groups]

    def loss(weights):
        total, gradient = weights @ weights / 2, weights.copy()
        for features, shares in groups:
            chances = softmax(features @ weights)
            total -= shares @ np.log(chances + 1e-12)
            gradient += (chances - shares) @ features
        return total, gradient

    fitted = minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B").x
    return dict(zip(names, fitted.round(4).tolist(), strict=True))


async def fit_line(app, questions, holds_span):
    async def step(scope, question):
        ranked = await rank_lines(await app.search.find(scope, question["question"]), app.encoders)
        shares = span_shares([entry.line for entry in ranked], question["spans"], holds_span)
        return [entry.features for entry in ranked], shares

    groups = await for_each(app, [question for question in questions if question["spans"]], step)
    save("line", softmax_weights([(rows, shares) for rows, shares in groups if shares.any()]))


async def fit_confidence(app, questions, holds_span):
    """A quote is right if it holds an annotated span. For an unanswerable question none is."""
    finder = Finder(app.pool, app.search, app.encoders)

    async def step(scope, question):
        evidence = await finder.evidence(scope, question["question"], Tuning())
        return evidence.features, holds_span(
            "\n".join(quote.text for quote in evidence.quoted)[:500], question["spans"]
        )

    judged = [question for question in questions if question["spans"] or not question["answerable"]]
    rows, labels = zip(*await for_each(app, judged, step), strict=True)
    weights = [1 if question["answerable"] else UNANSWERABLE_WEIGHT for question in judged]
    for model, without in (("confidence", ()), ("confidence_without_cosine", ["cosine"])):
        save(model, logistic(rows, labels, weights, without))
        # Scaled back, so that the result is a chance among the questions as they came.
        scale = logistic([{"logit": calibration.logit(model, row)} for row in rows], labels)
        scaled = {name: weight * scale["logit"] for name, weight in calibration.weights(model).items()}
        scaled["bias"] += scale["bias"]
        save(model, {name: round(weight, 4) for name, weight in scaled.items()})


async def class_weights(app, written, questions, label, features):
    """From our own messages, and from the questions, which all get that label."""
    texts, labels = zip(*written, *((question["question"], label) for question in questions), strict=True)
    vectors = await asyncio.gather(*map(app.encoders.embed_question, texts))
    weights = [WRITTEN_WEIGHT] * len(written) + [1] * len(questions)
    return linear_weights(list(map(features, texts, vectors)), labels, weights)


def linear_weights(features, labels, weights=None):
    model = LogisticRegression(C=60, max_iter=3000).fit(features, labels, weights)
    rows = np.column_stack([model.coef_, model.intercept_]).round(4).tolist()
    return dict(zip(model.classes_, rows if len(rows) > 1 else [[0] * len(rows[0]), *rows], strict=True))


async def fit_intent(app, questions, replies):
    """What a message wants, which of its sentences ask, whether it speaks of distress, and what is graded work."""
    on_course = random.Random(0).sample([row["question"] for row in questions], INTENT_QUESTIONS)
    on_facts = classifiers.reply_questions(replies, 0)
    for model, examples in (
        ("intent", classifiers.intent_examples(on_course, on_facts)),
        ("asking", classifiers.asking_examples(on_course + on_facts)),
        ("distress", classifiers.distress_examples(on_course + on_facts)),
        ("solving", classifiers.solving_examples()),
    ):
        classifiers.save(model, await classifiers.fitted(examples, app.encoders))
    classifiers.save("sheet_line", await classifiers.fitted(classifiers.sheet_line_examples()))
    classifiers.save("order", await classifiers.fitted(classifiers.order_examples()))


async def fit_housekeeping(app, questions, _):
    """Whether a sentence is a chat client's own request, such as for a title."""
    some = random.Random(0).sample([row["question"] for row in questions], SAMPLED_QUESTIONS)
    classifiers.save("housekeeping", await classifiers.fitted(classifiers.housekeeping_examples(some), app.encoders))


async def fit_speaking(app, questions, _):
    written, some = list(written_messages("speaking.txt")), random.Random(0).sample(questions, SAMPLED_QUESTIONS)
    save("speaking", await class_weights(app, written, some, "ask", speaking_features))


async def fit_personal(app, questions, _):
    written = [*written_messages("personal.txt"), *((text, "public") for text, _ in written_messages("speaking.txt"))]
    some = random.Random(0).sample(questions, SAMPLED_QUESTIONS)
    some = [question for question in some if not sounds_personal(question["question"])]
    save("personal", await class_weights(app, written, some, "public", personal_features))


async def fit_reuse(app, *_):
    """Whether staff's answer is for one person, and whether a question alone asks for such an answer."""
    written = [(*text.split(" => "), label) for text, label in written_messages("answers.txt")]
    features = [await exchange_features(app.encoders, question, answer) for question, answer, _ in written]
    save("exchange", linear_weights(features, ["all" if label == "all" else "one" for *_, label in written]))
    vectors = [await app.encoders.embed_question(question) for question, *_ in written]
    save("request", linear_weights(vectors, ["request" if label == "request" else "other" for *_, label in written]))


FITS = {
    "intent": fit_intent,
    "housekeeping": fit_housekeeping,
    "speaking": fit_speaking,
    "personal": fit_personal,
    "reuse": fit_reuse,
    "line": fit_line,
    "confidence": fit_confidence,
}


async def main(options):
    questions = read_lines(options.data / "train.jsonl")
    syllabusqa.add_syllabi(options.data, options.home, questions)
    async with open_app(Settings(home=options.home)) as app:
        for name in options.only or FITS:
            given = (
                options.data.parent / "replies" if name == "intent" else runpy.run_path(options.scorer)["holds_span"]
            )
            await FITS[name](app, questions, given)


if __name__ == "__main__":
    parser = syllabusqa.arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=FITS)
    asyncio.run(main(parser.parse_args()))
