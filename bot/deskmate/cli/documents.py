"""The commands docs, publish, hide, no-training, remove, search and reindex."""

import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from deskmate.cli.common import (
    AnyCourse,
    Commands,
    Course,
    Json,
    course_filter,
    default_course,
    open_app,
    rules_named,
)
from deskmate.cli.output import print_json, print_result, table_of
from deskmate.messages import Audience, source_json

if TYPE_CHECKING:
    from deskmate.app import App
    from deskmate.courses.rules import Rules
    from deskmate.documents.records import StoredDocument
    from deskmate.services.documents import Documents

commands = Commands()
Names = Annotated[list[str], typer.Argument(help="Names, as `deskmate docs` shows them.")]
PartName = Annotated[str | None, typer.Option(help='Only one kind of held-back part, such as "speaker notes".')]


@commands.command()
async def docs(course: AnyCourse = None, as_json: Json = False) -> None:
    """List documents."""
    async with open_app() as (app, _):
        documents = await app.library.documents(await course_filter(app, course))
        rules = {name: await rules_named(app, name) for name in {document.course for document in documents}}
    rows = [_row(document, rules[document.course]) for document in documents]
    table = table_of(["course", "document", "audience", "passages", "added", "notes"], rows)
    text = table if documents else "No documents yet. Add some with `deskmate add FILE --course NAME`."
    print_result(as_json, [asdict(document) for document in documents], text)


def _row(document: "StoredDocument", rules: "Rules") -> list[object]:
    from deskmate.services.document_reports import release_period

    notes = [
        (when := release_period(document, rules)) and f"released{when}",
        document.hold and f"held: {document.hold}",
        document.staff_only and f"staff only: {', '.join(document.staff_only)}",
        not document.is_for_training and "not for training",
        document.author and f"by {document.author}",
        document.category and f"in {document.category}",
        document.language not in ("english", "simple") and document.language.title(),
    ]
    added = f"{document.added_at.astimezone(rules.zone):%Y-%m-%d %H:%M}"
    listed = "; ".join(str(note) for note in notes if note)
    return [document.course, document.document, document.audience, document.passages, added, listed]


async def _documents(app: "App", course: str | None) -> "Documents":
    from deskmate.services.actor import OPERATOR
    from deskmate.services.documents import Documents

    await default_course(app, course)  # This raises an error if no course has that name.
    return Documents(app.pool, app.library, OPERATOR, (await rules_named(app, course)).name)


async def _show_part(course: str | None, names: list[str], part: str, *, is_shown: bool) -> None:
    async with open_app() as (app, _):
        for name in names:
            print(await (await _documents(app, course)).show_part(name, part, is_shown))


@commands.command()
async def publish(names: Names, course: Course = None, part: PartName = None) -> None:
    """Show documents to students, even held ones. A release time still applies."""
    from deskmate.services.document_reports import visibility

    if part:
        return await _show_part(course, names, part, is_shown=True)
    async with open_app() as (app, _):
        for document in await (await _documents(app, course)).publish(names):
            print(f"{document.document} {visibility(document, await rules_named(app, course))}")


@commands.command()
async def hide(
    names: Names,
    course: Course = None,
    with_copies: Annotated[bool, typer.Option("--with-copies", help="Also hide copies in other files.")] = False,
    part: PartName = None,
) -> None:
    """Make documents staff-only."""
    from deskmate.services.document_reports import copies_warning

    if part:
        return await _show_part(course, names, part, is_shown=False)
    async with open_app() as (app, _):
        copies = await (await _documents(app, course)).hide(names, with_copies=with_copies)
    print(f"Staff-only now: {', '.join(names + copies * with_copies)}.")
    if copies and not with_copies:
        print(copies_warning(copies), "To hide them all, run this again with --with-copies.")


@commands.command("no-training")
async def no_training(
    names: Names,
    course: Course = None,
    undo: Annotated[bool, typer.Option("--undo", help="Allow training on them again.")] = False,
) -> None:
    """Keep documents' text out of training, as for a publisher's textbook. Answers still quote them."""
    async with open_app() as (app, _):
        print(await (await _documents(app, course)).set_for_training(names, is_for_training=undo))


@commands.command()
async def remove(names: Names, course: Course = None, as_json: Json = False) -> None:
    """Delete documents, with all their versions."""
    from deskmate.services.document_reports import copies_warning

    async with open_app() as (app, _):
        course_id = await default_course(app, course)
        copies = await (await _documents(app, course)).remove(names)
        await app.reindexer.update_indexes(course_id)
    print_result(as_json, {"removed": names}, f"Removed {', '.join(names)}. {copies_warning(copies)}".strip())


@commands.command()
async def search(
    text: str,
    course: Course = None,
    audience: Annotated[Audience, typer.Option(help="Search what this audience may see.")] = Audience.STUDENTS,
    limit: Annotated[int, typer.Option(min=1, max=40, help="How many passages to show.")] = 5,
    author: Annotated[str | None, typer.Option(help="Only documents whose author contains this text.")] = None,
    category: Annotated[str | None, typer.Option(help="Only documents of this category.")] = None,
    since: Annotated[str | None, typer.Option(help="Only documents of this date or later: 2027-03-14.")] = None,
    before: Annotated[str | None, typer.Option(help="Only documents from before this date.")] = None,
    as_json: Json = False,
) -> None:
    """Show the passages that best match a question."""
    from deskmate.cli.terminal import show_source
    from deskmate.documents.scope import Scope
    from deskmate.services.previews import search_documents
    from deskmate.text.times import moment_in

    async with open_app() as (app, operator):
        zone = (await rules_named(app, course)).zone
        start, end = (moment_in(date, zone) if date else None for date in (since, before))
        scope = Scope(await default_course(app, course), audience, author, category, start, end)
        hits = (await search_documents(app, operator, scope, text))[:limit]
    if as_json:
        print_json([{**source_json(source), "score": round(score, 3)} for source, score in hits])
    elif not hits:
        matching = " that matches these filters" if author or category or since or before else ""
        print(f"There is no document for {audience} to search{matching}.")
    else:
        for rank, (source, _) in enumerate(hits, 1):
            print(f"{rank}.")
            show_source(source)


@commands.command()
async def reindex(course: AnyCourse = None) -> None:
    """Apply new readers or a changed embedder, metric or index now. `deskmate up` does this in the background."""
    from deskmate.services import reindexing

    async with open_app() as (app, _):
        async for result in reindexing.reindex(app, await course_filter(app, course)):
            print(result, file=sys.stderr if result.failure else sys.stdout, flush=True)
    print("The indexes match the settings.")
