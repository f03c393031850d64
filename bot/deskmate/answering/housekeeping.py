"""Spots the requests that a chat client makes for itself: a conversation's title, tags, follow-ups or queries.

A classifier judges the instruction. To mend a mistake, add examples to `benchmarks/messages/housekeeping.txt`.
The reply is made of the conversation's own words, without the model or the documents, so posing as a client gains a
student nothing.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import islice
from typing import Any

from deskmate.answering.follow_up import standalone
from deskmate.answering.history import is_courtesy
from deskmate.answering.intent import chances_of
from deskmate.inference.classifier import classify
from deskmate.inference.encoders import Encoders
from deskmate.text import STOP_WORDS, printable, sentences, shorten, words

# People seldom paste a conversation with labels such as "USER:", so less of a chance will do beside one.
_TAKEN_FROM, _TAKEN_IF_PASTED_FROM = 0.85, 0.4
_READ_CHARACTERS, _SENTENCE_CHARACTERS = 20_000, 300
_SENTENCES_AT_EACH_END, _EMBEDDED = 4, 2
_TITLE_WORDS, _TITLE_CHARACTERS, _TAGS = 6, 60, 3
_ASKERS, _OTHER_SPEAKERS = "user|human|follow.?up (?:input|question)", "assistant|ai|bot|system"
# The start of a turn in a pasted conversation, as in "USER:", "**Human**:", "<user>" or '"role": "user", "content":'.
_SPEAKER = re.compile(
    rf"""(?imx) (?: ^[^\w\n]{{0,6}} | < | "role":\s?" ) (?: ({_ASKERS.replace(" ", "[ ]")}) | {_OTHER_SPEAKERS} )
    (?: [*\]]{{0,2}}:\** | > | ",\s?"\w+": )"""
)
_TURN_END = re.compile(r'\n\s*\n|</|"\s?}|\n(?=[\w ]{1,30}:\s*$)')
_JSON_FIELD = re.compile(r"""{\s*["'](\w+)["']\s*:\s*(\[?)""")


class Chore(StrEnum):
    """Each value is also the JSON field of the reply, unless the client names another."""

    TITLE = "title"
    TAGS = "tags"
    FOLLOW_UPS = "follow_ups"
    QUERIES = "queries"


@dataclass(frozen=True)
class ClientRequest:
    messages: Sequence[tuple[str, str]]
    """Each message's role and text."""
    response_format: Mapping[str, Any] = field(default_factory=dict)
    """As in OpenAI's API."""

    @property
    def last_text(self) -> str:
        return self.messages[-1][1]


async def housekeeping_in(request: ClientRequest, encoders: Encoders) -> str | None:
    """The reply if the request is a client's housekeeping, which always comes with a conversation to work on."""
    *earlier, (_, last) = [(role, printable(shorten(text, _READ_CHARACTERS))) for role, text in request.messages]
    instruction, pasted = _without_conversation(last)
    sent_along = [text for role, text in earlier if role == "user"]
    least = _TAKEN_IF_PASTED_FROM if pasted else _TAKEN_FROM
    if chore := await _chore_among(_ends_of(instruction), least, encoders):
        bare = _after_instruction(instruction, chore[1]) if chore[0] is Chore.TITLE else []
        asked = pasted or sent_along or bare
        return _reply(chore[0], asked, instruction, request.response_format) if asked else None
    # A system message also comes with every real question, and may well say "suggest follow-up questions". So it counts
    # only over a pasted conversation, or if it opens by asking for a title or tags.
    for system in (text for role, text in earlier if role in ("system", "developer")):
        chore = await _chore_among(_ends_of(system)[: None if pasted else 2], least, encoders)
        if chore and (pasted or chore[0] in (Chore.TITLE, Chore.TAGS)):
            return _reply(chore[0], pasted or [*sent_along, last], system, request.response_format)
    return None


def _without_conversation(text: str) -> tuple[str, list[str]]:
    """Parts a message into what is outside any pasted conversation, and what the user said in that conversation."""
    instruction, *turns = _SPEAKER.split(text)
    asked, after = [], ""
    for asker, turn in zip(turns[::2], turns[1::2], strict=True):
        said, after, *_ = *_TURN_END.split(turn.strip(), maxsplit=1), ""
        asked += [said.strip(' "')] if asker else []
    return f"{instruction}\n{after}", list(filter(None, asked))


def _ends_of(instruction: str) -> list[str]:
    """The first and last sentences, since an instruction comes before or after what it is to be applied to."""
    found = [part for line in instruction.splitlines() for part in sentences(line) if len(words(part)) > 1]
    return list(dict.fromkeys([*found[:_SENTENCES_AT_EACH_END], *found[-_SENTENCES_AT_EACH_END:]]))


async def _chore_among(candidates: Sequence[str], least: float, encoders: Encoders) -> tuple[Chore, str] | None:
    """The chore that one of the sentences asks for, with that sentence."""
    openings = {text[:_SENTENCE_CHARACTERS]: text for text in candidates}
    for text in sorted(openings, key=lambda text: classify("housekeeping", text)["other"])[:_EMBEDDED]:
        chances = await chances_of("housekeeping", text, encoders)
        if 1 - chances["other"] >= least:
            return max(Chore, key=chances.__getitem__), openings[text]
    return None


def _after_instruction(instruction: str, sentence: str) -> list[str]:
    """For a title, some clients paste the first message without a label, after a colon or as the last paragraph."""
    *above, end = re.split(r"\n\s*\n|:\s", instruction[instruction.index(sentence) :].strip())
    return [end.strip(' "`\n')] if above else []


def _reply(chore: Chore, asked: Sequence[str], instruction: str, response_format: Mapping[str, Any]) -> str:
    """There are never follow-ups, since a suggested question would be taken for one that the documents answer."""
    topics = [text for text in asked if not is_courtesy(text)] or asked
    items: list[str] = []
    if chore is Chore.TITLE:
        items = [" ".join(topics[0].split()[:_TITLE_WORDS])[:_TITLE_CHARACTERS].rstrip("?.,:;!")]
    elif chore is Chore.TAGS:
        subjects = (word for word in words(" ".join(topics)) if word not in STOP_WORDS and len(word) > 2)
        items = list(islice(dict.fromkeys(subjects), _TAGS))
    elif chore is Chore.QUERIES:
        items = [standalone(asked[-1], asked[:-1])]
    if not (shape := _json_shape(chore, instruction, response_format)):
        return ", ".join(items) or " "
    name, is_list = shape
    return json.dumps({name: items if is_list else ", ".join(items)}, ensure_ascii=False)


def _json_shape(chore: Chore, instruction: str, response_format: Mapping[str, Any]) -> tuple[str, bool] | None:
    """The JSON field that the client will read, and whether it holds a list. None if the client reads plain text."""
    match response_format:
        case {"json_schema": {"schema": {"properties": dict(properties)}}} if properties:
            name = chore.value if chore.value in properties else next(iter(properties))
            return name, isinstance(properties[name], dict) and properties[name].get("type") == "array"
    if example := _JSON_FIELD.search(instruction):
        return example[1], bool(example[2])
    wants_json = "json" in words(f"{instruction} {response_format.get('type')}")
    return (chore.value, chore is not Chore.TITLE) if wants_json else None
