"""Builds each training method's examples from rated questions, with the prompts that the live pipeline would use."""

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
from deskmate.answering.verdict import ANSWER, DEPENDS, MISSING, NO, YES
from deskmate.answering.write import GROUNDED_SENTENCES, GROUNDED_TOKENS, as_statement
from deskmate.db.pool import Pool
from deskmate.documents.split import with_heading
from deskmate.inference.registry import Tuning
from deskmate.learning import sql
from deskmate.learning.corpus import fold_of
from deskmate.learning.evaluation import means_no_answer
from deskmate.learning.job_folder import Row
from deskmate.learning.metrics import keyword_recall
from deskmate.learning.rated_questions import RatedAnswer, RatedQuestion
from deskmate.learning.scrub import PLACEHOLDERS
from deskmate.progress import progress_bar
from deskmate.search.tuned_rerank import CONTENDERS, contenders, course_mark
from deskmate.text import keywords, sentences, words
from deskmate.text.facts import figures, figures_backed_by, is_negative

Item = TypeVar("Item")
Result = TypeVar("Result")
Prompted = tuple[RatedQuestion, PreparedQuestion, Prompt | None]
POLL_SECONDS = 0.25
_AT_ONCE = 6
_COMPLETION_CHARACTERS = 320  # What fits into the tokens that a reply gets.
_BACKED_FROM, _HOLDS_FROM, _SAYS_FROM = 0.7, 0.6, 0.3  # Thresholds on the share of keywords in common.
_ONE_REFUSAL_IN = 50  # With many more, a small model learns to refuse whatever is hard.
_MOST_PAIRS = 3  # For one question, since DPO reads the whole prompt again for each pair.


@dataclass(frozen=True)
class Example:
    question: RatedQuestion
    weight: float
    fields: Row
    """The columns, named as in trl's datasets. `prompt` is a list of messages."""


def reward_examples(questions: Sequence[RatedQuestion]) -> list[Example]:
    """Thumbs up and down get the same weight in total, so that a score of 0 says nothing about an answer."""
    weights = [answer.weight for question in questions for answer in question.answers]
    totals = {is_up: sum(abs(weight) for weight in weights if (weight > 0) == is_up) for is_up in (True, False)}
    # A thumb gets half the weight of a pair, since people differ in what they find good enough.
    scales = {is_up: min(sum(totals.values()) / 4 / (total or 1), 2) for is_up, total in totals.items()}
    examples = []
    for question in questions:
        thumbs = [(n, a.weight > 0, abs(a.weight) * scales[a.weight > 0]) for n, a in enumerate(question.answers)]
        texts = [answer.text for answer in question.answers]
        fields = {"question": question.text, "answers": texts, "pairs": question.pairs}
        examples.append(Example(question, 1, fields | {"thumbs": [thumb for thumb in thumbs if thumb[2]]}))
    return examples


def repeated_by_weight(examples: Sequence[Example], seed: int) -> list[Example]:
    """Oversamples heavy examples, since trl's trainers take no weights."""
    rng, usual = random.Random(seed), median(example.weight for example in examples)
    return [e for e in examples for _ in range(int(min(e.weight / usual, 4) + rng.random()))]


def rated_lines(lines: Sequence[str], question: str, answer: RatedAnswer) -> list[int]:
    """The indices of the lines that a rating applies to: the answer's quote, or else the lines that it draws on."""
    if answer.quote:
        return [number for number, line in enumerate(lines) if line in answer.quote.split("\n")]
    said = keywords(answer.text)
    repeated = [n for n, own in enumerate(map(keywords, lines)) if len(own) > 2 and len(own & said) >= 0.8 * len(own)]
    recalls = [keyword_recall(line, answer.text, question) for line in lines]
    return sorted({*repeated, *([recalls.index(max(recalls))] if max(recalls, default=0) >= _HOLDS_FROM else [])})


