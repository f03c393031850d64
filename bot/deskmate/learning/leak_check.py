"""Finds text in feedback that no model may learn, where somebody may have pasted it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from deskmate.db.pool import Connection
from deskmate.learning import sql
from deskmate.text import words

_LONGEST_NGRAM = 6  # So many words in a row count as copied.
_SHORTEST_LINE = 3  # A shorter line counts from this many words, since "Problem 2: 42" is a whole solution.
Ngram = tuple[str, ...]


async def public_text(connection: Connection, course_id: int | None) -> str:
    rows = await sql.readable_passages(connection, course_id=course_id, audience="students")
    return "\n".join(f"{row['heading']}\n{row['text']}" for row in rows)


async def find_leaks(connection: Connection, course_id: int | None, texts: Sequence[str]) -> set[int]:
    """The indices of the texts that copy what students may not read, or a document that is not for training.

    With no course, every course is checked.
    """
    texts_with: dict[Ngram, set[int]] = defaultdict(set)
    found: set[int] = set()
    for course in await sql.course_ids(connection, course_id=course_id):
        rows = await sql.unreadable_passages(connection, course_id=course, audience="students")
        if not (rows := rows + await sql.passages_not_for_training(connection, course_id=course)):
            continue
        if not texts_with:
            for index, text in enumerate(texts):
                for ngram in _all_ngrams(text):
                    texts_with[ngram].add(index)
        lines = [line for row in rows for line in map(words, row["text"].split("\n")) if len(line) >= _SHORTEST_LINE]
        hidden = (ngram for line in lines for ngram in _ngrams(line, min(len(line), _LONGEST_NGRAM)))
        if copied := {ngram for ngram in hidden if ngram in texts_with}:
            copied.difference_update(_all_ngrams(await public_text(connection, course)))
            found.update(*(texts_with[ngram] for ngram in copied))
    return found


def _all_ngrams(text: str) -> Iterator[Ngram]:
    found = words(text)
    return (ngram for length in range(_SHORTEST_LINE, _LONGEST_NGRAM + 1) for ngram in _ngrams(found, length))


def _ngrams(found: Sequence[str], length: int) -> Iterator[Ngram]:
    return (tuple(found[start : start + length]) for start in range(len(found) - length + 1))
