"""Arithmetic, and what a student needs on the final."""

from typing import Annotated, Any

from deskmate.plugin import Command, Context, hookimpl
from deskmate_calculator.arithmetic import worked_out
from deskmate_calculator.grades import needed_on_final


def calculate(context: Context, words: str) -> str:
    return worked_out(words) or needed_on_final(context, words) or "Write a sum, such as: calc (84 + 91) / 2"


@hookimpl
def deskmate_commands() -> list[Command]:
    return [Command("calc", "work out a sum", calculate)]


@hookimpl
def deskmate_tools() -> list[Any]:
    from langchain_core.tools import InjectedToolArg, tool

    @tool
    def arithmetic(question: str) -> str | None:
        """Works out a sum.

        Examples:
        What is 12 * 7?
        (84 + 91) / 2
        Calculate 15% of 80
        How much is 250 divided by 8?
        what's 3 to the power of 4
        square root of 144
        Can you compute 19 plus 23 minus 5 for me?
        What is 42 out of 50 as a percentage?
        Average of 70, 85 and 90
        """
        return worked_out(question)

    @tool
    def final_grade(question: str, context: Annotated[Context, InjectedToolArg]) -> str | None:
        """Works out what is needed on the final, from the course's grade weights.

        Examples:
        What do I need on the final?
        I have 82% so far, what do I need on the final to get 90?
        I got 75 on the midterm and 90 on homework. What score do I need on the final exam for a B?
        How well do I have to do on the final to pass if I'm at 58?
        My average is 88. What's the lowest I can get on the final and keep an A?
        """
        return needed_on_final(context, question)

    return [arithmetic, final_grade]
