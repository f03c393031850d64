"""The parts of laying out a card that Slack and Discord share."""

import hashlib
import re
from collections.abc import Callable
from itertools import groupby

from deskmate.delivery.cards import Card, Quoted
from deskmate.delivery.platform import PICTURE
from deskmate.messages import Rating

THUMBS = {Rating.UP: "👍", Rating.DOWN: "👎"}
_FENCE = re.compile(r"\s*```([\w+#-]{0,20})")
_FENCE_ROOM = 32  # For a reopened fence with its language, and a closing one.
_CODE_OR_LINK = re.compile(r"\\[\\`]|```.*?```|(?<!`)`[^`\n]+`(?!`)|(?P<label_end>\](?=[(:]))", re.DOTALL)
_BEFORE_ADDRESS = re.compile(r"\](?=[(:]\s*<?\w+://)|<(?=\w+:[^\s<>|]*\|)")


def without_hidden_links(markdown: str) -> str:
    """Breaks each link that would show other words than its address, since a student can dictate one to the model.

    A zero-width space does that. Code keeps its `calls[0](x)`, but not a whole address after a label, in case the
    platform does not take it for code.
    """
    broken = _CODE_OR_LINK.sub(lambda found: "]\u200b" if found["label_end"] else found[0], markdown)
    return _BEFORE_ADDRESS.sub("\\g<0>\u200b", broken)


def stretches(quote: Quoted) -> list[tuple[str, bool]]:
    """Splits a quote into runs of lines, each with whether it is code."""
    lines = groupby(enumerate(quote.text.split("\n")), lambda line: line[0] in quote.code_lines)
    return [("\n".join(text for _, text in stretch), is_code) for is_code, stretch in lines]


def picture_name(card: Card, key: str) -> str:
    """The picture's file name, which also serves as its post's fingerprint."""
    return f"{PICTURE}-{hashlib.sha256(key.encode() + card.picture).hexdigest()[:12]}.png"


def split_message(text: str, limit: int, size: Callable[[str], int] = len) -> list[str]:
    """Splits between lines where it can. A code fence that is cut is closed, and reopened with its language."""
    parts: list[str] = []
    lines: list[str] = []
    fence: str | None = None
    for line in (piece for whole in text.split("\n") for piece in _wrapped(whole, limit - _FENCE_ROOM, size)):
        if size("\n".join([*lines, line, "```"])) > limit:
            parts.append("\n".join([*lines, "```"] if fence else lines))
            lines = [fence] if fence else []
        lines.append(line)
        if (opening := _FENCE.match(line)) and line.count("```") == 1:
            fence = None if fence else f"```{opening[1]}"
    parts.append("\n".join([*lines, "```"] if fence else lines))
    return [part for part in parts if part.strip()]


def _wrapped(line: str, limit: int, size: Callable[[str], int]) -> list[str]:
    pieces = []
    while size(line[: limit + 1]) > limit:
        end = limit
        while size(line[:end]) > limit:
            end = end * 3 // 4
        end = line.rfind(" ", end // 2, end) + 1 or end
        pieces.append(line[:end])
        line = line[end:]
    return [*pieces, line]
