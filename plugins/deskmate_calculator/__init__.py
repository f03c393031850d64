"""Arithmetic, what a student needs on the final, and the grade that some marks give."""

import re

from deskmate.plugin import Command, Context, Tool, hookimpl
from deskmate_calculator.arithmetic import worked_out
from deskmate_calculator.grades import NEEDED, OVERALL, needed_on_final, overall_grade

_SUMS = (
    "What is 12 * 7?",
    "(84 + 91) / 2",
    "Calculate 15% of 80",
    "How much is 250 divided by 8?",
    "what's 3 to the power of 4",
    "square root of 144",
    "Can you compute 19 plus 23 minus 5 for me?",
    "What is 42 out of 50 as a percentage?",
    "Average of 70, 85 and 90",
)


def calculate(context: Context, words: str) -> str:
    result = worked_out(words) or needed_on_final(context, words) or overall_grade(context, words)
    return result or "Write a sum, such as: calc (84 + 91) / 2"


def arithmetic(context: Context, question: str) -> str | None:
    """Works out a sum, unless the documents use it as a name, as a history course does with "9/11"."""
    result, name = worked_out(question), re.fullmatch(r"\D*(\d+[/–-]\d+)\D*", question)
    if result and name and any(name[1] in passage.text for passage in context.search(question)):
        return None
    return result


@hookimpl
def deskmate_commands() -> list[Command]:
    return [Command("calc", "work out a sum", calculate)]


@hookimpl
def deskmate_tools() -> list[Tool]:
    return [
        Tool("arithmetic", _SUMS, arithmetic),
        Tool("final_grade", NEEDED, needed_on_final),
        Tool("overall_grade", OVERALL, overall_grade),
    ]
