"""Lays out cards and forms as Slack blocks. No text can notify anyone, and only Markdown pieces are formatted."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any

from deskmate.chat.posts.layout import THUMBS, picture_name, split_message, stretches, without_hidden_links
from deskmate.delivery.cards import FORM_CHARACTERS, Button, Card, Form, Piece, Prose, Quoted, SmallPrint, Title
from deskmate.delivery.platform import PICTURE, Part

RATE_ACTION = "deskmate_rate"
ACTION_PREFIX = "deskmate_do_"
FORM_CALLBACK = "deskmate_form"
FIELD = "text"
_PIECE_BYTES = 2900  # A text object holds 3,000 characters, and every piece must also fit a post by itself.
_POST_BYTES = 3900  # chat.update refuses more than 4,000 bytes in the fallback text, which repeats the whole post.
_POST_BLOCKS = 45
_PING = re.compile(r"<(?=[!@#])|@(?=(?:here|channel|everyone)\b)")
# A web address may hold pairs of brackets, and does not end in the punctuation of the sentence around it.
_ADDRESS = re.compile(
    r"""(?ix) (?<![\w@./-]) (?:https?://|www\.) (?=\w)
        (?: [^\s<>"`|()\[\]“”«»…\u3001-\u303f\uff01-\uff1f] | \([^\s<>()]*\) | \[[^\s<>\[\]]*\] )+
        (?<![.,;:!?'’*])"""
)

Block = dict[str, Any]


def escape(text: str) -> str:
    return _defused(text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"))


def _size(text: str) -> int:
    return len(escape(text).encode())


def _defused(text: str) -> str:
    """Puts a zero-width space into mentions, so that they notify nobody."""
    return _PING.sub("\\g<0>\u200b", text)


def lay_out(card: Card, key: str) -> list[Part]:
    if card.picture:
        name, comment = picture_name(card, key), escape("\n".join(piece.text for piece in card.pieces))
        return [Part(key, name, {"file": card.picture, "filename": name, "title": "Page", "initial_comment": comment})]
    posts: list[tuple[list[Block], list[str]]] = [([], [])]
    for block, text in (pair for piece in card.pieces for pair in _blocks(piece)):
        if len(posts[-1][0]) == _POST_BLOCKS or _size("\n".join([*posts[-1][1], text])) > _POST_BYTES:
            posts.append(([], []))
        posts[-1][0].append(block)
        posts[-1][1].append(text)
    if card.buttons:
        posts[-1][0].append({"type": "actions", "elements": [_button(button) for button in card.buttons]})
    if card.has_thumbs:
        posts[-1][0].append(_thumbs())
    return [
        _part(f"{key}-{number}", blocks, escape("\n".join(texts)))
        for number, (blocks, texts) in enumerate(posts)
        if blocks
    ]


def private_reply(text: str) -> dict[str, Any]:
    return {"text": escape(text[:500]), "blocks": [block for block, _ in _blocks(Prose(text))]}


def fingerprint_of(message: dict[str, Any]) -> str:
    marks = [block.get("block_id", "") for block in message.get("blocks", [])]
    marks += [file.get("name", "") for file in message.get("files", [])]
    return next((mark for mark in marks if mark.startswith(("deskmate-", PICTURE))), "")


def view(form: Form) -> Block:
    box = {"type": "plain_text_input", "action_id": FIELD, "multiline": True, "max_length": FORM_CHARACTERS}
    field = {
        "type": "input",
        "block_id": FIELD,
        "optional": not form.is_required,
        "label": _plain(form.label),
        "hint": _plain(form.note),
        "element": box | ({"initial_value": form.initial} if form.initial else {}),
    }
    modal = {"type": "modal", "callback_id": FORM_CALLBACK, "private_metadata": form.id, "title": _plain(form.title)}
    return {**modal, "submit": _plain("Send"), "close": _plain("Close"), "blocks": [field]}


def result_view(text: str) -> Block:
    sections = [{"type": "section", "text": _plain(piece)} for _, piece in _blocks(Prose(text))]
    return {"type": "modal", "title": _plain("deskmate"), "blocks": sections}


def _blocks(piece: Piece) -> Iterator[tuple[Block, str]]:
    """Yields the piece's blocks, each with its plain text."""
    for whole, is_code in stretches(piece) if isinstance(piece, Quoted) else [(piece.text, False)]:
        for text in split_message(whole, _PIECE_BYTES, _size):
            match piece:
                case Prose(is_markdown=True):
                    yield {"type": "markdown", "text": _defused(without_hidden_links(text))}, text
                case SmallPrint():
                    yield {"type": "context", "elements": [_plain(text)]}, text
                case Quoted():
                    yield _literal(text, "rich_text_preformatted" if is_code else "rich_text_quote"), text
                case _:
                    yield _literal(text, "rich_text_section", is_bold=isinstance(piece, Title)), text


def _part(key: str, blocks: list[Block], fallback: str) -> Part:
    fingerprint = f"{key}-{hashlib.sha256(json.dumps(blocks).encode()).hexdigest()[:12]}"
    if blocks[-1]["type"] == "markdown":  # Slack drops the id of a markdown block, so a divider carries it.
        blocks.append({"type": "divider"})
    blocks[-1]["block_id"] = fingerprint
    return Part(key, fingerprint, {"text": fallback, "blocks": blocks})


def _literal(text: str, style: str, *, is_bold: bool = False) -> Block:
    runs = [_run(text)] if style == "rich_text_preformatted" else _with_links(text)
    elements = [run | ({"style": {"bold": True}} if is_bold else {}) for run in runs if run["text"]]
    return {"type": "rich_text", "elements": [{"type": style, "elements": elements}]}


def _with_links(text: str) -> Iterator[Block]:
    """Makes addresses clickable, which Slack does not do in rich text. A link always shows its own address."""
    position = 0
    for found in _ADDRESS.finditer(text):
        yield _run(text[position : found.start()])
        scheme = "https://" if found[0].lower().startswith("www.") else ""
        yield {**_run(found[0]), "type": "link", "url": scheme + _PING.sub("%40", found[0])}
        position = found.end()
    yield _run(text[position:])


def _run(text: str) -> Block:
    return {"type": "text", "text": _defused(text)}


def _plain(text: str) -> Block:
    return {"type": "plain_text", "text": _defused(text), "emoji": False}


def _button(button: Button) -> Block:
    target = {"url": button.url} if button.url else {}
    return {
        "type": "button",
        "text": _plain(button.label),
        "action_id": f"{ACTION_PREFIX}{button.action or ''}",
        **target,
    }


def _thumbs() -> Block:
    positive, negative = (
        {"text": {"type": "plain_text", "text": thumb}, "value": rating.value} for rating, thumb in THUMBS.items()
    )
    buttons = {
        "type": "feedback_buttons",
        "action_id": RATE_ACTION,
        "positive_button": positive,
        "negative_button": negative,
    }
    return {"type": "context_actions", "elements": [buttons]}
