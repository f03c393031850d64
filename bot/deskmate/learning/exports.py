"""Training examples as trl's dataset types, admitted and scrubbed as for our own stages."""

from enum import StrEnum

from deskmate.inference.registry import Tuning
from deskmate.learning.corpus import Corpus
from deskmate.learning.examples import Examples
from deskmate.learning.job_folder import Row
from deskmate.learning.split import is_held_out
from deskmate.learning.topics import Topic


class Format(StrEnum):
    REWARD = "reward"
    SFT = "sft"
    PREFERENCE = "preference"
    UNPAIRED = "unpaired"


async def exported(examples: Examples, corpus: Corpus, tuning: Tuning, chosen: Format) -> list[Row]:
    if chosen is Format.REWARD:
        return [
            _row(
                t,
                {
                    "prompt": [{"role": "user", "content": t.question}],
                    "chosen": t.answers[winner].text,
                    "rejected": t.answers[loser].text,
                },
            )
            for t in corpus.topics
            for winner, loser, _ in t.pairs
        ]
    find = {Format.SFT: examples.imitation, Format.PREFERENCE: examples.pairs, Format.UNPAIRED: examples.thumbs}[chosen]
    return [_row(example.topic, example.fields) for example in await find(corpus.topics, tuning)]


def _row(topic: Topic, fields: Row) -> Row:
    replies = {key: [{"role": "assistant", "content": text}] for key, text in fields.items() if isinstance(text, str)}
    return {**fields, **replies, "split": "test" if is_held_out(topic.family) else "train"}
