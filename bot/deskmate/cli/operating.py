"""up."""

import logging
from typing import TYPE_CHECKING

import typer

from deskmate.cli.common import run

if TYPE_CHECKING:
    from deskmate.app import App

commands = typer.Typer()


@commands.command()
def up() -> None:
    """Run the console, and the bot on every chat platform that has tokens."""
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
