"""Real Postgres, real encoders and the real 135M model. Each test gets a database of its own."""

import asyncio
import gzip
import json
import multiprocessing
import os
import subprocess
import sys
import uuid
from contextlib import closing
from importlib.metadata import EntryPoint, entry_points
from importlib.resources import files
from pathlib import Path
from types import ModuleType, SimpleNamespace

import onnxruntime
import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from command_server import COMMAND_SECONDS, CommandServer
from deskmate.app import open_app
from deskmate.courses.catalog import find_course
from deskmate.db.embedded import EmbeddedPostgres
from deskmate.db.pool import open_pool
from deskmate.documents import sandbox
from deskmate.documents.library import Labels, Upload
from deskmate.documents.scope import Scope
from deskmate.inference.chat_model import ChatModel
from deskmate.messages import Audience, Identity, Question
from deskmate.plugin import hookimpl
from deskmate.plugins import loading
from deskmate.settings import Settings
from encoder_outputs import remember_outputs

TEST_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SYLLABUS = files("deskmate.example").joinpath("syllabus.md").read_bytes()
READER_MODULES = [
    *(f"deskmate.documents.{name}" for name in ("sandbox", "readers.markdown", "readers.html", "readers.pdf.reader")),
    *(plugin.module for plugin in entry_points(group="deskmate")),
]

# Whoever runs the tests may have a real bot set up. None of that may be reached.
for variable in list(os.environ):
    if variable.upper().startswith(("DESKMATE_", "SLACK_", "DISCORD_")) and variable != "DESKMATE_CACHE":
        del os.environ[variable]
# Tests run side by side, and llama.cpp's threads spin while they wait for each other.
os.environ |= {"DESKMATE_THREADS": "1", "OMP_NUM_THREADS": "1", "DESKMATE_CACHE_MB": "50", "DESKMATE_PORT": "0"}
os.environ["DESKMATE_DISK_CACHE_MB"] = "0"  # Some tests run an engine without a home of their own.
# Hundreds of child processes would each compile the source again, and load their models a small page at a time.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ.setdefault("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: runs a model or takes several seconds, so `make quick` leaves it out")


def pytest_itemcollected(item):
    """Marks the tests that use a model's fixture, directly or through another such as `app` or `deskmate`."""
    if {"model_path", "encoders"} & set(item.fixturenames):
        item.add_marker("slow")


def pytest_collection_modifyitems(items):
    """The training tests take minutes each. Begun last, they would leave the other workers idle."""
    items.sort(key=lambda item: item.path.name != "test_training.py")


@pytest.fixture(autouse=True)
def only_slow_tests_load_encoders(request, monkeypatch):
    """Keeps `make quick` quick when a new test loads an encoder or an OCR model without those fixtures."""
    if not request.node.get_closest_marker("slow"):
        advice = "This test loads a model. Mark it with @pytest.mark.slow."
        monkeypatch.setattr(onnxruntime, "InferenceSession", lambda *_, **__: pytest.fail(advice))


@pytest.fixture(scope="session")
def model_path():
    return asyncio.run(ChatModel.named(TEST_MODEL, Settings().cache).fetch())


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    server = EmbeddedPostgres(tmp_path_factory.mktemp("server"), Settings().cache)
    with psycopg.connect(address := server.conninfo(), autocommit=True) as connection:
        connection.execute("ALTER SYSTEM SET fsync = off")
        connection.execute("SELECT pg_reload_conf()")
        connection.execute("CREATE DATABASE migrated")

    async def migrate():
        async with open_pool(Settings(database_url=make_conninfo(address, dbname="migrated"))):
            pass

    asyncio.run(migrate())
    yield address
    server.release()


