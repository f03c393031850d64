"""up."""

import json
import logging
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from deskmate.cli.common import run
from deskmate.messages import Role

if TYPE_CHECKING:
    from deskmate.app import App

commands = typer.Typer()


class _AsJson(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat()
        return json.dumps(
            {"time": time, "level": record.levelname.lower(), "logger": record.name, "message": record.getMessage()}
        )


@commands.command()
def up(role: Annotated[list[Role] | None, typer.Option(help="Run only this part. May be repeated.")] = None) -> None:
    """Run the console, and the bot on every chat platform that has tokens."""
    import asyncio
    from contextlib import suppress

    from deskmate.serving import check_tokens, serve
    from deskmate.settings import load_settings

    check_tokens(settings := load_settings())
    handler = logging.StreamHandler()
    handler.setFormatter(_AsJson() if settings.log_format == "json" else logging.Formatter("%(asctime)s %(message)s"))
    logging.basicConfig(handlers=[handler], level=logging.ERROR, force=True)

    async def until_stopped(app: "App") -> None:
        with suppress(asyncio.CancelledError):
            await serve(app, frozenset(role or Role))

    run(until_stopped)
