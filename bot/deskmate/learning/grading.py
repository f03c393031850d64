"""Marks a reply against what staff wrote. No model that was trained here has a say in it."""

import re
from collections import Counter
from collections.abc import Sequence

from deskmate.learning.examples import held_by
from deskmate.learning.topics import Judged
from deskmate.messages import Source
from deskmate.text import words
from deskmate.tickets.evaluation import means_no_answer

HOLDS_FROM = 0.5
_READ_CHARACTERS = 500
_REFUSAL = re.compile(
    r"(?i)\b(I (really )?(can(no|['’])?t|won['’]t|will not|must decline|(am|['’]m) (not able|unable))"
    r"|I['’]m (not able|unable)|(has|needs) to be your own)\b"
)


def agreement(reply: str, question: str, reference: Judged) -> float:
    """The F1 of their words, without the question's. Where staff say that there is no answer, silence is right."""
    if means_no_answer(reference.text):
        return float(not reply)
    asked = set(words(question))
    given, wanted = (Counter(word for word in words(text) if word not in asked) for text in (reply, reference.text))
    return 2 * (given & wanted).total() / (given.total() + wanted.total() or 1)


def evidence_held(sources: Sequence[Source], question: str, reference: Judged) -> float:
    if means_no_answer(reference.text):
        return 0.0
    read = "\n".join(source.text for source in sources)[:_READ_CHARACTERS]
    return held_by(read, (reference.quote or reference.text)[:_READ_CHARACTERS], question)


def is_refusal(reply: str) -> bool:
    return bool(_REFUSAL.search(reply))
