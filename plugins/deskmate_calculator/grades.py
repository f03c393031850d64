"""Calculates the mark needed on the final, and the overall grade. It asks for missing marks, and assumes none."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from deskmate.plugin import Context
from deskmate_calculator.scheme import NUMBER, Scheme, Weights

NEEDED = (
    "What do I need on the final?",
    "I have 82% so far, what do I need on the final to get 90?",
    "I got 75 on the midterm and 90 on homework. What score do I need on the final exam for a B?",
    "How well do I have to do on the final to pass if I'm at 58?",
    "My average is 88. What's the lowest I can get on the final and keep an A?",
    "What mark do I need on the final to get an A?",
    "With 70 on homework and 85 on the midterm, which final exam mark gives me a B?",
    "Labs 80, quizzes 95, midterm 64. Can I still get an A?",
)
OVERALL = (
    "I got 85 on labs, 90 on quizzes, 70 on the midterm and 80 on the final. What is my grade?",
    "What's my overall grade with 92 on homework and 78 on the exams?",
    "Homework 88, midterm 71, project 95: what is my average so far?",
    "I have 80% so far. If I get 70 on the final, what will I end up with?",
    "Calculate my course grade: quizzes 75%, essay 82%, final 68%",
)
# Questions that name the final and a grade, or hold marks, and yet ask for something else.
_OTHERS = (
    "What do I need to bring to the final?",
    "What do I need for the final exam?",
    "Do I have to take the final to get an A?",
    "Do I need to pass the final to pass the course?",
    "What should I study for the final to get an A?",
    "What do I need to do on the final project to get an A?",
    "How much is the final worth?",
    "What grade do I need to pass?",
    "I got 55 on the midterm and 60 on the quiz. Can I retake them?",
    "I got 70 on homework and 65 on the midterm, how do I ask for a regrade?",
    "I have 95% so far, am I exempt from the final?",
    "Is homework 25% and the midterm 30% of the grade?",
    "I have 62 in the class. Should I drop, or is there extra credit?",
)
_GOAL = re.compile(
    r"\b(?:to|for|and|want|keep|still|can i)(?: (?:still|get|getting|earn|have|reach|keep|make|end|finish|up|with|at"
    rf"|least|above|stay|pass|the|class|course|overall|grade|average|of|an?))*? ({NUMBER})%?"
    r"|\b(?:an?|grade(?: of)?|get) ([b-d][+-]?|a[+-]|(?<=an )a)(?![\w+'-])"
)
_AFTER_A_MARK = re.compile(r" (?:on|in|for) (?!(?:the|this) (?:class|course))| (?:so far|right now|days?)")
_ASKS_FOR_A_MARK = re.compile(r"\b(need|have to|must|should|lowest|minimum|required?)\b")
_ASKS_FOR_A_GRADE = re.compile(r"\b(grade|mark|average|overall|total|score|percent\w*|stand\w*|end up|finish|at)\b")
_CLAUSE_END = re.compile(r"[;?!]|[,.](?!\d)|\b(?:and|but|if|what|how|need)\b")
_PASS = re.compile(r"\b(?:to|still|can i) pass\b")
_SO_FAR = re.compile(
    r"\b(so far|overall|right now|currently|current|average|going in\w*|everything else|the rest"
    rf"|(i'?m|am|sitting) at|in (the|this) (class|course)|my grade is"
    rf"|i('ve got| have) (an? )?{NUMBER}(?!%? (on|in|for)\b))"
)
_TOKEN = re.compile(r"\d+(?:\.\d+)?%?|[^\W\d_]+")
_SPELLINGS = {"hw": "homework", "quizze": "quiz", "pset": "problem", "examination": "exam", "test": "exam"}
_FILLER = {"grade", "mark", "score", "and", "the", "of", "in", "on", "class", "course", "two", "three", "four", "a"}
_FINAL = {"final", "exam", "cumulative", "comprehensive"}
_HOW = "as in: I have 82% so far, what do I need on the final to get 85%?"
_LIMITS = "This leaves out curves, dropped scores and any other rule."
_HIGHEST_MARK = 110
_LEEWAY = 0.02


@dataclass
class Marks:
    """What a question says of the parts of the grade."""

    given: dict[str, float]
    loose: list[float]
    """Numbers that belong to no part."""
    is_muddled: bool = False
    """Whether a loose number stands beside the name of a part, and so cannot be the overall average."""


def needed_on_final(context: Context, question: str) -> str | None:
    goal, text = _take_goal(whole := _normalized(question))
    # A question with both marks and a goal is clear. Any other must be closer in meaning to NEEDED than to _OTHERS.
    is_plain = bool(goal and re.search(rf"{NUMBER}(?! (?:day|hour|week|time|class|absence))", text))
    may_be_meant = re.search(r"\bfinal\b(?! (grade|mark|average))", whole) and _ASKS_FOR_A_MARK.search(text)
    if not (goal or re.search(rf"{NUMBER}|\b(need|get|score) (on|in) (the|my) final", text)):
        return None
    if not (is_plain or may_be_meant) or not _is_meant(context, question, NEEDED, is_plain=is_plain):
        return None
    scheme = Scheme(context)
    if not (weights := _agreed(scheme.weights(), text)) or not (final := _final_of(weights, text)):
        return None
    # In "going into the final with 73%", the number is no mark on the final.
    marks = _marks_in(re.sub(r"\b(into|before|except|without) (the|my) final( exam)?", "so far", text), weights)
    share = weights.shares[final]
    if final in marks.given or ("final" not in text and not marks.given):
        return None
    name = "final exam" if _words(final) <= _FINAL else final.lower()
    rule = f"The {name} is worth {share:.4g}% ({weights.source})."
    so_far = _average_without(final, marks, weights, text)
    if (so_far is None and not may_be_meant and len(marks.given) < 2) or (
        not goal and _GOAL.search(text) and not marks.given
    ):
        return None  # Ask for more only where the question was clearly about this.
    if not goal:
        return f"Tell me your marks and the grade that you aim for, {_HOW} {rule}"
    if (target := float(goal) if goal[0].isdigit() else scheme.cutoffs(weights.points).get(goal)) is None:
        return f"I can't tell from the documents what that takes in percent. Tell me, {_HOW} {rule}"
    if so_far is None:
        return f"{_asking_for([label for label in weights.shares if label != final], marks, weights)} {rule}"
    aim = f"{target:.4g}%" if goal[0].isdigit() or goal == "pass" else f"{_with_article(goal)} ({target:.4g}%)"
    needed = (100 * target - so_far * (100 - share)) / share
    if needed <= 0:
        result = f"You end with at least {aim} whatever you get on the {name}."
    elif round(needed, 6) > 100:
        best = _rounded_down(so_far + (100 - so_far) * share / 100)
        result = f"{aim[0].upper()}{aim[1:]} is out of reach: 100% on the {name} gives {best:g}%."
    else:
        result = f"You need {math.ceil(round(needed * 10, 6)) / 10:g}% on the {name} to end with {aim}."
    return f"{result} You have {so_far:.4g}% on the rest. {rule} {_LIMITS}"


def overall_grade(context: Context, question: str) -> str | None:
    text = _normalized(question)
    if len(re.findall(NUMBER, text)) < 2 or not _ASKS_FOR_A_GRADE.search(text):
        return None
    has_a_goal = (goal := _take_goal(text)[0]) and (goal[0].isalpha() or _ASKS_FOR_A_MARK.search(text))
    if has_a_goal or not _is_meant(context, question, OVERALL):
        return None
    scheme = Scheme(context)
    if not (weights := _agreed(scheme.weights(), text)) or not (marks := _marks_in(text, weights)).given:
        return None
    terms = [(label, mark, weights.shares[label]) for label, mark in marks.given.items()]
    if len(terms) == len(marks.loose) == 1 and terms[0][0] == _final_of(weights, text) and _SO_FAR.search(text):
        terms.insert(0, ("the rest", marks.loose[0], 100 - terms[0][2]))
    elif len(terms) < 2:
        return None
    elif marks.loose:
        return f"{_asking_for(list(weights.shares), marks, weights, takes_average=False)} ({weights.source})"
    covered = sum(share for _, _, share in terms)
    average = sum(mark * share for _, mark, share in terms) / covered
    working = " + ".join(f"{mark:.4g} × {share:.4g}% ({label})" for label, mark, share in terms)
    if covered < 99.8:
        missing = ", ".join(label for label in weights.shares if label not in marks.given)
        return (
            f"Your average is {_rounded_down(average):g}% on those parts, which are {covered:.4g}% of the grade. "
            f"For the overall grade, tell me your marks for these too: {missing}. "
            f"The weights are from {weights.source}. {_LIMITS}"
        )
    cutoffs = {letter: low for letter, low in scheme.cutoffs(weights.points).items() if letter != "pass"}
    reached = max(
        (letter for letter, low in cutoffs.items() if round(average, 6) >= low), key=cutoffs.__getitem__, default=""
    )
    letter = f", which reaches the {cutoffs[reached]:.4g}% for {_with_article(reached)}" if reached else ""
    return (
        f"Your overall grade is {_rounded_down(average):g}%{letter}. That is {working}, by {weights.source}. {_LIMITS}"
    )


def _is_meant(context: Context, question: str, examples: tuple[str, ...], *, is_plain: bool = False) -> bool:
    own, other = context.closeness(question, [examples, _OTHERS])
    return own > other - (_LEEWAY if is_plain else 0)


def _normalized(question: str) -> str:
    """In lower case, and with "42 out of 50" as a percentage."""
    text = " ".join(question.lower().replace("’", "'").split())
    text = re.sub(r" ?(%|percent\b)", "%", text).replace("mid-term", "midterm").replace("mid term", "midterm")
    text = re.sub(r"\b([a-d]) (plus|minus)\b", lambda found: found[1] + "+-"[found[2] == "minus"], text)
    fraction = r"(?<![\d.])(\d{1,4}(?:\.\d+)?) ?(?:/|out of) ?([1-9]\d{0,3})\b"
    return re.sub(fraction, lambda found: f"{100 * float(found[1]) / float(found[2]):.6f}%", text)


def _take_goal(text: str) -> tuple[str, str]:
    """The letter or percentage that is aimed for, and the text without it. With several there is none."""
    # In "and 70 on the midterm" and "a B in labs", what looks like a goal is a mark.
    goals = [
        goal
        for goal in _GOAL.finditer(text)
        if not (re.match(r"and (have |an? )*\d", goal[0]) or _AFTER_A_MARK.match(text, goal.end()))
    ]
    if len(goals) == 1:
        return (goals[0][1] or goals[0][2]).upper(), f"{text[: goals[0].start()]}; {text[goals[0].end() :]}"
    return "pass" if not goals and _PASS.search(text) else "", text


def _word(token: str) -> str:
    word = token.lstrip("0") if token.isdigit() else re.sub(r"(?<=\w[^s])s$", "", token)
    return _SPELLINGS.get(word, word)


def _words(label: str) -> set[str]:
    return {_word(token) for token in _TOKEN.findall(_normalized(label))} - _FILLER


def _final_of(weights: Weights, text: str) -> str | None:
    """The final exam, or another final piece of work if the question names it in full."""
    finals = [label for label in weights.shares if "final" in _words(label)]
    named = [label for label in finals if not _words(label) <= _FINAL and " ".join(label.lower().split()[:2]) in text]
    exams = [label for label in finals if _words(label) <= _FINAL]
    if not named and re.search(r"\bfinal (project|paper|essay|report|presentation)", text):
        return None
    chosen = exams if len(exams) == 1 and (not named or re.search(r"final(?! (pr|pa|es|re))", text)) else named
    return chosen[0] if len(chosen) == 1 else None


def _agreed(found: list[Weights], text: str) -> Weights | None:
    """The course's weights, if all lists agree. A list without a final, beside one with it, is taken for a rubric."""
    found = [weights for weights in found if _final_of(weights, text)] or found
    return found[0] if len({tuple(sorted(weights.shares.values())) for weights in found}) == 1 else None


