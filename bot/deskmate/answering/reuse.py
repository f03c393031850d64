"""Finds the ticket that a question belongs with, and the ruling of staff that answers it."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from psycopg.types.json import Jsonb

from deskmate.answering import sql, wording
from deskmate.answering.case import Case, Lookalike
from deskmate.answering.evidence import Evidence
from deskmate.answering.fingerprints import Fingerprint, essential_terms, fingerprint, has_fingerprint, have_same_terms
from deskmate.answering.history import Turn, topical
from deskmate.answering.intent import Intent
from deskmate.answering.paraphrase import is_paraphrase, look_alike
from deskmate.answering.records import Decision, StoredQuestion
from deskmate.answering.same_question import (
    differ_outright,
    is_about_now,
    mean_the_same,
    names_a_moving_day,
    names_its_work,
    stands_alone,
)
from deskmate.courses.rules import Rules, rules_of
from deskmate.db.pool import Connection, Pool
from deskmate.documents.passages import Pages
from deskmate.inference.encoders import EMBEDDER, Encoders, Vector
from deskmate.messages import Outcome
from deskmate.text.facts import figures_by_sort, without_replaced
from deskmate.tickets.personal import is_personal, sounds_personal
from deskmate.tickets.rulings import Ruling, RulingKind, ruling_on

_CANDIDATES = 50
_JUDGED = 6  # The most candidates that the models compare with one question.
_LOOKALIKES = 2  # The most that the language model does, at a second or two each.
BEARS_FROM = -3.0  # In the reranker's logits.


def is_comparable(question: StoredQuestion) -> bool:
    return stands_alone(question.text) and not question.has_unread_files and not sounds_personal(question.text)


def are_alike(question: StoredQuestion, other: StoredQuestion, rules: Rules) -> bool:
    """By their terms alone, which is quick enough for all of a course's questions."""
    return _may_share_an_answer(question, other, rules) and have_same_terms(question.text, other.text)


def _may_share_an_answer(question: StoredQuestion, other: StoredQuestion, rules: Rules) -> bool:
    is_for_a_day = is_about_now(question.text) or is_about_now(other.text)
    is_in_time = not is_for_a_day or _same_day(question.asked_at, other.asked_at, rules)
    return is_in_time and is_comparable(question) and is_comparable(other)


def may_lean_on(question: StoredQuestion, turns: Sequence[Turn]) -> bool:
    """After a question on HW3, "Can we work in pairs?" is about HW3."""
    return any(names_its_work(turn.question) for turn in topical(turns)[-1:]) and not names_its_work(question.text)


async def like_tickets(
    encoders: Encoders, connection: Connection, question: StoredQuestion, vector: Vector, rules: Rules
) -> list[int]:
    """The tickets on the same question that are open, or whose ruling may be given to others. Newest first."""
    return (await _tickets_near(encoders, connection, question, vector, rules))[0]


async def _tickets_near(
    encoders: Encoders, connection: Connection, question: StoredQuestion, vector: Vector, rules: Rules
) -> tuple[list[int], list[tuple[int, str]]]:
    """The `like_tickets`, and then the nearest others, each with its question."""
    if not is_comparable(question) or is_personal(question.text, vector):
        return [], []
    rows = await sql.nearest_ticket_questions(
        connection, course_id=question.course_id, embedder=EMBEDDER, vector=vector, most=_CANDIDATES
    )
    alike, near, judged = await _ruled_before(connection, question, rules), [], 0
    for row in rows:
        other = replace(question, text=row["text"], has_unread_files=row["has_unread_files"], asked_at=row["asked_at"])
        if row["ticket_id"] in alike or not _may_share_an_answer(question, other, rules):
            continue
        near.append((row["ticket_id"], other.text))
        if have_same_terms(question.text, other.text):
            alike.add(row["ticket_id"])
        elif judged < _JUDGED and not differ_outright(question.text, other.text):
            judged += 1
            if await mean_the_same(encoders, question.text, other.text):
                alike.add(row["ticket_id"])
    return sorted(alike, reverse=True), [one for one in dict.fromkeys(near) if one[0] not in alike][:_JUDGED]


async def _ruled_before(connection: Connection, question: StoredQuestion, rules: Rules) -> set[int]:
    """The reusable tickets on this question, including those whose own questions are no longer stored."""
    rows = await sql.fingerprints_like(
        connection,
        digest=fingerprint(question.text).digest,
        course_id=question.course_id,
        day=question.asked_at.astimezone(rules.zone).date(),
        is_about_now=is_about_now(question.text),
    )
    return {
        row["ticket_id"] for row in rows if has_fingerprint(question.text, Fingerprint(row["digest"], row["outline"]))
    }


async def keep_fingerprints(connection: Connection, ticket_ids: Sequence[int]) -> None:
    """Lets the rulings on these tickets be found after their questions are edited, erased or expired."""
    for row in await sql.ruled_ticket_questions(connection, ticket_ids=list(ticket_ids)):
        if is_comparable(question := StoredQuestion.of(row)):
            kept, rules = fingerprint(question.text), await rules_of(connection, question.course_id)
            asked_on = question.asked_at.astimezone(rules.zone).date()
            await sql.keep_fingerprint(
                connection, **row, digest=kept.digest, outline=Jsonb(kept.outline), asked_on=asked_on
            )


