"""Files that staff drop in a staff channel, a direct message or an announcement become the course's documents."""

import asyncio
import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path, PurePath

from deskmate.courses.catalog import real_courses
from deskmate.courses.rules import Rules, rules_of
from deskmate.courses.staff import courses_run_by
from deskmate.courses.staff_log import log_action
from deskmate.delivery import inbox
from deskmate.delivery.cards import Action
from deskmate.delivery.inbox import Kind, Received
from deskmate.delivery.jobs import Queue
from deskmate.delivery.outbox import Outgoing, Saying
from deskmate.delivery.platform import Attachment
from deskmate.desk import notices
from deskmate.desk.captions import CONFIRMED, Caption, course_named_in, read_caption
from deskmate.desk.parts import Desk
from deskmate.errors import DeskmateError
from deskmate.knowledge.files import named_files
from deskmate.knowledge.formats import check_size
from deskmate.knowledge.library import Added, Labels, Upload
from deskmate.messages import Audience, Identity
from deskmate.store.database import Connection, fetch_all

NOT_STAFF = "Only staff can add documents, so I added nothing. One of them can name you with /deskmate staff add."
UNCLEAR = (
    "Shall I add this to the course documents? I have added nothing yet, since I can't tell from your words. "
    "I understand: staff only; for students; release 2027-03-14 09:00; replaces NAME."
)
_REPORTED = 40
# What a platform makes of pasted text or a screenshot, which is seldom meant as a document.
_PASTE = re.compile(r"(?i)message\.txt|untitled.*|.*\.(png|jpe?g|gif|webp|bmp)")


async def take_upload(desk: Desk, inbox_id: int, *, give_up: bool = False) -> None:
    async with desk.pool.connection() as connection:
        message = await inbox.load(connection, inbox_id)
    if message and message.is_erased:
        await _take_back(desk, message)
    elif message and message.files:
        try:
            if give_up:
                raise DeskmateError(notices.FAILED)
            await _take(desk, message)
        except DeskmateError as error:
            await _finish(desk, message, str(error))


async def _take(desk: Desk, message: Received) -> None:
    files, text = message.files or (), message.text or "" if message.kind == Kind.UPLOAD else ""
    async with desk.pool.connection() as connection:
        message = replace(message, course_id=await _course_for(connection, message))
        rules = await rules_of(connection, message.course_id)
        caption = read_caption(text, [rules.name, *(file.name for file in files)], rules.zone)
        is_paste = message.kind == Kind.UPLOAD and any(_PASTE.fullmatch(file.name) for file in files)
        if not caption.is_confirmed and (not caption.is_understood or (is_paste and not caption.labels.audience)):
            await inbox.update(connection, message, course_id=message.course_id)
            await desk.outbox.put(connection, _notice(message, rules.say(UNCLEAR), [Action.ADD, Action.ADD_FOR_STAFF]))
            return
    present = {document.document.lower() for document in await desk.library.documents(message.course_id)}
    if caption.replaces and (caption.replaces.lower() not in present or len(files) > 1):
        raise DeskmateError("I added nothing. To replace a document, drop one file, and name one from /deskmate docs.")
    results = [result for file in files for result in await _add(desk, message, file, caption, rules)]
    added = [result for result in results if isinstance(result, Added)]
    async with desk.pool.connection() as connection:
        for one in added:
            await log_action(
                connection, message.course_id or 0, message.sender, f"added {one.document}, for {one.audience}"
            )
    # What failed or was held back comes first, so that a long report is not cut before it.
    results.sort(key=lambda result: isinstance(result, Added) and not result.held_back)
    lines = [_report(result, rules) if isinstance(result, Added) else result for result in results[:_REPORTED]]
    lines += [f"And {len(results) - _REPORTED} more; see /deskmate docs."] if len(results) > _REPORTED else []
    buttons = _buttons(added[0].audience) if len(results) == len(added) == 1 else []
    await _finish(desk, message, "\n".join(lines), buttons, [result.document for result in added])


async def _course_for(connection: Connection, message: Received) -> int:
    runs = await courses_run_by(connection, message.sender)
    if message.course_id in runs and message.course_id:
        return message.course_id
    if not runs or not message.is_direct:
        raise DeskmateError(NOT_STAFF)
    theirs = {name: course_id for name, course_id in (await real_courses(connection)).items() if course_id in runs}
    if course_id := next(iter(runs)) if len(runs) == 1 else course_named_in(message.text or "", theirs):
        return course_id
    raise DeskmateError(f"You are staff in {', '.join(theirs)}. Send it again with the words: for NAME")


