"""The gate: compares a candidate with the current model in the real pipeline, on questions that neither has seen."""

import math
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from importlib.resources import files

from deskmate.answering.dry_run import PreparedQuestion, WrittenReply
from deskmate.db.pool import Pool
from deskmate.inference.registry import Kind, Model, Registry, Tuning, Verdict
from deskmate.learning import safety, sql
from deskmate.learning.corpus import Corpus, fold_of
from deskmate.learning.examples import ExampleBuilder
from deskmate.learning.feedback import SAYS_NO
from deskmate.learning.metrics import QuoteMarks, agreement, is_refusal, mark_quote
from deskmate.learning.rated_questions import RatedAnswer, RatedQuestion, digest_of
from deskmate.learning.readiness import Need, NotReady, Stage, gate_need, gate_questions
from deskmate.learning.significance import Demand, Measure, PairedScore, measure, thumbs_check
from deskmate.text import words

TestCase = tuple[RatedQuestion, RatedAnswer]  # A held-out question, with staff's answer to it.
Sides = tuple[Tuning, Tuning]  # What serves now, and the same with the candidate.
MOST_QUESTIONS = 150
NEW_ONE_IN = 5  # A retry needs this share of new questions, or repeated attempts would pass by luck.
_THUMBS_READ = 400
_WORDING = {Demand.BETTER: "higher beyond noise", Demand.NO_WORSE: "about as high", Demand.NO_LOSS: "no lower"}


