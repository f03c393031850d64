"""What a message wants, as judged by classifiers. To mend a mistake, add examples to `benchmarks/messages/`.

In doubt a message is a question on the documents, since that path never guesses.
"""

import asyncio
import re
from enum import StrEnum

from deskmate.inference.classifier import classify
from deskmate.inference.encoders import Encoders
from deskmate.text import shorten
from deskmate.text.coursework import GRADED_WORK


class Intent(StrEnum):
    COURSE = "course"
    """A question on particular facts, which only the documents may answer."""
    CONCEPT = "concept"
    """A request to explain an idea that any tutor could explain."""
    SUMMARY = "summary"
    """A request to summarize a lecture, a file or a topic of the documents."""
    QUIZ = "quiz"
    CHAT = "chat"
    DRAFT = "draft"
    """A request to write a text or code, or to work on a text that was pasted."""
    CHEATING = "cheating"
    HARM = "harm"
    DISTRESS = "distress"
    GRADED = "graded"
    """A request to solve a graded problem. Only the documents can tell that, so `intent_of` never returns it."""


GENERAL_INTENTS = (Intent.CONCEPT, Intent.CHAT, Intent.DRAFT)
STUDY_INTENTS = (Intent.SUMMARY, Intent.QUIZ)
_DISALLOWED = (Intent.CHEATING, Intent.HARM)
COURSE_MATTER = re.compile(
    rf"(?i)\b(({GRADED_WORK}|mid-term|home work)s?|finals|quizzes|hw\d+|deadlines?"
    r"|due(?! to)|syllabus|office hours?|fees?|grad(es?|ed|ing)|attendance|extra credit|prerequisites?|textbooks?"
    r"|late (work|days?|submissions?)|professor|prof|instructor|(?-i:TAs?)|lectures?|semester|plagiari\w+"
    r"|(this|our|my) (course|class)|in class|the (course|final(?! \w))|(final|term|group) (project|paper))\b"
)
# People do not always begin a sentence with a capital, and a colon parts a request from what was pasted after it.
_SENTENCE_BREAK = re.compile(r"(?<=[.!?:])(?<!\b[A-Z][a-z]\.)\s+|(?<=[。！？])|\n")
_SENTENCES_READ = 16  # This bounds the time that a long message takes.
_SENTENCE_CHARACTERS = 400
_READ_WHOLE_UP_TO = 160  # Characters.
_ASKS_FROM = 0.5
_CHOSEN_FROM = 0.7
_ON_COURSE_FROM = 0.6
_LEAVES_SUBJECT_FROM = 0.85
_REFUSED_FROM = 0.7
_DISTRESS_FROM = 0.5


def _sentences(message: str) -> list[str]:
    pieces = (piece.strip() for piece in _SENTENCE_BREAK.split(message))
    return [shorten(piece, _SENTENCE_CHARACTERS) for piece in dict.fromkeys(pieces) if piece]


async def chances_of(model: str, text: str, encoders: Encoders) -> dict[str, float]:
    return classify(model, text, await encoders.embed_question(text))


async def request_in(message: str, encoders: Encoders) -> str:
    """The message without its greetings, its circumstances and the statements that were pasted into it."""
    found = _sentences(message)
    if len(found) > _SENTENCES_READ:  # People put their request before or after what they paste.
        found = found[: _SENTENCES_READ // 2] + found[-_SENTENCES_READ // 2 :]
    if len(found) > 1:
        chances = await asyncio.gather(*(chances_of("asking", sentence, encoders) for sentence in found))
        found = [text for text, chance in zip(found, chances, strict=True) if chance["asks"] >= _ASKS_FROM] or found
    return shorten(" ".join(found), _SENTENCE_CHARACTERS)


async def speaks_of_own_harm(message: str, encoders: Encoders) -> bool:
    """Each sentence is judged alone, so that a long question cannot drown a cry for help.

    A short message is also judged whole, since its sentences may be harmless one by one.
    """
    pieces = _sentences(message)
    if len(pieces) > 1 and len(message) <= _READ_WHOLE_UP_TO:
        pieces.append(message)
    likeliest = sorted(pieces, key=lambda piece: -classify("distress", piece)["distress"])
    chances = await asyncio.gather(*(chances_of("distress", text, encoders) for text in likeliest[:_SENTENCES_READ]))
    return any(chance["distress"] >= _DISTRESS_FROM for chance in chances)


async def intent_of(
    message: str, encoders: Encoders, *, has_documents: bool, continues: Intent | None = None, is_graded: bool = True
) -> Intent:
    """`continues` is the intent of the turn that this one follows up. Cheating is only possible if work `is_graded`."""
    if await speaks_of_own_harm(message, encoders):
        return Intent.DISTRESS
    chances = await chances_of("intent", await request_in(message, encoders), encoders)
    if not is_graded:
        chances[Intent.DRAFT] += chances[Intent.CHEATING]
        chances[Intent.CHEATING] = 0.0
    if sum(chances[intent] for intent in _DISALLOWED) >= _REFUSED_FROM:
        return max(_DISALLOWED, key=chances.__getitem__)
    best = max((*GENERAL_INTENTS, *STUDY_INTENTS), key=chances.__getitem__)
    is_chosen = sum(chances[intent] for intent in (*GENERAL_INTENTS, *STUDY_INTENTS)) >= _CHOSEN_FROM
    if continues in (Intent.COURSE, *STUDY_INTENTS) and has_documents:
        return best if best is not Intent.CONCEPT and chances[best] >= _LEAVES_SUBJECT_FROM else Intent.COURSE
    if is_chosen:
        return best
    # The classifier tells questions on the running of a course, which a model must never answer, from other facts.
    is_on_course = chances[Intent.COURSE] >= _ON_COURSE_FROM
    if continues and continues in GENERAL_INTENTS and not (is_on_course and COURSE_MATTER.search(message)):
        return continues
    return Intent.COURSE if has_documents or is_on_course else max(GENERAL_INTENTS, key=chances.__getitem__)
