"""The command add, and its report on each file."""

import shlex
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from deskmate.cli.common import (
    Commands,
    Json,
    default_course,
    open_app,
    rules_named,
)
from deskmate.cli.output import print_json
from deskmate.messages import Audience
from deskmate.text import printable

if TYPE_CHECKING:
    from deskmate.courses.rules import Rules
    from deskmate.documents.library import Added

commands = Commands()
_AUDIENCE_HELP = "Who may see it; students by default. A held file is published only if it is added alone."
_HIDDEN_HELP = "Also show students its staff-only parts, such as speaker notes and solution cells."


@commands.command()
async def add(
    paths: Annotated[list[Path], typer.Argument(help="Documents, or folders or zips of them.")],
    course: Annotated[str, typer.Option(help="The course. It is created if it is new.")],
    audience: Annotated[Audience | None, typer.Option(help=_AUDIENCE_HELP)] = None,
    release: Annotated[
        str | None, typer.Option(help="When students get it, in the course's time zone: '2027-03-14 09:00', or now.")
    ] = None,
    show_hidden: Annotated[bool | None, typer.Option(help=_HIDDEN_HELP)] = None,
    author: Annotated[str | None, typer.Option(help="Who wrote it, for search filters.")] = None,
    category: Annotated[str | None, typer.Option(help="A label for search filters; its folder by default.")] = None,
    date: Annotated[str | None, typer.Option(help="When it was written, if not now.")] = None,
    as_json: Json = False,
) -> None:
    """Add documents to a course. A file with the name of an earlier one replaces it."""
    from deskmate.courses.catalog import check_course_name
    from deskmate.documents.files import named_files
    from deskmate.documents.library import Labels
    from deskmate.plugins.loading import warn_of_failures
    from deskmate.services.documents import Documents, RejectedFile
    from deskmate.text.times import moment_in

    check_course_name(course)
    author, category = (text and " ".join(printable(text).split()) for text in (author, category))
    warn_of_failures()
    added: list[Added] = []
    async with open_app() as (app, operator):
        rules = await rules_named(app, course)
        release_at, dated_at = (moment_in(text, rules.zone) if text is not None else None for text in (release, date))
        labels = Labels(audience, release_at, show_hidden, author, category, dated_at)
        found = named_files(paths, rules.zone)
        for file in found.skipped:
            print(f"{printable(file.origin)}: skipped, since its format is not supported", file=sys.stderr)
        async for result in Documents(app.pool, app.library, operator, course).add_files(found.files, labels):
            if isinstance(result, RejectedFile):
                print(f"deskmate: {printable(result.file.origin)} was not added: {result.cause}.", file=sys.stderr)
            else:
                added.append(result)
                print(_report(result, course, rules), file=sys.stderr if as_json else sys.stdout, flush=True)
        if added:
            await app.reindexer.update_indexes(await default_course(app, course))
    if as_json:
        print_json([asdict(result) for result in added])
    if len(added) < len(found.files):
        raise typer.Exit(1)


def _report(added: "Added", course: str, rules: "Rules") -> str:
    from deskmate.services.document_reports import release_period, remarks

    summary = f"{added.status}, {added.passages} passage{'s' * (added.passages != 1)}, for {added.audience}"
    lines = [f"{added.document}: {summary}{release_period(added, rules)}", *remarks(added)]
    named = shlex.join([added.document, "--course", course])
    if added.open_copies:
        lines.append(f"To hide them all: deskmate hide {named} --with-copies")
    if added.held_back:
        lines.append(f"To show it to students, add it alone with --audience students, or run: deskmate publish {named}")
    if added.staff_only and added.audience is Audience.STUDENTS:
        lines.append(f"Staff-only: its {', '.join(added.staff_only)}. To show them, add it with --show-hidden.")
    return "\n  ".join(lines)
