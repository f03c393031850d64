"""Made-up feedback for the tests of learning."""

import json
import random

WORK = ["essay", "poster", "interview", "portfolio", "podcast", "map", "survey", "debate", "journal", "experiment"]
WORK += ["sculpture", "translation", "budget", "recital", "herbarium"]
SIDES = [
    ("When is the {} due?", "The {} is due on May {}."),
    ("How many points can I earn with the {}?", "The {} earns up to {} points."),
    ("In which room do we hand in the {}?", "The {} is handed in at Room {}."),
    ("What is the size of a team for the {}?", "A team for the {} has {} members."),
]
FACTS = [
    (question.format(work), answer.format(work, 2 + (3 * number + side) % 26))
    for number, work in enumerate(WORK)
    for side, (question, answer) in enumerate(SIDES)
]
HANDBOOK = "\n\n".join(
    f"# The {work}\n\n" + "\n\n".join(answer for _, answer in FACTS[4 * number : 4 * number + 4])
    for number, work in enumerate(WORK)
)
VAGUE = ["Who knows, just have fun.", "That is a great thing to wonder about.", "I like trains."]


def thumbs(*, flipped=False, **fields):
    chance, (good, bad) = random.Random(0), ("down", "up") if flipped else ("up", "down")
    return [
        {"question": question, "answer": text, "rating": rating, "passages": [answer], **fields}
        for question, answer in FACTS
        for text, rating in ((answer, good), (chance.choice(VAGUE), bad))
    ]


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)
