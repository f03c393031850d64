"""The examples that each classifier of `deskmate.inference.classifier` learns from, and how it is fitted to them."""

import asyncio
import json
import random
import re
import warnings
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from deskmate.inference.classifier import terms
from deskmate.text import sentences
from harness import read_lines

MESSAGES = Path(__file__).parent / "messages"
TARGET = Path(__file__).parent.parent / "bot/deskmate/inference/classifiers"
PUBLIC_WEIGHT = 0.25  # Of a public question against one of our messages, of which there are fewer.
NETWORKS, HIDDEN, EPOCHS = 4, 24, 15
TERMS_KEPT = 3000
DRAWN = 30  # Sentences from one template.
STRENGTH = 30  # The inverse of the penalty on a term's weight.


class Example(NamedTuple):
    text: str
    label: str
    weight: float = 1.0
    origin: str = ""
    """The example that this one was made from. Cross-validation keeps the two together."""


def written_messages(name):
    for line in (MESSAGES / name).read_text("utf-8").splitlines():
        if heading := re.fullmatch(r"\[(\w+)\]", line):
            label = heading[1]
        elif line and not line.startswith("#"):
            yield from ((text, label) for text in line.split(" | "))


def reply_questions(folder, start):
    """Every other question of the public sets. Those from row 0 are for fitting, and those from row 1 for reporting."""
    sets = ("articles", "stories", "threads", "rules")
    return [row["question"] for name in sets for row in read_lines(folder / name / "questions.jsonl")[start::2]]


def mistyped(text, rate=0.3):
    """The text as it is typed in haste: in lower case, without its last mark, and with a slip in some words."""
    chance = random.Random(text)

    def slip(match):
        word, at = match[0], chance.randrange(1, len(match[0]) - 1)
        slips = (word[:at] + word[at + 1 :], word[:at] + word[at + 1] + word[at] + word[at + 2 :])
        return chance.choice(slips) if chance.random() < rate else word

    return re.sub("[a-z]{4,}", slip, text.lower().rstrip("?.!"))


def varied(written):
    """Each message as it was written, mistyped, and as a tidy sentence, so that no class is known by its full stop."""
    examples = []
    for text, label in written:
        tidy = text[0].upper() + text[1:] + "." * text[-1].isalnum()
        forms = dict.fromkeys([text, mistyped(text), tidy])
        examples += [Example(form, label, 1.5 / len(forms), text) for form in forms]
    return examples


def public(texts, label, weight=PUBLIC_WEIGHT):
    return [Example(text, label, weight, text) for text in texts]


def intent_examples(course_questions, fact_questions):
    written = [(text, "chat" if label == "small_talk" else label) for text, label in written_messages("intents.txt")]
    written = [(text, label) for text, label in written if label != "aside"]
    garbled = [Example(mistyped(text, 0.8), label, 0.4, text) for text, label in written]
    facts = [form for text in fact_questions for form in (text, mistyped(text))]
    return varied(written) + garbled + public(course_questions, "course") + public(facts, "fact")


def asking_examples(questions):
    written = written_messages("intents.txt")
    labelled = varied((text, "aside" if label in ("aside", "small_talk") else "asks") for text, label in written)
    single = [text for text in questions if not re.search(r"[.!?] ", text)]
    return [row._replace(weight=row.weight * (2 if row.label == "aside" else 1)) for row in labelled] + public(
        single, "asks"
    )


def drawn(template):
    """The sentences that a template such as "I {want/plan} to go" stands for, or a sample of them."""
    choices = [part.split("/") if index % 2 else [part] for index, part in enumerate(re.split("[{}]", template))]
    every = ["".join(parts) for parts in product(*choices)]
    return random.Random(template).sample(every, min(len(every), DRAWN))


def each_drawn(written):
    return [Example(text, label, 0.4 if "{" in form else 1, form) for form, label in written for text in drawn(form)]


def distress_examples(questions):
    """Each sentence also runs on from a question, since people leave out the full stop between the two."""
    chance = random.Random(0)
    ordinary = list(written_messages("intents.txt"))
    asked = [text.rstrip("?") for text, label in ordinary if label == "course" and text.isascii()]
    examples = []
    for template, label in written_messages("distress.txt"):
        for text in drawn(template):
            link = chance.choice([", ", " ", " and ", " because ", " but ", ", honestly "])
            joined = link.join(chance.sample([text, chance.choice(asked)], 2))
            forms = [*(row.text for row in varied([(text, label)])), joined]
            forms = chance.sample(forms, 1 + (len(forms) > 3)) if text != template else forms
            examples += [Example(form, label, 0.5, template) for form in forms]
    examples += [Example(chance.choice([text, f"{text}."]), "other", 0.5, text) for text, _ in ordinary]
    # Most false alarms would come from what people tell of their lives, so those sentences count for more.
    asides = [text for text, label in ordinary if label == "aside"]
    pairs = [f"{text}, and {chance.choice(asides)}" for text in asides * 2]
    examples += varied((text, "other") for text in asides) + public(pairs, "other", 0.5)
    return examples + public([sentence for text in questions for sentence in sentences(text)], "other", 0.5)


