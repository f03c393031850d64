"""The `deskmate` command. Each command parses its options, calls a service and prints the result.

A command imports what it needs inside its function, because importing the App takes seconds and --help should not.
"""

import atexit
import gc
import io
import logging
import os
import sys
from importlib import import_module

import typer

from deskmate.errors import DeskmateError

cli = typer.Typer(
    help="A course assistant that answers from your documents and shows the page.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
_MODULES = """
    add documents conflicts ask evaluate feedback answers gaps train models connect staff up backup credentials
    plugins doctor
"""
for module in _MODULES.split():  # In the order of --help.
    cli.add_typer(import_module(f"deskmate.cli.{module}").commands)


def main() -> None:
    # Imports make many objects and no garbage. Looking for it, as they load and again at exit, slows each command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # sudo keeps the caller's working folder, which may be closed to the new user. Child processes could not enter it.
    if not os.access(".", os.X_OK):
        os.chdir("/")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A terminal that lacks a document's characters still gets the rest.
    logging.basicConfig(format="%(message)s", level=logging.ERROR)
    logging.getLogger("deskmate").setLevel(logging.INFO)
    # Its tracebacks can quote students' text; the workers report failures themselves.
    logging.getLogger("procrastinate").setLevel(logging.CRITICAL)
    try:
        cli(prog_name="deskmate")
    except DeskmateError as error:
        sys.exit(f"deskmate: {error}")