def _marks_in(text: str, weights: Weights) -> Marks:
    """Pairs parts with numbers, clause by clause. In one clause, all numbers stand on the same side of their parts."""
    marks = Marks({}, [])
    text, shared = re.sub(r"\bfinal (grade|mark|average)\b", "overall", text), list[str | float]()
    ends = ["", *_CLAUSE_END.findall(text)]
    for opening, clause in zip(ends, _CLAUSE_END.split(text), strict=True):
        found = list(_parts_and_numbers(clause, weights))
        # In "95 on quizzes and homework", one mark is given for both.
        is_bare = len(found) == 1 and isinstance(found[0], str) and len(_words(clause) - {"my", "all"}) <= 2
        found = [*shared, *found] if opening == "and" and is_bare else found
        shared = found[:1] if len(found) == 2 and isinstance(found[0], float) else []
        parts, numbers = [x for x in found if isinstance(x, str)], [x for x in found if isinstance(x, float)]
        alternates = all(type(one) is not type(other) for one, other in pairwise(found))
        is_clear = alternates and len(parts) == len(numbers) and all(number <= _HIGHEST_MARK for number in numbers)
        if is_clear and all(parts) and len({*parts} - {*marks.given}) == len(parts):
            marks.given |= zip(parts, numbers, strict=True)
        else:
            marks.loose += numbers
            marks.is_muddled |= bool(numbers and parts)
    return marks


