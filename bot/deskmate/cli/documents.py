"""add, docs, remove and search."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from deskmate.cli.common import AnyCourse, Course, Json, course_id, print_json, print_table, run
from deskmate.errors import DeskmateError
from deskmate.messages import Audience

if TYPE_CHECKING:
    from deskmate.app import App
    from deskmate.knowledge.library import Added

commands = typer.Typer()
_AUDIENCE_HELP = "Who may be shown it. By default students, unless it looks like solutions or was staff-only before."


@commands.command()
def add(
    paths: Annotated[list[Path], typer.Argument(help="PDF, DOCX, Markdown or text files, or folders of them.")],
    course: Annotated[str, typer.Option(help="The course. It is created if it is new.")],
    audience: Annotated[Audience | None, typer.Option(help=_AUDIENCE_HELP)] = None,
    as_json: Json = False,
) -> None:
    """Add documents to a course. A file with the name of an earlier one replaces it."""
    from deskmate.courses.catalog import check_course_name
    from deskmate.knowledge.files import named_files
    from deskmate.knowledge.formats import check_readable
    from deskmate.plugin_host import warn_of_failures

    check_course_name(course)
    warn_of_failures()
    files = named_files(paths)

    async def add_all(app: "App") -> list["Added"]:
        results = []
        for name, path in files.items():
            try:
                check_readable(name, path.stat().st_size)
                folder = path.absolute().parents[name.count("/")].name
                results.append(await app.library.add(course, name, path.read_bytes(), audience, folder))
            except (DeskmateError, OSError) as error:
                cause = error.strerror if isinstance(error, OSError) else str(error).rstrip(".")
                print(f"deskmate: {path} was not added: {cause}.", file=sys.stderr)
            else:
                print(_report(results[-1]), file=sys.stderr if as_json else sys.stdout, flush=True)
        return results

    added = run(add_all)
    if as_json:
        print_json([asdict(result) for result in added])
    if len(added) < len(files):
        raise typer.Exit(1)


def _report(added: "Added") -> str:
    lines = [
        f"{added.document}: {added.status}, {added.passages} passage{'s' * (added.passages != 1)}, for {added.audience}"
    ]
    if added.held_back:
        lines.append("  It looks like solutions or grades. To show it to students, add it with --audience students.")
    if added.without_text:
        lines.append(f"  No text was found on {', '.join(added.without_text)}. If that is a scan, run OCR on it.")
    return "\n".join(lines)


@commands.command()
def docs(course: AnyCourse = None, as_json: Json = False) -> None:
    """List documents."""

    async def listed(app: "App") -> None:
        documents = await app.library.documents(None if course is None else await course_id(app, course))
        if as_json:
            print_json([asdict(document) for document in documents])
        elif documents:
            rows: list[list[object]] = [
                [d.course, d.document, d.audience, d.passages, f"{d.added_at.astimezone():%Y-%m-%d %H:%M}"]
                for d in documents
            ]
            print_table(["course", "document", "audience", "passages", "added"], rows)
        else:
            print("No documents yet. Add some with `deskmate add FILE --course NAME`.")

    run(listed)


@commands.command()
def remove(
    names: Annotated[list[str], typer.Argument(help="Names, as `deskmate docs` shows them.")],
    course: Course = None,
    as_json: Json = False,
) -> None:
    """Delete documents, with all their versions."""

    async def removed(app: "App") -> None:
        await app.library.remove(await course_id(app, course), names)

    run(removed)
    if as_json:
        print_json({"removed": names})
    else:
        print(f"Removed {', '.join(names)}.")


@commands.command()
def search(
    text: str,
    course: Course = None,
    audience: Annotated[Audience, typer.Option(help="Search as this audience.")] = Audience.STUDENTS,
    limit: Annotated[int, typer.Option(min=1, max=10, help="How many passages.")] = 5,
    as_json: Json = False,
) -> None:
    """Show the passages that best match a question."""
    from deskmate.adapters.terminal import show_source, source_json
    from deskmate.conversation.follow_up import gist
    from deskmate.conversation.records import check_question
    from deskmate.text import printable

    check_question(text)

    async def found(app: "App") -> None:
        hits = (await app.search.find(await course_id(app, course), audience, gist(printable(text))))[:limit]
        if as_json:
            print_json([{**source_json(hit.source), "score": round(hit.score, 3)} for hit in hits])
        elif not hits:
            print(f"There is no document for {audience} to search.")
        else:
            for rank, hit in enumerate(hits, 1):
                print(f"{rank}.")
                show_source(hit.source)

    run(found)
