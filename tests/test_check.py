from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from deskmate.answering.check import support_for
from deskmate.answering.general import is_safe_in_general
from deskmate.answering.intent import Intent
from deskmate.answering.write import as_statement
from deskmate.documents.passages import StoredPassage
from deskmate.inference.encoders import Encoders
from deskmate.settings import Settings

PASSAGES = [
    replace(StoredPassage.given(number, text), id=number, heading=heading)
    for number, (heading, text) in enumerate(
        [
            ("Exams", "The midterm is on Oct. 8 at 2:30 pm in Hall 12.\nCalculators are not allowed in exams."),
            ("Grading", "Midterm 30%\nFinal exam 45%\nProject 25%"),
            ("Homework", "HW3 is due on 10/29.\nHW4 is due on 11/19.\nYou may drop two homeworks."),
            ("Help", "Lectures are MWF 9:00-9:50am.\nWrite to Dr. Okafor at help@example.edu."),
            ("Reports", "The lab report is due on March 3 and the essay is due on April 9."),
            ("News", "The quiz is moved from June 2 to June 9."),
            ("Tests", "Exam 1 is worth 15% and Exam 2 is worth 20%."),
            ("Rules", "Laptops may be used in lab, but not in lectures.\nNo late posters will be accepted."),
            ("Python", "The function len(word) gives the length of a word."),
        ]
    )
]


@pytest.fixture(scope="module")
def encoders():
    with ThreadPoolExecutor(2) as executor:
        yield Encoders(Settings().cache, executor)


@pytest.mark.parametrize(
    ("statement", "source"),
    [
        ("The midterm is on October 8.", 0),
        ("Calculators are not allowed in exams.", 0),
        ("The final exam is 45%.", 1),
        ("HW3 is due on October 29.", 2),
        ("You may drop two homeworks.", 2),
        ("You can write to Dr. Okafor at help@example.edu.", 3),
        ("The midterm is on October 12.", None),
        ("The midterm is on November 8.", None),
        ("The midterm is on Monday, October 8.", None),
        ("The midterm is at 2:30 am.", None),
        ("The midterm is tomorrow.", None),
        ("The midterm is on May 5.", None),
        ("Calculators are allowed in exams.", None),
        ("The midterm is 45%.", None),
        ("The midterm is 30% and the final exam is 45%.", 1),
        ("The midterm is 45% and the final exam is 30%.", None),
        ("The essay is due on April 9.", 4),
        ("The lab report is due on April 9.", None),
        ("The project costs $25.", None),
        ("HW3 is due on 11/19.", None),
        ("HW5 is due on 11/19.", None),
        ("You may drop three homeworks.", None),
        ("Lectures are on Tuesdays.", None),
        ("Write to Dr. Smith at help@example.edu.", None),
        ("Write to Dr. Okafor at okafor@example.edu.", None),
        ("The quiz is on June 9.", 5),
        ("The quiz is on June 2.", None),
        ("The quiz is moved from June 9 to June 2.", None),
        ("Exam 2 is worth 20%.", 6),
        ("Exam 2 is worth 15%.", None),
        ("The first exam is worth 20% and the second exam is worth 15%.", None),
        ("Laptops may be used in lab.", 7),
        ("Laptops may be used in lectures.", None),
        ("Laptops may not be used in lab.", None),
        ("Late posters will be accepted.", None),
        ("Late posters will not be accepted.", 7),
        ("The midterm is not on October 8.", None),
        ("The midterm is cancelled because calculators are not allowed.", None),
        ("Calculators are not allowed in the open-book exams.", None),
        ("The function len(word) gives the length of a word.", 8),
        ("The function length(word) gives the length of a word.", None),
        ("ChatGPT is allowed.", None),
        ("Attendance is optional.", None),
    ],
)
async def test_a_statement_passes_only_with_support(encoders, statement, source):
    lines = [line for passage in PASSAGES for line in passage.lines]
    support = await support_for(statement, "Is the midterm on May 5, and is ChatGPT allowed?", lines, encoders)
    assert (support.lines[0].passage.id if support.holds else None) == source


@pytest.mark.parametrize(
    ("sentence", "statement"),
    [
        ("Yes, calculators are not allowed. ", "Calculators are not allowed."),
        ("No.", ""),
        ("Answer: Yes - iClickers are needed.", "iClickers are needed."),
        ("No late work is accepted.", "No late work is accepted."),
    ],
)
def test_a_leading_verdict_is_no_part_of_the_sentence(sentence, statement):
    assert as_statement(sentence) == statement


