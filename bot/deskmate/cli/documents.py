"""docs, remove, search and reindex."""

from dataclasses import asdict
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from deskmate.cli.common import AnyCourse, Course, Json, course_id, local_time, moment, print_json, print_table, run
from deskmate.messages import Audience

if TYPE_CHECKING:
    from deskmate.app import App
    from deskmate.knowledge.library import Document

commands = typer.Typer()


@commands.command()
def docs(course: AnyCourse = None, as_json: Json = False) -> None:
    """List documents."""

    async def listed(app: "App") -> None:
        documents = await app.library.documents(None if course is None else await course_id(app, course))
        if as_json:
            print_json([asdict(document) for document in documents])
        elif documents:
            rows: list[list[object]] = [
                [d.course, d.document, d.audience, d.passages, f"{d.added_at.astimezone():%Y-%m-%d %H:%M}", _notes(d)]
                for d in documents
            ]
            print_table(["course", "document", "audience", "passages", "added", "notes"], rows)
        else:
            print("No documents yet. Add some with `deskmate add FILE --course NAME`.")

    run(listed)


def _notes(document: "Document") -> str:
    release = document.release_at
    notes = [
        release and release > datetime.now(UTC) and f"released {local_time(release)}",
        document.staff_only and f"staff only: {', '.join(document.staff_only)}",
        document.author and f"by {document.author}",
        document.category and f"in {document.category}",
        document.language not in ("english", "simple") and document.language.title(),
    ]
    return "; ".join(str(note) for note in notes if note)


@commands.command()
def remove(
    names: Annotated[list[str], typer.Argument(help="Names, as `deskmate docs` shows them.")],
    course: Course = None,
    as_json: Json = False,
) -> None:
    """Delete documents, with all their versions."""

    async def removed(app: "App") -> None:
        await app.library.remove(chosen := await course_id(app, course), names)
        await app.upkeep.tend_indexes(chosen)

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
    limit: Annotated[int, typer.Option(min=1, max=40, help="How many passages.")] = 5,
    author: Annotated[str | None, typer.Option(help="Only documents whose author's name holds this.")] = None,
    category: Annotated[str | None, typer.Option(help="Only documents of this category.")] = None,
    since: Annotated[str | None, typer.Option(help="Only documents of this date or later: 2027-03-14.")] = None,
    before: Annotated[str | None, typer.Option(help="Only documents of an earlier date than this.")] = None,
    as_json: Json = False,
) -> None:
    """Show the passages that best match a question."""
    from deskmate.adapters.terminal import show_source, source_json
    from deskmate.conversation.follow_up import gist
    from deskmate.conversation.records import check_question
    from deskmate.knowledge.scope import Scope
    from deskmate.text import printable

    check_question(text)
    start, end = (moment(date) if date else None for date in (since, before))

    async def found(app: "App") -> None:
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
    """Apply a changed embedder, metric or index kind now. `deskmate up` does so by itself, in the background."""

    async def tended(app: "App") -> None:
        chosen = None if course is None else await course_id(app, course)
        await app.upkeep.re_embed(chosen)
        await app.upkeep.tend_indexes(chosen)

    run(tended)
    print("The indexes match the settings.")