def _parts_and_numbers(clause: str, weights: Weights) -> Iterator[str | float]:
    """The parts of the grade and the numbers in a clause. An ambiguous part is "", and a non-percentage infinity."""
    tokens, start = _TOKEN.findall(clause), 0
    labels = {label: _words(label) for label in weights.shares}
    while start < len(tokens):
        token, end = tokens[start], start + 1
        if token[0].isdigit():
            # Where a course counts in points, a bare number could be points or a percentage.
            has_unit = re.fullmatch(r"points?|pts|days?|hours?|weeks?", "".join(tokens[end : end + 1]))
            yield math.inf if has_unit or (weights.points and "%" not in token) else float(token.rstrip("%"))
        else:
            runs = [
                {_word(word) for word in tokens[start:stop]} for stop in range(end, min(start + 4, len(tokens)) + 1)
            ]
            if fitting := [(length, named) for length, run in enumerate(runs, 1) if (named := _named(run, labels))]:
                length, named = fitting[-1]
                end = start + length
                yield named[0] if len(named) == 1 else ""
        start = end


def _named(words: set[str], labels: dict[str, set[str]]) -> list[str]:
    """The parts that the words can mean. "Midterm exam" and "midterm" are the same."""
    words = words - {"exam"} if words & {"final", "midterm"} else words
    fitting = [label for label, own in labels.items() if words <= own]
    return [label for label in fitting if labels[label] - {"exam"} == words or labels[label] == words] or fitting


