"""Exports training examples as trl's dataset types, filtered and scrubbed just as for our own training."""

from deskmate.inference.registry import Tuning
from deskmate.learning.corpus import Corpus, is_held_out
from deskmate.learning.examples import ExampleBuilder
from deskmate.learning.job_folder import Row
from deskmate.learning.rated_questions import RatedQuestion


async def exported(examples: ExampleBuilder, corpus: Corpus, tuning: Tuning, chosen: str) -> list[Row]:
    if chosen == "reward":
        return [
            _row(question, _pair(question, winner, loser))
            for question in corpus.questions
            for winner, loser, _ in question.pairs
        ]
    build = {"sft": examples.for_sft, "preference": examples.for_dpo, "unpaired": examples.for_kto}
    return [_row(example.question, example.fields) for example in await build[chosen](corpus.questions, tuning)]


def _pair(question: RatedQuestion, winner: int, loser: int) -> Row:
    prompt = [{"role": "user", "content": question.text}]
    return {"prompt": prompt, "chosen": question.answers[winner].text, "rejected": question.answers[loser].text}


def _row(question: RatedQuestion, fields: Row) -> Row:
    replies = {key: [{"role": "assistant", "content": text}] for key, text in fields.items() if isinstance(text, str)}
    return {**fields, **replies, "split": "test" if is_held_out(question.family) else "train"}
