"""Lays out cards and forms as Discord messages."""

import hashlib
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import discord
from discord.utils import escape_markdown, escape_mentions

from deskmate.chat.posts.layout import THUMBS, picture_name, split_message, stretches, without_hidden_links
from deskmate.delivery.cards import FORM_CHARACTERS, Card, Form, Piece, Prose, Quoted, SmallPrint, Title
from deskmate.delivery.platform import Part

RATE_PREFIX, ACTION_PREFIX, FORM_PREFIX = "deskmate:rate:", "deskmate:do:", "deskmate:form:"
FIELD = "text"
_MESSAGE_CHARACTERS = 2000


@dataclass(frozen=True)
class Body:
    content: str
    buttons: Sequence[dict[str, Any]] = ()
    picture: bytes = b""


def lay_out(card: Card, key: str) -> list[Part]:
    texts = _texts(card.pieces)
    if card.picture:
        return [Part(key, picture_name(card, key), Body(texts[0], picture=card.picture))]
    buttons: list[dict[str, Any]] = [
        {"emoji": thumb, "custom_id": f"{RATE_PREFIX}{rating}"} for rating, thumb in THUMBS.items() if card.has_thumbs
    ]
    for button in card.buttons:
        target = {"url": button.url} if button.url else {"custom_id": f"{ACTION_PREFIX}{button.action}"}
        buttons.append({"label": button.label, **target})
    bodies = [Body(text, buttons if number == len(texts) else ()) for number, text in enumerate(texts, 1)]
    return [
        Part(f"{key}-{number}", _fingerprint(body.content, (button.get("label") for button in body.buttons)), body)
        for number, body in enumerate(bodies)
    ]


def private_reply(text: str) -> list[str]:
    return _texts([Prose(text)])


def fingerprint_of(message: discord.Message) -> str:
    if message.attachments:
        return message.attachments[0].filename
    buttons = (button for row in message.components for button in getattr(row, "children", ()))
    return _fingerprint(message.content, (button.label for button in buttons))


def arguments(part: Part) -> dict[str, Any]:
    """The keyword arguments with which discord.py sends or edits the part."""
    body: Body = part.body
    if body.picture:
        return {"content": body.content, "file": discord.File(io.BytesIO(body.picture), part.fingerprint)}
    view = discord.ui.View(timeout=None)
    for button in body.buttons:
        view.add_item(discord.ui.Button(**button))
    view.stop()  # Clicks are known by their ids, also after a restart, so the library need not keep the view.
    return {"content": body.content, "view": view}


def modal(form: Form) -> discord.ui.Modal:
    shown = discord.ui.Modal(title=form.title, custom_id=f"{FORM_PREFIX}{form.id}")
    box: discord.ui.TextInput[Any] = discord.ui.TextInput(
        custom_id=FIELD,
        style=discord.TextStyle.paragraph,
        default=form.initial or None,
        required=form.is_required,
        max_length=FORM_CHARACTERS,
    )
    shown.add_item(discord.ui.Label(text=form.label, description=form.note, component=box))
    shown.stop()
    return shown


def _fingerprint(content: str, labels: Iterable[str | None]) -> str:
    return hashlib.sha256(f"{[label or '' for label in labels]} {content.strip()}".encode()).hexdigest()[:16]


def _texts(pieces: Sequence[Piece]) -> list[str]:
    markdown = "\n".join(_markdown(piece) for piece in pieces if piece.text.strip())
    return split_message(
        escape_mentions(markdown), _MESSAGE_CHARACTERS, lambda text: len(text.encode("utf-16-le")) // 2
    )


def _markdown(piece: Piece) -> str:
    match piece:
        case Prose(text, is_markdown=True):
            text = without_hidden_links(text)
            return text + "\n```" * (text.count("```") % 2)  # A reply that was cut short must not swallow its label.
        case Title(text):
            return f"**{_literal(text)}**"
        case SmallPrint(text):
            return f"-# {_literal(text)}"
        case Quoted():
            lines = []
            for text, is_code in stretches(piece):
                fenced = ["```", re.sub("`(?=`)", "`\u200b", text), "```"]
                lines += fenced if is_code else [f"> {_literal(line)}" for line in text.split("\n")]
            return "\n".join(lines)
    return _literal(piece.text)


def _literal(text: str) -> str:
    # escape_markdown breaks only the first link of a line, and leaves all markup up to the last one's end.
    escaped = "]\\(".join(map(escape_markdown, text.split("](")))
    # "<t:…>" would show as a date, and "<#…>" as a channel.
    return re.sub(r"<(?=[#@/:]|[ta]:)", r"\\<", escaped)
