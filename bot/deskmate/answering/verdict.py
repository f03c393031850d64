"""Decides whether a reply leads with "Yes.", "No." or "It depends.".

The language model's own first word is not enough: it says no whenever a condition is left open, and sometimes says yes
and then states the opposite. So the question is turned into a claim, which the checked sentences must entail or
contradict.
"""

import re
from collections.abc import Mapping

from deskmate.inference.encoders import Encoders, Inference
from deskmate.text import sentences, words
from deskmate.text.facts import has_condition, is_negative

MISSING, ANSWER, YES, NO, DEPENDS = VERDICTS = ("Missing", "Answer", "Yes", "No", "Depends")
"""The words with which prompts/grounded.toml has a reply begin."""
_YES_OR_NO_FROM = 0.6  # The model's chance that the question wants a yes or a no.
_SETTLED_FROM = 0.5  # The entailment model's chance.
_YES_FROM, _NO_UP_TO = 0.25, 0.5  # The language model's chance of "Yes".
_UNDECIDED_FROM = 0.55  # Its chance of "Missing" or "Depends".
_OPEN_QUESTION = re.compile(r"(?i)(^\W*|.*, (?=[^,]*$))(who|whom|whose|what|which|where|why|how|when(?![^,]*,))\b")
_AUXILIARY = re.compile(
    r"(?i)(?:^\W*|[,;:] |\b(?:so|and|but) |(?<= )(?=(?-i:[A-Z])))"
    r"(can|could|may|will|would|should|must|do|does|did|is|are|am|was|were|has|have) (\S+)(.*)"
)
_PRONOUNS = {"i", "we", "you", "he", "she", "it", "they", "there", "this", "that"}
_SECOND_PERSON = {"i": "you", "me": "you", "we": "you", "my": "your", "our": "your", "am": "are", "i'm": "you're"}
_OWN_CASE = re.compile(r"(?i)\b(I|my|me|our|(?-i:us))\b")


def is_yes_or_no(question: str, chances: Mapping[str, float]) -> bool:
    """Whether it wants a yes or a no. A statement or a "how" question never does, whatever the model thinks."""
    model_says_so = chances[ANSWER] <= (1 - _YES_OR_NO_FROM) * (1 - chances[MISSING])
    asked = _asking_sentence(question)
    return model_says_so and bool("?" in asked or _AUXILIARY.search(asked)) and not _OPEN_QUESTION.match(asked)


def rules_on_asker(question: str, reply: str) -> bool:
    """Whether the reply opens with a yes or a no to a question whose subject is the asker, as in "Can we…?"."""
    asking = _AUXILIARY.search(_asking_sentence(question))
    return bool(asking and asking[2].lower() in _SECOND_PERSON and words(reply)[:1] in (["yes"], ["no"]))


def as_claim(question: str) -> str:
    """Turns "Can I use R?" into "You can use R.". The entailment model needs no better grammar than this gives."""
    asked = _asking_sentence(question)
    if match := _AUXILIARY.search(asked):
        verb, subject, rest = match.groups()
        # Where a longer subject ends is not known, so there the verb is left out.
        asked = f"{subject} {verb.lower()}{rest}" if subject.lower() in _PRONOUNS else subject + rest
    claim = _to_asker(asked).replace("?", "").strip()
    return f"{claim[:1].upper()}{claim[1:]}."


async def verdict_on(question: str, reply: str, chances: Mapping[str, float], encoders: Encoders) -> str:
    """YES, NO or DEPENDS, or "" if the reply does not settle the question. `chances` are those of the first word."""
    if is_negative(re.split(r"[,;] ", _asking_sentence(question))[-1]):
        return ""  # After "Is it not allowed?", either word could mean either.
    inference = await _inference(question, reply, encoders)
    # A question on the rule in general is answered by the rule. Only one on the student's own case can need a fact.
    may_depend = bool(has_condition(reply) and _OWN_CASE.search(question))
    is_conditional = may_depend and chances[MISSING] + chances[DEPENDS] >= _UNDECIDED_FROM
    if inference.entails >= _SETTLED_FROM:
        # The entailment model overlooks conditions, which the language model then doubts.
        return YES if chances[YES] >= _YES_FROM else DEPENDS if may_depend else ""
    if inference.contradicts >= _SETTLED_FROM and not is_conditional:
        return NO if chances[YES] <= _NO_UP_TO else ""
    return DEPENDS if is_conditional else ""


async def _inference(question: str, reply: str, encoders: Encoders) -> Inference:
    """What the student says of themselves may complete the rule, but may not settle the claim by itself."""
    claim, circumstances = as_claim(question), _circumstances(question)
    if circumstances and (await encoders.infer(circumstances, claim)).leaves_open >= _SETTLED_FROM:
        return await encoders.infer(f"{reply} {circumstances}", claim)
    return await encoders.infer(reply, claim)


async def has_told_us(question: str, question_back: str, encoders: Encoders) -> bool:
    """Whether what the student said of themselves already answers the question that we would ask back."""
    if not (circumstances := _circumstances(question)) or _OPEN_QUESTION.match(question_back):
        return False
    return (await encoders.infer(circumstances, as_claim(question_back))).leaves_open < _SETTLED_FROM


def _circumstances(question: str) -> str:
    asked = _asking_sentence(question)
    return _to_asker(" ".join(sentence for sentence in sentences(question) if sentence != asked))


def _asking_sentence(question: str) -> str:
    parts = sentences(question) or [""]
    return ([part for part in parts if "?" in part] or parts)[-1]


def _to_asker(text: str) -> str:
    return re.sub(r"[\w']+", lambda word: _SECOND_PERSON.get(word[0].lower(), word[0]), text.replace("’", "'"))
