"""The sentences that tell staff about their documents. The command line, chat and the console share them."""

from collections.abc import Sequence
from datetime import UTC, datetime

from deskmate.courses.rules import Rules
from deskmate.documents.files import InputFile
from deskmate.documents.library import Added
from deskmate.documents.records import StoredDocument
from deskmate.documents.split import Omission
from deskmate.messages import Audience
from deskmate.text import printable

_NAMED = 20
IDLE_RELEASE = "Its release time does nothing while it is staff-only."


def release_period(document: Added | StoredDocument, rules: Rules) -> str:
    """When students see a document that is for them, such as " from Mon 2027-03-15 09:00 EDT". Empty if always."""
    if document.audience is not Audience.STUDENTS:
        return ""
    start, end = document.release_at, document.closes_at
    opening = f" from {rules.clock(start)}" if start and start > datetime.now(UTC) else ""
    return opening + (f" until {rules.clock(end)}" if end else "")


def remarks(added: Added) -> list[str]:
    """What staff should know about a file that they have just added, one sentence for each point."""
    is_hidden = added.audience is Audience.STAFF
    said = [
        added.held_back and added.hold and added.hold.reason,
        added.hold and added.release_at and added.release_at > datetime.now(UTC) and IDLE_RELEASE,
        added.namesake and f"Another folder's {added.namesake} is kept too. Remove that if this one replaces it.",
        added.copy_of and f"It is a copy of {added.copy_of}.",
        is_hidden and copies_warning(added.open_copies),
        *omission_notes(added.left_out),
    ]
    return [str(remark) for remark in said if remark]


def omission_notes(omissions: Sequence[Omission]) -> list[str]:
    """One sentence for each kind of thing that could not be read, which names the pages."""
    places: dict[str, list[str]] = {}
    for omission in omissions:
        places.setdefault(omission.what, []).append(omission.location)
    return [
        f"Could not read {what}: {_some_of(own)}." if what else f"No text could be read from {_some_of(own)}."
        for what, own in places.items()
    ]


def _some_of(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if len(names) > _NAMED else "")


def visibility(document: StoredDocument, rules: Rules) -> str:
    """The rest of a sentence that starts with the document's name."""
    if document.audience is Audience.STUDENTS:
        return f"{rules.say('is for ${student}s')}{release_period(document, rules) or ' now'}."
    return f"is staff-only. {document.hold.reason if document.hold else ''}".strip()


def skipped_note(files: Sequence[InputFile]) -> str:
    return f"Skipped, since the format is not supported: {_some_of([printable(file.name) for file in files])}."


def copies_warning(copies: Sequence[str]) -> str:
    return f"Students still see what looks like a copy of it: {', '.join(copies)}." if copies else ""
