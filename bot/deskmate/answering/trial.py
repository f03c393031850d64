"""Asks as a student without storing anything, and keeps the reasons for the answer."""

from collections.abc import Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace

from deskmate.answering import wording
from deskmate.answering.case import Case
from deskmate.answering.conversation import Conversation
from deskmate.answering.dry_run import DryRun
from deskmate.answering.follow_up import gist, standalone
from deskmate.answering.history import TURN_CHARACTERS, Turn, topical
from deskmate.answering.intent import Intent
from deskmate.answering.prompts import Prompt
from deskmate.answering.records import Decision, check_question, left_out_notes
from deskmate.answering.write import GROUNDED_TOKENS
from deskmate.inference.engine.protocol import Engine, EngineStopped
from deskmate.inference.registry import Tuning
from deskmate.messages import Answer, Outcome
from deskmate.text import printable, shorten


@dataclass(frozen=True)
class Trial:
    decision: Decision
    case: Case
    budget: dict[str, int]
    """Tokens by what they go to. Empty if the model did not run."""

    @property
    def answer(self) -> Answer:
        """The reply as a student would get it."""
        decision = self.decision
        is_unwritten = decision.outcome is Outcome.GENERAL and decision.needs_model and not decision.text
        text, sources = wording.MODEL_FAILED if is_unwritten else decision.text, tuple(decision.sources)
        notes = (*decision.notes, *left_out_notes(sources))
        return Answer(0, 0, decision.outcome, text, decision.confidence, sources, finished=True, notes=notes)

    @property
    def turn(self) -> Turn | None:
        """What later questions know of this one, as in history.py. None for a refusal, which a thread forgets."""
        decision, is_general = self.decision, self.decision.outcome is Outcome.GENERAL
        if decision.outcome is Outcome.REFUSED and decision.intent is not Intent.GRADED:
            return None
        intent = decision.intent if is_general or decision.intent in (Intent.GRADED, Intent.QUIZ) else Intent.COURSE
        quoted = "\n".join(quote.text for quote in self.answer.quotes if not quote.superseded)
        reply = "OK." if is_general and not self.case.prompts else decision.text or quoted
        return Turn(0, intent, shorten(self.case.question.text, TURN_CHARACTERS), reply)

    @property
    def whole_question(self) -> str:
        """The question with the subject that it took from its thread, so that an answer can be taught for it."""
        return standalone(self.case.question.text, [turn.question for turn in topical(self.case.turns)])


async def try_out(
    conversation: Conversation, course_id: int, text: str, tuning: Tuning, earlier: Sequence[Turn] = ()
) -> Trial:
    """`earlier` holds the `turn` of each trial before this one in the conversation, oldest first."""
    check_question(text)
    case = await DryRun(conversation).case(course_id, printable(text).strip(), tuning, reuses=True)
    asked = [*(turn.question for turn in earlier), case.question.text] if earlier else []
    vectors = [await conversation.encoders.embed_question(gist(question)) for question in asked]
    case.turns = [
        replace(turn, answer_id=number - len(earlier), similarity=float(vectors[number] @ vectors[-1]))
        for number, turn in enumerate(earlier)
    ]
    with suppress(EngineStopped):
        async with aclosing(conversation.pipeline.steps(case)) as steps:
            async for event in steps:
                if isinstance(event, Decision) and not (decision := event).needs_model:
                    break
    return Trial(decision, case, await _budget(conversation.engine, case.prompts[-1]) if case.prompts else {})


async def _budget(engine: Engine, prompt: Prompt) -> dict[str, int]:
    stages = Prompt(prompt.template, ""), Prompt(prompt.template, "", prompt.lines), prompt
    fixed, with_passages, whole = [await engine.count(stage.messages) for stage in stages]
    left = await engine.start() - whole
    room = GROUNDED_TOKENS if prompt.lines else left
    used = {"instructions": fixed, "passages": with_passages - fixed, "question": whole - with_passages}
    return used | {"room for the reply": room, "unused": left - room}