class ExampleBuilder:
    def __init__(self, dry_run: DryRun, pool: Pool) -> None:
        self.dry_run, self._pool = dry_run, pool
        self._prepared: dict[object, PreparedQuestion] = {}

    async def each(self, label: str, items: Sequence[Item], step: Callable[[Item], Awaitable[Result]]) -> list[Result]:
        """Runs `step` on a few items at a time, with a progress bar. It pauses while a student waits for an answer."""
        turns = asyncio.Semaphore(_AT_ONCE)
        with progress_bar(label, len(items)) as update:

            async def run(item: Item) -> Result:
                async with turns:
                    while await self._pool.run(sql.students_are_waiting):
                        await asyncio.sleep(POLL_SECONDS)
                    result = await step(item)
                update(advance=1)
                return result

            tasks = [asyncio.create_task(run(item)) for item in items]
            try:
                return await asyncio.gather(*tasks)
            finally:
                for task in tasks:
                    task.cancel()

    async def prepare(self, question: RatedQuestion, tuning: Tuning) -> PreparedQuestion:
        """Runs the pipeline up to the prompt, on the question's own passages if it has any. The result is cached."""
        course_id, passages = question.course_id, question.passages
        searching = () if passages else [model.path for model in (tuning.retriever, tuning.reward) if model]
        key = course_id, question.text, *passages, *searching
        if key not in self._prepared:
            self._prepared[key] = await (
                self.dry_run.prepare_with(course_id, question.text, passages)
                if passages
                else self.dry_run.prepare(course_id, question.text, tuning)
            )
        return self._prepared[key]

    async def barred_in(self, course_id: int | None) -> list[str]:
        """The names of the documents that are not for training. Search finds them, but no example may hold them."""
        return list(await self._pool.run(sql.documents_not_for_training, course_id=course_id))

    async def _prompted(self, questions: Sequence[RatedQuestion], tuning: Tuning) -> list[Prompted]:
        """Keeps the single questions on course matter. The prompt is None where search finds nothing to quote."""

        async def step(question: RatedQuestion) -> Prompted | None:
            prepared, barred = await self.prepare(question, tuning), await self.barred_in(question.course_id)
            if any(quote.document in barred for quote in prepared.quotes):
                return None
            if prompt := await self.dry_run.prompt(prepared) if prepared.quotes else None:
                prompt = replace(prompt, lines=[line for line in prompt.lines if line.passage.document not in barred])
            return question, prepared, prompt

        found = await self.each("Finding passages", [q for q in questions if q.course_id or q.passages], step)
        return [row for row in found if row and row[1].decision.intent is Intent.COURSE and len(row[1].parts) == 1]

    async def for_sft(self, questions: Sequence[RatedQuestion], tuning: Tuning) -> list[Example]:
        """Staff's answers as completions, with a few refusals so that the model does not learn to guess."""

        async def step(found: Prompted) -> tuple[Example, Prompt] | None:
            question, prepared, prompt = found
            answer = question.reference or question.answers[0]
            said = (prompt and _spelt_out(answer.text, prompt)) or _completion(answer.text)
            completion = said if said == MISSING else await self._supported_part(said, prompt)
            if said and not completion and not question.passages and not _is_bare(answer.text):
                # A fact that the prompt lacks would teach the model to invent, so staff's own words join the excerpts.
                passages = [with_heading(quote.heading, quote.text) for quote in prepared.quotes[:1]]
                passages.append(as_statement(said))
                random.Random(question.digest).shuffle(passages)
                staged = await self.dry_run.prepare_with(question.course_id, question.text, passages)
                completion, prompt = said, await self.dry_run.prompt(staged)
            if not (completion and prompt):
                return None
            return Example(question, answer.weight, {"prompt": prompt.messages, "completion": completion}), prompt

        found = await self._prompted([question for question in questions if question.reference], tuning)
        examples = [row for row in await self.each("Checking answers", found, step) if row]
        answers = [example for example, _ in examples if example.fields["completion"] != MISSING]
        given = [example for example, _ in examples if example.fields["completion"] == MISSING]
        wanted = -(-len(examples) // _ONE_REFUSAL_IN)
        if await self.dry_run.engine.can_judge():  # Its verdict is served, so it learns every refusal of staff's.
            wanted = max(wanted, len(given))
        return [*answers, *given[-wanted:], *_refusals(examples, max(wanted - len(given), 0))]

    async def _supported_part(self, completion: str, prompt: Prompt | None) -> str:
        """Cuts a completion before the first sentence that the checks would drop, which no student would ever see."""
        passed = []
        for sentence in sentences(completion):
            statement, encoders = as_statement(sentence), self.dry_run.encoders
            if not (prompt and (await support_for(statement, prompt.question, prompt.lines, encoders)).holds):
                break
            passed.append(sentence)
        return " ".join(passed)

    async def for_ppo(self, questions: Sequence[RatedQuestion], tuning: Tuning) -> list[Example]:
        found = await self._prompted(questions, tuning)
        return [
            Example(question, 1, {"prompt": prompt.messages, "question": question.text, "most_tokens": GROUNDED_TOKENS})
            for question, _, prompt in found
            if prompt
        ]

    async def for_dpo(self, questions: Sequence[RatedQuestion], tuning: Tuning) -> list[Example]:
        examples = []
        for question, _, prompt in await self._prompted([question for question in questions if question.pairs], tuning):
            texts = [_completion(answer.text) for answer in question.answers]
            own = []
            for winner, loser, weight in question.pairs:
                if prompt and texts[loser] and texts[winner] != texts[loser] and _is_backed(texts[winner], prompt):
                    fields = {"prompt": prompt.messages, "chosen": texts[winner], "rejected": texts[loser]}
                    own.append(Example(question, weight, fields))
            examples += random.Random(question.digest).sample(own, min(len(own), _MOST_PAIRS))
        return examples

    async def for_kto(self, questions: Sequence[RatedQuestion], tuning: Tuning) -> list[Example]:
        """Thumbs on the questions that have no pair of a better and a worse answer."""
        return [
            Example(question, abs(answer.weight), {"prompt": prompt.messages, "completion": text, "label": is_up})
            for question, _, prompt in await self._prompted([q for q in questions if not q.pairs], tuning)
            for answer in question.answers
            if prompt and answer.weight and (text := _completion(answer.text))
            if not (is_up := answer.weight > 0) or _is_backed(text, prompt)
        ]

    async def for_retriever(self, questions: Sequence[RatedQuestion]) -> list[Example]:
        """For each question, the top lines from search, and which of them were rated."""

        async def step(question: RatedQuestion) -> Example | None:
            evidence = await self.dry_run.evidence(question.course_id, question.text, Tuning())
            barred = await self.barred_in(question.course_id)
            ranked = [entry for entry in evidence.ranked if entry.line.passage.document not in barred]
            lines, priors = contenders(ranked)
            # Answers that were rated up come first, since a right line teaches more than a wrong one.
            for answer in sorted(question.answers, key=lambda answer: (answer.weight < 0, -abs(answer.weight))):
                is_gap = answer.is_by_staff and answer.weight > 0 and means_no_answer(answer.text)
                rated = [] if is_gap else rated_lines([entry.line.text for entry in ranked], question.text, answer)
                right = [*(ranked[n].line.in_context for n in rated), course_mark(question.course_id)]
                if answer.weight and evidence.found.english and (rated or is_gap) and lines:
                    fields: Row = {"question": evidence.found.meaning, "lines": lines, "priors": priors}
                    fields |= {"rated": [n for n in rated if n < CONTENDERS], "is_up": answer.weight > 0}
                    fields |= {"right_lines": right if answer.weight > 0 else []}
                    return Example(question, abs(answer.weight), fields | {"fold": fold_of(question.family)})
            return None

        rated = [q for q in questions if q.course_id and any(answer.weight for answer in q.answers)]
        return [example for example in await self.each("Finding lines", rated, step) if example]


def _completion(answer: str) -> str:
    """Puts an answer in the form that the model is to write: short, and led by its verdict."""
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
    opening = next((word for word in words(answer)[:2] if word != "it"), "")  # As in "It depends."
    return next((word for word in (YES, NO, DEPENDS) if has_verdict and opening == word.lower()), ANSWER)


def _is_backed(completion: str, prompt: Prompt) -> bool:
    """Whether the prompt's passages have the completion's numbers and most of its keywords."""
    if completion in ("", MISSING):
        return completion == MISSING
    recall = keyword_recall(prompt.passages, completion, prompt.question)
    return recall >= _BACKED_FROM and figures(completion) <= figures_backed_by(prompt.passages)


def _spelt_out(answer: str, prompt: Prompt) -> str:
    """Extends a bare yes or no by the prompt's most relevant line. For a no, that line must be a negative one."""
    asked, verdict = keywords(prompt.question), _verdict_in(answer)
    lines = [line.text for line in prompt.lines if is_negative(line.text) == (verdict == NO)]
    best = max(lines, key=lambda line: len(asked & keywords(line)), default="")
    bears_on_it = len(asked & keywords(best)) >= max(_SAYS_FROM * len(asked), 1)
    return _completion(f"{verdict}. {best}") if _is_bare(answer) and bears_on_it else ""


def _is_bare(answer: str) -> bool:
    return words(answer) in (["yes"], ["no"])


def _refusals(examples: Sequence[tuple[Example, Prompt]], wanted: int) -> list[Example]:
    """Makes up refusals, by pairing a question with another's passages that share no keyword with it."""
    rng, refusals = random.Random(0), []
    for example, prompt in rng.sample(list(examples), wanted):
        for _, other in rng.sample(list(examples), min(len(examples), 20)):
            if keywords(prompt.question).isdisjoint(keywords(other.passages)):
                messages = replace(prompt, lines=other.lines).messages
                refusals.append(replace(example, fields={"prompt": messages, "completion": MISSING}))
                break
    return refusals
