"""Keeps the gaps up to date: sorts new questions into them, and closes those that have an answer by now.

The language model never runs here. Sorting embeds one short text at a time, and the rest stops while a student waits.
"""

import asyncio
import math
import time
from collections import Counter, defaultdict
from contextlib import suppress
from typing import Any

from deskmate.answering.find import Finder
from deskmate.answering.records import Erased
from deskmate.answering.same_question import mean_the_same
from deskmate.courses.catalog import real_courses
from deskmate.db.pool import Connection, Pool
from deskmate.documents.scope import Scope
from deskmate.gaps import sql
from deskmate.gaps.grouping import Grouper, Meaning
from deskmate.gaps.listing import QUESTIONS_READ, Gap, gaps_in, questions_to_close
from deskmate.gaps.wording import GapWording, wording_of
from deskmate.inference.encoders import Encoders
from deskmate.inference.registry import Registry
from deskmate.messages import Audience, Outcome
from deskmate.search.search import Search

_PAUSE_SECONDS = 15
_COURSE_SECONDS = 30  # In the background, the next course gets its turn after this long.
_SORTED_AT_ONCE, _RULINGS_AT_ONCE = 50, 200
_WORDINGS_CHECKED = 5  # Of one gap, against the documents or against one ruling.


class GapKeeper:
    def __init__(self, pool: Pool, search: Search, encoders: Encoders, registry: Registry) -> None:
        self._pool, self._search, self._encoders, self._registry = pool, search, encoders, registry
        self._finder, self._grouper = Finder(pool, search, encoders), Grouper(encoders)

    async def keep_up(self) -> None:
        """Runs until cancelled. The database shows what is left to do, so no job is queued for it."""
        while True:
            await asyncio.sleep(_PAUSE_SECONDS)
            for course_id in (await self._pool.run(real_courses)).values():
                if not await self._pool.run(sql.is_anybody_waiting):
                    await self.updated(course_id, _COURSE_SECONDS)

    async def updated(self, course_id: int, seconds: float = math.inf) -> tuple[list[Gap], bool]:
        """The course's gaps, and whether they are up to date. No new step is begun after `seconds`."""
        deadline = time.monotonic() + seconds
        is_done = await self._sort(course_id, deadline) and await self._compare_rulings(course_id, deadline)
        async with self._pool.connection() as connection:
            gaps = await gaps_in(connection, course_id)
            digest = await sql.documents_digest(connection, course_id=course_id, audience=Audience.STUDENTS)
        if not (stale := [gap for gap in gaps if any(one.searched_in != digest for one in gap.questions)]):
            return gaps, is_done
        for gap in stale:
            if time.monotonic() > deadline or not await self._search_again(course_id, gap, digest):
                is_done = False
                break
        return await self._pool.run(gaps_in, course_id), is_done

    async def _sort(self, course_id: int, deadline: float) -> bool:
        """Puts each new question in a gap. Returns whether none is left."""
        rows = await self._pool.run(sql.unsorted_questions, course_id=course_id, most=QUESTIONS_READ)
        for start in range(0, len(rows), _SORTED_AT_ONCE):
            if start and time.monotonic() > deadline:
                return False
            read: dict[int, tuple[GapWording, Meaning]] = {}
            for question_id in (row["id"] for row in rows[start : start + _SORTED_AT_ONCE]):
                with suppress(Erased):
                    if wording := await self._pool.run(wording_of, question_id):
                        read[question_id] = wording, await self._grouper.meaning_of(wording.text)
                    else:
                        await self._pool.run(sql.set_aside_as_personal, question_id=question_id)
            await self._pool.run(self._add_to_gaps, course_id, read)
        return True

    async def _add_to_gaps(
        self, connection: Connection, course_id: int, read: dict[int, tuple[GapWording, Meaning]]
    ) -> None:
        await sql.lock_gaps(connection, course_id=course_id)  # Two processes would each open a gap for one subject.
        gaps: dict[int, list[Meaning]] = defaultdict(list)
        rows = await sql.open_meanings(connection, course_id=course_id, most=QUESTIONS_READ)
        for row in {(row["gap"], row["wording"]): row for row in reversed(rows)}.values():
            gaps[row["gap"]].append(_meaning_in(row))
        last = await sql.last_gap_number(connection, course_id=course_id)
        for question_id, (wording, meaning) in read.items():
            if not (number := await self._grouper.gap_for(meaning, gaps)):
                number = last = last + 1
            if all(one.wording != meaning.wording for one in gaps[number]):
                gaps[number].append(meaning)
            place = {"question_id": question_id, "course_id": course_id, "gap": number}
            await sql.add_to_gap(connection, **place, **vars(meaning), drawn_from=wording.drawn_from)

    async def _compare_rulings(self, course_id: int, deadline: float) -> bool:
        """Closes what staff have answered elsewhere, as on the Answers page. Returns whether no ruling is left."""
        if not (rulings := await self._pool.run(sql.uncompared_rulings, course_id=course_id, most=_RULINGS_AT_ONCE)):
            return True
        rows = await self._pool.run(sql.open_meanings, course_id=course_id, most=QUESTIONS_READ)
        for ruling in rulings:
            if await self._pool.run(sql.is_anybody_waiting):
                return False
            earlier = [row for row in rows if row["asked_at"] < ruling["ruled_at"]]
            answered = await self._answered_with(ruling["question"], earlier) if ruling["question"] and earlier else []
            await self._pool.run(sql.close_by_ruling, ruling_id=ruling["id"], question_ids=answered)
            if time.monotonic() > deadline:
                return False
        return len(rulings) < _RULINGS_AT_ONCE

    async def _answered_with(self, question: str, rows: list[dict[str, Any]]) -> list[int]:
        """The questions that mean the same as this one, and those in their gaps that are like it."""
        ruled = await self._grouper.meaning_of(question)
        wordings = {(row["gap"], row["wording"]): _meaning_in(row) for row in rows}
        alike = [key for key, one in wordings.items() if await self._grouper.are_alike(ruled, one)]
        alike.sort(key=lambda key: -float(ruled.vector @ wordings[key].vector))
        gaps: set[int] = set()
        for gap, wording in alike[:_WORDINGS_CHECKED]:
            if gap not in gaps and await mean_the_same(self._encoders, question, wording):
                gaps.add(gap)
        return [row["question_id"] for row in rows if row["gap"] in gaps and (row["gap"], row["wording"]) in alike]

    async def _search_again(self, course_id: int, gap: Gap, digest: str) -> bool:
        """Closes the wordings that the documents now answer, or the whole gap if they answer most of them.

        Returns False if it gave way to a student.
        """
        stale = [one for one in gap.questions if one.searched_in != digest]
        checked = [wording for wording, _ in Counter(one.wording for one in stale).most_common(_WORDINGS_CHECKED)]
        answered: set[str] = set()
        for wording in checked:
            if await self._pool.run(sql.is_anybody_waiting):
                return False
            latest = next(one for one in gap.questions if one.wording == wording)
            if await self._has_new_answer(course_id, wording, latest.question_id):
                answered.add(wording)
        async with self._pool.connection() as connection:
            closed = [one.question_id for one in stale if one.wording in answered]
            if len(answered) * 2 > min(len({one.wording for one in gap.questions}), _WORDINGS_CHECKED):
                closed = await questions_to_close(connection, course_id, gap)
            await sql.close_questions(connection, question_ids=closed, closed_as="in the documents")
            await sql.mark_searched(connection, question_ids=[one.question_id for one in stale], digest=digest)
        return True

    async def _has_new_answer(self, course_id: int, wording: str, question_id: int) -> bool:
        """Whether search is sure of a quote that has a new line. What it found before was declined or rated down."""
        scope = Scope(course_id, Audience.STUDENTS)
        query = await self._search.speller.corrected(scope, wording)
        evidence = await self._finder.evidence(scope, query, await self._pool.run(self._registry.tuning, course_id))
        if evidence.outcome is not Outcome.ANSWERED:
            return False
        before = "\n".join(row["text"] for row in await self._pool.run(sql.texts_found_for, question_id=question_id))
        return any(line.text not in before for line in evidence.current_lines)


def _meaning_in(row: dict[str, Any]) -> Meaning:
    return Meaning(row["wording"], row["vector"].to_numpy(), row["is_setup_trouble"])
