"""The commands docs, show, hide and remove."""

from deskmate.chat.commands.invocation import Invocation, listed
from deskmate.courses.rules import Rules
from deskmate.documents.records import StoredDocument
from deskmate.errors import DeskmateError
from deskmate.messages import Audience
from deskmate.services.document_reports import copies_warning, release_period, visibility
from deskmate.services.documents import Documents

_AND_COPIES, _FOR_GOOD, _PART = " and its copies", " for good", " part: "


async def listing(call: Invocation, course_id: int, rules: Rules) -> str:
    documents = await call.app.library.documents(course_id)
    if not documents:
        return f"{rules.name} has no documents. Drop files in its staff channel, or send them to me."
    lines = [_line(document, rules) for document in documents if call.words.lower() in document.document.lower()]
    return listed([f"Documents of {rules.name}:", *lines]) if lines else "No document has that in its name."


def _line(document: StoredDocument, rules: Rules) -> str:
    if document.audience == Audience.STAFF:
        return f"{document.document}: staff-only"
    if when := release_period(document, rules):
        return f"{document.document}:{when}"
    return document.document + (f": without its {', '.join(document.staff_only)}" if document.staff_only else "")


async def show(call: Invocation, course_id: int, rules: Rules) -> str:
    name, has_part, part = call.words.rpartition(_PART)
    if has_part:
        return await _documents(call, rules).show_part(name, part, True)
    [document] = await _documents(call, rules).publish([call.words], at_once=True)
    return f"{document.document} {visibility(document, rules)}"


async def hide(call: Invocation, course_id: int, rules: Rules) -> str:
    name, has_part, part = call.words.rpartition(_PART)
    if has_part:
        return await _documents(call, rules).show_part(name, part, False)
    name = call.words.removesuffix(_AND_COPIES)
    copies = await _documents(call, rules).hide([name], with_copies=name != call.words)
    if name != call.words:
        return f"Staff-only now: {', '.join([name, *copies])}. I'm taking their quotes out of my posts."
    offer = f" {copies_warning(copies)} To hide them all: /deskmate hide {name}{_AND_COPIES}" if copies else ""
    return f"{name} is staff-only now. I'm taking its quotes out of my posts.{offer}"


async def remove(call: Invocation, course_id: int, rules: Rules) -> str:
    documents = _documents(call, rules)
    name = (await documents.named(call.words.removesuffix(_FOR_GOOD))).document
    if not call.words.endswith(_FOR_GOOD):
        return (
            f"That removes {name} with all its versions, and cannot be undone. To go ahead: /deskmate remove "
            f"{name}{_FOR_GOOD}\nTo keep it for staff instead: /deskmate hide {name}"
        )
    return f"{name} is removed from {rules.name}. {copies_warning(await documents.remove([name]))}".strip()


def _documents(call: Invocation, rules: Rules) -> Documents:
    if not call.words:
        raise DeskmateError("Give the document's name too, as /deskmate docs shows it.")
    return Documents(call.app.pool, call.app.library, call.actor, rules.name)
