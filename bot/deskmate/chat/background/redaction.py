"""Removes quotes from the bot's posts, however old, once students may no longer read the quoted text.

Other processes and release times change documents too, so the database is polled for changes. The search starts from
the changed documents, and so its cost does not grow with the number of posts.
"""

from deskmate.chat import sql
from deskmate.db.pool import Connection
from deskmate.delivery.outbox import Outbox
from deskmate.messages import Audience

_PRIORITY = -50  # A term's worth of edits must not hold up the edits that finish new answers.


async def redact_posts(outbox: Outbox, connection: Connection) -> None:
    """The newest posts are edited first, since they are read most."""
    changed = [row["document_id"] for row in await sql.changed_documents(connection, audience=Audience.STUDENTS)]
    lost = changed and await sql.unreadable_passages(connection, audience=Audience.STUDENTS, documents=changed)
    answers = await sql.answers_to_redact(connection, passages=lost)
    rulings = await sql.rulings_to_redact(connection, passages=lost)
    for row in await sql.outgoing_with(connection, answers=answers, rulings=rulings) if answers or rulings else ():
        await outbox.refresh(connection, id=row["id"], priority=_PRIORITY)
