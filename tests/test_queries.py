"""mypy cannot see into .sql files, so these check every named query against the schema and against its callers."""

import ast
import re
from pathlib import Path

import deskmate
from deskmate.db.pool import open_pool
from deskmate.db.queries import load_queries
from deskmate.settings import Settings

SOURCE = Path(deskmate.__file__).parent
PACKAGES = sorted(folder.parent.name for folder in SOURCE.glob("*/sql"))
PARAMETER = re.compile(r"%\((\w+)\)s")


def queries_of(package):
    loaded = load_queries(f"deskmate.{package}.sql")
    return {name: getattr(loaded, name).sql for name in loaded.available_queries if not name.endswith("_cursor")}


def is_query(node):
    return isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id == "sql"


async def test_every_query_fits_the_schema(tmp_path, database_url):
    async with open_pool(Settings(home=tmp_path, database_url=database_url)) as pool, pool.connection() as connection:
        await connection.set_autocommit(True)
        faults = {}
        for package in PACKAGES:
            statements = [(name, part) for name, text in queries_of(package).items() for part in text.split(";\n")]
            for name, query in statements:
                result = connection.pgconn.prepare(b"", PARAMETER.sub("NULL", query).replace("%%", "%").encode())
                # A parameter's type is not known here, so only wrong syntax, tables and columns count.
                if result.error_field(ord("C")) in (b"42601", b"42P01", b"42703", b"42702"):
                    faults[f"{package}.{name}"] = result.get_error_message()
    assert not faults


def test_every_query_is_called_with_its_parameters():
    faults = []
    for package in PACKAGES:
        queries, used = queries_of(package), set()
        for path in (SOURCE / package).rglob("*.py"):
            if f"from deskmate.{package} import" not in (text := path.read_text()):
                continue
            nodes = list(ast.walk(ast.parse(text)))
            used |= {node.attr for node in nodes if is_query(node)}
            for call in (node for node in nodes if isinstance(node, ast.Call) and len(node.args) == 1):
                # A query is either called with a connection, or handed to `Pool.run`, which calls it.
                if not (query := next(filter(is_query, [call.func, *call.args]), None)):
                    continue
                given = {keyword.arg for keyword in call.keywords}
                wanted = {name.partition("__")[0] for name in PARAMETER.findall(queries.get(query.attr, ""))}
                if None not in given and given != wanted:
                    faults.append(f"{path.name}:{call.lineno} differs in {given ^ wanted}")
        faults += [f"{package}.{name} is missing or unused" for name in used ^ queries.keys()]
    assert not faults


def test_the_command_line_and_the_console_run_no_sql():
    """import-linter forbids them the driver, but they could still run SQL on a connection from the App's pool."""
    calls = [
        f"{path.name}:{node.lineno} calls {name}"
        for path in (*SOURCE.glob("cli/*.py"), *SOURCE.glob("web/*.py"))
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call)
        and re.fullmatch(r"execute\w*|cursor|fetch_\w+", name := ast.unparse(node.func).rpartition(".")[2])
    ]
    assert not calls
