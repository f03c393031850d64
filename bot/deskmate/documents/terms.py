"""The words of a document that spelling correction may suggest. Adding and searching must cut words alike."""

import re
from collections.abc import Iterable

WORD = re.compile(r"[^\W\d_]+")
WORD_LENGTHS = range(3, 31)


def vocabulary(texts: Iterable[str]) -> list[str]:
    return sorted({word for text in texts for word in WORD.findall(text.lower()) if len(word) in WORD_LENGTHS})
