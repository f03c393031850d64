"""Searches the documents for a student, under the same guards as a question. It stores no question."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from deskmate.answering.conversation import Conversation
from deskmate.answering.dry_run import DryRun
from deskmate.answering.intent import Intent
from deskmate.courses.people import person_id_of
from deskmate.inference.registry import Registry
from deskmate.messages import AnswerSource, Outcome, Question, quotes_among
from deskmate.text import printable


@dataclass(frozen=True)
class Lookup:
    note: str = ""
    """What the bot would say itself, such as a refusal, staff's own answer, or that the documents disagree."""
    passages: Sequence[AnswerSource] = ()


async def look_up(conversation: Conversation, registry: Registry, question: Question, most: int) -> Lookup:
    pool, plugins = conversation.pool, conversation.plugins
    tuning = await pool.run(registry.tuning, question.course_id)
    case = await DryRun(conversation).case(question.course_id, printable(question.text).strip(), tuning, reuses=True)
    # A plugin's check may depend on who asks.
    case.question = replace(case.question, person_id=await pool.run(person_id_of, question.asker))
    _, decision = await conversation.pipeline.find_and_quote(case)
    # The model might yet have found an answer in these passages, and so may the student's own assistant.
    is_open = decision.outcome is Outcome.NOT_FOUND and decision.needs_model
    note = " ".join(filter(None, ["" if is_open else decision.text, *decision.notes]))
    if decision.outcome is Outcome.REFUSED or decision.intent is Intent.GRADED or decision.ruling_id:
        # The policy or staff have chosen what this question gets, so the other passages stay back.
        passages = quotes_among(decision.sources)
    else:
        outdated = {source.passage_id for source in decision.sources if source.superseded}
        ranked = [(rank, source) for part in case.found for rank, (source, _) in enumerate(part.found.listing())]
        best = {source.passage_id: source for _, source in sorted(ranked, key=lambda pair: pair[0])}
        passages = [replace(source, superseded=source.passage_id in outdated) for source in best.values()][:most]
    quoted = "\n".join(source.text for source in passages)
    note = f"{await plugins.errata(case.question, quoted)} {note}".strip()
    shown = f"{note}\n{quoted}".strip()
    is_checked = shown and decision.intent is not Intent.DISTRESS
    objection = await plugins.objection(case.question, shown) if is_checked else None
    return Lookup(objection) if objection else Lookup(note, passages)
