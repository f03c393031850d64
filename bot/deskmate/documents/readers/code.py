"""Source code, a line at a time, so that a passage is cited by exactly the lines that it holds."""

from collections.abc import Iterator

from deskmate.documents.readers.code_solutions import solution_lines
from deskmate.documents.readers.solutions import SOLUTIONS
from deskmate.plugin import Block, decode
from deskmate.text import printable


def read_code(data: bytes) -> Iterator[Block]:
    lines = printable(decode(data).replace("\f", "")).split("\n")  # Editors do not count a form feed as a line.
    for number, (line, is_solution) in enumerate(zip(lines, solution_lines(lines), strict=True), 1):
        if line.strip():
            yield Block(line, f"line {number}", kind="code", staff_only=SOLUTIONS if is_solution else "")
