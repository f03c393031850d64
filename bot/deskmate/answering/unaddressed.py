"""Whether a message that does not address the bot asks for something that it could give."""

import re

from deskmate.answering.intent import COURSE_MATTER
from deskmate.inference.calibration import probabilities
from deskmate.inference.encoders import Vector

_SPEAKS_FROM = 0.5
_START = r"(?i)(?:^\W*|[.!?,;:]\s+|\b(?:but|also|so|and|wait) )"
# An embedding says what a message is about. These cues say whether it asks, and whom.
_CUES = [
    COURSE_MATTER,
    re.compile(r"\?"),
    re.compile(_START + r"(wh?at'?s?|when'?s?|where'?s?|which|who|why|how)\b"),
    re.compile(_START + r"(is|are|do|does|did|can|could|will|would|should|am|was|has|have) (?!luck|fun|a good)\w"),
    re.compile(
        r"(?i)\b(confused|not sure|unsure|wondering|(don['’]?t|do not|dont) (get|understand|know|see)|can['’]?t "
        r"(find|open|access|log|figure|see|get)|need (help|the|to know)|stuck|explain|clarif|error"
        r"|won['’]?t|pls|please)"
    ),
    re.compile(
        r"(?i)\b(any(one|body) (else|wanna|want|down|up for|interested|selling|going|free)|who(['’]?s| is| else| wants)"
        r" (down|in|going|up|to|coming)|(you|u) (guys|all)|y['’]?all|is it just me|am i the only|let['’]?s|dm me)\b"
    ),
    re.compile(r"(?i)\b(any(one|body)|some(one|body)) (know|remember|explain|tell|have the link)"),
    re.compile(r"(?i)\b(lol|lmao|haha+|omg|ugh|rip|bruh|smh)\b|[\U0001f300-\U0001faff]|:\w+:|!!"),
    re.compile(r"(?i)\b(thanks?|thx|ty|good luck|congrats|fyi|heads up|psa|reminder|nvm|never ?mind)\b"),
]


def speaking_features(text: str, vector: Vector) -> list[float]:
    return [*vector, *(0.2 * bool(cue.search(text)) for cue in _CUES)]


def asks_something(text: str, vector: Vector) -> bool:
    if not re.search(r"[^\W\d_]{2}", text):
        return False
    # The classifier knows only English.
    if re.search(r"[^\W\x00-\x7f]{3}|¿", text):
        return bool(re.search(r"[?？؟¿]|[α-ωά-ώ];", text))
    return probabilities("speaking", speaking_features(text, vector))["ask"] >= _SPEAKS_FROM
