"""The command that lists where the documents contradict each other, and decides a conflict."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from deskmate.cli.common import Commands, Course, Json, open_course
from deskmate.cli.output import print_json, print_result
from deskmate.errors import DeskmateError

if TYPE_CHECKING:
    from deskmate.conflicts.records import Contradiction

commands = Commands()


@commands.command()
async def conflicts(
    number: Annotated[int | None, typer.Argument(help="The conflict to decide. Without it, they are listed.")] = None,
    pick: Annotated[int | None, typer.Option(min=1, max=2, help="The side that answers follow: 1 or 2.")] = None,
    dismiss: Annotated[bool, typer.Option("--dismiss", help="Say that it is no conflict.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Take back a pick or a dismissal.")] = False,
    course: Course = None,
    as_json: Json = False,
) -> None:
    """List where the documents contradict each other on a date, a figure or a rule, or pick the line that holds."""
    from deskmate.services.conflicts import ConflictChoice, decide_conflict, find_conflicts, list_conflicts

    choices = [choice for choice, is_given in ((str(pick), pick), ("dismiss", dismiss), ("undo", undo)) if is_given]
    if len(choices) != (number is not None):
        raise DeskmateError(
            "Give a conflict's number with one of --pick, --dismiss and --undo, as in: deskmate conflicts 3 --pick 2"
        )
    async with open_course(course) as (app, operator, course_id):
        if number is not None:
            result = await decide_conflict(app, operator, course_id, number, ConflictChoice(choices[0]))
            print_result(as_json, {"number": number, "result": result}, result)
            return
        async for document in find_conflicts(app, operator, course_id):
            print(f"Comparing {document.name}", file=sys.stderr)
        found = await list_conflicts(app, operator, course_id)
    if as_json:
        print_json([_as_json(conflict) for conflict in found])
    elif found:
        print(*map(_described, found), "To pick a side: deskmate conflicts NUMBER --pick SIDE", sep="\n\n")
    else:
        print("No conflicts were found in the documents that students can read.")


def _described(conflict: "Contradiction") -> str:
    lines = [f"No. {conflict.number}, on a {conflict.matter}: {conflict.state}"]
    for number, side in enumerate(conflict.sides, 1):
        place = side.source.citation
        place += f", under {side.line.section}" if side.line.section not in place else ""
        lines += [f"  {number}. {place}{' (picked)' * (number == conflict.picked)}", f"     {side.line.text}"]
    return "\n".join(lines)


def _as_json(conflict: "Contradiction") -> dict[str, Any]:
    sides = [
        {name: getattr(side.source, name) for name in ("document", "location", "heading", "text")}
        for side in conflict.sides
    ]
    return {name: getattr(conflict, name) for name in ("number", "matter", "state", "picked")} | {"sides": sides}
