"""Solutions in sections, notebooks and source code."""

import json

import pytest

from deskmate.documents.split import split
from deskmate.errors import DeskmateError
from samples import cited, read, shown, withheld


@pytest.mark.parametrize(
    "text",
    [
        "## Problem 1\nAdd.\n### Solution\nSecret\n#### Check\nSecret\n## Problem 2\nAfter",
        "## Exercise\nAdd.\n## Hint\nCount.\n## Solution\nSecret\n## Summary\nAfter",
        "## Solution to problem 2\nSecret\n## Next\nAfter",
        "## Exercise 3: Solution\nSecret\n## Next\nAfter",
        "# Answer key\n1. Secret\n# Next\nAfter",
        "# HW 1\n## Problem 1\nAdd.\n# Solutions\n## Problem 1\nSecret\n# Next\nAfter",
        "## Problem 1\nAdd.\n## Problem 2\nAdd.\n## Answers\n## Problem 1\nSecret\n## Problem 2\nSecret\n## End\nAfter",
        "**Question 1.** Why?\n**Answer:** Secret\n\nSecret too\n\n**Question 2.** After",
        "# Quiz 2\n1. Why?\n\n   Answer: Secret\n2. After?",
        "## Exercises\n1. Add.\n## Solutions\nSolutions are available below.\n1. Secret\n## End\nAfter",
        "## Задача 1\nСложите.\n## Решение\nSecret\n## Итоги\nAfter",
        "```py\n### BEGIN SOLUTION\nSecret\n### END SOLUTION\n```\nAfter",
    ],
)
def test_a_section_of_solutions_is_for_staff(text):
    visible = " ".join(shown(".md", text))
    assert "Secret" not in visible
    assert "After" in visible
    assert "Secret" in str(withheld(".md", text)["solutions"])


@pytest.mark.parametrize(
    "text",
    [
        "# Solutions\nA solute dissolves.\n## Buffer solutions\nThey resist change.",
        "# Gases\n## Exercises\n1. Add.\n# Solutions\nA solute dissolves.",
        "# FAQ\n## Question 1\nIs there a final?\n## Answer\nYes.",
        "Question: Is there a final?\n\nAnswer: Yes.",
        "## Homework\nWeekly.\n## Solutions\nNobody gets them early.",
        "## Problem sets\nWeekly.\n### Solutions\nThey will be posted after a week.",
        "## Answer keys\nKeys are released on Fridays.",
        "## Exercise 1\nAdd.\n## Example 2\nAdd 1 and 1.\n### Solution\nIt is 2.",
        "## Exercises\n- Problems\n- Solutions\n- Break",
        "## Exercise 1\nSolutions must be typed. Answer all parts.",
        "# Exam review\n## Question 1\nWhat is an acid?",
    ],
)
def test_other_uses_of_the_word_stay_visible(text):
    assert withheld(".md", text) == {}


def test_plain_text_keeps_its_solutions_back():
    assert shown(".txt", "Problem 1: add\nSolution: 4\nProblem 2: halve") == ["Problem 1: add", "Problem 2: halve"]


def notebook(*cells):
    return json.dumps({"nbformat": 4, "cells": cells})


def cell(source, kind="code", output="", **metadata):
    outputs = [{"output_type": "stream", "name": "stdout", "text": [output]}]
    return {"cell_type": kind, "source": source.splitlines(keepends=True), "metadata": metadata, "outputs": outputs}


def test_a_notebook_is_cited_by_cell_with_its_short_outputs():
    data = notebook(
        cell("# Loops\nThey repeat.", "markdown"),
        cell(""),
        cell("if a:\n    print(1)", output="1\n"),
        cell("plot()", output="<Figure size 640x480>"),
        cell("dump()", output="1 " * 1000),
    )
    assert cited(".ipynb", data) == [
        ("cell 1", "Loops"),
        ("cell 1", "They repeat."),
        *[("cell 3", line) for line in ("if a:", "    print(1)", "Output:", "1")],
        ("cell 4", "plot()"),
        ("cell 5", "dump()"),
    ]


@pytest.mark.parametrize(
    "cells",
    [
        [cell("f()", output="42", nbgrader={"solution": True})],
        [cell("f()", output="42", tags=["Solution"])],
        [cell("def f():\n    ### BEGIN SOLUTION\n    return 1\n    ### END SOLUTION", output="42")],
        [cell("### BEGIN HIDDEN TESTS\nassert f()\n### END HIDDEN TESTS", output="42")],
        [cell("x = f() # SOLUTION", output="42")],
        [cell("# HIDDEN\nf()", output="42")],
        [cell("# Solution\nf()", output="42")],
        [cell("#@title Solution\nf()", output="42")],
        [cell("# BEGIN SOLUTION", "raw"), cell("It is 42", "markdown"), cell("f()"), cell("# END SOLUTION", "raw")],
        [cell("### Solution", "markdown"), cell("f()", output="42")],
    ],
)
def test_solution_cells_and_their_outputs_are_for_staff(cells):
    data = notebook(cell("before()"), *cells, cell("## After", "markdown"))
    assert shown(".ipynb", data) == ["before()", "After"]
    assert "42" in str(withheld(".ipynb", data)["solution cells"])


@pytest.mark.parametrize("text", ["{", "[]", '{"cells": [1]}', "[" * 5000])
def test_a_broken_notebook_is_refused(text):
    with pytest.raises(DeskmateError, match="damaged"):
        read(".ipynb", text)


def test_code_is_cited_by_its_lines():
    lines = [f"    value_{number} = compute({number})" if number % 7 else "" for number in range(1, 101)]
    for passage in split(read(".py", "\r\n".join(lines))):
        first, last = map(int, passage.location.removeprefix("lines ").split("–"))
        assert passage.text.split("\n") == [line for line in lines[first - 1 : last] if line]


@pytest.mark.parametrize(
    ("region", "rest"),
    [
        ("// BEGIN SOLUTION\nsecret();\n// END SOLUTION", []),
        ("/* SOLUTION START */\nsecret();\n/* SOLUTION END */", []),
        ("# BEGIN SOLUTION NO PROMPT\nsecret();\n# END SOLUTION", []),
        ("// BEGIN_SOLUTION\nsecret();\n// END_SOLUTION", []),
        ("// <solution>\nsecret();\n// </solution>", []),
        ("// Solution\nsecret();\n// Exercise 2", ["// Exercise 2"]),
        (
            "#ifdef SOLUTION\n#if A\nsecret();\n#endif\nsecret();\n#else\ntodo();\n#endif",
            ["#else", "todo();", "#endif"],
        ),
    ],
)
def test_marked_code_is_for_staff(region, rest):
    assert shown(".c", f"before();\n{region}\nafter();") == ["before();", *rest, "after();"]


def test_code_that_only_speaks_of_solutions_stays_visible():
    text = "start_solution = solve()\n# hidden\n# the solution converges\n# start private methods\nclass Solution: pass"
    assert withheld(".py", text) == {}