async def by_ruling(case: Case, connection: Connection, question: StoredQuestion, vector: Vector) -> Decision | None:
    """Staff's answer to the same question. If they have ruled only on questions like it, those go into `lookalikes`."""
    tickets, near = await _tickets_near(case.encoders, connection, question, vector, case.rules)
    if ruling := await _latest_ruling(connection, tickets):
        return await _as_decision(case, connection, ruling)
    for ticket_id, text in near:
        if await look_alike(case.encoders, question.text, text) and await ruling_on(connection, ticket_id):
            case.lookalikes.append(Lookalike(question.text, text, ticket_id))
        if len(case.lookalikes) == _LOOKALIKES:
            break
    return None


async def by_loose_paraphrase(case: Case, pool: Pool) -> Decision | None:
    """Staff's answer to one of the `lookalikes`, if the language model finds that it is the same question."""
    tickets = [
        one.ticket_id
        for one in case.lookalikes
        if await is_paraphrase(case.engine, case.encoders, one.asked, one.ruled)
    ]
    async with pool.connection() as connection:
        ruling = await _latest_ruling(connection, tickets)
        return await _as_decision(case, connection, ruling) if ruling else None


async def _latest_ruling(connection: Connection, tickets: Sequence[int]) -> Ruling | None:
    rulings = [ruling for ticket_id in tickets if (ruling := await ruling_on(connection, ticket_id))]
    return max(rulings, key=lambda ruling: ruling.id, default=None)


async def _as_decision(case: Case, connection: Connection, ruling: Ruling) -> Decision | None:
    """The ruling as a reply, unless it has lapsed, names a day that has passed, or a text is newer."""
    rules, parts = case.rules, case.found
    if any(_has_news(part, ruling) for part in parts):
        return None
    is_past = names_a_moving_day(ruling.text) and not is_today(ruling.ruled_at, rules)
    if not (ruling.has_lapsed or is_past or ruling.kind == RulingKind.RETRACTED):
        note = wording.FROM_STAFF.format(rules.clock(ruling.ruled_at))
        return Decision(Intent.COURSE, Outcome.ANSWERED, 1.0, ruling.sources, ruling.text, [note], ruling_id=ruling.id)
    is_barred = ruling.kind == RulingKind.RETRACTED and not ruling.has_lapsed
    quoted = [source.passage_id for part in parts for source in part.quoted[:1]]
    if is_barred or await sql.was_overruled(connection, ticket_id=ruling.ticket_id, quoted=quoted):
        return Decision(Intent.COURSE, Outcome.NOT_FOUND, 0.0, (), wording.OVERRULED_BEFORE, ruling_id=ruling.id)
    return None


async def is_redated_by_staff(
    connection: Connection, question: StoredQuestion, vector: Vector, evidence: Evidence
) -> bool:
    """Whether staff have given another date than the quote does, to a question on that work which may be this one.

    A paraphrase that is too loose to get their answer must not get the old deadline either.
    """
    quote = " ".join(line.text for line in evidence.current_lines[:2])
    if not (names_its_work(question.text) and (quoted := figures_by_sort(quote).get("date"))):
        return False
    rows = await sql.nearest_ticket_questions(
        connection, course_id=question.course_id, embedder=EMBEDDER, vector=vector, most=_JUDGED
    )
    known = essential_terms(question.text).keys() | essential_terms(quote).keys()
    for row in rows:
        # "When is HW3 graded?" has a word that is in neither the question nor the quote, so its date is another one.
        is_near = names_its_work(row["text"]) and essential_terms(row["text"]).keys() <= known
        is_near = is_near and not differ_outright(question.text, row["text"])
        if is_near and (ruling := await ruling_on(connection, row["ticket_id"])):
            stands = not (ruling.has_lapsed or ruling.kind == RulingKind.RETRACTED or _has_news(evidence, ruling))
            given = figures_by_sort(without_replaced(ruling.text)).get("date", quoted)
            if stands and quoted.isdisjoint(given):
                return True
    return False


def _has_news(evidence: Evidence, ruling: Ruling) -> bool:
    """Whether something on the question has been written since, such as an announcement."""
    found = evidence.found
    bearing = [hit.passage for hit in found.hits[:3] if (hit.relevance or 0) >= BEARS_FROM]
    shown = evidence.quoted if evidence.outcome.shows_quote else ()
    quoted = {(source.document, source.first_line + line) for source in shown for line in range(len(source.lines))}
    lines = [line for line in evidence.pages if (line.passage.document, line.place[1]) in quoted]
    return any(line.date > ruling.as_of for line in (*lines, *Pages(bearing)))


def is_today(moment: datetime, rules: Rules) -> bool:
    return _same_day(moment, datetime.now(UTC), rules)


def _same_day(one: datetime, other: datetime, rules: Rules) -> bool:
    return one.astimezone(rules.zone).date() == other.astimezone(rules.zone).date()
