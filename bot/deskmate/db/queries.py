"""Loads a package's named queries from the .sql files in its folder sql/.

aiosql makes each query a function, which is awaited as `sql.staff_of(connection, course_id=7)`. The mark after its
name says what it returns: none for a list of rows, ^ for one row or None, $ for one value or None, ! for the number
of rows changed. *! runs it once for each of a list of dictionaries, and # marks a script without parameters.

A file is first rendered by Jinja, without any data, so that queries can share a macro such as the rule on who may read
what. Values only ever reach a query as bound parameters.
"""

from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any

import aiosql
import jinja2
from aiosql.adapters.apyformat import AsyncPyFormatAdapter
from psycopg import AsyncConnection
from psycopg.rows import scalar_row

_templates = jinja2.Environment(loader=jinja2.PackageLoader("deskmate", "."), undefined=jinja2.StrictUndefined)


class _Adapter(AsyncPyFormatAdapter):
    """aiosql's own adapter expects rows as tuples, and streams them. Ours are dictionaries, in a list."""

    is_aio_driver = False  # So that aiosql hands back our coroutines as they are.

    async def select(self, connection: AsyncConnection, name: str, query: str, parameters: Any, *_: Any) -> Any:  # type: ignore[override]
        return await (await connection.execute(query, parameters)).fetchall()

    async def select_value(self, connection: AsyncConnection, name: str, query: str, parameters: Any) -> Any:
        return await (await connection.cursor(row_factory=scalar_row).execute(query, parameters)).fetchone()


def queries_in(package: str) -> Callable[[str], Any]:
    """The `__getattr__` of a package's sql/__init__.py. The files are read on first use."""
    return lambda name: getattr(load_queries(package), name)


@cache
def load_queries(package: str) -> Any:
    folder = package.removeprefix("deskmate.").replace(".", "/")
    names = sorted(file.name for file in files(package).iterdir() if file.name.endswith(".sql"))
    text = "\n".join(_templates.get_template(f"{folder}/{name}").render() for name in names)
    return aiosql.from_str(text, _Adapter, mandatory_parameters=False)
