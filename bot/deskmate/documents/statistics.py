"""Keeps Postgres's statistics in step with a course that has grown.

Postgres expects a course or an embedder that its statistics do not mention to have one passage, and plans searches
that take seconds when it has thousands. Autovacuum is no cure: it waits until a tenth of all courses' rows have
changed, and an embedded server may stop before it runs.
"""

from deskmate.db.pool import Connection
from deskmate.documents import sql

_ANY_PLAN_UP_TO = 200  # Passages. With so few, even the worst plan takes milliseconds.


async def refresh_statistics(connection: Connection, course_id: int, embedder: str) -> None:
    """Gathers statistics if the planner expects less than half of the collection's passages.

    Call it at the end of the transaction that adds them, so that no search sees the rows without their statistics.
    """
    size = await sql.count_embeddings(connection, course_id=course_id, embedder=embedder)
    [expected] = await sql.explain_embeddings(connection, course_id=course_id, embedder=embedder)
    if size > max(2 * expected["Plan"]["Plan Rows"], _ANY_PLAN_UP_TO):
        await sql.analyze_searched_tables(connection)
