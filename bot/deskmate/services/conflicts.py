"""Finds where a course's documents contradict each other, and lets staff decide which line holds."""

import asyncio
from collections.abc import AsyncIterator
from enum import StrEnum

from deskmate.app import App
from deskmate.conflicts import records
from deskmate.conflicts.finding import ConflictFinder, NewDocument, new_documents
from deskmate.conflicts.records import Contradiction
from deskmate.courses.rules import rules_of
from deskmate.errors import DeskmateError
from deskmate.services.actor import Actor
from deskmate.services.notices import tell_instructors

_PAUSE_SECONDS = 20
_LARGEST_NUMBER = 2**63 - 1


class ConflictChoice(StrEnum):
    FIRST = "1"
    SECOND = "2"
    DISMISS = "dismiss"
    UNDO = "undo"


async def list_conflicts(app: App, actor: Actor, course_id: int) -> list[Contradiction]:
    async with actor.as_staff(app.pool, course_id) as connection:
        return await records.load_conflicts(connection, course_id)


async def count_uncompared(app: App, actor: Actor, course_id: int) -> int:
    """How many documents have yet to be looked through."""
    await app.pool.run(actor.require_staff, course_id)
    return len(await new_documents(app.pool, course_id))


async def decide_conflict(app: App, actor: Actor, course_id: int, number: int, choice: ConflictChoice) -> str:
    """Picks a side, says that both hold, or undoes either. Returns a sentence on what follows from it."""
    async with actor.as_staff(app.pool, course_id) as connection:
        if not (
            0 < number <= _LARGEST_NUMBER and (found := await records.load_conflicts(connection, course_id, number))
        ):
            raise DeskmateError(
                f"There is no conflict no. {number} now. Another pick or a change to a document may have ended it."
            )
        picked = int(choice) if choice.isdecimal() else None
        await records.store_decision(connection, number, picked, is_decided=choice is not ConflictChoice.UNDO)
        if picked:
            won, lost = (found[0].sides[index].source.citation for index in (picked - 1, 2 - picked))
            action, result = f"picked {won} over {lost} in", f"Answers now follow {won}, and not {lost}."
        elif choice is ConflictChoice.DISMISS:
            action, result = "dismissed", f"No. {number} is dismissed. Both lines are used as they are written."
        else:
            action, result = "reopened", f"No. {number} is undecided again."
        await actor.log(connection, course_id, f"{action} conflict no. {number}")
    return result


async def find_conflicts(app: App, actor: Actor, course_id: int) -> AsyncIterator[NewDocument]:
    """Compares the course's new documents now, and yields each before it starts on it."""
    await app.pool.run(actor.require_staff, course_id)
    finder = ConflictFinder(app.pool, app.search.retriever, app.encoders, gives_way=False)
    for document in await finder.start(course_id):
        yield document
        await finder.compare(document)


async def keep_finding_conflicts(app: App) -> None:
    """Runs until cancelled. The database shows what is left to do, so no job is queued for it."""
    while True:
        await asyncio.sleep(_PAUSE_SECONDS)
        finder = ConflictFinder(app.pool, app.search.retriever, app.encoders, gives_way=True)
        documents = await finder.start(None)
        for course_id in dict.fromkeys(document.course_id for document in documents):
            known = await _waiting_numbers(app, course_id)
            for document in documents:
                if document.course_id == course_id:
                    await finder.compare(document)
            if new := await _waiting_numbers(app, course_id) - known:
                rules = await app.pool.run(rules_of, course_id)
                await tell_instructors(app, course_id, _notice(rules.name, len(new)))


async def _waiting_numbers(app: App, course_id: int) -> set[int]:
    conflicts = await app.pool.run(records.load_conflicts, course_id)
    return {conflict.number for conflict in conflicts if conflict.state is records.ConflictState.WAITING}


def _notice(course: str, count: int) -> str:
    places = "one place" if count == 1 else f"{count} places"
    return (
        f"The documents of {course} seem to contradict each other in {places}. "
        "To pick what students are told, type /deskmate console and open Conflicts."
    )
