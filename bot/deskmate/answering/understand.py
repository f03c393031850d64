"""The step that understands: what a message wants, and a query for search that stands alone.

A classifier and a few rules do this at once. Where they are not enough, the model restates the message.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from deskmate.answering.case import Case
from deskmate.answering.follow_up import gist, leans_on_thread, standalone
from deskmate.answering.history import is_courtesy, topical
from deskmate.answering.intent import GENERAL_INTENTS, Intent, intent_of
from deskmate.answering.parts import parts_of
from deskmate.answering.prompts import Prompt, fit, template
from deskmate.answering.unaddressed import asks_something
from deskmate.courses.rules import Profile
from deskmate.inference.encoders import Vector
from deskmate.messages import Outcome
from deskmate.search.answer_types import has_answer_type
from deskmate.search.search import Search
from deskmate.text import keywords, sentences, shorten
from deskmate.text.coursework import ITEM, items, kinds_of_work
from deskmate.text.language import foreign_language_of

_LONG_FROM = 200  # Characters.
FOUND_FROM = 0.75  # With this confidence, search has understood the message as it is.
_READ_CHARACTERS, _REPLY_CHARACTERS, _TURNS = 900, 200, 3
_RESTATED_TOKENS = 60
_FACT_CHARACTERS = 60  # A longer reply to our question may ask something new, so the model restates it.


@dataclass(frozen=True)
class Understanding:
    asked: str
    """The part of the message that asks, with its spelling corrected. Or the model's restatement."""
    queries: Sequence[str]
    """One search query for each thing that the message asks."""
    intent: Intent
    vector: Vector
    is_restated: bool = False
    attempt: str = ""
    """The student's answer to our quiz question, which is then the query."""


async def understand(case: Case, search: Search, restated: str = "") -> Understanding:
    text, subjects = restated or case.message, topical(case.turns)
    asked = await search.speller.corrected(case.question.scope, gist(text))
    vector = await case.encoders.embed_question(asked)
    case.vector = vector if case.vector is None else case.vector
    intent = await intent_of(
        text,
        case.encoders,
        has_documents=bool(await search.retriever.collections(case.question.scope)),
        continues=subjects[-1].intent if subjects and not restated and leans_on_thread(asked) else None,
        is_graded=case.rules.profile == Profile.COURSE,
    )
    if subjects and not restated and (last := subjects[-1]).reply.endswith("?"):  # We asked them something.
        is_reply = intent in (Intent.COURSE, *GENERAL_INTENTS) and not asks_something(asked, vector)
        if last.intent is Intent.QUIZ and intent is Intent.QUIZ:  # "Another one" is on the same subject.
            return Understanding(asked, [standalone(asked, [last.question])], intent, vector)
        if last.intent is Intent.QUIZ and is_reply and not is_courtesy(asked):
            return Understanding(asked, [last.reply], Intent.COURSE, vector, attempt=asked)
        if last.intent is Intent.COURSE and is_reply and len(asked) <= _FACT_CHARACTERS and not is_courtesy(asked):
            # Our question may list other work to choose from, which search would take for the subject.
            ours = "" if items(asked) else sentences(last.reply)[-1]
            whole = f"{ours} {asked.rstrip('.')}. {gist(last.question)}".strip()
            return Understanding(whole, [whole], Intent.COURSE, vector, is_restated=True)
    if len(queries := parts_of(asked)) == 1 and not restated:
        queries = [standalone(asked, [turn.question for turn in subjects])]
    return Understanding(asked, queries, intent, vector, bool(restated))


async def language_of_asker(case: Case) -> str | None:
    """The code of the message's language, if that is not the language of the documents that were found."""
    found = case.found[0].found
    is_known = found.rarity and len(found.unseen) < len(found.rarity) / 3
    if is_known or (not found.english and case.found[0].outcome is not Outcome.NOT_FOUND):
        return None
    return await asyncio.to_thread(foreign_language_of, gist(case.question.text))


def needs_restating(case: Case, request: Understanding) -> bool:
    """Whether the thread, or what surrounds the question in a long message, may have misled search."""
    parts = case.found
    is_for_documents = request.intent in (Intent.COURSE, Intent.CONCEPT, Intent.CHAT) and not (
        request.attempt or request.is_restated
    )
    if not is_for_documents or is_courtesy(request.asked) or not parts[0].ranked:
        return False
    is_found = min(part.confidence for part in parts) >= FOUND_FROM
    if (subjects := topical(case.turns)) and subjects[-1].intent not in GENERAL_INTENTS:
        return leans_on_thread(request.asked) or not is_found
    return len(case.message) >= _LONG_FROM and parts[0].outcome is not Outcome.ANSWERED


async def restate(case: Case) -> str:
    """The message as one question that stands alone. Empty if the model's attempt has lost or added too much."""
    message = shorten(" ".join(case.message.split()), _READ_CHARACTERS)
    turns = [
        replace(turn, question=gist(turn.question), reply=turn.reply[:_REPLY_CHARACTERS])
        for turn in reversed(topical(case.turns)[-_TURNS:])
    ]
    room = await case.engine.start() - _RESTATED_TOKENS
    prompt = await fit(case.engine, Prompt(template("restate", case.rules), message), turns, room)
    restated = await case.text(prompt.generation(_RESTATED_TOKENS)) if prompt else ""
    words, known = keywords(restated), keywords(" ".join([message, *(f"{t.question} {t.reply}" for t in turns)]))
    is_drawn_from_thread = case.language or len(words & known) >= len(words) / 2  # Its turns may not be English.
    is_echo = any(words == keywords(turn.question) for turn in turns)
    keeps_work = not items(message) or items(message) & items(restated)
    restated = restated if keeps_work and not is_echo and is_drawn_from_thread else ""
    # If "it" is still there, it is taken for the work that the thread named last. Search would pick any work's date.
    named = next((work[0] for turn in turns if (work := ITEM.search(turn.question))), None)
    asked = restated or message
    wants_figure = has_answer_type(sentences(asked)[-1], "") < 0 or "due" in keywords(asked)
    if named and wants_figure and leans_on_thread(asked) and not kinds_of_work(asked):
        return f"{asked} ({named})"
    return restated
