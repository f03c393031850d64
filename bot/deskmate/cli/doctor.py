"""doctor."""

import typer

from deskmate.cli.common import Json, print_json

commands = typer.Typer()


@commands.command()
def doctor(as_json: Json = False) -> None:
    """Check the database, models, processor, GPU, tokens, disk and plugins, and name each fix."""
    import asyncio

    from deskmate.cli.health_checks import check_all
    from deskmate.settings import load_settings

    findings = asyncio.run(check_all(load_settings()))
    if as_json:
        print_json([vars(finding) for finding in findings])
    else:
        for finding in findings:
            print(f"{'ok' if finding.ok else 'FIX':4}{finding.check:11}{finding.detail}")
    raise typer.Exit(0 if all(finding.ok for finding in findings) else 1)
