from types import SimpleNamespace

import pytest

from conftest import SYLLABUS
from deskmate.errors import DeskmateError
from deskmate.learning.evaluation import EvalCase, Mark, mark, read_cases
from deskmate.messages import Outcome

QUESTIONS = """Our questions
Question;Answer;Source
When is the final exam?;Dec 15th;syllabus.md
When is HW3 due?;October 30;
When is HW2 due?;October 1;calendar.pdf
Who is the teaching assistant?;;
When is the project due?;May 5;
"""


def test_a_course_is_scored_against_staffs_questions(deskmate):
    deskmate("add", deskmate.write("syllabus.md", SYLLABUS), "--course", "c")
    path = deskmate.write("questions.csv", QUESTIONS)
    report = deskmate.json("eval", path, "--quote-only")
    assert [row["mark"] for row in report["results"]] == ["right", "wrong", "wrong", "declined", "missed"]
    printed = deskmate("eval", path, "--quote-only")
    assert "WRONG: When is HW3 due?\n  Expected: October 30" in printed
    assert printed.endswith("Of 5: 1 right, 2 wrong, 1 missed, 1 declined.\n")


@pytest.mark.parametrize(
    "text",
    [
        'question,answer\n"When, and where?",May 5\n',
        "\ufeffQuiz, week 1\r\n\r\n QUESTION \tExpected answer\r\n\t\r\nWhen, and where?\tMay 5\r\n",
        '{"Question": "When, and where?", "answer": "May 5", "id": 1}\n\n',
    ],
)
def test_a_list_reads_alike_however_it_was_saved(text):
    assert read_cases(text.encode()) == [EvalCase("When, and where?", "May 5")]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("When?,May 5\n", "no column headed question"),
        ("question,answer\nWhen, and where?,May 5\n", "line 2 has more cells"),
        ("question,answer\n,May 5\n", "line 2 has no question"),
        ('{"question": "When?"}\n[1]\n', "line 2 is not like"),
    ],
)
def test_a_faulty_list_is_refused_with_its_line(text, says):
    with pytest.raises(DeskmateError, match=says):
        read_cases(text.encode())


def test_a_first_name_is_not_taken_for_a_month():
    answer = SimpleNamespace(outcome=Outcome.ANSWERED, text="It is marked in March.", quotes=[])
    assert mark(EvalCase("Who marks it?", "Mary"), answer) is Mark.WRONG
