"""up and plugins."""

import logging
from typing import TYPE_CHECKING, Any

import typer

from deskmate.cli.common import Json, print_json, print_table, run

if TYPE_CHECKING:
    from deskmate.app import App

commands = typer.Typer()


@commands.command()
def up() -> None:
    """Run the bot on every chat platform that has tokens."""
    import asyncio
    from contextlib import suppress

    from deskmate.serving import check_tokens, serve
    from deskmate.settings import load_settings

    check_tokens(load_settings())
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.ERROR, force=True)

    async def until_stopped(app: "App") -> None:
        with suppress(asyncio.CancelledError):
            await serve(app)

    run(until_stopped)


@commands.command()
def plugins(as_json: Json = False) -> None:
    """List installed plugins, and why any is off."""
    from deskmate.plugin_host import installed_plugins

    found: list[dict[str, Any]] = [
        {
            "name": plugin.name,
            "reads": [suffix for reader in plugin.readers for suffix in reader.suffixes],
            "indexes": [kind.name for kind in plugin.indexes],
            "error": plugin.error,
        }
        for plugin in installed_plugins()
    ]
    if as_json:
        print_json(found)
        return
    rows: list[list[object]] = [
        [
            row["name"],
            " ".join(row["reads"]),
            " ".join(row["indexes"]),
            f"off: {row['error']}" if row["error"] else "on",
        ]
        for row in found
    ]
    print_table(["plugin", "reads", "indexes", "state"], rows)
