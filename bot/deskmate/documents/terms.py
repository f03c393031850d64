"""How a text is cut into words for the keyword index and for spelling. Adding and searching must do it alike."""

import re
from collections.abc import Iterable

WORD = re.compile(r"[^\W\d_]+")
WORD_LENGTHS = range(3, 31)


def terms_of(language: str, text: str) -> str:
    """SQL for the (term, occurrences) of a text expression.

    Letters are parted from digits and at slashes first, so that "HW3" meets "HW 3", and "exams/quizzes" is no path.
    """
    spaced = rf"regexp_replace({text}, '(?<=[[:alpha:]])(?=\d)|(?<=\d)(?=[[:alpha:]])|[/<>_-]', ' ', 'g')"
    return f"""SELECT lexeme AS term, cardinality(positions) AS occurrences
               FROM unnest(to_tsvector({language}::text::regconfig, {spaced}))"""


def vocabulary(texts: Iterable[str]) -> list[str]:
    return sorted({word for text in texts for word in WORD.findall(text.lower()) if len(word) in WORD_LENGTHS})
