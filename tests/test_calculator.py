import random

import pytest

from deskmate.documents.formats import readers_by_suffix
from deskmate_calculator.arithmetic import worked_out
from deskmate_calculator.scheme import cutoffs_in, weights_in


@pytest.mark.parametrize(
    ("message", "result"),
    [
        ("What is 12 * 7?", "12 × 7 = 84"),
        ("0.1 + 0.2", "0.1 + 0.2 = 0.3"),
        ("calculate 15% of 1,200 please", "15 / 100 × 1200 = 180"),
        ("what's 2 to the power of 10 minus 4", "2 ^ 10 - 4 = 1020"),
        ("10 divided by 3", "10 / 3 ≈ 3.33333333333"),
        ("average of 70, 85 and 91", "(70 + 85 + 91) / 3 = 82"),
        ("9^9^9", "That has no result, or one that is too large."),
        ("1/0", "That has no result, or one that is too large."),
        ("What is 42?", None),
        ("3/14/2027", None),
        ("__import__('os').getpid()", None),
        ("Is problem 2 + 3 due?", None),
    ],
)
def test_a_sum_is_worked_out_and_nothing_else_is(message, result):
    assert worked_out(message) == result


def test_no_string_of_symbols_raises_and_whole_sums_are_exact():
    chance = random.Random(2)
    for _ in range(3000):
        worked_out(
            "".join(
                chance.choices(
                    ["1", "90", ".", "(", ")", "*", "**", "/", "-", "sqrt", " ", "^"], k=chance.randint(1, 40)
                )
            )
        )
        a, b, c = (chance.randint(1, 10**6) for _ in range(3))
        assert worked_out(f"{a} - {b} x {c}").endswith(f"= {a - b * c}")


def blocks_of(markdown):
    return list(readers_by_suffix()[".md"].read(markdown.encode()))


@pytest.mark.parametrize(
    ("text", "shares"),
    [
        (
            "| Part | Weight |\n|-|-|\n| Labs (5) | 60% |\n| Final exam | 40% |\n| Total | 100% |",
            {"Labs": 60, "Final exam": 40},
        ),
        ("| Part | % of grade |\n|-|-|\n| Labs | 60 |\n| Final | 40 |", {"Labs": 60, "Final": 40}),
        ("- 60% Labs\n- 40% Final exam\n- 5% Extra credit", {"Labs": 60, "Final exam": 40}),
        ("Labs are worth 60% of your grade, and the final exam is worth 40%.", {"Labs": 60, "final exam": 40}),
        ("Grading: 60% labs, 40% final exam.", {"labs": 60, "final exam": 40}),
        ("Labs: 60% (3 labs, 20% each)\n\nFinal: 40%", {"Labs": 60, "Final": 40}),
        ("## Labs (60%)\n\nThere are five.\n\nA late one loses 10%.\n\n## Final (40%)", {"Labs": 60, "Final": 40}),
        ("- Labs: 300 points\n- Final: 200 points\n- Total: 500 points", {"Labs": 60, "Final": 40}),
        ("- Labs: 60%\n- Final: 30%", None),
        ("- Labs: 300 points\n- Final: 200 points", None),
    ],
)
def test_weights_are_read_only_where_they_add_up(text, shares):
    assert [weights.shares for weights in weights_in("syllabus", blocks_of(text))] == ([shares] if shares else [])


@pytest.mark.parametrize(
    "text",
    [
        "A lab loses 40% when late. An A needs 90%, a B 80%.",
        "90% or more earns an A, and 80% a B.",
        "A: 90-100; B: 80-89.9; F: below 60",
        "100-90 = A, 89-80 = B",
        "A ≥ 90% B ≥ 80%",
        "- A (90 – 100)\n- B (80 – 89)",
        "| Percent | Grade |\n|-|-|\n| 90-100 | A |\n| 80-89 | B |",
        "| Grade | From |\n|-|-|\n| A | 90% |\n| B | 80% |",
    ],
)
def test_cutoffs_are_read_whichever_side_the_letter_is_on(text):
    assert list(cutoffs_in(blocks_of(text))) == [("A", 90), ("B", 80)]


def test_what_is_needed_on_the_final_comes_from_the_courses_weights(bot):
    bot.add("scale.md", "# Letter grades\n\n- A: 90-100\n- B: 80-89\n- B-: 77-79")
    for question, said in {
        "I have 80% so far, what do I need on the final to get 85?": "You need 96.7% on the final exam to end with 85%",
        "I got 90 on homework, 80 on labs and 70 on midterms. What do I need on the final for a B?": "need 81.7%",
        "What do I need on the final to get an A? My average is 50": "out of reach: 100% on the final exam gives 65%",
        "I got 70 on the midterm, what do I need on the final to get 80?": "your mark for: Homework, Lab reports",
        "I'm at 60, what do I need on the final to pass?": "can't tell from the documents",
        "What do I need on the final?": "worth 30% (syllabus.md",
        "homework 90, labs 80, midterms 70. what do i need on the final to get a B": "need 81.7%",
        "I got 90 on homework and labs, and 35/50 on the midterms. Can I still get a B?": "need 76.7%",
        "I got 90 on homework 1, 80 on labs and 70 on midterms. What do I need on the final for a B?": "one percentage",
        "My homework average is 90. What do I need on the final for a B?": "also need your mark",
        "I got 90 on homework, 80 on labs, 70 on midterms and 85 on the final. What's my grade?": (
            "is 81%, which reaches the 80% for a B"
        ),
        "I have 90 on homework and 70 on the midterms, what's my average so far?": "79.09% on those parts",
        "I'm at 75 right now. If I get a 90 on the final, what's my grade?": "overall grade is 79.5%",
    }.items():
        assert said in bot.ask(question).text, question
    for question in (
        "Where is the final?",
        "How many points do I need for final grade A?",
        "What do I need to bring to the final?",
        "Homework 2 is 2 days late. How much of my grade do I lose?",
        "If I miss 1 lab, can I still get an A?",
    ):
        assert "plugin" not in " ".join(bot.ask(question).notes), question
    assert bot.ask("what is 17 times 3").text == "17 × 3 = 51"
    assert "Calculators are allowed" in bot.ask("Do I need a calculator for the final?").quote
    bot.add("news.md", "# Grading\n\n- Homework: 50%\n- Final exam: 50%")
    assert "You need" not in bot.ask("I have 80% so far, what do I need on the final to get 85?").text


def test_the_digest_tells_staff_once_what_was_asked_and_what_is_missing(bot):
    bot.switch_on("digest")
    for user in ("ann", "bo"):
        bot.ask("Is there a parking fee?", user)
    bot.ask("When is the final exam?")
    bot.ask("I was in hospital with my depression, is there a parking permit for me?")
    for _ in range(2):
        bot.run_job("digest")
    [(person, text)] = bot.sent()
    assert person == "instructor" and "Questions: 4" in text and "hospital" not in text
    assert "2 × Is there a parking fee?" in text and "1 × Exams" in text
