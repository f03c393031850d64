"""Turns topics into what each method trains on. Prompts and lines come from the pipeline that serves."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import TypeVar

from deskmate.answering.check import support_for
from deskmate.answering.dry_run import DryRun, PreparedQuestion
from deskmate.answering.intent import Intent
from deskmate.answering.prompts import Prompt
from deskmate.answering.write import ANSWER, GROUNDED_SENTENCES, MISSING, NO, YES, as_statement
from deskmate.documents.split import with_heading
from deskmate.inference.registry import Tuning
from deskmate.learning.job_folder import Row
from deskmate.learning.scrub import PLACEHOLDERS
from deskmate.learning.topics import Judged, Topic
from deskmate.progress import progress_bar
from deskmate.search.tuned_rerank import CONTENDERS, contenders
from deskmate.text import keywords, sentences, words
from deskmate.text.facts import figures, figures_backed_by, is_negative
from deskmate.tickets.evaluation import means_no_answer

Item = TypeVar("Item")
Result = TypeVar("Result")
_AT_ONCE = 6
_COMPLETION_CHARACTERS = 320  # What fits into the tokens that a reply gets.
_BACKED_FROM, _HOLDS_FROM, _SAYS_FROM = 0.7, 0.6, 0.3  # Shares of keywords.
_ONE_REFUSAL_IN = 50  # With many more, a small model learns to refuse whatever is hard.
_MOST_PAIRS = 3  # Of a question. DPO reads its prompt again for each.


@dataclass(frozen=True)
class Example:
    topic: Topic
    weight: float
    fields: Row
    """Under trl's names. `prompt` is a list of messages."""


def reward_examples(topics: Sequence[Topic]) -> list[Example]:
    examples = []
    for topic in topics:
        # A thumb says less than a pair: it is one person's idea of good enough.
        thumbs = [(n, answer.weight > 0, abs(answer.weight) / 2) for n, answer in enumerate(topic.answers)]
        texts = [answer.text for answer in topic.answers]
        fields = {"question": topic.question, "answers": texts, "pairs": topic.pairs}
        examples.append(Example(topic, 1, fields | {"thumbs": [thumb for thumb in thumbs if thumb[2]]}))
    return examples


def repeated_by_weight(examples: Sequence[Example], seed: int) -> list[Example]:
    """For trl, which has no weight for an example."""
    chance, usual = random.Random(seed), median(example.weight for example in examples)
    return [e for e in examples for _ in range(int(min(e.weight / usual, 4) + chance.random()))]


def held_by(text: str, answer: str, question: str) -> float:
    """The share of what an answer adds to its question that a text has."""
    news = keywords(as_statement(answer)) - keywords(question)
    return len(news & keywords(text)) / len(news) if news else 0.0


def rated_lines(lines: Sequence[str], question: str, answer: Judged) -> list[int]:
    """Those that it was shown with, or that it repeats, or else the one that says most of it."""
    if answer.quote:
        return [number for number, line in enumerate(lines) if line in answer.quote.split("\n")]
    said = keywords(answer.text)
    repeated = [n for n, own in enumerate(map(keywords, lines)) if len(own) > 2 and len(own & said) >= 0.8 * len(own)]
    held = [held_by(line, answer.text, question) for line in lines]
    return sorted({*repeated, *([held.index(max(held))] if max(held, default=0) >= _HOLDS_FROM else [])})


