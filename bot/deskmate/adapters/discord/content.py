"""An answer as Discord messages."""

import hashlib
import re

from discord.utils import escape_markdown, escape_mentions

from deskmate.adapters.layout import caption, footnotes, split_message, stretches
from deskmate.delivery.outbox import Part
from deskmate.messages import Answer, Outcome, Source

_MESSAGE_CHARACTERS = 2000


def lay_out(reply: Answer | str, key: str) -> list[Part]:
    """A part's body is its content, and whether it bears the thumbs."""
    texts = split_message(escape_mentions(_markdown(reply)), _MESSAGE_CHARACTERS, _size)
    parts = []
    for number, text in enumerate(texts):
        has_thumbs = isinstance(reply, Answer) and reply.finished and number == len(texts) - 1
        parts.append(Part(f"{key}-{number}", fingerprint_of(text, has_thumbs), (text, has_thumbs)))
    return parts


def fingerprint_of(content: str, has_thumbs: bool) -> str:
    return hashlib.sha256(f"{has_thumbs} {content.strip()}".encode()).hexdigest()[:16]


def _markdown(reply: Answer | str) -> str:
    if isinstance(reply, str):
        return _literal(reply)
    text = reply.text if reply.outcome is Outcome.GENERAL else _literal(reply.text)
    if text.count("```") % 2:
        text += "\n```"  # A reply that was cut short must not swallow its own label.
    return "\n".join(
        [text, *map(_quoted, reply.quotes), *(f"-# {_literal(note)}" for note in footnotes(reply))]
    ).strip()


def _quoted(quote: Source) -> str:
    lines = []
    for text, is_code in stretches(quote):
        fenced = ["```", re.sub("`(?=`)", "`\u200b", text), "```"]
        lines += fenced if is_code else [f"> {_literal(line)}" for line in text.split("\n")]
    return "\n".join([*lines, f"-# {_literal(caption(quote))}"])


def _literal(text: str) -> str:
    # "<t:…>" would show as a date, and "<#…>" as a channel.
    return re.sub(r"<(?=[#@/:]|[ta]:)", r"\\<", escape_markdown(text))


def _size(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2
