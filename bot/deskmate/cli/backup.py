"""backup, restore and copy."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from deskmate.cli.common import Course, Json, existing_course, print_json, run

if TYPE_CHECKING:
    from deskmate.app import App
    from deskmate.db.backup import Backup

commands = typer.Typer()


@commands.command()
def backup(file: Path, as_json: Json = False) -> None:
    """Write the database, the original files and the trained models to one file. The bot may be running."""
    from deskmate.db.backup import write_backup
    from deskmate.db.pool import plain_connection

    async def write(app: "App") -> None:
        async with plain_connection(app.pool) as connection, connection.transaction():
            await connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            await write_backup(connection, app.settings, file.absolute())

    run(write)
    if as_json:
        print_json({"file": str(file), "bytes": file.stat().st_size})
    else:
        print(f"Wrote {file}, of {file.stat().st_size / 1e6:.1f} MB. It holds what students wrote, so keep it private.")


@commands.command()
def restore(
    file: Path,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace existing data, after backing it up.")] = False,
    as_json: Json = False,
) -> None:
    """Restore a backup into the configured database."""
    from psycopg.rows import dict_row, tuple_row

    from deskmate.courses.erased import erased_since, known_erasures
    from deskmate.db import restore
    from deskmate.db.pool import plain_connection
    from deskmate.services.erasure import erase_person

    erased = []

    async def restored(app: "App") -> Path | None:
        async with app.pool.connection() as pooled:
            erasures = await known_erasures(pooled, app.settings.home)
        async with plain_connection(app.pool) as connection:

            async def erase_again(backup: "Backup") -> None:
                own: Any = connection
                own.row_factory = dict_row
                erased.extend(await erased_since(own, erasures, backup.at))
                for person in erased:
                    await erase_person(app, own, person)
                own.row_factory = tuple_row

            return await restore.restore(connection, app.settings, file, erase_again, overwrite=overwrite)

    copy = run(restored)
    run(lambda app: app.reindexer.update_indexes())  # With new connections, since the old ones know the old tables.
    if as_json:
        print_json({"erased_again": len(erased), "overwritten": copy and str(copy)})
    else:
        print(
            f"Restored {file}."
            + f" People erased since, and so left out: {len(erased)}." * bool(erased)
            + " Any model that learnt from them is withdrawn." * bool(erased)
            + f" What was here is in {copy}." * bool(copy)
        )


@commands.command()
def copy(name: Annotated[str, typer.Argument(help="The new course's name.")], course: Course = None) -> None:
    """Copy a course for its next term, without its students or dates."""
    from deskmate.documents.next_term import copy_course

    async def copied(app: "App") -> None:
        async for added in copy_course(app.pool, app.library, await existing_course(app, course), name):
            print(f"{added.document}: for {added.audience}", flush=True)

    run(copied)
    print("What has a date or a release time is staff-only. Add its new version with --audience students.")
