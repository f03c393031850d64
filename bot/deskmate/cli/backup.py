"""The commands backup, restore and copy."""

from pathlib import Path
from typing import Annotated

import typer

from deskmate.cli.common import (
    Commands,
    Course,
    Json,
    open_app,
    open_course,
)
from deskmate.cli.output import print_result

commands = Commands()


@commands.command()
async def backup(file: Path, as_json: Json = False) -> None:
    """Write the database, the original files and the trained models to one file. The bot may be running."""
    from deskmate.services.backups import back_up

    async with open_app() as (app, operator):
        await back_up(app, operator, file)
    size = file.stat().st_size
    text = f"Wrote {file}, of {size / 1e6:.1f} MB. It holds what students wrote, so keep it private."
    print_result(as_json, {"file": str(file), "bytes": size}, text)


@commands.command()
async def restore(
    file: Path,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace existing data, after backing it up.")] = False,
    as_json: Json = False,
) -> None:
    """Restore a backup into the configured database."""
    from deskmate.services.backups import restore_backup

    async with open_app() as (app, operator):
        erased, copy = await restore_backup(app, operator, file, overwrite=overwrite)
    async with open_app() as (app, _):  # New connections are needed, because the old ones remember the old tables.
        await app.reindexer.update_indexes()
    text = f"Restored {file}."
    if erased:
        text += f" People erased since, and so left out: {erased}. Any model that learnt from them is withdrawn."
    if copy:
        text += f" What was here is in {copy}."
    print_result(as_json, {"erased_again": erased, "overwritten": copy and str(copy)}, text)


@commands.command()
async def copy(name: Annotated[str, typer.Argument(help="The new course's name.")], course: Course = None) -> None:
    """Copy a course for its next term, without its students or dates."""
    from deskmate.services.courses import copy_for_next_term

    async with open_course(course) as (app, operator, course_id):
        async for added in copy_for_next_term(app, operator, course_id, name):
            print(f"{added.document}: for {added.audience}", flush=True)
    print("What has a date or a release time is staff-only. Add its new version with --audience students.")
