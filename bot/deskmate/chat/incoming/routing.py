"""Two jobs that prepare a question: one finds a direct message's course, and one reads the attached files."""

import asyncio
from contextlib import suppress
from pathlib import PurePath

from deskmate.app import App
from deskmate.chat import sql
from deskmate.courses.catalog import real_courses
from deskmate.courses.channels import Purpose
from deskmate.courses.people import courses_seen_in, person_id_of
from deskmate.courses.staff import courses_run_by
from deskmate.db.pool import Connection
from deskmate.delivery import inbox
from deskmate.delivery.inbox import Received
from deskmate.delivery.jobs import Queue
from deskmate.delivery.platform import Attachment, Platform
from deskmate.documents.formats import is_supported
from deskmate.errors import DeskmateError
from deskmate.messages import Identity
from deskmate.text import decode, printable, shorten

MAX_FILES = 5
MAX_FILE_BYTES = 20 * 2**20
MAX_PASTED_CHARACTERS = 150_000


async def courses_of(app: App, person: Identity) -> dict[str, int]:
    """The courses where the person is staff or in a channel, as ids by name. A sole course counts for everyone."""
    async with app.pool.connection() as connection:
        courses = await real_courses(connection)
        if len(courses) < 2:
            return courses
        bindings = [b for b in await app.channels.all_on(connection, person.platform) if b.purpose != Purpose.STAFF]
        runs, seen = await courses_run_by(connection, person), await courses_seen_in(connection, person)
    joined = await app.platforms[person.platform].member_of(person.user, [binding.channel for binding in bindings])
    theirs = seen if joined is None else [binding.course_id for binding in bindings if binding.channel in joined]
    return {name: course_id for name, course_id in courses.items() if course_id in runs or course_id in theirs}


async def route(app: App, message: Received) -> None:
    if message.text is None:
        return
    courses = await courses_of(app, message.sender) if message.is_direct else {}
    async with app.pool.connection() as connection:
        course_id, refusal = message.course_id, message.refusal
        if message.is_direct:
            try:
                course_id = _chosen(courses, await courses_seen_in(connection, message.sender))
            except DeskmateError as error:
                course_id, refusal = None, str(error) if await real_courses(connection) else refusal
        files = {} if message.files and not refusal else {"files": None}
        if not await inbox.update(connection, message, course_id=course_id, refusal=refusal, **files):
            return
        if message.is_direct:
            await _note_courses(app, connection, message, courses)
        step = Queue.QUOTE if files else Queue.READ.on(message.platform)
        await app.jobs.defer_for(connection, step, message)


def _chosen(courses: dict[str, int], seen: list[int]) -> int:
    """The person's only course, or else the one that they used last."""
    if len(courses) == 1:
        return next(iter(courses.values()))
    if latest := next((course_id for course_id in seen if course_id in courses.values()), None):
        return latest
    if courses:
        raise DeskmateError(f"You are in {', '.join(courses)}. Choose with /deskmate course NAME, and ask again.")
    raise DeskmateError("I don't know your course yet. Join its channel and ask me there once. Then I can answer here.")


async def _note_courses(app: App, connection: Connection, message: Received, courses: dict[str, int]) -> None:
    """Records all the person's courses, since a pause in any of them also holds for their direct messages."""
    person_id = await person_id_of(connection, message.sender)
    await sql.set_memberships(connection, person_id=person_id, ids=list(courses.values()))
    # They have just written to the bot, so direct messages that they did not allow before may now get through.
    await app.outbox.refresh(connection, id=await sql.undelivered_to(connection, **vars(message.sender)))


async def read_files(app: App, message: Received, *, give_up: bool = False) -> None:
    if not message.files:
        return
    texts = []
    for file in () if give_up else message.files[:MAX_FILES]:
        with suppress(DeskmateError):
            texts.append(printable(await _text_of(app, app.platforms[message.platform], file)).strip())
    pasted = shorten("\n".join(filter(None, texts)), MAX_PASTED_CHARACTERS)
    has_unread_files = sum(map(bool, texts)) < len(message.files)
    async with app.pool.connection() as connection:
        if await inbox.update(connection, message, files=None, pasted=pasted, has_unread_files=has_unread_files):
            await app.jobs.defer_for(connection, Queue.QUOTE, message)


async def _text_of(app: App, platform: Platform, file: Attachment) -> str:
    file = await platform.describe(file)
    is_text = file.media_type.startswith("text/") or PurePath(file.name).suffix.lower() in (".txt", ".log")
    if file.size > MAX_FILE_BYTES or not (is_text or is_supported(file.name)):
        return ""
    data = await platform.download(file)
    if is_text:
        return await asyncio.to_thread(decode, data)
    return "\n".join(block.text for block in await app.reader.read(file.name, data))
