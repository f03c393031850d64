"""Finds the text that makes a model skip its reasoning, so that the first token that it writes belongs to the reply.

Many templates ignore `enable_thinking`. But a template also shows how a finished reply is written, with and without
reasoning, and the part of that which comes before the reply's words can be put into the prompt.
"""

import re
from collections.abc import Callable, Collection
from typing import Any

_QUESTION, _REASONING, _REPLY = "§", "¤", "¶"
_LAST_TAG = re.compile(r"(<[^\s<>/]+>|\[[A-Z_]+\])\s*$")
Render = Callable[[list[Any], bool], str]
"""Renders messages with a chat template. The second argument says whether to prompt for a reply after them."""


def closing_tag(tag: str) -> str:
    return f"{tag[0]}/{tag[1:]}"


def empty_thought(tag: str) -> str:
    return f"{tag}\n\n{closing_tag(tag)}\n\n"


def lead_in(render: Render, template: str, specials: Collection[str]) -> str:
    """All that should stand between the user's last word and the reply's first, with any reasoning left empty."""
    question = {"role": "user", "content": _QUESTION}
    prompted = render([question], True).rpartition(_QUESTION)[2]

    def around_reply(**fields: str) -> tuple[str, str]:
        try:
            text = render([question, {"role": "assistant", "content": _REPLY, **fields}], False)
        except Exception:  # A template can raise anything at a message that it does not expect.
            return "", ""
        before, found, after = text.rpartition(_QUESTION)[2].partition(_REPLY)
        return (before, after) if found else ("", "")

    plain, after_reply = around_reply()
    if plain.startswith(prompted) and plain.removeprefix(prompted).strip():
        return plain  # The template names the reply's channel, as that of gpt-oss does.
    opening, found, closing = around_reply(reasoning_content=_REASONING, thinking=_REASONING)[0].partition(_REASONING)
    if found and opening.startswith(prompted):
        return opening + closing
    if found and prompted.startswith(opening) and closing.strip() not in prompted.removeprefix(opening):
        return prompted + closing
    if (tag := _LAST_TAG.search(prompted)) and (end := closing_tag(tag[1])) not in after_reply:
        # The prompt ends in an open tag that does not enclose the reply, as that of DeepSeek-R1 does.
        return f"{prompted}\n{end}\n\n" if end in template or end in specials else prompted
    return prompted


def completed(prompt: str, ending: str) -> str:
    """Adds what the prompt lacks of `ending`. That varies, since some templates obey "/think" in a message."""
    for length in range(len(ending), 0, -1):
        if ending[:length].strip() and prompt.endswith(ending[:length]):
            return prompt + ending[length:]
    return prompt