async def _add(desk: Desk, message: Received, file: Attachment, caption: Caption, rules: Rules) -> list[Added | str]:
    """For each document in the file, what became of it or why nothing did."""
    results: list[Added | str] = []
    with tempfile.TemporaryDirectory() as folder:
        try:
            check_size(file.size)
            path = Path(folder, "chat", re.sub(r"[/\\]|^\.+", "_", file.name)[-120:] or "file")
            path.parent.mkdir()
            await asyncio.to_thread(path.write_bytes, await desk.platforms[message.platform].download(file))
            documents = await asyncio.to_thread(named_files, [path])
        except DeskmateError as error:
            return [f"{file.name} was not added: {str(error).replace(f'{folder}/chat/', '').rstrip('.')}."]
        for document in documents:
            name = document.name.removeprefix(f"{folder}/chat/")
            try:
                if caption.replaces and PurePath(caption.replaces).suffix.lower() != PurePath(name).suffix.lower():
                    raise DeskmateError(f"it is in another format than {caption.replaces}; add it, and remove that")
                name, labels = caption.replaces or name, caption.labels
                upload = Upload(name, await asyncio.to_thread(document.read), document.folder, message.written_at)
                results.append(await desk.library.add(rules.name, upload, labels, is_unreviewed=True))
            except DeskmateError as error:
                results.append(f"{name} was not added: {str(error).rstrip('.')}.")
    return results


def _report(added: Added, rules: Rules) -> str:
    is_shown = added.audience is Audience.STUDENTS
    state = rules.say("students can ask about it" if is_shown else "it is staff-only")
    if is_shown and added.release_at and added.release_at > datetime.now(UTC):
        state += f" from {rules.clock(added.release_at)}"
    remarks = [
        added.held_back and "It looks like solutions, grades, an exam or a draft.",
        not is_shown and rules.say("To show it to students: /deskmate show ") + added.document,
        is_shown and added.staff_only and f"I keep back its {', '.join(added.staff_only)}.",
        added.without_text and f"I could read no text on {', '.join(added.without_text)}.",
    ]
    return " ".join(
        [f"{added.document}: {added.status} in {rules.name}, and {state}.", *(str(r) for r in remarks if r)]
    )


def _buttons(audience: Audience) -> list[Action]:
    return [Action.HIDE if audience is Audience.STUDENTS else Action.SHOW, Action.REMOVE]


def _notice(message: Received, text: str, buttons: Sequence[Action] = ()) -> Outgoing:
    if message.kind == Kind.ANNOUNCEMENT:  # Students read there.
        return Outgoing.to(message.sender, Saying.NOTICE, message.id, inbox_id=message.id, notice=text, buttons=buttons)
    return Outgoing.under(message, Saying.NOTICE, notice=text, buttons=buttons)


async def _finish(
    desk: Desk, message: Received, report: str, buttons: Sequence[Action] = (), documents: Sequence[str] = ()
) -> None:
    async with desk.pool.connection() as connection:
        # Also if it was deleted meanwhile, so that its documents can be taken back.
        query = "UPDATE inbox SET documents = %s, course_id = %s WHERE id = %s"
        await connection.execute(query, [list(documents), message.course_id, message.id])
        if await inbox.update(connection, message, text=None, files=None):
            await desk.outbox.put(connection, _notice(message, report, buttons))


async def _take_back(desk: Desk, message: Received) -> None:
    """A file that is deleted in chat was likely a mistake. It is hidden and not removed, which loses nothing."""
    async with desk.pool.connection() as connection:
        hidden = await fetch_all(
            connection,
            """UPDATE documents SET audience = 'staff' FROM versions
               WHERE versions.id = version_id AND course_id = %s AND name = ANY(%s) AND audience = 'students'
                 AND dated_at <= %s
               RETURNING name""",
            [message.course_id, list(message.documents), message.written_at],
        )
        await desk.outbox.withdraw(connection, "inbox_id = %s", message.id)
        if hidden and message.author:
            names = ", ".join(row["name"] for row in hidden)
            text = f"You deleted the message with {names}, so that is staff-only now. /deskmate show NAME undoes it."
            await desk.outbox.put(
                connection, Outgoing.to(message.sender, Saying.NOTICE, f"{message.id}:gone", notice=text)
            )
        await inbox.blank(connection, message.id, for_good=True)


async def on_button(desk: Desk, person: Identity, row: Outgoing, action: Action) -> str | None:
    async with desk.pool.connection() as connection:
        message = await inbox.load(connection, row.inbox_id)
        if not message or action not in row.buttons:
            return "That has been dealt with."
        if message.course_id not in await courses_run_by(connection, person):
            return "Only staff can do that."
        rules = await rules_of(connection, message.course_id)
        if action in (Action.ADD, Action.ADD_FOR_STAFF):
            caption = f"{message.text}\n{CONFIRMED}" + "\nstaff only" * (action is Action.ADD_FOR_STAFF)
            await inbox.update(connection, message, text=caption)
            await desk.outbox.put(connection, replace(row, notice="Reading it…", buttons=()))
            queue = Queue.UPLOAD.on(message.platform)
            await desk.jobs.defer(connection, queue, message.id, in_turn_with=message.line)
            return None
    if action is Action.REMOVE:
        await desk.library.remove(message.course_id, message.documents)
        state, buttons = "is removed", []
    else:
        audience = Audience.STUDENTS if action is Action.SHOW else Audience.STAFF
        await desk.library.relabel(message.course_id, message.documents, Labels(audience))
        state, buttons = rules.say("is for students" if action is Action.SHOW else "is staff-only"), _buttons(audience)
    async with desk.pool.connection() as connection:
        await desk.outbox.put(connection, replace(row, notice=f"{message.documents[0]} {state} now.", buttons=buttons))
    return None
