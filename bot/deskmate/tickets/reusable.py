"""Judges whether staff's answer holds for whoever asks the same, or only for the student who got it.

Two linear models do it, fitted on the examples in benchmarks/messages/answers.txt. Doubt means that the answer is not
reused: staff then press one button, whereas an extension that is given to the whole class cannot be taken back.
"""

from deskmate.inference.calibration import probabilities
from deskmate.inference.encoders import Encoders, Vector
from deskmate.text import sentences, shorten, words

_FOR_ONE_FROM = 0.3
_FOR_ONE_FROM_IF_DIRECT = 0.15  # What staff write to a direct message is more often meant for its author alone.
_SENTENCE_FOR_ONE_FROM = 0.8
_REQUEST_FROM = 0.5
_QUESTION_CHARACTERS = 400  # Leaves the encoder room for the answer.
# The embedding hardly tells "the deadline" from "your deadline", so grammatical person is a feature of its own.
_PERSONS = ({"i", "me"}, {"my", "mine"}, {"you"}, {"your", "yours"}, {"we", "us", "our"})


async def exchange_features(encoders: Encoders, question: str, answer: str) -> list[float]:
    """The question matters too: "Yes, that is fine" allows a calculator to all, and an extension to one."""
    persons = [0.15 * bool(pronouns & set(words(text))) for text in (question, answer) for pronouns in _PERSONS]
    return [*await encoders.embed_question(f"{shorten(question, _QUESTION_CHARACTERS)}\n{answer}"), *persons]


async def is_for_one_person(
    encoders: Encoders, question: str, answer: str, *, is_direct: bool = False, is_taught: bool = False
) -> bool:
    async def chance(text: str) -> float:
        return probabilities("exchange", await exchange_features(encoders, question, text))["one"]

    # Where staff wrote the question too, their "you" is any student, unless the question asks for a favour.
    is_for_all = is_taught and not is_request(await encoders.embed_question(question))
    if not is_for_all and await chance(answer) >= (_FOR_ONE_FROM_IF_DIRECT if is_direct else _FOR_ONE_FROM):
        return True
    # One sentence can grant an exception in an answer that is otherwise for everybody.
    return any([await chance(sentence) >= _SENTENCE_FOR_ONE_FROM for sentence in set(sentences(answer))])


def is_request(vector: Vector) -> bool:
    """Whether the question with this embedding asks for something for the student alone, such as an extension."""
    return probabilities("request", vector)["request"] >= _REQUEST_FROM
