"""The pytest fixture `bot`, for authors of plugins. Every pytest run loads it, so slow imports are deferred."""

import asyncio
from collections.abc import Iterator
from contextlib import AsyncExitStack
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from deskmate.messages import Answer, Audience, Identity, Question

if TYPE_CHECKING:
    from deskmate.settings import Settings

COURSE, INSTRUCTOR = "weather", "instructor"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_PLATFORM = "slack"  # The users count as Slack users, although nothing connects to Slack.


class BotDriver:
    """A real bot with the example course on weather, driven by blocking calls."""

    def __init__(self, settings: "Settings") -> None:
        from deskmate.app import open_app
        from deskmate.courses.catalog import find_course
        from deskmate.courses.staff import appoint

        self._loop, self._stack = asyncio.Runner(), AsyncExitStack()
        self.app = self._loop.run(self._stack.enter_async_context(open_app(settings)))
        self.add("syllabus.md", files("deskmate.example").joinpath("syllabus.md").read_bytes())
        self._course_id = self._transaction(find_course, COURSE)
        self._transaction(appoint, self._course_id, Identity(_PLATFORM, INSTRUCTOR), is_instructor=True)

    def add(self, name: str, content: str | bytes, *, staff_only: bool = False) -> None:
        from deskmate.documents.library import Labels, Upload

        upload = Upload(name, content.encode() if isinstance(content, str) else content)
        self._loop.run(self.app.library.add(COURSE, upload, Labels(Audience.STAFF if staff_only else None)))

    def switch_on(self, plugin: str, **settings: object) -> None:
        from deskmate.plugins.switches import change_plugin_settings, switch

        self._transaction(switch, self._course_id, plugin, is_on=True)
        values = {key: str(value) for key, value in settings.items()}
        self._transaction(change_plugin_settings, self.app.settings, self._course_id, plugin, values)

    def ask(self, text: str, user: str = "student", *, quote_only: bool = True) -> Answer:
        question = Question(text, Identity(_PLATFORM, user), self._course_id, f"{user} {text}"[:200])
        return self._loop.run(self.app.conversation.final_answer(question, quote_only=quote_only))

    def command(self, text: str, user: str = "student") -> str:
        """Runs `/deskmate TEXT`. The user "instructor" is staff."""
        from deskmate.chat.commands import run_command

        return self._loop.run(run_command(self.app, Identity(_PLATFORM, user), None, text))

    def run_job(self, name: str) -> None:
        from deskmate.plugins.jobs import run_job

        self._loop.run(run_job(self.app.plugins, self._course_id, name))

    def sent(self) -> list[tuple[str, str]]:
        """The recipient and text of each message that the bot has queued."""
        from deskmate.db.pool import fetch_all

        rows = self._transaction(fetch_all, "SELECT * FROM outbox WHERE NOT is_withdrawn ORDER BY id")
        return [(row["recipient"], row["notice"]) for row in rows]

    def close(self) -> None:
        self._loop.run(self._stack.aclose())
        self._loop.close()

    def _transaction(self, work: Any, *arguments: object, **options: object) -> Any:
        return self._loop.run(self.app.pool.run(work, *arguments, **options))


@pytest.fixture
def bot_settings(tmp_path: Path) -> "Settings":
    """Only the cache is taken from the environment, which may also hold the settings of a real bot."""
    from deskmate.settings import Settings

    return Settings.model_construct(home=tmp_path / "deskmate", cache=Settings().cache, model=MODEL, cache_mb=50)


@pytest.fixture
def bot(bot_settings: "Settings", caplog: pytest.LogCaptureFixture) -> Iterator[BotDriver]:
    caplog.set_level("DEBUG", "deskmate.plugins")  # Shows a plugin's traceback beside a test that fails.
    running = BotDriver(bot_settings)
    yield running
    running.close()
