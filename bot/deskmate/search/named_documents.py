"""Finds the documents that a question names, by number ("lecture 7") or by file name."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from deskmate.db.pool import Pool
from deskmate.documents.passages import Pages, StoredPassage
from deskmate.documents.scope import Scope
from deskmate.search import sql
from deskmate.text import STOP_WORDS, words
from deskmate.text.coursework import COURSEWORK, TEACHING, items

_FILE_NAME = re.compile(r"[\w-]\.[A-Za-z]{2,5}\b")
_PROPER_NAME = re.compile(r"(?<=[\w.] )(?<![Tt]he )[A-Z][^\W\d_]{2,}\b(?! ?#?\d)|[^\W\d_]{3,}(?=['’]s\b)")
_MOST_PASSAGES = 2000  # The most that are read of one document, for a summary.


async def documents_named(pool: Pool, scope: Scope, question: str, *, loosely: bool = False) -> list[str]:
    """The names of the documents that a question names. "Homework 3" and "the syllabus" count only `loosely`."""
    numbered = {item for item in items(question) if loosely or item[0] in TEACHING}
    if not (numbered or loosely or _FILE_NAME.search(question)):
        return []
    async with pool.connection() as connection:
        rows = await sql.document_titles(connection, **vars(scope))
    asked = f" {' '.join(words(question))} "

    def is_spelt_out(name: str) -> bool:
        path = PurePath(name)
        return f" {' '.join(words(path.stem if loosely else path.name))} " in asked

    by_number = [row["name"] for row in rows if numbered & (items(row["name"]) or items(row["title"] or ""))]
    return by_number or [row["name"] for row in rows if is_spelt_out(row["name"])]


def lack_the_subject(question: str, passages: Sequence[StoredPassage]) -> set[int]:
    """The ids of the passages that are not about Bruno, if he is asked about and a file names him only in its name."""
    lacking = set()
    for name in {name.casefold() for name in _PROPER_NAME.findall(COURSEWORK.sub("", question))} - STOP_WORDS:
        files = {one.document for one in passages if name in words(one.document)}
        naming = [one for one in passages if files and name in words(f"{one.heading} {one.text}")]
        if files - {one.document for one in naming}:
            lacking |= {one.id for one in passages if one.document not in files and one not in naming}
    return lacking


async def whole_document(pool: Pool, scope: Scope, name: str) -> Pages:
    async with pool.connection() as connection:
        rows = await sql.passages_of_document(connection, **vars(scope), name=name, most=_MOST_PASSAGES)
    return Pages(map(StoredPassage.of, rows))
