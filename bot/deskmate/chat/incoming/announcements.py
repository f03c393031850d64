"""Turns staff's posts in an announcements channel into documents, and follows their edits and deletions."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count

from deskmate.app import App
from deskmate.chat import sql
from deskmate.chat.incoming.uploads import own_documents
from deskmate.courses.rules import Rules, rules_of
from deskmate.db.pool import Connection
from deskmate.delivery import inbox
from deskmate.delivery.inbox import Received
from deskmate.delivery.jobs import Queue
from deskmate.documents.library import Labels, Upload
from deskmate.documents.readers.markdown import read_markdown
from deskmate.errors import DeskmateError
from deskmate.messages import Audience
from deskmate.plugin import Block
from deskmate.text import words

_STRUCK = re.compile(r"(?<![\w~])~[^\s~](?:[^~\n]*[^\s~])?~(?![\w~])")  # As Slack writes it.
_DAYS_AHEAD = {"yesterday": -1, "today": 0, "tonight": 0, "tomorrow": 1}
_TIMESTAMP = re.compile(r"<t:([0-9]{1,10})(?::\w)?>")  # Discord shows it in each reader's time.


async def announce(app: App, message: Received) -> None:
    if message.text is None and not message.is_erased:
        return
    async with app.pool.connection() as connection:
        rules = await rules_of(connection, message.course_id)
        name = message.announcement or await _free_name(connection, message, rules)
        audience = await sql.name_announcement(connection, id=message.id, name=name)
    text = "" if message.is_erased else message.text or ""
    documents = own_documents(app, rules.name, message)
    if blocks := _blocks(text, message, rules):
        # Students have read the post already, so it is never held back. An edit keeps the audience that staff set.
        labels = Labels(None if audience else Audience.STUDENTS, category="announcements")
        sent_at = message.received_at if audience else message.written_at
        await documents.add(Upload(name, text.encode(), sent_at=sent_at, blocks=blocks), labels)
    elif audience:
        with suppress(DeskmateError):
            await documents.remove([name])
    async with app.pool.connection() as connection:
        # An edit must not bring back files that have been replaced or removed since.
        await inbox.update(connection, message, text=None, **({"files": None} if message.documents else {}))
        if message.files or message.is_erased:
            await app.jobs.defer_for(connection, Queue.UPLOAD.on(message.platform), message)


def _blocks(text: str, message: Received, rules: Rules) -> list[Block]:
    """Reads the post as Markdown, but with each line as a paragraph, as chat shows it."""
    text = _TIMESTAMP.sub(lambda stamp: _spelt_out(int(stamp[1]), rules), _STRUCK.sub(r"~\g<0>~", text))
    pieces = text.split("```")
    spaced = "```".join(piece if number % 2 else piece.replace("\n", "\n\n") for number, piece in enumerate(pieces))
    blocks = read_markdown(spaced.encode()) if words(text) else []
    return [replace(b, text=_dated(b.text, message, rules), location="the post") for b in blocks if words(b.text)]


def _dated(text: str, message: Received, rules: Rules) -> str:
    """Replaces words such as "tomorrow" by the date, or "no class tomorrow" would be true every day.

    After an edit on a later day, either day may be meant, so the word stays and both dates are added.
    """
    written, edited = (when.astimezone(rules.zone).date() for when in (message.written_at, message.received_at))

    def day(word: re.Match[str]) -> str:
        if message.revision and edited != written:
            return f"{word[0]} [posted on {written}, edited on {edited}]"
        meant = written + timedelta(_DAYS_AHEAD[word[0].lower()])
        return f"[{meant:%A, %B} {meant.day}]"

    return re.sub(rf"(?i)\b({'|'.join(_DAYS_AHEAD)})\b", day, text)


def _spelt_out(seconds: int, rules: Rules) -> str:
    when = datetime.fromtimestamp(seconds, UTC).astimezone(rules.zone)
    return f"{when:%A, %B} {when.day}, {when:%Y at %H:%M %Z}"


async def _free_name(connection: Connection, message: Received, rules: Rules) -> str:
    start = f"Announcement of {message.written_at.astimezone(rules.zone):%Y-%m-%d %H:%M}"
    taken = await sql.announcements_named(connection, start=start)
    return next(name for number in count(1) if (name := start + f" ({number})" * (number > 1)) not in taken)
