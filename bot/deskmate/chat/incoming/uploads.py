"""Files that staff drop in a staff channel, a direct message or an announcement become the course's documents."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from string import Template

from deskmate.app import App
from deskmate.chat import sql
from deskmate.chat.incoming.upload_captions import CONFIRMED, Caption, course_named_in, read_caption
from deskmate.chat.posts import notices
from deskmate.courses.catalog import real_courses
from deskmate.courses.rules import Rules, rules_of
from deskmate.courses.staff import courses_run_by
from deskmate.db.pool import Connection
from deskmate.delivery import inbox
from deskmate.delivery.cards import Action
from deskmate.delivery.inbox import MessageKind, Received
from deskmate.delivery.jobs import Queue
from deskmate.delivery.outbox import Outgoing, PostKind
from deskmate.delivery.platform import Attachment
from deskmate.documents.files import sent_files
from deskmate.documents.formats import check_size
from deskmate.documents.library import Added
from deskmate.errors import DeskmateError
from deskmate.messages import Audience, Identity
from deskmate.services.actor import OPERATOR, Actor
from deskmate.services.document_reports import copies_warning, release_period, remarks, skipped_note, visibility
from deskmate.services.documents import Documents

NOT_STAFF = "Only staff can add documents, so I added nothing. One of them can name you with /deskmate staff add."
UNCLEAR = Template(
    "Shall I add this to the $course documents? I have added nothing yet, since I can't tell from your words. "
    "I understand: staff only; for ${student}s; release 2027-03-14 09:00; replaces NAME."
)
_REPORTED = 40
# These are the names that platforms give to pasted text and screenshots, which are seldom meant as documents.
_PASTE = re.compile(r"(?i)message\.txt|untitled.*|.*\.(png|jpe?g|gif|webp|bmp)")


async def take_upload(app: App, message: Received, *, give_up: bool = False) -> None:
    if message.is_erased:
        await _take_back(app, message)
    elif message.files:
        try:
            if give_up:
                raise DeskmateError(notices.FAILED)
            await _take(app, message)
        except DeskmateError as error:
            await _finish(app, message, str(error))


async def _take(app: App, message: Received) -> None:
    files = [await app.platforms[message.platform].describe(file) for file in message.files or ()]
    text = message.text or "" if message.kind == MessageKind.UPLOAD else ""
    async with app.pool.connection() as connection:
        message = replace(message, course_id=await _course_for(connection, message))
        rules = await rules_of(connection, message.course_id)
        caption = read_caption(text, [rules.name, *(file.name for file in files)], rules.zone)
        is_paste = message.kind == MessageKind.UPLOAD and any(_PASTE.fullmatch(file.name) for file in files)
        if not caption.is_confirmed and (not caption.is_understood or (is_paste and not caption.labels.audience)):
            await inbox.update(connection, message, course_id=message.course_id)
            await app.outbox.put(connection, _notice(message, rules.say(UNCLEAR), [Action.ADD, Action.ADD_FOR_STAFF]))
            return
    present = {document.document.lower() for document in await app.library.documents(message.course_id)}
    if caption.replaces and (caption.replaces.lower() not in present or len(files) > 1):
        raise DeskmateError("I added nothing. To replace a document, drop one file, and name one from /deskmate docs.")
    # Students can open an announcement's files already. Any other new file waits until staff decide to publish it.
    is_decided = message.kind == MessageKind.ANNOUNCEMENT or caption.is_confirmed or caption.labels.release_at
    default = Audience.STUDENTS if is_decided else Audience.STAFF
    results = [result for file in files for result in await _add(app, message, file, caption, rules, default)]
    added = [result for result in results if isinstance(result, Added)]
    is_alone = len(results) == len(added) == 1
    # What failed or was held back comes first, so that a long report is not cut before it.
    results.sort(key=lambda result: isinstance(result, Added) and not result.held_back)
    lines = [_report(one, rules, is_alone) if isinstance(one, Added) else one for one in results[:_REPORTED]]
    lines += [f"And {len(results) - _REPORTED} more; see /deskmate docs."] if len(results) > _REPORTED else []
    buttons = _buttons(added[0].audience, added[0].open_copies) if is_alone else []
    if not is_alone and (waiting := sum(one.audience is Audience.STAFF and not one.hold for one in added)):
        lines.append(rules.say("Publish shows ${student}s the $count that I have not held back.", count=waiting))
        buttons = [Action.SHOW_UNHELD]
    await _finish(app, message, "\n".join(lines), buttons, [result.document for result in added])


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


async def _add(
    app: App, message: Received, attachment: Attachment, caption: Caption, rules: Rules, default: Audience
) -> list[Added | str]:
    """Returns the result for each document in the attachment, or the reason why it was not added."""
    name = re.sub(r"[/\\]|^\.+", "_", attachment.name)[-120:] or "file"
    try:
        check_size(attachment.size)
        if caption.replaces and PurePath(caption.replaces).suffix.lower() != PurePath(name).suffix.lower():
            raise DeskmateError(f"it is in another format than {caption.replaces}; add it, and remove that")
        data = await app.platforms[message.platform].download(attachment)
        found = await asyncio.to_thread(sent_files, name, data, rules.zone)
    except DeskmateError as error:
        return [f"{attachment.name} was not added: {str(error).rstrip('.')}."]
    files = [replace(file, replaces=caption.replaces) for file in found.files]
    adding = Documents(app.pool, app.library, Actor(message.sender), rules.name).add_files(
        files, caption.labels, sent_at=message.written_at, is_one_of_many=len(message.files or ()) > 1, default=default
    )
    results = [
        one if isinstance(one, Added) else f"{one.file.name} was not added: {one.cause}." async for one in adding
    ]
    return [*results, *[skipped_note(found.skipped)] * bool(found.skipped)]


def _report(added: Added, rules: Rules, has_buttons: bool) -> str:
    is_shown = added.audience is Audience.STUDENTS
    state = rules.say("${student}s can ask about it" if is_shown else "it is staff-only") + release_period(added, rules)
    said = [f"{added.document}: {added.status} in {rules.name}, and {state}.", *remarks(added)]
    if not is_shown and has_buttons:
        said.append(rules.say("Press Publish to show it to ${student}s."))
    elif added.held_back:
        said.append(rules.say("To show it to ${student}s: /deskmate show ") + added.document)
    if added.staff_only:
        said.append(f"I keep back its {', '.join(added.staff_only)}.")
    return " ".join(said)


def _buttons(audience: Audience, open_copies: Sequence[str] = ()) -> list[Action]:
    toggle = Action.HIDE if audience is Audience.STUDENTS else Action.SHOW
    return [toggle, *[Action.HIDE_COPIES] * bool(open_copies), Action.REMOVE]


def _notice(message: Received, text: str, buttons: Sequence[Action] = ()) -> Outgoing:
    if message.kind == MessageKind.ANNOUNCEMENT:  # Students read that channel, so the report goes to the author.
        return Outgoing.to(
            message.sender, PostKind.NOTICE, message.id, inbox_id=message.id, notice=text, buttons=buttons
        )
    return Outgoing.under(message, PostKind.NOTICE, notice=text, buttons=buttons)


async def _finish(
    app: App, message: Received, report: str, buttons: Sequence[Action] = (), documents: Sequence[str] = ()
) -> None:
    async with app.pool.connection() as connection:
        # The names are stored even if the message was deleted meanwhile, so that `_take_back` can hide the documents.
        await sql.note_documents(connection, id=message.id, course_id=message.course_id, documents=list(documents))
        if await inbox.update(connection, message, text=None, files=None):
            await app.outbox.put(connection, _notice(message, report, buttons))


async def _take_back(app: App, message: Received) -> None:
    """Hides the documents of a deleted message, which was likely a mistake. Removing them could lose work."""
    present = await app.library.documents(message.course_id) if message.documents else []
    hidden = [
        one.document
        for one in present
        if one.document in message.documents and one.audience is Audience.STUDENTS and one.date <= message.written_at
    ]
    if hidden:
        await own_documents(app, present[0].course, message).hide(hidden)
    async with app.pool.connection() as connection:
        await app.outbox.withdraw(connection, inbox_id=message.id)
        if hidden and message.author:
            names = ", ".join(hidden)
            text = f"You deleted the message with {names}, so that is staff-only now. /deskmate show NAME undoes it."
            await app.outbox.put(
                connection, Outgoing.to(message.sender, PostKind.NOTICE, f"{message.id}:gone", notice=text)
            )
        await inbox.blank(connection, message.id, for_good=True)


async def on_button(app: App, person: Identity, row: Outgoing, action: Action) -> str | None:
    async with app.pool.connection() as connection:
        message = await inbox.load(connection, row.inbox_id)
        if not message or action not in row.buttons:
            return "That has been dealt with."
        if message.course_id not in await courses_run_by(connection, person):
            return "Only staff can do that."
        rules = await rules_of(connection, message.course_id)
        if action in (Action.ADD, Action.ADD_FOR_STAFF):
            caption = f"{message.text}\n{CONFIRMED}" + "\nstaff only" * (action is Action.ADD_FOR_STAFF)
            await inbox.update(connection, message, text=caption)
            await app.outbox.put(connection, replace(row, notice="Reading it…", buttons=()))
            await app.jobs.defer_for(connection, Queue.UPLOAD.on(message.platform), message)
            return None
    documents = Documents(app.pool, app.library, Actor(person), rules.name)
    notice, buttons = await _press(documents, message, action, rules)
    async with app.pool.connection() as connection:
        await app.outbox.put(connection, replace(row, notice=notice, buttons=buttons))
    return None


async def _press(documents: Documents, message: Received, action: Action, rules: Rules) -> tuple[str, list[Action]]:
    """Does what a button under a report says, and gives the report's new text and buttons."""
    name = message.documents[0]
    match action:
        case Action.SHOW_UNHELD:
            after = await documents.publish_unheld(message.documents, message.written_at)
            kept = [f"{one.document} {visibility(one, rules)}" for one in after if one.audience is Audience.STAFF]
            lines = [
                rules.say(
                    "$shown of these $all are for ${student}s now.", shown=len(after) - len(kept), all=len(after)
                ),
                *kept[:_REPORTED],
            ]
            return "\n".join(lines + ["To publish one of them: /deskmate show NAME"] * bool(kept)), []
        case Action.REMOVE:
            return f"Remove {name} with all its versions? That cannot be undone.", [Action.REMOVE_FOR_GOOD, Action.KEEP]
        case Action.REMOVE_FOR_GOOD:
            return f"{name} is removed now. {copies_warning(await documents.remove([name]))}".strip(), []
        case Action.HIDE_COPIES:
            copies = await documents.hide([name], with_copies=True)
            return f"Staff-only now: {', '.join([name, *copies])}.", _buttons(Audience.STAFF)
        case Action.HIDE:
            copies = await documents.hide([name])
            return f"{name} is staff-only now. {copies_warning(copies)}".strip(), _buttons(Audience.STAFF, copies)
        case Action.SHOW:
            await documents.publish([name], as_of=message.written_at)
    document = await documents.named(name)
    return f"{name} {visibility(document, rules)}", _buttons(document.audience)


def own_documents(app: App, course: str, message: Received) -> Documents:
    """The service for following a post's edit or deletion, which must work even if its author is no longer staff."""
    author = message.sender if message.author else OPERATOR.person
    return Documents(app.pool, app.library, Actor(author, is_operator=True), course)
