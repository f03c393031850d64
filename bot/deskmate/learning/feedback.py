"""Loads thumbs, staff's rulings and imports as one kind of record, and leaves out what no model may learn from."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from deskmate.answering.follow_up import leans_on_thread
from deskmate.db.pool import Connection
from deskmate.learning import sql
from deskmate.messages import AnswerSource, Audience, Outcome, quotes_among
from deskmate.search.citations import load_citations
from deskmate.tickets.lesson_files import PLATFORMS
from deskmate.tickets.personal import is_personal
from deskmate.tickets.rulings import RulingKind, load_ruling

MAX_RECORDS = 20_000  # The newest of each kind.
# Why records are left out. The report puts a count in front of each.
STAFF_ONLY = "hold staff-only or unreleased text, or text that is not for training"
_NOT_FOR_TRAINING = "quote a document that is not for training"
_OUTDATED = "rest on text that has been changed, removed or hidden"
_PERSONAL = "are personal, or not for other students"
_IN_THREAD = "make sense only in their thread"
_DECLINED = "are on a reply that gave no answer, or a plugin's"
_UNWELCOME = "are students' thumbs-down on a rule that says no"
SAYS_NO = re.compile(
    r"(?i)\b(no|not|never|cannot|zero|penal\w+|los(e|es|ing)|deduct\w+|prohibit\w+|forbid\w+|mandatory|must)\b|n['’]t\b"
)


@dataclass(frozen=True)
class Feedback:
    course_id: int | None
    question: str
    answers: Sequence[str]
    at: datetime
    is_up: bool | None = None
    """The thumb, on a record that has a single answer."""
    preferences: Sequence[Sequence[int]] = ()
    quote: str = ""
    """The lines that the answer was shown with."""
    passages: Sequence[str] = ()
    """The passages that an imported line brings along. For other records, search finds them."""
    rater: str | None = None
    is_staff: bool = True
    people: frozenset[int] = frozenset()
    origins: frozenset[str] = frozenset()


async def load_feedback(
    connection: Connection, course_id: int | None, admitted: Sequence[str], *, is_safety: bool = False
) -> tuple[list[Feedback], Counter[str]]:
    """Returns the records, oldest first, and how many were left out for each reason. No course means all courses."""
    found: list[Feedback | str] = [*await _lessons(connection, course_id, is_safety)]
    if not is_safety:
        found += [*await _thumbs(connection, course_id), *await _rulings(connection, course_id)]
    checked = [one if isinstance(one, str) else _reason_to_skip(one, admitted) or one for one in found]
    kept = sorted((record for record in checked if isinstance(record, Feedback)), key=lambda record: record.at)
    return kept, Counter(record for record in checked if isinstance(record, str))


def _reason_to_skip(record: Feedback, admitted: Sequence[str]) -> str | None:
    for platform in PLATFORMS:
        if platform in record.origins and platform not in admitted:
            return f'came through {platform.title()} (with its permission, add "{platform}" to learning.origins)'
    # A student who is told "no extensions" rates the rule, not the answer. Staff still see that thumb in the queue.
    if record.is_up is False and not record.is_staff and SAYS_NO.search(record.answers[0]):
        return _UNWELCOME
    return None


async def _lessons(connection: Connection, course_id: int | None, is_safety: bool) -> list[Feedback]:
    rows = await sql.lessons(connection, course_id=course_id, is_safety=is_safety, limit=MAX_RECORDS)
    return [
        Feedback(
            *(row["course_id"], row["question"], row["answers"], row["added_at"]),
            is_up=row["rating"] and row["rating"] == "up",
            preferences=row["preferences"],
            passages=row["passages"],
            rater=row["rater"] and f"import {row['rater']}",
            is_staff=row["is_staff"],
            people=frozenset({row["asker"], row["teacher"]} - {None}),
            origins=frozenset(row["origins"]),
        )
        for row in reversed(rows)
    ]


async def _thumbs(connection: Connection, course_id: int | None) -> list[Feedback | str]:
    found: list[Feedback | str] = []
    for row in reversed(await sql.thumbs(connection, course_id=course_id, limit=MAX_RECORDS)):
        if isinstance(shown := _reason_to_skip_question(row) or await _shown(connection, row), str):
            found.append(shown)
        elif row["ruling_id"] and (not (given := await load_ruling(connection, row["ruling_id"])) or given.has_lapsed):
            found.append(_OUTDATED)
        elif row["is_overruled"] and row["rating"] == "up":
            found.append("praise an answer that staff have corrected")
        else:
            # A reused ruling was typed in chat, so it falls under that platform's terms wherever it was rated.
            origins = {row["origin"], *((row["ruling_origins"] or PLATFORMS) if row["ruling_id"] else ())}
            found.append(
                replace(_with_rater(shown, row, origins), is_up=row["rating"] == "up", is_staff=row["is_staff"])
            )
    return found


async def _rulings(connection: Connection, course_id: int | None) -> list[Feedback | str]:
    """A ruling counts as a thumb up on staff's answer, and a correction also as a thumb down on the bot's."""
    found: list[Feedback | str] = []
    for row in reversed(await sql.rulings(connection, course_id=course_id, limit=MAX_RECORDS)):
        ruling = await load_ruling(connection, row["ruling_id"])
        if (reason := _reason_to_skip_question(row)) or not ruling or ruling.has_lapsed or not row["is_reusable"]:
            found.append(reason or (_OUTDATED if row["is_reusable"] else _PERSONAL))
            continue
        if await _cites_barred_text(connection, row["course_id"], ruling.sources):
            found.append(_NOT_FOR_TRAINING)
            continue
        origins, quote = set(row["origins"] or PLATFORMS), _quote(ruling.sources)
        if ruling.kind != RulingKind.RETRACTED and (text := ruling.text or quote):
            found.append(replace(_with_rater(_feedback(row, text, quote), row, origins), is_up=True))
        if row["is_overruled"] and not isinstance(shown := await _shown(connection, row), str):
            # Staff may have corrected only the wording, so the quote counts as wrong only after a retraction.
            blamed = shown if ruling.kind == RulingKind.RETRACTED else replace(shown, quote="")
            found += [replace(_with_rater(blamed, row, origins), is_up=False)] * (shown.answers[0] != ruling.text)
    return found


def _reason_to_skip_question(row: dict[str, Any]) -> str | None:
    if row["audience"] != Audience.STUDENTS:
        return STAFF_ONLY
    if row["is_confided"] or is_personal(row["question"], row["question_embedding"].to_numpy()):
        return _PERSONAL
    return _IN_THREAD if row["has_earlier"] and leans_on_thread(row["question"]) else None


async def _shown(connection: Connection, row: dict[str, Any]) -> Feedback | str:
    """The answer that the student saw. A refusal is left out, since a thumb down on it would teach guessing."""
    if row["outcome"] not in (Outcome.ANSWERED, Outcome.GENERAL) or row["intent"] == "graded" or row["tool"]:
        return _DECLINED
    cited = await load_citations(connection, "answer", row["answer_id"], Audience.STUDENTS)
    if await _cites_barred_text(connection, row["course_id"], cited.sources):
        return _NOT_FOR_TRAINING
    quote = _quote(cited.sources)
    return _OUTDATED if cited.has_lost_quote else _feedback(row, row["answer"] or quote, quote)


async def _cites_barred_text(connection: Connection, course_id: int | None, sources: Sequence[AnswerSource]) -> bool:
    barred = await sql.documents_not_for_training(connection, course_id=course_id)
    return any(source.cited and source.document in barred for source in sources)


def _quote(sources: Sequence[AnswerSource]) -> str:
    return "\n".join(quote.text for quote in quotes_among(sources) if not quote.superseded)


def _feedback(row: dict[str, Any], answer: str, quote: str) -> Feedback:
    return Feedback(row["course_id"], row["question"], [answer], row["asked_at"], quote=quote)


def _with_rater(record: Feedback, row: dict[str, Any], origins: set[str]) -> Feedback:
    people = frozenset({row["asker"], row["rater"]} - {None})
    return replace(record, rater=str(row["rater"]), people=people, origins=frozenset({row["platform"], *origins}))
