"""add, and its report."""

import sys
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from deskmate.cli.common import Json, course_id, local_time, moment, print_json, run
from deskmate.errors import DeskmateError
from deskmate.messages import Audience
from deskmate.text import printable

if TYPE_CHECKING:
    from deskmate.app import App
    from deskmate.knowledge.library import Added

commands = typer.Typer()
_AUDIENCE_HELP = "Who may be shown it. By default students, unless it looks like solutions or was staff-only before."
_HIDDEN_HELP = "Show students its speaker notes, solution cells, hidden sheets and unpublished rows too."


@commands.command()
def add(
    paths: Annotated[list[Path], typer.Argument(help="Documents, or folders or zips of them.")],
    course: Annotated[str, typer.Option(help="The course. It is created if it is new.")],
    audience: Annotated[Audience | None, typer.Option(help=_AUDIENCE_HELP)] = None,
    release: Annotated[
        str | None, typer.Option(help="Keep it from students until: '2027-03-14 09:00', or now.")
    ] = None,
    show_hidden: Annotated[bool | None, typer.Option(help=_HIDDEN_HELP)] = None,
    author: Annotated[str | None, typer.Option(help="Who wrote it, for search filters.")] = None,
    category: Annotated[str | None, typer.Option(help="For search filters. By default its folder.")] = None,
    date: Annotated[str | None, typer.Option(help="When it was written, if not now. The newer text leads.")] = None,
    as_json: Json = False,
) -> None:
    """Add documents to a course. A file with the name of an earlier one replaces it."""
    from deskmate.courses.catalog import check_course_name
    from deskmate.knowledge.files import named_files
    from deskmate.knowledge.library import Labels, Upload
    from deskmate.plugin_host import warn_of_failures

    check_course_name(course)
    release_at, dated_at = (moment(text) if text is not None else None for text in (release, date))
    author, category = (text and " ".join(printable(text).split()) for text in (author, category))
    labels = Labels(audience, release_at, show_hidden, author, category, dated_at)
    warn_of_failures()
    files = named_files(paths)
    now = datetime.now(UTC)
    added: list[Added] = []

    async def add_all(app: "App") -> None:
        for file in files:
            try:
                added.append(await app.library.add(course, Upload(file.name, file.read(), file.folder, now), labels))
            except (DeskmateError, OSError) as error:
                cause = error.strerror if isinstance(error, OSError) else str(error).rstrip(".")
                print(f"deskmate: {printable(file.origin)} was not added: {cause}.", file=sys.stderr)
            else:
                print(_report(added[-1]), file=sys.stderr if as_json else sys.stdout, flush=True)
        if added:
            await app.upkeep.tend_indexes(await course_id(app, course))

    run(add_all)
    if as_json:
        print_json([asdict(result) for result in added])
    if len(added) < len(files):
        raise typer.Exit(1)


def _report(added: "Added") -> str:
    summary = f"{added.status}, {added.passages} passage{'s' * (added.passages != 1)}, for {added.audience}"
    if added.audience is Audience.STUDENTS and added.release_at and added.release_at > datetime.now(UTC):
        summary += f" from {local_time(added.release_at)}"
    lines = [f"{added.document}: {summary}"]
    if added.copy_of:
        lines.append(f"It is a copy of {added.copy_of}. What they share is embedded once and shown once.")
    if added.held_back:
        cause = "It is kept staff-only" if added.copy_of else "It looks like solutions or grades"
        lines.append(f"{cause}. To show it to students, add it with --audience students.")
    if added.staff_only and added.audience is Audience.STUDENTS:
        lines.append(f"Staff-only: its {', '.join(added.staff_only)}. To show them, add it with --show-hidden.")
    if added.without_text:
        lines.append(f"No text could be read from {', '.join(added.without_text)}.")
    return "\n  ".join(lines)
