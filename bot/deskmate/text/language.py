"""Which language a text is in, named as Postgres names its stemmers."""

import re
from collections.abc import Collection
from functools import cache
from typing import Any

from deskmate.text import words

ENGLISH = "english"
UNSTEMMED = "simple"
_STEMMERS = {
    "ar": "arabic", "ca": "catalan", "da": "danish", "de": "german", "el": "greek", "en": ENGLISH, "es": "spanish",
    "eu": "basque", "fi": "finnish", "fr": "french", "ga": "irish", "hi": "hindi", "hu": "hungarian",
    "hy": "armenian", "id": "indonesian", "it": "italian", "lt": "lithuanian", "nb": "norwegian", "ne": "nepali",
    "nl": "dutch", "nn": "norwegian", "no": "norwegian", "pt": "portuguese", "ro": "romanian", "ru": "russian",
    "sr": "serbian", "sv": "swedish", "ta": "tamil", "tr": "turkish",
}  # fmt: skip
_ENGLISH_WORDS = frozenset(words("the and you with are what when how that this from your which does there"))
_SAMPLE_CHARACTERS = 20_000
_SURE_FROM = 0.9
_LIKELY_FROM, _NOT_ENGLISH_BELOW = 0.5, 0.005
_SHORTEST_SAMPLE = 12  # Letters.
_LATIN = re.compile(r"[a-zA-Z\u00c0-\u024f\u1e00-\u1eff]")


def language_of(prose: str) -> str:
    """A document's language. It is English if in doubt, as for a list of names or a table of figures."""
    sample = _sample_of(prose)
    if not sample or _is_plainly_english(sample):
        return ENGLISH
    code, chance = _identifier().classify(sample)
    return _STEMMERS.get(code, UNSTEMMED) if chance >= _SURE_FROM or not _LATIN.search(sample) else ENGLISH


def foreign_language_of(message: str) -> str | None:
    """The code of a message's language, such as "es". None for English, and if in doubt."""
    sample = _sample_of(message)
    if (len(sample) < _SHORTEST_SAMPLE and _LATIN.search(sample)) or not sample or _is_plainly_english(sample):
        return None
    # Related languages share the probability of a short message, so none is ever sure. English can be ruled out.
    chances = dict(_identifier().rank(sample))
    code = max(chances, key=chances.__getitem__)
    return str(code) if chances["en"] < _NOT_ENGLISH_BELOW and chances[code] >= _LIKELY_FROM else None


def language_among(question: str, languages: Collection[str]) -> str:
    """A question's language among those of its course. It is too short to tell among all languages."""
    sample = _sample_of(question)
    if not sample or _is_plainly_english(sample):
        return ENGLISH
    possible = {*languages, ENGLISH} if _LATIN.search(sample) else {*languages, UNSTEMMED} - {ENGLISH}
    return next(name for code, _ in _identifier().rank(sample) if (name := _STEMMERS.get(code, UNSTEMMED)) in possible)


def _sample_of(text: str) -> str:
    """The words that show the language. Code and formulas use Latin letters, so another script counts for more."""
    found = re.findall(r"[^\W\d_]{2,}", text[:_SAMPLE_CHARACTERS])
    other_script = [word for word in found if not _LATIN.search(word)]
    return " ".join(other_script if sum(map(len, other_script)) > 0.25 * sum(map(len, found)) else found)


def _is_plainly_english(sample: str) -> bool:
    found = words(sample)
    return sum(word in _ENGLISH_WORDS for word in found) >= 0.05 * len(found)


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