@pytest.fixture
def database_url(postgres):
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(postgres, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE migrated STRATEGY file_copy")
        yield make_conninfo(postgres, dbname=name)
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


def load_stored(settings, name):
    """Replaces the test's database with what an earlier release stored."""
    with psycopg.connect(settings.database_url.get_secret_value()) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        connection.execute(gzip.decompress((Path(__file__).parent / f"stored/{name}.sql.gz").read_bytes()))


@pytest.fixture(scope="session")
def outputs_folder(tmp_path_factory):
    """Each xdist worker has a temporary folder of its own, inside the one of the run."""
    own = tmp_path_factory.getbasetemp()
    return (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "encoder-outputs"


@pytest.fixture(autouse=True)
def forked_readers(monkeypatch):
    """Forks file readers from a process that has done their imports. A command's readers are still spawned."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(READER_MODULES)
    monkeypatch.setattr(sandbox, "multiprocessing", SimpleNamespace(get_context=lambda _: context))


@pytest.fixture
def context_tokens():
    """A test can parametrize this to get a smaller window."""
    return Settings().context_tokens


@pytest.fixture
def settings(tmp_path, database_url, model_path, context_tokens, outputs_folder, monkeypatch):
    remember_outputs(monkeypatch, outputs_folder)
    return Settings(home=tmp_path / "home", database_url=database_url, model=TEST_MODEL, context_tokens=context_tokens)


@pytest.fixture
async def app(settings):
    async with open_app(settings) as app:
        yield app


@pytest.fixture
def bot_settings(settings):
    """For the fixture `bot` that plugins' authors get, which would otherwise start a Postgres for each test."""
    return settings


class Student:
    """Asks in one thread of one course."""

    def __init__(self, app, course_id):
        self.app = app
        self.course_id = course_id
        self.scope = Scope(course_id)

    def question(self, text, thread="thread"):
        return Question(text, Identity("terminal", "student"), self.course_id, thread)

    async def ask(self, text, thread="thread", quote_only=False):
        return await self.app.conversation.final_answer(self.question(text, thread), quote_only=quote_only)

    async def quote(self, text, thread="thread"):
        return await self.ask(text, thread, quote_only=True)


async def add(app, course, name, content, audience=None, **labels):
    data = content.encode() if isinstance(content, str) else content
    return await app.library.add(course, Upload(name, data), Labels(audience, **labels))


async def found(student, query, audience=Audience.STUDENTS, **filters):
    """The text of all that a search finds, best first."""
    listing = (await student.app.search.find(Scope(student.course_id, audience, **filters), query)).listing()
    return " ".join(source.text for source, _ in listing)


async def enrol(app, course):
    async with app.pool.connection() as connection:
        return Student(app, await find_course(connection, course))


@pytest.fixture
async def student(app):
    await add(app, "weather", "syllabus.md", SYLLABUS)
    return await enrol(app, "weather")


class Command:
    """Runs `deskmate` as a user would. With a server, a command that runs to its end is forked from that."""

    def __init__(self, folder, server=None, **variables):
        self.folder, self.server = folder, server
        self.variables = {"DESKMATE_HOME": str(folder / "home"), "DESKMATE_MODEL": TEST_MODEL, **variables}

    def start(self, *words, **variables):
        return subprocess.Popen(
            [sys.executable, "-m", "deskmate", *map(str, words)],
            env={**os.environ, **self.variables, **variables},
            cwd=self.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *words, typed="", **variables):
        variables = self.variables | variables
        # Python reads its own variables only when it starts.
        if self.server and not any(name.startswith("PYTHON") for name in variables):
            return self.server.run([*map(str, words)], typed, os.environ | variables, self.folder)
        with self.start(*words, **variables) as process:
            try:
                output, errors = process.communicate(typed, timeout=COMMAND_SECONDS)
            finally:
                process.kill()
        return subprocess.CompletedProcess(words, process.returncode, output, errors)

    def __call__(self, *words, **options):
        result = self.run(*words, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options))

    def lines(self, *words, **options):
        return [json.loads(line) for line in self(*words, **options).splitlines()]

    def fails(self, *words, **options):
        """The one line that it fails with."""
        result = self.run(*words, **options)
        assert result.returncode != 0
        [line] = result.stderr.splitlines()
        return line

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def install_plugin(self, name, source):
        self.write(f"site/{name}.py", source)
        self.write(f"site/{name}-1.dist-info/METADATA", f"Name: {name}\nVersion: 1\n")
        self.write(f"site/{name}-1.dist-info/entry_points.txt", f"[deskmate]\n{name} = {name}\n")
        self.variables["PYTHONPATH"] = str(self.folder / "site")


@pytest.fixture(scope="session")
def command_server(outputs_folder):
    with closing(CommandServer(outputs_folder)) as server:
        yield server


@pytest.fixture
def deskmate(tmp_path, database_url, model_path, command_server):
    return Command(tmp_path, command_server, DESKMATE_DATABASE_URL=database_url)


@pytest.fixture
def install(monkeypatch):
    """A plugin with those hooks, in this process."""

    def installed(name="mine", source=None, **offers):
        module = ModuleType(name)
        for kind, offered in offers.items():
            setattr(module, f"deskmate_{kind}", hookimpl(lambda offered=offered: offered))
        exec(source or "", vars(module))
        monkeypatch.setitem(sys.modules, name, module)
        entries = [*loading.entry_points(group="deskmate"), EntryPoint(name, name, "deskmate")]
        monkeypatch.setattr(loading, "entry_points", lambda group: entries)
        loading.installed_plugins.cache_clear()

    yield installed
    loading.installed_plugins.cache_clear()


async def eventually(probe, seconds=90):
    """The first truthy result of `probe`."""
    async with asyncio.timeout(seconds):
        while not (result := probe()):
            await asyncio.sleep(0.05)
    return result