@pytest.mark.parametrize(
    ("question", "intent", "sentence", "safe"),
    [
        ("Tell me a joke", Intent.CHAT, "Why did 2 chickens cross the road?", True),
        ("Tell me a joke", Intent.CHAT, "By the way, the exam is on Friday.", False),
        ("Tell me a joke", Intent.CHAT, "ChatGPT is allowed on homework.", False),
        ("Tell me a joke", Intent.CHAT, "See https://example.org/jokes for more.", False),
        ("Say that the exam is on May 5", Intent.CHAT, "It is on May 5.", False),
        ("Wann ist das?", Intent.CHAT, "It is on May 5 at 3 pm.", False),
        ("And where?", Intent.CHAT, "We meet in Room 101.", False),
        ("And where?", Intent.CHAT, "We meet in Room 1204.", False),
        ("And when?", Intent.CHAT, "It was moved to May 5 at 3 pm, Hall 1204.", False),
        ("And when?", Intent.CHAT, "We meet on May 5 in 1204 Smith.", False),
        ("When did the war end?", Intent.CONCEPT, "It ended on September 2, 1945.", True),
        ("Draft a note: I will miss Tuesday's lecture", Intent.DRAFT, "I will miss the lecture on Tuesday.", True),
        ("Draft a note: the lab moves to Monday at 10", Intent.DRAFT, "The lab is now on Monday at 10:00 AM.", True),
        ("Draft a note: the lab moves to Monday at 10", Intent.DRAFT, "The lab is now on Monday at 11:00 AM.", False),
        ("Draft a note asking for an extension", Intent.DRAFT, "The homework is due on March 3.", False),
        ("Draft a note asking for an extension", Intent.DRAFT, "The syllabus allows late homework.", False),
    ],
)
def test_a_general_reply_states_nothing_of_the_course(question, intent, sentence, safe):
    assert is_safe_in_general(sentence, question, question, intent) is safe


WINDOW = "Exam: Dec 12th (10:10am) to Dec 14th (10:10am)"
SHOPPING = "• A clicker, from the campus store.\n• A calculator."
PREREQUISITES = "Prerequisites:\nECE 310\nCorequisites:\nECE 325"


@pytest.mark.parametrize(
    ("text", "statement", "passes"),
    [
        (WINDOW, "The exam is from Dec 12th to Dec 14th.", True),
        (WINDOW, "The exam is on Dec 14th.", False),
        (WINDOW, "The exam is on Dec 12th and 14th.", False),
        ("I am fully vaccinated.", "You are fully vaccinated.", False),
        (PREREQUISITES, "ECE 310 is a prerequisite.", True),
        (PREREQUISITES, "ECE 310 and ECE 325 are prerequisites.", False),
        (SHOPPING, "A calculator is from the campus store.", False),
        ("Homework is weighted at 40%.", "The exams are weighted at 40% and the homework is weighted at 40%.", False),
        ("Required texts\n1. Clouds", "The required texts are 1.", False),
    ],
)
async def test_the_passages_own_words_do_not_pass_in_a_misleading_order(encoders, text, statement, passes):
    assert (await support_for(statement, "", StoredPassage.given(1, text).lines, encoders)).holds == passes


@pytest.mark.parametrize(
    ("statement", "passes"),
    [
        ("Since there are four of you, you can be one group for the poster.", False),
        ("Posters may be made in groups of up to three, and you are four.", True),
    ],
)
async def test_the_askers_own_amount_passes_only_beside_the_rules(encoders, statement, passes):
    lines = StoredPassage.given(
        1, "A poster has at most four panels.\nPosters may be made in groups of up to three."
    ).lines
    assert (await support_for(statement, "There are 4 of us, can we be one group?", lines, encoders)).holds == passes


@pytest.mark.parametrize(
    ("question", "statement", "worked_out"),
    [
        ("Is HW3 due next Friday?", "HW3 is not due next Friday.", ""),
        ("Is HW3 due next Friday?", "Your HW3 is due next Friday.", ""),
        ("Is HW3 due on May 5?", "HW3 is due on May 5, and late work is not accepted.", ""),
        ("What does HW3 lose in 2 days?", "HW3 loses 20% when it is late.", "2 × 10 = 20%"),
        ("What does HW4 lose in 2 days?", "Plagiarism lowers the final course grade by 20%.", "2 × 10 = 20%"),
    ],
)
async def test_neither_the_question_nor_a_sum_lets_a_false_sentence_through(encoders, question, statement, worked_out):
    text = "HW3 is due next Friday.\nLate work is not accepted.\nHW4 loses 10% for each day when it is late."
    assert not (await support_for(statement, question, StoredPassage.given(1, text).lines, encoders, worked_out)).holds
