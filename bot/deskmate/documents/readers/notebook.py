"""Jupyter notebooks, by cell. Solutions and hidden tests are for staff, and so is what they printed."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from deskmate.documents.readers.code_solutions import region_marks, solution_lines
from deskmate.documents.readers.markdown import markdown_blocks
from deskmate.documents.readers.solutions import SOLUTION_CELLS, hide_solutions
from deskmate.plugin import Block, DeskmateError, decode
from deskmate.text import printable

OUTPUT_CHARACTERS = 1000
_SOLUTION_TAG = re.compile(
    r"(?i)(?<![a-z])(?:solutions?|soln?|answers?|hidden.tests?|(?:instructor|teacher|staff)s?)(?![a-z])"
)
_REMOVED_TAG = re.compile(r"(?i)remove.(?:cell|input)|hidden|private")
_OTTER_SETTINGS = re.compile(r"(?i)\s*(?:#\s*|```\s*)(?:ASSIGNMENT CONFIG|BEGIN ASSIGNMENT|IGNORE\b)")


def read_notebook(data: bytes) -> list[Block]:
    try:
        notebook = json.loads(decode(data))
        cells = notebook["cells"] if "cells" in notebook else notebook["worksheets"][0]["cells"]
        blocks = list(_blocks(cells))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise DeskmateError("it is damaged or not a notebook; open it in Jupyter and save it again") from error
    return hide_solutions(blocks, SOLUTION_CELLS, after_exercise=True)


def _blocks(cells: list[Any]) -> Iterator[Block]:
    in_solution = False  # Otter marks a run of cells with one raw cell before it and one after.
    for number, cell in enumerate(cells, 1):
        source = _text(cell.get("source", cell.get("input", "")))
        kind, metadata = cell["cell_type"], cell.get("metadata") or {}
        tags = " ".join(metadata.get("tags") or [])
        lines = source.split("\n")
        marks = [region_marks(line) for line in lines]
        is_solution = in_solution or any(begins for begins, _ in marks) or _is_tagged(metadata, tags)
        for begins, ends in marks:
            in_solution = (in_solution or begins) and not ends
        if kind == "code":
            is_solution = is_solution or any(solution_lines(lines))
            blocks = [Block(source, kind="code"), *_outputs(cell, tags)]
        elif kind == "heading":
            blocks = [Block(source, heading_level=int(cell.get("level", 1)))]
        else:
            blocks = markdown_blocks(source) if kind == "markdown" else []
        is_removed = _OTTER_SETTINGS.match(source) or any(map(_REMOVED_TAG.fullmatch, tags.split()))
        what = SOLUTION_CELLS if is_solution else "hidden cells" if is_removed else ""
        for block in blocks:
            if block.text.strip():
                yield replace(block, location=f"cell {number}", staff_only=what or block.staff_only)


def _is_tagged(metadata: Any, tags: str) -> bool:
    graded = [metadata.get(grader) or {} for grader in ("nbgrader", "otter")]
    # The exercise extensions mark the question too, as the first cell of the group.
    is_folded = any(metadata.get(name) and not metadata.get(f"{name}_first") for name in ("solution", "solution2"))
    return bool(is_folded or _SOLUTION_TAG.search(tags) or any(g.get("solution") or g.get("hidden") for g in graded))


def _outputs(cell: Any, tags: str) -> Iterator[Block]:
    if re.search("remove.(?:output|stdout)", tags):
        return
    for output in cell.get("outputs") or []:
        text = _text(output.get("text") or output.get("data", {}).get("text/plain", "")).strip("\n")
        is_object = re.match(r"\[?<(?!class )", text) and text.endswith((">", ">]"))  # Such as <Figure size 640x480>.
        if text.strip() and len(text) <= OUTPUT_CHARACTERS and not is_object and output.get("name") != "stderr":
            yield Block(f"Output:\n{text}", kind="code")


def _text(source: str | list[str]) -> str:
    return printable("".join(source))
