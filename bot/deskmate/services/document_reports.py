"""The sentences that tell staff about their documents. The command line, chat and the console share them."""

from collections.abc import Sequence
from datetime import UTC, datetime

from deskmate.courses.rules import Rules
from deskmate.documents.files import InputFile
from deskmate.documents.library import Added
from deskmate.documents.records import StoredDocument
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
        added.without_text and f"No text could be read from {', '.join(added.without_text)}.",
    ]
    return [str(remark) for remark in said if remark]


def visibility(document: StoredDocument, rules: Rules) -> str:
    """The rest of a sentence that starts with the document's name."""
    if document.audience is Audience.STUDENTS:
        return f"{rules.say('is for ${student}s')}{release_period(document, rules) or ' now'}."
    return f"is staff-only. {document.hold.reason if document.hold else ''}".strip()


def skipped_note(files: Sequence[InputFile]) -> str:
    more = f" and {len(files) - _NAMED} more" if len(files) > _NAMED else ""
    return f"Skipped, since the format is not supported: {', '.join(printable(f.name) for f in files[:_NAMED])}{more}."


def copies_warning(copies: Sequence[str]) -> str:
    return f"Students still see what looks like a copy of it: {', '.join(copies)}." if copies else ""
