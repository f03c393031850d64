"""What is needed on the final. Whatever is unclear is asked for or left to the documents, never assumed."""

import math
import re
from dataclasses import dataclass
from itertools import groupby

from deskmate.plugin import Context

_NUMBER = r"(?<![\w.])\d{1,3}(?:\.\d+)?(?!\w)"
_PERCENT = re.compile(rf"({_NUMBER}) ?(?:%|percent)")
_ASKS = re.compile(
    r"\b(need|have to|must|should|lowest|minimum)\b[^?.]*\b(on|in|for) (the|my) final\b(?! (project|paper|grade))"
)
_LETTER = r"(?:an? )([a-d][+-]?)(?![\w+-])"
_GOAL = re.compile(
    rf"\b(?:to|for|and|want|keep)(?: (?:still|get|earn|have|reach|keep|make|end|finish|up|with|at|least|above|stay))* "
    rf"(?:(?:an? )?({_NUMBER})|{_LETTER})|\bto (pass)\b"
)
_SO_FAR = re.compile(
    r"\b(so far|overall|right now|currently|current|average|going in\w*"
    r"|(i['’]?m|am|sitting) at|in (the|this) (class|course)|my grade)\b"
)
_FILLER = {
    "work",
    "share",
    "grade",
    "weight",
    "the",
    "and",
    "two",
    "three",
    "four",
    "total",
    "each",
    "component",
    "worth",
}
_SAME = {"hw": "homework", "quizze": "quiz", "pset": "problem"}
_HOW = (
    "Tell me your average so far and what you aim for, as in: "
    "I have 82% so far, what do I need on the final to get 85%?"
)


@dataclass(frozen=True)
class Weights:
    final: float
    others: dict[str, float]
    source: str


def needed_on_final(context: Context, question: str) -> str | None:
    text = " ".join(question.lower().split())
    text = re.sub(
        rf"({_NUMBER}) ?(?:/|out of) ?({_NUMBER})", lambda m: f"{100 * float(m[1]) / (float(m[2]) or 1):.2f}", text
    )
    goals = (
        list(_GOAL.finditer(text[asks.start() :] + " " + text[: asks.start()])) if (asks := _ASKS.search(text)) else []
    )
    is_bare = re.fullmatch(r"what (grade |score )?do i need (to get )?on the final( exam)?\W*", text)
    if not (goals or is_bare) or not (weights := _weights(context)):
        return None
    rule = f"The final exam is worth {weights.final:g}% ({weights.source})."
    goals = [goal for goal in goals if not goal[0].startswith("and") or not goal[0][4].isdigit()]
    if len(goals) != 1:
        return f"{rule} {_HOW}"
    if (target := float(goals[0][1]) if goals[0][1] else _cutoff(context, goals[0][2])) is None:
        return f"{rule} I can't tell from the documents what that takes in percent. {_HOW}"
    if (so_far := _so_far(text.replace(goals[0][0], " ", 1), weights)) is None:
        return f"{rule} {_HOW} Or give a score for each of these: {', '.join(weights.others)}."
    needed = (100 * target - so_far * (100 - weights.final)) / weights.final
    start = f"{rule} With {so_far:.4g}% on the rest, "
    if needed <= 0:
        result = f"you end with at least {target:g}% whatever you get on it."
    elif needed > 100:
        result = f"{target:g}% is out of reach: 100% on it gives {so_far + (100 - so_far) * weights.final / 100:.1f}%."
    else:
        result = f"you need {math.ceil(round(needed * 10, 6)) / 10:g}% on it to end with {target:g}%."
    return f"{start}{result} This leaves out curves, dropped scores and any other rule."


def _words(name: str) -> set[str]:
    found = {word.removesuffix("s") for word in re.findall(r"[a-z]{2,}", name.lower()) if word not in _FILLER}
    return {_SAME.get(word, word) for word in found}


def _weights(context: Context) -> Weights | None:
    """Neighbouring lines with one percentage each, that add up to 100 and name one final exam. All such must agree."""
    found = []
    for name in dict.fromkeys(
        passage.document for passage in context.search("grading: weight of the final exam, percent")
    ):
        for _, run in groupby(context.read(name), lambda block: bool(_PERCENT.search(block.text))):
            blocks = list(run)
            parts = [part for block in blocks for part in _parts(block.text)]
            shares = [
                (_label(part), float(figures[0])) for part in parts if len(figures := _PERCENT.findall(part)) == 1
            ]
            shares = [(label, share) for label, share in shares if label and share < 100]
            finals = [
                pair
                for pair in shares
                if _words(pair[0]) - {"cumulative", "comprehensive"} in ({"final"}, {"final", "exam"})
            ]
            if len(finals) == 1 and finals[0][1] and math.isclose(sum(share for _, share in shares), 100):
                others = {label: share for label, share in shares if label != finals[0][0]}
                found.append(Weights(finals[0][1], others, f"{name}, {blocks[0].location}"))
    return found[0] if len({weights.final for weights in found}) == 1 else None


def _parts(line: str) -> list[str]:
    return re.split(r"[,;] | and ", line) if len(_PERCENT.findall(line)) > 1 else [line]


def _label(part: str) -> str:
    """A table's row has each cell under its column's head."""
    cells = [cell.partition(": ")[2] or cell for cell in part.split(" | ")] if " | " in part else [part]
    label = next((cell for cell in (_PERCENT.sub("", cell) for cell in cells) if _words(cell)), "")
    return re.sub(r"\([^)]*\)|\b(is|are|counts?|for|of|your)\b", "", label).strip(" :.•-–=")


def _cutoff(context: Context, letter: str | None) -> float | None:
    if not letter:
        return None
    grade = rf"(?<![\w+-]){re.escape(letter.upper())}(?![\w+−–-])"
    span = rf"({_NUMBER}) ?%?(?: ?(?:-|–|to) ?({_NUMBER})| ?(?:\+|(?:and|or) (?:above|higher|more|up)))"
    pattern = re.compile(rf"{grade}(?:[ :=(]| \| [\w ]+:)+{span}")
    lines = [line for passage in context.search("letter grade scale: A, B, C, D") for line in passage.text.split("\n")]
    # In "93-100 A, 90-92 A-", the range after a letter is the next one's.
    lines = [line for line in lines if not re.match(r"\W*\d", line)]
    lows = {min(float(end) for end in ends if end) for line in lines for ends in pattern.findall(line)}
    return lows.pop() if len(lows) == 1 else None


def _so_far(text: str, weights: Weights) -> float | None:
    """Either one average, or one score for each part but the final."""
    scores: dict[str, float] = {}
    numbers = re.findall(_NUMBER, text)
    for clause in re.split(r"[,;?]|\.(?!\d)| and | but | if |\bwhat\b|\bhow\b", text):
        named = [label for label in weights.others if _words(label) & _words(clause)]
        if len(named) == len(own := re.findall(_NUMBER, clause)) == 1:
            scores[named[0]] = float(own[0])
    if any(float(number) > 110 for number in numbers):
        return None
    if len(numbers) == len(scores) == len(weights.others):
        return sum(scores[label] * share for label, share in weights.others.items()) / (100 - weights.final)
    is_average = _SO_FAR.search(text) or re.search(
        rf"\bi (have|['’]ve got) (an? )?{_NUMBER}(?! ?%? (on|in|for)\b)", text
    )
    return float(numbers[0]) if len(numbers) == 1 and not scores and is_average else None
