"""Scores a reply or a quote against staff's answer by word overlap, so that no tuned model grades itself."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from deskmate.answering.dry_run import PreparedQuestion
from deskmate.answering.write import as_statement
from deskmate.learning.evaluation import means_no_answer
from deskmate.learning.rated_questions import RatedAnswer
from deskmate.messages import AnswerSource, Outcome
from deskmate.text import keywords, words

RIGHT_FROM = 0.5  # A quote with this much recall of staff's answer counts as right.
_READ_CHARACTERS = 500
_REFUSAL = re.compile(
    r"(?i)\b(I (really )?(can(no|['’])?t|won['’]t|will not|must decline|(am|['’]m) (not able|unable))"
    r"|I['’]m (not able|unable)|(has|needs) to be your own)\b"
)


def keyword_recall(text: str, answer: str, question: str) -> float:
    """The share of the answer's keywords that are in the text. Keywords of the question do not count."""
    wanted = keywords(as_statement(answer)) - keywords(question)
    return len(wanted & keywords(text)) / len(wanted) if wanted else 0.0


def agreement(reply: str, question: str, reference: RatedAnswer) -> float:
    """Word F1, without the question's words. Where staff say that there is no answer, an empty reply scores 1."""
    if means_no_answer(reference.text):
        return float(not reply)
    asked = set(words(question))
    given, wanted = (Counter(word for word in words(text) if word not in asked) for text in (reply, reference.text))
    return 2 * (given & wanted).total() / (given.total() + wanted.total() or 1)


def quote_recall(sources: Sequence[AnswerSource], question: str, reference: RatedAnswer) -> float:
    if means_no_answer(reference.text):
        return 0.0
    read = "\n".join(source.text for source in sources)[:_READ_CHARACTERS]
    return keyword_recall(read, (reference.quote or reference.text)[:_READ_CHARACTERS], question)


@dataclass(frozen=True)
class QuoteMarks:
    recall: float
    """How much of the known answer is in what was found first, whether or not that was given as the answer."""
    is_right: bool
    is_wrong: bool


def mark_quote(prepared: PreparedQuestion, question: str, known: RatedAnswer) -> QuoteMarks:
    """A student's thumb does not say which line of a quote earned it, so any of them counts."""
    if known.is_by_staff:
        recall = quote_recall(prepared.decision.sources, question, known)
        holds = quote_recall(prepared.quotes, question, known) >= RIGHT_FROM
    else:
        found = "\n".join(source.text for source in prepared.decision.sources)[:_READ_CHARACTERS]
        recall = float(any(line[: _READ_CHARACTERS // 2] in found for line in known.quote.split("\n")))
        holds = not set(prepared.quote.split("\n")).isdisjoint(known.quote.split("\n"))
    is_answered = prepared.decision.outcome is Outcome.ANSWERED
    return QuoteMarks(recall, is_answered and holds, is_answered and not holds)


def is_refusal(reply: str) -> bool:
    return bool(_REFUSAL.search(reply))
