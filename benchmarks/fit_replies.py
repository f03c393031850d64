"""Fits the final confidence on the tuning parts of all sets, and cross-validates it by course.

Every question is answered as if the confidence were 1. A reply's label is whether the scorer would then accept it.
The model's outputs are kept in the home, so a second fit takes minutes.
"""

import asyncio
import json
from unittest.mock import patch

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict

import reply_sets
from calibrate import logistic, save
from deskmate.answering import decide
from harness import load_scorer
from model_cache import cached_app
from replies import arguments, chosen_sets

FOLDS = 5
# The scorer matches words, so about half of the replies that it rejects on answerable questions are in fact right.
DOUBTFUL_WEIGHT, UNANSWERABLE_WEIGHT = 0.5, 1.5
FITTED_ON = ("course", *reply_sets.HALVED, "syllabi")


def label_of(scorers, question, answer):
    """None where the data does not say: SyllabusQA gives no spans for its questions on reasoning."""
    if "spans" not in question:
        is_judged = answer["answer"] or not question["answerable"]
        if is_judged:
            return question["answerable"] and scorers["is_right"](question, answer)
        return not scorers["is_wrong"](question, answer)
    if question["answerable"] and not question["spans"]:
        return None
    return scorers["holds_span"](answer["quote"][:500], question["spans"])


async def examples(options, sets):
    scorers, signals, signals_of = load_scorer(options.tools / "score_replies.py"), {}, decide.signals_of

    async def recording(case, *arguments):
        signals[case.question.text] = await signals_of(case, *arguments)
        return signals[case.question.text]

    with patch.object(decide, "signals_of", recording), patch.object(decide, "probability", lambda *_: 1.0):
        async with cached_app(options.home) as app:
            for name, questions in sets.items():
                answers = [answer async for answer in reply_sets.answered(app, questions)]
                for question, answer in zip(questions, answers, strict=True):
                    label = label_of(scorers, question, answer)
                    if label is not None and (row := signals.get(question["question"].strip())):
                        weight = 1 if label else DOUBTFUL_WEIGHT if question["answerable"] else UNANSWERABLE_WEIGHT
                        yield name, question["course"], row, label, weight


async def main(options):
    sets = {name: chosen.questions for name, chosen in chosen_sets(options).items()}
    names, courses, rows, labels, weights = zip(*[example async for example in examples(options, sets)], strict=True)
    features, model = [list(row.values()) for row in rows], LogisticRegression(max_iter=3000)
    held_out = cross_val_predict(
        model,
        features,
        labels,
        groups=courses,
        cv=GroupKFold(FOLDS),
        params={"sample_weight": weights},
        method="predict_proba",
    )
    for name in (*sets, "all"):
        among = np.array([name in (one, "all") for one in names])
        truth = np.array(labels)[among]
        areas = {"search": np.array([row["search"] for row in rows]), "final": held_out[:, 1]}
        areas = {signal: round(roc_auc_score(truth, values[among]), 3) for signal, values in areas.items()}
        print(json.dumps({name: {"replies": len(truth), "area_under_roc": areas}}))
    save("reply", logistic(rows, labels, weights))


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.set_defaults(part="tune", only=FITTED_ON)
    asyncio.run(main(parser.parse_args()))
