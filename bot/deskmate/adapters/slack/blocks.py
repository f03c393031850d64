"""An answer as Slack messages. Nothing in it can ping, and a quote is never read as markup."""

import hashlib
import json
import re
from typing import Any

from deskmate.adapters.layout import THUMBS, caption, footnotes, split_message, stretches
from deskmate.delivery.outbox import Part
from deskmate.messages import Answer, Outcome

RATE_ACTION = "deskmate_rate"
_PART_CHARACTERS = 2900  # A text object holds 3,000.
_FALLBACK_CHARACTERS = 3900  # chat.update refuses more than 4,000.
_PING = re.compile(r"<(?=[!@#])|@(?=(?:here|channel|everyone)\b)")

Block = dict[str, Any]


def escape(text: str) -> str:
    return _defused(text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"))


def _defused(text: str) -> str:
    return _PING.sub("\\g<0>\u200b", text)


def lay_out(reply: Answer | str, key: str) -> list[Part]:
    if isinstance(reply, str):
        return [_part(f"{key}-0", [_literal(reply)], reply)]
    is_markdown = reply.outcome is Outcome.GENERAL
    *leading, last = split_message(reply.text, _PART_CHARACTERS, lambda text: len(escape(text))) or [""]

    def prose(text: str) -> Block:
        return {"type": "markdown", "text": _defused(text)} if is_markdown else _literal(text)

    blocks = [prose(last)] if last else []
    for quote in reply.quotes:
        styled = (
            _literal(text, "rich_text_preformatted" if code else "rich_text_quote") for text, code in stretches(quote)
        )
        blocks.append({"type": "rich_text", "elements": [element for block in styled for element in block["elements"]]})
        blocks.append(_small_print([caption(quote)]))
    if notes := footnotes(reply):
        blocks.append(_small_print(notes))
    if reply.finished:
        blocks.append(_thumbs())
    fallback = "\n".join(filter(None, [last, *(f"{quote.text}\n{caption(quote)}" for quote in reply.quotes), *notes]))
    posts = [*(([prose(text)], text) for text in leading), (blocks, fallback)]
    return [_part(f"{key}-{number}", *post) for number, post in enumerate(posts)]


def fingerprint_of(message: dict[str, Any]) -> str:
    return next(
        (block["block_id"] for block in message.get("blocks", []) if block.get("block_id", "").startswith("deskmate-")),
        "",
    )


def _part(key: str, blocks: list[Block], fallback: str) -> Part:
    fingerprint = f"{key}-{hashlib.sha256(json.dumps(blocks).encode()).hexdigest()[:12]}"
    if blocks[-1]["type"] == "markdown":  # Slack drops the id of a markdown block, so another block must bear it.
        blocks.append({"type": "divider"})
    blocks[-1]["block_id"] = fingerprint
    text = re.sub(r"&\w*$", "", escape(fallback)[:_FALLBACK_CHARACTERS])
    return Part(key, fingerprint, {"text": text, "blocks": blocks})


def _literal(text: str, style: str = "rich_text_section") -> Block:
    return {"type": "rich_text", "elements": [{"type": style, "elements": [{"type": "text", "text": _defused(text)}]}]}


def _small_print(notes: list[str]) -> Block:
    return {
        "type": "context",
        "elements": [{"type": "plain_text", "text": _defused(note), "emoji": False} for note in notes],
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
