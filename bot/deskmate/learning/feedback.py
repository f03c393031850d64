"""Thumbs, rulings and lessons as one kind of record, without those that no model may learn from."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from deskmate.answering.follow_up import leans_on_thread
from deskmate.db.pool import Connection, fetch_all
from deskmate.messages import Audience, Outcome, Source, quotes_among
from deskmate.search.citations import load_citations
from deskmate.tickets.lesson_files import PLATFORMS
from deskmate.tickets.personal import is_personal
from deskmate.tickets.rulings import RulingKind, load_ruling

MAX_RECORDS = 20_000  # The newest of each kind.
STAFF_ONLY = "hold staff-only or unreleased text"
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
    """Of the only answer."""
    preferences: Sequence[Sequence[int]] = ()
    quote: str = ""
    """The lines that the answer was shown with."""
    passages: Sequence[str] = ()
    """An import's own. Others are found by search."""
    rater: str | None = None
    is_staff: bool = True
    people: frozenset[int] = frozenset()
    origins: frozenset[str] = frozenset()


_ASKED = """
    questions.course_id, questions.text AS question, questions.person_id AS asker, questions.platform, audience,
    asked_at, answers.id AS answer_id, answers.text AS answer, outcome, intent, tool, question_embedding,
    EXISTS (SELECT FROM questions earlier WHERE (earlier.platform, earlier.thread) = (questions.platform,
            questions.thread) AND earlier.id < questions.id) AS has_earlier,
    EXISTS (SELECT FROM referrals JOIN tickets its ON its.id = referrals.ticket_id
            WHERE referrals.question_id = questions.id AND its.person_id IS NOT NULL) AS is_confided
"""


def _in_scope(table: str) -> str:
    return f"(%(course_id)s::bigint IS NULL OR {table}.course_id = %(course_id)s)"


async def gather(
    connection: Connection, course_id: int | None, admitted: Sequence[str], *, is_safety: bool = False
) -> tuple[list[Feedback], Counter[str]]:
    """Oldest first, and how many were left out for each reason. With no course, that of all courses."""
    found: list[Feedback | str] = [*await _lessons(connection, course_id, is_safety)]
    if not is_safety:
        found += [*await _thumbs(connection, course_id), *await _rulings(connection, course_id)]
    judged = [record if isinstance(record, str) else _objection(record, admitted) or record for record in found]
    kept = sorted((record for record in judged if isinstance(record, Feedback)), key=lambda record: record.at)
    return kept, Counter(record for record in judged if isinstance(record, str))


def _objection(record: Feedback, admitted: Sequence[str]) -> str | None:
    for platform in PLATFORMS:
        if platform in record.origins and platform not in admitted:
            return f'came through {platform.title()} (with its permission, add "{platform}" to learning.origins)'
    # Whoever is told "no extensions" rates the rule, not the answer. It still goes to staff, whose word counts.
    if record.is_up is False and not record.is_staff and SAYS_NO.search(record.answers[0]):
        return _UNWELCOME
    return None


async def _lessons(connection: Connection, course_id: int | None, is_safety: bool) -> list[Feedback]:
    rows = await fetch_all(
        connection,
        f"""SELECT *, (SELECT person_id FROM questions WHERE id = question_id) AS asker,
                   (SELECT person_id FROM identities WHERE platform || ':' || platform_user = rater) AS teacher
            FROM lessons WHERE ({_in_scope("lessons")} OR course_id IS NULL) AND is_safety = %(is_safety)s
            ORDER BY id DESC LIMIT {MAX_RECORDS}""",
        {"course_id": course_id, "is_safety": is_safety},
    )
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
    rows = await fetch_all(
        connection,
        f"""SELECT {_ASKED}, rating, origin, ratings.person_id AS rater, is_overruled, answers.ruling_id,
                   EXISTS (SELECT FROM staff WHERE (staff.course_id, staff.person_id) =
                           (questions.course_id, ratings.person_id)) AS is_staff
            FROM ratings JOIN answers ON answers.id = ratings.answer_id JOIN questions ON questions.id = question_id
            WHERE {_in_scope("ratings")} AND total_s IS NOT NULL
            ORDER BY answers.id DESC, ratings.person_id DESC LIMIT {MAX_RECORDS}""",
        {"course_id": course_id},
    )
    found: list[Feedback | str] = []
    for row in reversed(rows):
        if isinstance(shown := _unfit(row) or await _shown(connection, row), str):
            found.append(shown)
        elif row["ruling_id"] and (not (given := await load_ruling(connection, row["ruling_id"])) or given.has_lapsed):
            found.append(_OUTDATED)
        elif row["is_overruled"] and row["rating"] == "up":
            found.append("praise an answer that staff have corrected")
        else:
            # Staff's answers are typed in chat, even if they are repeated in the terminal.
            query = "SELECT platform FROM rulings JOIN identities USING (person_id) WHERE id = %s"
            rulers = await fetch_all(connection, query, [row["ruling_id"]]) if row["ruling_id"] else []
            origins = {row["origin"], *([ruler["platform"] for ruler in rulers] or PLATFORMS * bool(row["ruling_id"]))}
            found.append(replace(_by(shown, row, origins), is_up=row["rating"] == "up", is_staff=row["is_staff"]))
    return found