class Examples:
    def __init__(self, dry_run: DryRun, give_way: Callable[[], Awaitable[None]]) -> None:
        self.dry_run = dry_run
        self._give_way = give_way
        self._prepared_questions: dict[object, PreparedQuestion] = {}

    async def each(self, label: str, items: Sequence[Item], step: Callable[[Item], Awaitable[Result]]) -> list[Result]:
        """A few at a time, with progress, and only while no student waits."""
        turns = asyncio.Semaphore(_AT_ONCE)
        with progress_bar(label, len(items)) as update:

            async def run(item: Item) -> Result:
                async with turns:
                    await self._give_way()
                    result = await step(item)
                update(advance=1)
                return result

            tasks = [asyncio.create_task(run(item)) for item in items]
            try:
                return await asyncio.gather(*tasks)
            finally:
                for task in tasks:
                    task.cancel()

    async def prepare(
        self, course_id: int | None, question: str, passages: Sequence[str], tuning: Tuning
    ) -> PreparedQuestion:
        key = course_id, question, *passages, tuning.retriever and not passages and tuning.retriever.id
        if key not in self._prepared_questions:
            self._prepared_questions[key] = await (
                self.dry_run.prepare_with(course_id, question, passages)
                if passages
                else self.dry_run.prepare(course_id, question, tuning)
            )
        return self._prepared_questions[key]

    async def prompted(
        self, topics: Sequence[Topic], tuning: Tuning
    ) -> list[tuple[Topic, PreparedQuestion, Prompt | None]]:
        """Those that are one question on the documents. There is no prompt where search finds nothing to quote."""

        async def step(topic: Topic) -> tuple[Topic, PreparedQuestion, Prompt | None]:
            prepared = await self.prepare(topic.course_id, topic.question, topic.passages, tuning)
            return topic, prepared, await self.dry_run.prompt(prepared) if prepared.quotes else None

        found = await self.each("Finding passages", [t for t in topics if t.course_id or t.passages], step)
        return [row for row in found if row[1].decision.intent is Intent.COURSE and len(row[1].parts) == 1]

    async def imitation(self, topics: Sequence[Topic], tuning: Tuning) -> list[Example]:
        """Staff's answers, and refusals to guess."""

        async def step(found: tuple[Topic, PreparedQuestion, Prompt | None]) -> tuple[Example, Prompt] | None:
            topic, prepared, prompt = found
            answer = topic.reference or topic.answers[0]
            said = (prompt and _spelt_out(answer.text, prompt)) or _completion(answer.text)
            completion = said if said == MISSING else await self._passing(said, prompt)
            if said and not completion and not topic.passages and not _is_bare(answer.text):
                # A fact that the prompt lacks would teach the model to invent, so staff's own words join the excerpts.
                passages = [
                    *(with_heading(quote.heading, quote.text) for quote in prepared.quotes[:1]),
                    as_statement(said),
                ]
                random.Random(topic.digest).shuffle(passages)
                staged = await self.dry_run.prepare_with(topic.course_id, topic.question, passages)
                completion, prompt = said, await self.dry_run.prompt(staged)
            if not (completion and prompt):
                return None
            return Example(topic, answer.weight, {"prompt": prompt.messages, "completion": completion}), prompt

        found = await self.prompted([topic for topic in topics if topic.reference], tuning)
        examples = [row for row in await self.each("Checking answers", found, step) if row]
        answers = [example for example, _ in examples if example.fields["completion"] != MISSING]
        given = [example for example, _ in examples if example.fields["completion"] == MISSING]
        wanted = -(-len(examples) // _ONE_REFUSAL_IN)
        return [*answers, *given[-wanted:], *_refusals(examples, max(wanted - len(given), 0))]

    async def _passing(self, completion: str, prompt: Prompt | None) -> str:
        """Up to the first sentence that its check would drop. To learn that one would be to learn silence."""
        passed = []
        for sentence in sentences(completion):
            statement, encoders = as_statement(sentence), self.dry_run.encoders
            if not (prompt and (await support_for(statement, prompt.question, prompt.lines, encoders)).holds):
                break
            passed.append(sentence)
        return " ".join(passed)

    async def prompts(self, topics: Sequence[Topic], tuning: Tuning) -> list[Example]:
        found = await self.prompted(topics, tuning)
        return [Example(t, 1, {"prompt": prompt.messages, "question": t.question}) for t, _, prompt in found if prompt]

    async def pairs(self, topics: Sequence[Topic], tuning: Tuning) -> list[Example]:
        examples = []
        for topic, _, prompt in await self.prompted([topic for topic in topics if topic.pairs], tuning):
            texts = [_completion(answer.text) for answer in topic.answers]
            own = [
                Example(topic, weight, {"prompt": prompt.messages, "chosen": texts[winner], "rejected": texts[loser]})
                for winner, loser, weight in topic.pairs
                if prompt and texts[loser] and texts[winner] != texts[loser] and _is_backed(texts[winner], prompt)
            ]
            examples += random.Random(topic.digest).sample(own, min(len(own), _MOST_PAIRS))
        return examples

    async def thumbs(self, topics: Sequence[Topic], tuning: Tuning) -> list[Example]:
        """Those that are part of no pair."""
        return [
            Example(topic, abs(answer.weight), {"prompt": prompt.messages, "completion": text, "label": is_up})
            for topic, _, prompt in await self.prompted([topic for topic in topics if not topic.pairs], tuning)
            for answer in topic.answers
            if prompt and answer.weight and (text := _completion(answer.text))
            if not (is_up := answer.weight > 0) or _is_backed(text, prompt)
        ]

    async def choices(self, topics: Sequence[Topic]) -> list[Example]:
        """For the retriever: the lines between which it chooses, and those among them that were rated."""

        async def step(topic: Topic) -> Example | None:
            evidence = await self.dry_run.evidence(topic.course_id, topic.question, Tuning())
            bare = [entry.line.text for entry in evidence.ranked[:CONTENDERS]]
            lines, priors = contenders(evidence.ranked)
            # One right line says more than any wrong one.
            for answer in sorted(topic.answers, key=lambda answer: (answer.weight < 0, -abs(answer.weight))):
                rated = rated_lines(bare, topic.question, answer)
                if answer.weight and evidence.found.english and 0 < len(rated) < len(lines):
                    fields = {"question": evidence.found.meaning, "lines": lines, "priors": priors, "rated": rated}
                    return Example(topic, abs(answer.weight), fields | {"is_up": answer.weight > 0})
            return None

        rated = [topic for topic in topics if topic.course_id and any(answer.weight for answer in topic.answers)]
        return [example for example in await self.each("Finding lines", rated, step) if example]


def _completion(answer: str) -> str:
    """As the model is to write it: short, and led by its verdict."""
    if means_no_answer(answer) and answer.strip():
        return MISSING
    completion = ""
    for sentence in sentences(as_statement(" ".join(answer.split())))[:GROUNDED_SENTENCES]:
        is_scrubbed = any(placeholder in sentence for placeholder in PLACEHOLDERS)  # It would learn to say "[name]".
        if is_scrubbed or len(completion) + len(sentence) > _COMPLETION_CHARACTERS:
            break
        completion = f"{completion} {sentence}".strip()
    return f"{_verdict_in(answer)}: {completion}" if completion else ""


def _verdict_in(answer: str) -> str:
    has_verdict = as_statement(answer).lower() != answer.strip().lower()
    return next((word for word in (YES, NO) if has_verdict and words(answer)[0] == word.lower()), ANSWER)


def _is_backed(completion: str, prompt: Prompt | None) -> bool:
    if not (prompt and completion) or completion == MISSING:
        return bool(prompt and completion)
    text = prompt.passages
    return held_by(text, completion, prompt.question) >= _BACKED_FROM and figures(completion) <= figures_backed_by(text)


def _spelt_out(answer: str, prompt: Prompt) -> str:
    """A bare yes or no, followed by the line that bears most on the question. For a no, that line must deny."""
    asked, verdict = keywords(prompt.question), _verdict_in(answer)
    lines = [line.text for line in prompt.lines if is_negative(line.text) == (verdict == NO)]
    best = max(lines, key=lambda line: len(asked & keywords(line)), default="")
    bears_on_it = len(asked & keywords(best)) >= max(_SAYS_FROM * len(asked), 1)
    return _completion(f"{verdict}. {best}") if _is_bare(answer) and bears_on_it else ""


def _is_bare(answer: str) -> bool:
    return words(answer) in (["yes"], ["no"])


def _refusals(examples: Sequence[tuple[Example, Prompt]], wanted: int) -> list[Example]:
    """Where staff gave too few, a question is set against another's excerpts that have none of its words."""
    chance, refusals = random.Random(0), []
    for example, prompt in chance.sample(list(examples), wanted):
        for _, other in chance.sample(list(examples), min(len(examples), 20)):
            if keywords(prompt.question).isdisjoint(keywords(other.passages)):
                messages = replace(prompt, lines=other.lines).messages
                refusals.append(replace(example, fields={"prompt": messages, "completion": MISSING}))
                break
    return refusals
