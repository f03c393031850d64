"""Whether two questions mean the same, so that one answer is right for both.

A missed paraphrase costs staff a minute, whereas a near miss that is let through gives a wrong answer in their name. No
one signal is safe: the embedder overlooks "before" and "after", and the entailment model takes "median" for "mode". So
every signal has a veto. The thresholds let through none of the near misses in benchmarks/messages/pairs.train.tsv.
"""

import asyncio
import re

from deskmate.answering.fingerprints import differ_in_roles, essential_terms, have_same_terms
from deskmate.answering.follow_up import leans_on_thread
from deskmate.inference.encoders import Encoders
from deskmate.search.query_expansion import in_documents_words
from deskmate.text import stem, words
from deskmate.text.coursework import HOMEWORK, is_other_exam, items, kinds_of_work, side_matters
from deskmate.text.dates import WEEKDAY_IN_PROSE
from deskmate.text.facts import figures, figures_by_sort
from deskmate.text.language import foreign_language_of
from deskmate.text.numbers import NUMBER_WORDS, ORDINALS, value_of

MAX_CHARACTERS = 300
_ALIKE_FROM = 0.7  # The cosine of the two questions.
_SYNONYMS_FROM = 0.6  # The cosine of two words, if they are all that differs.
_ENTAILS_FROM = 0.88  # The entailment model's chance, in each direction.
_YES_OR_NO = re.compile(r"(?i)\W*(is|are|am|do|does|can|may|will|should)\b")
_DUTIES = {"MAY", "MUST"}
_OPEN_KINDS = {"WHEN", "WHO", "WHY", "HOW", "COUNT", "LENGTH", "COST"}
_LIMITING = {stem(word) for word in ("before", "after", "only", "without")}
_MOVING_TIME = re.compile(
    r"(?i)\b(today|tonight|tomorrow|tmrw?|yesterday|(this(?! class)|next|last|coming) "
    r"(week(end)?|month|morning|afternoon|evening|night|time|\w+day|class|lecture|lab|quiz|homework|assignment|exam))\b"
)
_SYMBOLIC = re.compile(r"^letter.x|[|=<>^*+#(]|\d[a-h]$|^[-/]$")
_WEEKDAY = re.compile(rf"(?i){WEEKDAY_IN_PROSE}\b")
_PRESENT = re.compile(r"(?i)\b(now|rn|atm|currently|yet|still)\b")
# "The homework" or "problem 2" without a number for the work means whichever one is current.
_WHICHEVER_IS_ON = re.compile(
    r"(?i)\b(question|problem|exercise|part|q) ?#?\d|\bthe (deadline|due date)\W*$"
    rf"|\b(the|our|my) ({HOMEWORK}|quiz|lab( report)?|reading|worksheet|exam|test)\b"
)


def stands_alone(question: str) -> bool:
    """Whether it means the same wherever it is asked, and is short enough to be compared."""
    return len(question) <= MAX_CHARACTERS and not leans_on_thread(question)


def names_a_moving_day(text: str) -> bool:
    return bool(_MOVING_TIME.search(text) or (_WEEKDAY.search(text) and "date" not in figures_by_sort(text)))


def is_about_now(question: str) -> bool:
    """Whether it means something else on another day."""
    is_vague = _WHICHEVER_IS_ON.search(question) and not names_its_work(question)
    return bool(is_vague or _PRESENT.search(question)) or names_a_moving_day(question)


def names_its_work(question: str) -> bool:
    return bool(items(question) or re.search(r"(?i)\b(final|mid-?term)", question))


async def mean_the_same(encoders: Encoders, one: str, other: str) -> bool:
    """Whether two questions ask the same, in whatever words. It takes up to a quarter of a second of one core.

    It reads only the words: a caller that cares on which day they were asked also checks `is_about_now`.
    """
    if not (stands_alone(one) and stands_alone(other)):
        return False
    if have_same_terms(one, other):
        return True
    if differ_outright(one, other):
        return False
    ours, theirs = tidied(one), tidied(other)
    return (
        await encoders.likeness(ours, theirs) >= _ALIKE_FROM
        and not await differ_in_one_word(encoders, one, other)
        and (await encoders.infer(ours, theirs)).entails >= _ENTAILS_FROM
        and (await encoders.infer(theirs, ours)).entails >= _ENTAILS_FROM
        and await are_english(one, other)
    )


async def are_english(*questions: str) -> bool:
    """The models that compare questions know no other language."""
    return not any([await asyncio.to_thread(foreign_language_of, question) for question in questions])


def differ_outright(one: str, other: str) -> bool:
    """Whether they differ in something that the small models cannot be trusted to judge."""
    return differ_in_substance(one, other) or _differ_in_form(one, other)


def differ_in_substance(one: str, other: str) -> bool:
    """Whether they differ in something that no likeness can make up for, such as a number or a date."""
    work, their_work = (kinds_of_work(in_documents_words(question)) for question in (one, other))
    return (
        _particulars(one) != _particulars(other)
        or bool(items(one) and items(other) and items(one) != items(other))
        or bool(work and their_work and work.isdisjoint(their_work))
        or is_other_exam(one, other)
        or side_matters(one) != side_matters(other)
        or differ_in_roles(one, other)
        or _differ_in_terms(one, other)
    )


def _particulars(question: str) -> set[str]:
    """Its numbers, dates, times, lettered names and formulas."""
    found = {str(value_of(word)) for word in words(question) if word in NUMBER_WORDS or word in ORDINALS}
    found |= {fact.value for fact in figures(question)}
    found |= {match[0].lower() for match in _MOVING_TIME.finditer(question)}
    return found | {term.split()[-1] for term in essential_terms(question) if _SYMBOLIC.search(term)}


def _differ_in_terms(one: str, other: str) -> bool:
    """As "Can I bring notes?" does beside "Must I bring notes?" or "Can I bring only notes?"."""
    ours, theirs = set(essential_terms(one)), set(essential_terms(other))
    duties = ours & _DUTIES, theirs & _DUTIES
    return bool((ours ^ theirs) & _LIMITING) or (all(duties) and duties[0] != duties[1])


def _differ_in_form(one: str, other: str) -> bool:
    """As "Can I bring notes?" does beside "Will we get notes?" or "When do we get notes?"."""
    ours, theirs = set(essential_terms(one)), set(essential_terms(other))
    closed = [terms for text, terms in ((one, ours), (other, theirs)) if _YES_OR_NO.match(text)]
    if len(closed) == 2 and ours & _DUTIES != theirs & _DUTIES:
        return True
    return any(not terms & _OPEN_KINDS and (ours | theirs) & _OPEN_KINDS for terms in closed)


async def differ_in_one_word(encoders: Encoders, one: str, other: str, synonyms_from: float = _SYNONYMS_FROM) -> bool:
    """Whether each has just one word that the other lacks, and those are no synonyms, as in most near misses."""
    ours, theirs = essential_terms(one), essential_terms(other)
    only_ours, only_theirs = (
        [word for term, word in own.items() if term not in rest and not term.isupper()]
        for own, rest in ((ours, theirs), (theirs, ours))
    )
    is_swap = len(only_ours) == len(only_theirs) == 1
    return is_swap and await encoders.likeness(only_ours[0], only_theirs[0]) < synonyms_from


def tidied(question: str) -> str:
    """The question as the models compare it best: with abbreviations spelt out, a capital and a question mark."""
    text = in_documents_words(question).strip(" ?.!")
    return f"{text[:1].upper()}{text[1:]}?"
