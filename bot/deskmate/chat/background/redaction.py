"""Edits quotes out of the bot's posts, however old, once students may no longer read what they quote.

Documents also change by commands of other processes and by the clock, so they are watched in the database. The work
starts from the documents that have changed, and never looks at a post that quotes only others.
"""

from deskmate.courses.access import READABLE_IN_ANY_COURSE, STANDING_PASSAGE
from deskmate.db.pool import Connection, fetch_all
from deskmate.delivery.outbox import Outbox
from deskmate.messages import Audience

_PRIORITY = -50  # A term's worth of edits must not hold up those that finish new answers.

# The state includes the transaction that last wrote the row, since a document may be shown and hidden again between
# two rounds. One that is being changed right now is left for the next round.
_CHANGED_DOCUMENTS = f"""
    INSERT INTO mended_documents
    SELECT id, present FROM documents LEFT JOIN mended_documents ON document_id = id,
        LATERAL (SELECT (documents.xmin, id IN (SELECT id FROM ({READABLE_IN_ANY_COURSE}) _))::text) _ (present)
    WHERE state IS DISTINCT FROM present FOR KEY SHARE OF documents SKIP LOCKED
    ON CONFLICT (document_id) DO UPDATE SET state = excluded.state RETURNING document_id
"""
_LOST_PASSAGES = f"""
    SELECT passage_id FROM (
        SELECT passages.id FROM passages JOIN versions ON versions.id = version_id
        WHERE document_id = ANY(%(documents)s)) quotable (passage_id)
    WHERE NOT EXISTS ({STANDING_PASSAGE})
"""
_POSTS = """
    SELECT outbox.id FROM answers JOIN inbox USING (question_id) JOIN outbox ON inbox_id = inbox.id
    WHERE answers.id = ANY(%s)
    UNION SELECT id FROM outbox WHERE ruling_id = ANY(%s) ORDER BY 1 DESC
"""


async def mend_posts(outbox: Outbox, connection: Connection) -> None:
    """The newest posts go first, since they are read most."""
    students = {"audience": Audience.STUDENTS}
    changed = [row["document_id"] for row in await fetch_all(connection, _CHANGED_DOCUMENTS, students)]
    lost = await fetch_all(connection, _LOST_PASSAGES, {**students, "documents": changed}) if changed else []
    passages = [row["passage_id"] for row in lost]
    owners = [await _quoting(connection, owner, passages) for owner in ("answer", "ruling")]
    for row in await fetch_all(connection, _POSTS, owners) if any(owners) else ():
        await outbox.refresh(connection, "id = %s", row["id"], priority=_PRIORITY)


async def _quoting(connection: Connection, owner: str, passages: list[int]) -> list[int]:
    """The answers or rulings that quote one of the passages, or a document that was removed since the last round."""
    rows = await fetch_all(
        connection,
        f"""WITH orphaned AS (
                UPDATE {owner}_sources SET is_mended = true
                WHERE passage_id IS NULL AND cited AND NOT is_mended RETURNING {owner}_id AS id)
            SELECT id FROM orphaned
            UNION SELECT {owner}_id FROM {owner}_sources WHERE passage_id = ANY(%s::bigint[]) AND cited""",
        [passages],
    )
    return [row["id"] for row in rows]
