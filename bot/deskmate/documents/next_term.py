"""Copies a course for its next term: its settings, staff, plugins and documents, and none of its students or dates."""

import re
from collections.abc import AsyncIterator

from deskmate.courses.catalog import check_course_name, course_id_of
from deskmate.courses.rules import SETTINGS
from deskmate.db.pool import Pool, fetch_value
from deskmate.documents import sql
from deskmate.documents.library import Added, Labels, Library, Upload
from deskmate.documents.records import set_for_training
from deskmate.errors import DeskmateError
from deskmate.messages import Audience
from deskmate.text.dates import MONTH_START, SHORT_WEEKDAYS
from deskmate.text.numbers import ORDINAL_SUFFIX

# Any ending goes with any month, which also catches the common "Febuary".
_MONTH = rf"{MONTH_START}(t|uary|ruary|ch|il|e|y|ust|tember|ober|ember)?\b\.?"
_DATE = re.compile(
    rf"(?i)\b{_MONTH} ?\d|\d({ORDINAL_SUFFIX}|\.)?( of |[ -]){_MONTH}|\b\d{{4}}-\d\d-\d\d|\b\d\d?[/.]\d\d?[/.]\d\d"
)
_SHORT_DATE = re.compile(
    rf"(?i)\b(due|deadline|exam|midterm|quiz|date|{'|'.join(SHORT_WEEKDAYS[:5])})\w*\b.{{0,20}}\b\d\d?/\d\d?\b"
)


async def copy_course(pool: Pool, library: Library, source_id: int, name: str) -> AsyncIterator[Added]:
    """Copies all but announcements. A document with a date or a release time becomes staff-only in the copy."""
    check_course_name(name)
    async with pool.connection() as connection:
        if await course_id_of(connection, name):
            raise DeskmateError(f"There is a course named {name} already. Choose another name.")
        columns = ", ".join(SETTINGS)
        query = f"INSERT INTO courses (name, {columns}) SELECT %s, {columns} FROM courses WHERE id = %s RETURNING id"
        new_id = await fetch_value(connection, query, [name.strip(), source_id])
        await sql.copy_staff_and_plugins(connection, new_id=new_id, old_id=source_id)
        documents = await sql.documents_except_announcements(connection, course_id=source_id)
    for document in documents:
        async with pool.connection() as connection:
            [content] = await sql.version_content(connection, id=document["version_id"])
        data, text = content["original"], content["text"]
        is_held = (
            document["audience"] == Audience.STAFF
            or document["release_at"]
            or document["closes_at"]
            or _DATE.search(text)
            or _SHORT_DATE.search(text)
        )
        labels = Labels(Audience.STAFF if is_held else None, author=document["author"], category=document["category"])
        # A document that is merely out of date can be published in bulk later. A held one stays held.
        upload = Upload(document["name"], data, is_alone=bool(document["hold"]), bundle=document["bundle"] or "")
        added = await library.add(name, upload, labels)
        await pool.run(set_for_training, new_id, added.document, document["is_for_training"])
        yield added
