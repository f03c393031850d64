"""The command up, which runs the bot."""

import json
import logging
from datetime import UTC, datetime
from typing import Annotated

import typer

from deskmate.cli.common import (
    Commands,
    open_app,
)
from deskmate.messages import Role

commands = Commands()


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat()
        return json.dumps(
            {"time": time, "level": record.levelname.lower(), "logger": record.name, "message": record.getMessage()}
        )


@commands.command()
async def up(
    role: Annotated[list[Role] | None, typer.Option(help="Run only this part. May be repeated.")] = None,
) -> None:
    """Run the console, and the bot on every chat platform that has tokens."""
    import asyncio
    from contextlib import suppress

    from deskmate.serving import check_tokens, serve
    from deskmate.settings import load_settings

    check_tokens(settings := load_settings())
    handler = logging.StreamHandler()
    handler.setFormatter(
        _JsonFormatter() if settings.log_format == "json" else logging.Formatter("%(asctime)s %(message)s")
    )
    logging.basicConfig(handlers=[handler], level=logging.ERROR, force=True)
    async with open_app() as (app, _):
        with suppress(asyncio.CancelledError):
            await serve(app, frozenset(role or Role))
