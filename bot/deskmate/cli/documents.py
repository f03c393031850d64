"""docs, remove, search and reindex."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from deskmate.cli.common import AnyCourse, Course, Json, course_id, print_json, print_table, rules_named, run
from deskmate.messages import Audience

if TYPE_CHECKING:
    from deskmate.app import App
    from deskmate.courses.rules import Rules
    from deskmate.documents.records import StoredDocument
    from deskmate.services.documents import Documents

commands = typer.Typer()
Names = Annotated[list[str], typer.Argument(help="Names, as `deskmate docs` shows them.")]


@commands.command()
def docs(course: AnyCourse = None, as_json: Json = False) -> None:
    """List documents."""

    async def listed(app: "App") -> None:
        documents = await app.library.documents(None if course is None else await course_id(app, course))
        if as_json:
            print_json([asdict(document) for document in documents])
        elif documents:
            rules = {name: await rules_named(app, name) for name in {document.course for document in documents}}
            rows = [_row(document, rules[document.course]) for document in documents]
            print_table(["course", "document", "audience", "passages", "added", "notes"], rows)
        else:
            print("No documents yet. Add some with `deskmate add FILE --course NAME`.")

    run(listed)


def _row(document: "StoredDocument", rules: "Rules") -> list[object]:
    from deskmate.services.document_reports import release_period

    notes = [
        (when := release_period(document, rules)) and f"released{when}",
        document.hold and f"held: {document.hold}",
        document.staff_only and f"staff only: {', '.join(document.staff_only)}",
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

    await course_id(app, course)  # It refuses a name that no course has.
    return Documents(app.pool, app.library, OPERATOR, (await rules_named(app, course)).name)


@commands.command()
def publish(names: Names, course: Course = None) -> None:
    """Show documents to students, even held ones. A release time still applies."""
    from deskmate.services.document_reports import visibility

    async def published(app: "App") -> None:
        for document in await (await _documents(app, course)).publish(names):
            print(f"{document.document} {visibility(document, await rules_named(app, course))}")

    run(published)


@commands.command()
def hide(
    names: Names,
    course: Course = None,
    with_copies: Annotated[bool, typer.Option("--with-copies", help="Also hide copies in other files.")] = False,
) -> None:
    """Make documents staff-only."""
    from deskmate.services.document_reports import copies_warning

    async def hidden(app: "App") -> list[str]:
        return await (await _documents(app, course)).hide(names, with_copies=with_copies)

    copies = run(hidden)
    print(f"Staff-only now: {', '.join(names + copies * with_copies)}.")
    if copies and not with_copies:
        print(copies_warning(copies), "To hide them all, run this again with --with-copies.")


@commands.command()
def remove(names: Names, course: Course = None, as_json: Json = False) -> None:
    """Delete documents, with all their versions."""
    from deskmate.services.document_reports import copies_warning

    async def removed(app: "App") -> list[str]:
        chosen = await course_id(app, course)
        copies = await (await _documents(app, course)).remove(names)
        await app.reindexer.update_indexes(chosen)
        return copies

    copies = run(removed)
    if as_json:
        print_json({"removed": names})
    else:
        print(f"Removed {', '.join(names)}. {copies_warning(copies)}".strip())


@commands.command()
def search(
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
    from deskmate.answering.follow_up import gist
    from deskmate.answering.records import check_question
    from deskmate.cli.terminal import show_source
    from deskmate.courses.times import moment_in
    from deskmate.documents.scope import Scope
    from deskmate.messages import source_json
    from deskmate.text import printable

    check_question(text)

    async def found(app: "App") -> None:
        zone = (await rules_named(app, course)).zone
        start, end = (moment_in(date, zone) if date else None for date in (since, before))
        scope = Scope(await course_id(app, course), audience, author, category, start, end)
        hits = (await app.search.find(scope, gist(printable(text)))).listing()[:limit]
        if as_json:
            print_json([{**source_json(source), "score": round(score, 3)} for source, score in hits])
        elif not hits:
            matching = " that matches these filters" if author or category or since or before else ""
            print(f"There is no document for {audience} to search{matching}.")
        else:
            for rank, (source, _) in enumerate(hits, 1):
                print(f"{rank}.")
                show_source(source)

    run(found)


@commands.command()
def reindex(course: AnyCourse = None) -> None:
    """Apply a changed embedder, metric or index now. `deskmate up` does this in the background."""

    async def tended(app: "App") -> None:
        chosen = None if course is None else await course_id(app, course)
        await app.reindexer.re_embed(chosen)
        await app.reindexer.update_indexes(chosen)

    run(tended)
    print("The indexes match the settings.")