def _average_without(final: str, marks: Marks, weights: Weights, text: str) -> float | None:
    """The average before the final, from a mark for each other part or from one stated average."""
    if not marks.loose and len(marks.given) == len(weights.shares) - 1:
        return sum(mark * weights.shares[label] for label, mark in marks.given.items()) / (100 - weights.shares[final])
    is_average = len(marks.loose) == 1 and not (marks.given or marks.is_muddled) and _SO_FAR.search(text)
    return marks.loose[0] if is_average and marks.loose[0] <= _HIGHEST_MARK else None


def _asking_for(labels: list[str], marks: Marks, weights: Weights, *, takes_average: bool = True) -> str:
    if marks.given and not marks.loose:
        return f"To work that out, I also need your mark for: {', '.join(x for x in labels if x not in marks.given)}."
    unit = "percentage, with its % sign," if weights.points else "percentage"
    other_way = ", or your average so far" * takes_average
    return f"To work that out, I need one {unit} for each of these{other_way}: {', '.join(labels)}."


def _rounded_down(percent: float) -> float:
    """Rounding up could show a cutoff as reached."""
    return math.floor(round(percent * 100, 6)) / 100


def _with_article(letter: str) -> str:
    return f"{'an' if letter[0] == 'A' else 'a'} {letter}"
