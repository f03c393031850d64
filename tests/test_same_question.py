"""Which questions may get the same answer from staff."""

import random

import pytest

from deskmate.answering.fingerprints import Fingerprint, has_fingerprint
from deskmate.answering.same_question import is_about_now, mean_the_same

PAIRS = [
    ("When is HW3 due?", "whats the deadline for homework 3", True),
    ("Can we use calculators on the midterm?", "are calculators allowed in the midterm", True),
    ("When is HW3 due?", "When is HW4 due?", False),
    ("When is the midterm?", "When is the final?", False),
    ("Can I use a calculator?", "Do I need a calculator?", False),
    ("Can the final replace the midterm?", "Can the midterm replace the final?", False),
    ("What is the cutoff for a B+?", "What is the cutoff for a B-?", False),
    ("Is problem 2 of homework 3 optional?", "Is problem 3 of homework 2 optional?", False),
    ("Can I be late to lab?", "Can I submit the lab late?", False),
    ("Who can take the makeup exam?", "Who has to take the makeup exam?", False),
    ("What is heap sort?", "What is a heap?", False),
    ("Do we have to do problem 2a?", "Do we have to do problem 2?", False),
    ("Is part B before part C?", "Is part C before part B?", False),
    ("What is P(A|B)?", "What is P(B|A)?", False),
    ("Should the loop stop at x <= 5?", "Should the loop stop at x >= 5?", False),
    ("When is assignment 2 due?", "When is problem set 2 due?", False),
    ("When is it due?", "When is it due?", False),
    ("What is a null hypothesis?", "could somebody describe what the null hypothesis is", True),
    ("How big can a project group be?", "How large can a project group be?", True),
    ("Can I record the lecture?", "is the lecture recorded", False),
    ("Is participation part of the grade?", "Is attendance part of the grade?", False),
    ("How do I find the median?", "how do i find the mode", False),
    ("Does the waitlist move?", "How long is the waitlist?", False),
    ("What is due on Friday?", "What is due by Friday?", False),
    ("Is there class on March 3?", "do we meet for class on March 4", False),
    ("When is the project due?", "when is the project due and can we work in pairs", False),
]
STORED = Fingerprint(
    digest="1d4b4ab20ffbb7c5614d4e9b0de78d9aca164d97003dbcff01e7fab0cba382ed",
    outline=[
        "1d4b4ab2",
        "12ae5ab8",
        "1d4b4ab2",
        "35cf4728",
        "1d4b4ab2",
        "595810e0",
        "1d4b4ab2",
        "63af98ee",
        "1d4b4ab2",
    ],
)


@pytest.mark.slow
async def test_only_the_same_question_may_get_the_same_answer(app):
    for one, other, is_same in PAIRS:
        both_ways = [await mean_the_same(app.encoders, *pair) for pair in ((one, other), (other, one))]
        assert both_ways == [is_same] * 2, (one, other)


@pytest.mark.slow
async def test_any_other_number_or_extra_word_makes_another_question(app):
    for chance in map(random.Random, range(20)):
        frame = chance.choice(["When is {} due?", "How much is {} worth?", "Can I submit {} late?", "what's on {}"])
        kind = chance.choice(["hw", "quiz ", "lab #", "milestone ", "essay "])
        one, other = chance.sample(range(1, 40), 2)
        asked, part = frame.format(f"{kind}{one}"), chance.choice(["draft", "retake", "bonus"])
        assert await mean_the_same(app.encoders, asked, f"hi, {asked.upper()}".capitalize())
        assert not await mean_the_same(app.encoders, asked, frame.format(f"{kind}{other}"))
        assert not await mean_the_same(app.encoders, asked, frame.format(f"the {part} of {kind}{one}"))


def test_a_fingerprint_that_an_earlier_version_stored_still_matches():
    assert has_fingerprint("whats the deadline for homework 3", STORED)
    assert not has_fingerprint("whats the deadline for homework 4", STORED)


def test_this_class_is_the_course_and_not_a_day():
    assert not is_about_now("Is calculus needed for this class?")
    assert is_about_now("What should we read for next class?")