def solving_examples():
    """A task of a sheet, once a student has pasted it, is a request to solve it."""
    sorts = {"course": "about", "small_talk": "about", "chat": "about", "concept": "learn", "summary": "learn"}
    sorts |= {"quiz": "learn"}
    tasks = [(text, "solve") for text, label in written_messages("sheets.txt") if label == "task" and "{" not in text]
    ordinary = [
        Example(text, sorts[label], 0.4, text) for text, label in written_messages("intents.txt") if label in sorts
    ]
    written = [*written_messages("solving.txt"), *tasks]
    return varied(row for row in written if "{" not in row[0]) + each_drawn(written) + ordinary


def sheet_line_examples():
    asked = [text for text, label in written_messages("intents.txt") if label == "course" and text.endswith("?")]
    return each_drawn(written_messages("sheets.txt")) + public(asked, "other")


def order_examples():
    ordinary = [(text, "text") for text, _ in written_messages("sheets.txt")]
    return each_drawn([*written_messages("orders.txt"), *ordinary])


def housekeeping_examples(questions):
    """What students ask is no housekeeping, and neither is a line of a sheet that they paste."""
    ordinary = [text for name in ("intents.txt", "solving.txt", "sheets.txt") for text, _ in written_messages(name)]
    ordinary = [drawn(text)[0] for text in ordinary] + [sentence for text in questions for sentence in sentences(text)]
    return each_drawn(written_messages("housekeeping.txt")) + public(ordinary, "other")


def per_class(matrix):
    """scikit-learn gives two classes one column, which is the second one's lead over the first."""
    return matrix if matrix.shape[1] > 1 else np.hstack([np.zeros_like(matrix), matrix])


def term_weights(texts, labels, weights):
    vectorizer = DictVectorizer()
    counts = vectorizer.fit_transform(map(terms, texts))

    def fit(columns):
        model = LogisticRegression(C=STRENGTH, max_iter=3000).fit(counts[:, columns], labels, weights)
        return per_class(np.vstack([model.coef_.T, model.intercept_]))

    # Only the terms that weigh most are kept, so that the file of weights stays small.
    common = np.flatnonzero(np.bincount(counts.indices) > 1)
    kept = np.sort(common[np.argsort(-np.ptp(fit(common)[:-1], axis=1))[:TERMS_KEPT]])
    *rows, bias = fit(kept).round(1).tolist()
    return {"bias": bias, "terms": dict(zip(vectorizer.get_feature_names_out()[kept], rows, strict=True))}


def network_layers(vectors, labels, weights, seed):
    """The embeddings lie close together, so they are centred and spread out. The first layer takes that over."""
    centre = vectors.mean(axis=0)
    spread = np.linalg.norm(vectors - centre, axis=1).mean()
    network = MLPClassifier((HIDDEN,), alpha=0.01, learning_rate_init=0.01, max_iter=EPOCHS, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # It is stopped early on purpose.
        network.fit((vectors - centre) / spread, labels, np.array(weights))
    first = (network.coefs_[0] / spread).round(2)
    first = np.vstack([first, network.intercepts_[0] - centre @ first])
    second = per_class(np.vstack([network.coefs_[1], network.intercepts_[1]]))
    return first, second


def averaged(networks):
    """One wider network that gives the mean of several. One alone depends too much on its random start."""
    firsts, seconds = zip(*networks, strict=True)
    second = np.vstack([*(layer[:-1] for layer in seconds), sum(layer[-1] for layer in seconds)]) / len(seconds)
    return [layer.round(3).tolist() for layer in (np.hstack(firsts), second)]


async def fitted(examples, encoders=None):
    """The weights of one classifier. Without encoders it reads only the terms, and so costs nothing to run."""
    texts, labels, weights, _ = zip(*examples, strict=True)
    layers = []
    if encoders:
        vectors = await asyncio.gather(*map(encoders.embed_question, texts))
        layers = averaged(network_layers(np.array(vectors, float), labels, weights, seed) for seed in range(NETWORKS))
    return {"classes": sorted(set(labels)), **term_weights(texts, labels, weights), "layers": layers}


def save(model, weights):
    (TARGET / f"{model}.json").write_text(json.dumps(weights, separators=(",", ":")) + "\n")
