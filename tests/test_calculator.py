import random

import pytest

from deskmate_calculator.arithmetic import worked_out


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


def test_what_is_needed_on_the_final_comes_from_the_courses_weights(bot):
    bot.switch_on("calculator")
    bot.add("scale.md", "# Letter grades\n\n- A: 90-100\n- B: 80-89\n- B-: 77-79")
    for question, said in {
        "I have 80% so far, what do I need on the final to get 85?": "you need 96.7% on it to end with 85%",
        "I got 90 on homework, 80 on labs and 70 on midterms. What do I need on the final for a B?": "need 81.7%",
        "What do I need on the final to get an A? My average is 50": "out of reach: 100% on it gives 65.0%",
        "I got 70 on the midterm, what do I need on the final to get 80?": "a score for each of these",
        "I'm at 60, what do I need on the final to pass?": "can't tell from the documents",
        "What do I need on the final?": "worth 30% (syllabus.md",
    }.items():
        assert said in bot.ask(question).text
    assert bot.ask("what is 17 times 3").text == "17 × 3 = 51"
    assert "Calculators are allowed" in bot.ask("Do I need a calculator for the final?").quote
    bot.add("news.md", "# Grading\n\n- Homework: 50%\n- Final exam: 50%")
    assert "you need" not in bot.ask("I have 80% so far, what do I need on the final to get 85?").text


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
