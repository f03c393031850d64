"""The command doctor. Its checks are in health_checks.py."""

import typer

from deskmate.cli.common import (
    Commands,
    Json,
)
from deskmate.cli.output import print_result, table_of

commands = Commands()


@commands.command()
async def doctor(as_json: Json = False) -> None:
    """Check the database, models, processor, GPU, tokens, disk and plugins, and name each fix."""
    from deskmate.cli.health_checks import check_all
    from deskmate.settings import load_settings

    findings = await check_all(load_settings())
    rows = [["ok" if one.ok else "FIX", one.check, one.detail] for one in findings]
    print_result(as_json, [vars(finding) for finding in findings], table_of(["", "", ""], rows))
    raise typer.Exit(0 if all(finding.ok for finding in findings) else 1)