async def _rulings(connection: Connection, course_id: int | None) -> list[Feedback | str]:
    """Each ticket's latest, with its first question. A correction is also a thumb down on what it corrects."""
    rows = await fetch_all(
        connection,
        f"""SELECT DISTINCT ON (tickets.id) {_ASKED}, rulings.id AS ruling_id, rulings.person_id AS rater, is_reusable,
                   answers.is_overruled,
                   ARRAY(SELECT platform FROM identities WHERE person_id = rulings.person_id) AS origins
            FROM (SELECT * FROM tickets WHERE {_in_scope("tickets")}) tickets
                JOIN rulings ON rulings.ticket_id = tickets.id
                JOIN referrals ON referrals.ticket_id = tickets.id
                JOIN questions ON questions.id = referrals.question_id
                JOIN answers ON answers.question_id = questions.id
            ORDER BY tickets.id DESC, rulings.id DESC, questions.id LIMIT {MAX_RECORDS}""",
        {"course_id": course_id},
    )
    found: list[Feedback | str] = []
    for row in reversed(rows):
        ruling = await load_ruling(connection, row["ruling_id"])
        if (reason := _unfit(row)) or not ruling or ruling.has_lapsed or not row["is_reusable"]:
            found.append(reason or (_OUTDATED if row["is_reusable"] else _PERSONAL))
            continue
        origins, quote = set(row["origins"] or PLATFORMS), _quote(ruling.sources)
        if ruling.kind != RulingKind.RETRACTED and (text := ruling.text or quote):
            found.append(replace(_by(_feedback(row, text, quote), row, origins), is_up=True))
        if row["is_overruled"] and not isinstance(shown := await _shown(connection, row), str):
            # Staff may have mended the sentence and not the passage, so the quote is not blamed.
            blamed = shown if ruling.kind == RulingKind.RETRACTED else replace(shown, quote="")
            found += [replace(_by(blamed, row, origins), is_up=False)] * (shown.answers[0] != ruling.text)
    return found


def _unfit(row: dict[str, Any]) -> str | None:
    if row["audience"] != Audience.STUDENTS:
        return STAFF_ONLY
    if row["is_confided"] or is_personal(row["question"], row["question_embedding"].to_numpy()):
        return _PERSONAL
    return _IN_THREAD if row["has_earlier"] and leans_on_thread(row["question"]) else None


async def _shown(connection: Connection, row: dict[str, Any]) -> Feedback | str:
    """A thumb down on "I don't know" would teach guessing."""
    if row["outcome"] not in (Outcome.ANSWERED, Outcome.GENERAL) or row["intent"] == "graded" or row["tool"]:
        return _DECLINED
    cited = await load_citations(connection, "answer", row["answer_id"], Audience.STUDENTS)
    quote = _quote(cited.sources)
    return _OUTDATED if cited.has_lost_quote else _feedback(row, row["answer"] or quote, quote)


def _quote(sources: Sequence[Source]) -> str:
    return "\n".join(quote.text for quote in quotes_among(sources) if not quote.superseded)


def _feedback(row: dict[str, Any], answer: str, quote: str) -> Feedback:
    return Feedback(row["course_id"], row["question"], [answer], row["asked_at"], quote=quote)


def _by(record: Feedback, row: dict[str, Any], origins: set[str]) -> Feedback:
    people = frozenset({row["asker"], row["rater"]} - {None})
    return replace(record, rater=str(row["rater"]), people=people, origins=frozenset({row["platform"], *origins}))