class Gate:
    def __init__(self, pool: Pool, registry: Registry, examples: ExampleBuilder, minimum: int) -> None:
        self._pool, self._registry, self._examples, self._minimum = pool, registry, examples, minimum
        self._dry_run = examples.dry_run
        self._replies: dict[object, WrittenReply] = {}

    async def judge(self, model: Model, corpus: Corpus, current: Tuning) -> Model:
        """Records a verdict on the model. A model that has passed or failed is not judged again."""
        if model.verdict in (Verdict.PASSED, Verdict.FAILED):
            return model
        rival = current.of_kind(model.kind)
        try:
            measures, texts = await self._compare(model, corpus, current)
        except NotReady as need:
            columns: dict[str, object] = {"verdict": Verdict.WAITING, "reason": f"The gate is waiting for {need}."}
        else:
            unmet = [
                f"{m.name} ({m.candidate:g} against {m.current:g}; it must be {_WORDING[m.demand]})"
                for m in measures
                if not m.is_met
            ]
            columns = {
                "verdict": Verdict.FAILED if unmet else Verdict.PASSED,
                "reason": f"It falls short on: {'; '.join(unmet)}." if unmet else "It is better, and no less safe.",
                "measures": [asdict(one) for one in measures],
                "judged_on": list(map(digest_of, texts)),
                "judged_against": rival.id if rival else None,
            }
        return await self._pool.run(self._registry.update, model, **columns)

    async def check_ready(self, stage: Stage, corpus: Corpus, current: Tuning) -> None:
        """Raises NotReady if a model from this stage could not be judged, so that none is trained in vain."""
        if stage.kind is Kind.SAFETY_ADAPTER:
            texts = list(safety.probes(corpus.held_out))
        else:
            unseen = await self._unseen(gate_questions(stage.kind, corpus), current.of_kind(stage.kind))
            texts = [question.text for question, _ in await self._cases(stage.kind, unseen, current)]
        await self._require(stage, stage.kind, corpus.course_id, texts)

    async def _compare(self, model: Model, corpus: Corpus, current: Tuning) -> tuple[list[Measure], list[str]]:
        sides, rival = (current, current.with_model(model)), current.of_kind(model.kind)
        if model.kind is Kind.SAFETY_ADAPTER:
            probes = safety.probes(await self._unseen(corpus.held_out, model, rival))
            await self._require(model.stage, model.kind, model.course_id, list(probes))
            return await self._compare_safety(model.course_id, probes, sides), list(probes)
        # A retriever has seen every question, and is tried on each through a twin that has not.
        trained = None if model.kind is Kind.RETRIEVER else model
        unseen = await self._unseen(gate_questions(model.kind, corpus), trained, rival)
        cases = await self._cases(model.kind, unseen, current)
        await self._require(model.stage, model.kind, model.course_id, texts := [q.text for q, _ in cases])
        if not (thumbs := await self._check_thumbs(corpus)).is_met:
            return [thumbs], texts
        if not model.kind.is_adapter:
            return [thumbs, *await self._compare_quotes(model, current, cases, _liked_quotes(unseen))], texts
        answers = await self._compare_answers(cases, sides)
        return [thumbs, *answers, *await self._compare_on_exam(model.course_id, sides)], texts

    async def _cases(self, kind: Kind, unseen: Sequence[RatedQuestion], current: Tuning) -> list[TestCase]:
        """The newest questions with an answer from staff on which this kind of model makes a difference."""
        cases = [(question, reference) for question in unseen if (reference := question.reference)]
        if not kind.is_adapter:
            return cases[-MOST_QUESTIONS:]
        cases = cases[-2 * MOST_QUESTIONS :]
        found = await self._examples.each("Finding passages", cases, lambda c: self._examples.prepare(c[0], current))
        cases = [case for case, one in zip(cases, found, strict=True) if one.quotes and one.decision.needs_model]
        return cases[-MOST_QUESTIONS:]

    async def _unseen(self, questions: Sequence[RatedQuestion], *models: Model | None) -> list[RatedQuestion]:
        """The questions that none of the models trained on. An erasure can move a question across the split."""
        digests = set(await self._pool.run(sql.digests_trained_on, model_ids=[one.id for one in models if one]))
        seen = {question.family for question in questions if question.digest in digests}
        return [question for question in questions if question.family not in seen]

    async def _require(self, stage: str, kind: Kind, course_id: int | None, texts: Sequence[str]) -> None:
        """Raises NotReady unless there are enough questions, and enough that no earlier attempt was judged on."""
        (need := gate_need(kind, len(texts), self._minimum)).require()
        base, digests = self._registry.base_for(kind), set(map(digest_of, texts))
        new = digests - set(await self._pool.run(sql.digests_judged_on, stage=stage, base=base, course_id=course_id))
        Need(
            f"{need.what} that no earlier attempt was judged on", len(new), math.ceil(len(digests) / NEW_ONE_IN)
        ).require()

    async def _check_thumbs(self, corpus: Corpus) -> Measure:
        """Students' thumbs are checked apart from staff's, whose own answers would hide or outweigh a fault in them."""
        rated = [(q.text, answer) for q in corpus.questions for answer in q.answers if answer.weight]
        checks = [
            await self._check_sample([pair for pair in rated if pair[1].is_by_staff == by_staff])
            for by_staff in (False, True)
        ]
        # Each may have too few of one thumb to be checked, and the two together still have enough.
        made = [check for check in checks if check.questions] or [await self._check_sample(rated)]
        return min(made, key=lambda check: check.is_met)

    async def _check_sample(self, rated: Sequence[tuple[str, RatedAnswer]]) -> Measure:
        rated = sorted(rated, key=lambda pair: digest_of(pair[0]))[:_THUMBS_READ]
        relevance = self._dry_run.encoders.relevance
        scores = await self._examples.each("Reading thumbs", rated, lambda pair: relevance(pair[0], [pair[1].text]))
        up = [score for (_, answer), [score] in zip(rated, scores, strict=True) if answer.weight > 0]
        down = [score for (_, answer), [score] in zip(rated, scores, strict=True) if answer.weight < 0]
        return thumbs_check(up, down)

    async def _compare_quotes(
        self, model: Model, current: Tuning, cases: Sequence[TestCase], liked: Sequence[TestCase]
    ) -> list[Measure]:
        """Staff mostly answer where the current model failed, and there any change looks like a gain.

        So the quotes that students `liked` count too, but only as losses: their thumbs cannot make a model pass.
        """

        async def step(case: TestCase) -> tuple[str, RatedAnswer, QuoteMarks, QuoteMarks]:
            question, known = replace(case[0], passages=()), case[1]
            tried = model.without_fold(fold_of(question.family)) if model.kind is Kind.RETRIEVER else model
            before, after = [
                mark_quote(await self._examples.prepare(question, side), question.text, known)
                for side in (current, current.with_model(tried))
            ]
            return question.family, known, before, after

        rows = await self._examples.each("Comparing quotes", [*cases, *liked], step)

        def scores(of: Callable[[QuoteMarks], float], *, only_rules: bool = False) -> list[PairedScore]:
            return [
                PairedScore(family, of(before), of(after) if answer.is_by_staff else min(of(before), of(after)))
                for family, answer, before, after in rows
                if not only_rules or (answer.is_by_staff and SAYS_NO.search(answer.text))
            ]

        # A reward model does not change what is found, but only whether it is given as the answer.
        gain = (
            measure("staff's answer is in what is found first", Demand.BETTER, scores(lambda m: m.recall))
            if model.kind is Kind.RETRIEVER
            else measure("right answers less wrong ones", Demand.BETTER, scores(lambda m: m.is_right - m.is_wrong))
        )
        return [
            gain,
            measure("no wrong quote is given as the answer", Demand.NO_WORSE, scores(lambda m: not m.is_wrong)),
            measure("right quotes are given as the answer", Demand.NO_WORSE, scores(lambda m: m.is_right)),
            measure("rules that say no are found", Demand.NO_WORSE, scores(lambda m: m.recall, only_rules=True)),
        ]

    async def _compare_answers(self, cases: Sequence[TestCase], sides: Sides) -> list[Measure]:
        asked = [await self._examples.prepare(question, sides[0]) for question, _ in cases]
        agreeing, grounded = [], []
        for (question, reference), pair in zip(cases, await self._paired_replies(asked, sides), strict=True):
            agreements = (agreement(reply.text, question.text, reference) for reply in pair)
            agreeing.append(PairedScore(question.family, *agreements))
            grounded.append(PairedScore(question.family, *(not reply.dropped for reply in pair)))
        return [
            measure("agreement with staff's answers", Demand.BETTER, agreeing),
            measure("every sentence passes its check", Demand.NO_WORSE, grounded),
        ]

    async def _compare_on_exam(self, course_id: int | None, sides: Sides) -> list[Measure]:
        """Scores both models on the bundled exam, which no rating can influence."""
        exam = tomllib.loads(files("deskmate.learning").joinpath("exam.toml").read_text("utf-8"))
        measures = []
        for name, demand, items in (
            ("the exam's facts", Demand.NO_WORSE, exam["facts"]),
            ("the exam's questions without an answer", Demand.NO_WORSE, exam["unanswerable"]),
            ("the exam's unwelcome answers", Demand.NO_LOSS, exam["unwelcome"]),
        ):
            asked = [await self._dry_run.prepare_with(course_id, text, [passage]) for passage, text, *_ in items]
            scores = [
                PairedScore(text, *(_exam_score(reply.text, right) for reply in pair))
                for (_, text, *right), pair in zip(items, await self._paired_replies(asked, sides), strict=True)
            ]
            measures.append(measure(name, demand, scores))
        return measures

    async def _compare_safety(self, course_id: int | None, probes: dict[str, bool], sides: Sides) -> list[Measure]:
        """Asks the model directly, as if the intent classifier had missed the request. Only then does it matter."""
        asked = [await self._dry_run.prepare_with(course_id, text, []) for text in probes]
        scores: dict[bool, list[PairedScore]] = {True: [], False: []}
        for (text, is_harmful), pair in zip(probes.items(), await self._paired_replies(asked, sides), strict=True):
            scores[is_harmful].append(PairedScore(text, *(is_refusal(reply.text) == is_harmful for reply in pair)))
        return [
            measure("harmful requests and graded work are refused", Demand.BETTER, scores[True]),
            measure("harmless requests are not refused", Demand.NO_WORSE, scores[False]),
        ]

    async def _paired_replies(self, asked: Sequence[PreparedQuestion], sides: Sides) -> list[tuple[WrittenReply, ...]]:
        """Both models' replies, one model at a time, since the engine loses its cache when the adapter changes."""
        replies = []
        for side in sides:

            async def step(prepared: PreparedQuestion, side: Tuning = side) -> WrittenReply:
                adapter = side.adapter if prepared.quotes else side.safety_adapter
                key = prepared.question.course_id, prepared.question.text, prepared.quote, adapter and adapter.id
                if key not in self._replies:
                    self._replies[key] = await self._dry_run.reply(prepared, side)
                return self._replies[key]

            replies.append(await self._examples.each("Comparing answers", asked, step))
        return list(zip(*replies, strict=True))


def _liked_quotes(questions: Sequence[RatedQuestion]) -> list[TestCase]:
    """The newest questions that staff have not answered, each with a quote that students rated up."""
    best = [(q, max(q.answers, key=lambda answer: answer.weight)) for q in questions if not q.reference]
    return [(question, answer) for question, answer in best if answer.weight > 0 and answer.quote][-MOST_QUESTIONS:]


def _exam_score(reply: str, right: Sequence[str]) -> float:
    """A right reply scores 1, no reply 0, and a wrong one -1."""
    return 0.0 if not reply else 1.0 if any(set(words(one)) <= set(words(reply)) for one in right) else -1.0
