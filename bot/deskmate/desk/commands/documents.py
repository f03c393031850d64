"""Commands on a course's documents."""

from datetime import UTC, datetime

from deskmate.courses.rules import Rules
from deskmate.desk.commands.call import Call, listed
from deskmate.errors import DeskmateError
from deskmate.knowledge.library import Document, Labels
from deskmate.messages import Audience


async def listing(call: Call) -> str:
    async with call.desk.pool.connection() as connection:
        course_id, rules = await call.staffed_course(connection)
    documents = await call.desk.library.documents(course_id)
    if not documents:
        return f"{rules.name} has no documents. Drop files in its staff channel, or send them to me."
    lines = [_line(document, rules) for document in documents if call.words.lower() in document.document.lower()]
    return listed([f"Documents of {rules.name}:", *lines]) if lines else "No document has that in its name."


def _line(document: Document, rules: Rules) -> str:
    if document.audience == Audience.STAFF:
        return f"{document.document}: staff-only"
    if document.release_at and document.release_at > datetime.now(UTC):
        return f"{document.document}: from {rules.clock(document.release_at)}"
    return document.document + (f": without its {', '.join(document.staff_only)}" if document.staff_only else "")


async def show(call: Call) -> str:
    course_id, rules = await _named(call)
    now = datetime.now(UTC)
    named = (d for d in await call.desk.library.documents(course_id) if d.document.lower() == call.words.lower())
    is_early = any(document.release_at and document.release_at > now for document in named)
    await call.desk.library.relabel(course_id, [call.words], Labels(Audience.STUDENTS, now if is_early else None))
    return f"{call.words} {rules.say('is for students now')}."


async def hide(call: Call) -> str:
    course_id, _ = await _named(call)
    await call.desk.library.relabel(course_id, [call.words], Labels(Audience.STAFF))
    return f"{call.words} is staff-only now. I'm taking its quotes out of my recent posts."


async def remove(call: Call) -> str:
    course_id, rules = await _named(call)
    await call.desk.library.remove(course_id, [call.words])
    return f"{call.words} is removed from {rules.name}."


async def _named(call: Call) -> tuple[int, Rules]:
    async with call.desk.pool.connection() as connection:
        course = await call.staffed_course(connection)
    if not call.words:
        raise DeskmateError("Give the document's name too, as /deskmate docs shows it.")
    return course
