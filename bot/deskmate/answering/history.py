"""A thread's earlier turns, and which of them a prompt should hold."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from deskmate.answering import sql
from deskmate.answering.intent import Intent
from deskmate.answering.records import StoredQuestion
from deskmate.db.pool import Connection
from deskmate.text import keywords

REMEMBERED_TURNS = 1000
TURN_CHARACTERS = 2000
_STEP = 4
_RECENT_CHARACTERS = 3000  # Reading this much again takes 15 seconds on two cores.
_OF_ONESELF = re.compile(r"(?i)\b(my|I|call me)\b")
_RECALLED = 3
_RECALL_FROM = 0.88
_COURTESY = re.compile(
    r"(?i)\W*(?:(?:thanks?|thx|ty|you|ok|okay|great|cool|nice|got it|a lot|so much|hi|hello|hey)\b\W*)*"
)
_ASKS_FOR_START = re.compile(
    r"(?i)\b(first (thing|question|message)|(ask|say|said|asked) first|at the (very )?(start|beginning))\b"
)


@dataclass(frozen=True)
class Turn:
    answer_id: int
    intent: Intent
    question: str
    reply: str
    """Empty if there is none that may be repeated."""
    similarity: float = 0.0
    """The cosine between its question and the present one."""


async def earlier_turns(connection: Connection, question: StoredQuestion) -> list[Turn]:
    """Oldest first. A reply is left out once it is overruled or a source changes, as are those that drew on it."""
    rows = await sql.earlier_turns(connection, **vars(question), characters=TURN_CHARACTERS, turns=REMEMBERED_TURNS)
    withdrawn: set[int] = set()
    turns = []
    for row in reversed(rows):
        if row["withdrawn"] or not withdrawn.isdisjoint(row["turn_ids"] or ()):
            withdrawn.add(row["id"])
        # Where the model never replied, it would take our excuse for its own words and repeat it.
        reply = "OK." if row["outcome"] == "general" and not row["model"] else row["reply"]
        reply = "" if row["id"] in withdrawn else reply
        intent = Intent(
            row["intent"] if row["outcome"] == "general" or row["intent"] in ("graded", "quiz") else Intent.COURSE
        )
        turns.append(Turn(row["id"], intent, row["question"], reply, row["similarity"] or 0.0))
    return turns


def topical(turns: Sequence[Turn]) -> list[Turn]:
    """The turns without courtesies, so that "thanks" between a question and its follow-up changes no subject."""
    return [turn for turn in turns if not is_courtesy(turn.question)]


def is_courtesy(message: str) -> bool:
    return bool(_COURTESY.fullmatch(message))


def recent(turns: Sequence[Turn]) -> list[Turn]:
    """The latest turns, newest first. The window moves in steps, so that the engine can reuse most prompts' start."""
    start = max(len(turns) // _STEP - 1, 0) * _STEP
    while (
        start
        and sum(len(turn.question) + len(turn.reply) + 40 for turn in turns[start - _STEP :]) <= _RECENT_CHARACTERS
    ):
        start -= _STEP
    return list(reversed(turns[start:]))


def recalled(question: str, turns: Sequence[Turn]) -> list[Turn]:
    """The turns that a question refers to, however old: by a word that is rare in the thread, or by meaning."""
    asked = keywords(question)
    shared = [asked & keywords(f"{turn.question} {turn.reply}") for turn in turns]
    spread = Counter(word for words in shared for word in words)

    def pull(turn: Turn, words: set[str]) -> float:
        rarity = sum(spread[word] ** -0.5 for word in words) / max(len(asked), 1) ** 0.5
        # "What's my name?" shares nothing with "I'm Ada", except that both are about the asker.
        is_personal = _OF_ONESELF.search(question) and _OF_ONESELF.search(turn.question) and "?" not in turn.question
        return float(turn.similarity + 0.15 * rarity + 0.12 * bool(is_personal))

    scores = {
        turn: pull(turn, words)
        for turn, words in zip(turns, shared, strict=True)
        if keywords(turn.question) != asked  # The same question again brings back only its old answer.
    }
    # Newest first among equals, since a later turn may correct an earlier one.
    best = sorted(scores, key=lambda turn: (scores[turn], turn.answer_id), reverse=True)[:_RECALLED]
    opening = list(turns[:1]) if _ASKS_FOR_START.search(question) else []
    return opening + [turn for turn in best if scores[turn] >= _RECALL_FROM]
