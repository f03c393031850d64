"""Shows staff what a student's question would get, without storing anything."""

from collections.abc import Sequence

from deskmate.answering.follow_up import gist
from deskmate.answering.history import Turn
from deskmate.answering.records import check_question
from deskmate.answering.trial import Trial, try_out
from deskmate.app import App
from deskmate.documents.scope import Scope
from deskmate.messages import AnswerSource
from deskmate.services import sql
from deskmate.services.actor import Actor
from deskmate.text import printable


async def try_question(app: App, actor: Actor, course_id: int, question: str, earlier: Sequence[Turn] = ()) -> Trial:
    async with actor.as_staff(app.pool, course_id) as connection:
        await sql.note_tried(connection, course_id=course_id)
        tuning = await app.registry.tuning(connection, course_id)
    return await try_out(app.conversation, course_id, question, tuning, earlier)


async def search_documents(app: App, actor: Actor, scope: Scope, question: str) -> list[tuple[AnswerSource, float]]:
    """Returns the best passages with their scores, best first."""
    check_question(question)
    await app.pool.run(actor.require_staff, scope.course_id)
    return (await app.search.find(scope, gist(printable(question)))).listing()
