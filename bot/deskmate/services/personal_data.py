"""What is stored of a person, for them to see, and the end of every chat's time."""

from typing import TYPE_CHECKING, Any

from deskmate.answering.reuse import keep_fingerprints
from deskmate.courses.access import STANDING_PASSAGE
from deskmate.db.pool import Connection, fetch_all
from deskmate.messages import Audience, Identity
from deskmate.services.insights import update_tallies
from deskmate.tickets import queue
from deskmate.tickets.referrals import after_leaving

if TYPE_CHECKING:
    from deskmate.app import App

_EXPIRED_AT_ONCE = 5000
_OWN = "person_id = (SELECT person_id FROM identities WHERE platform = %(platform)s AND platform_user = %(user)s)"
_LOST = f"cited AND NOT EXISTS ({STANDING_PASSAGE})"
# An export must not show what the chat does not: a draft, an answer that a notice took the place of, as during a
# pause, or one whose source students may no longer read. A draft that staff approve comes as their reply.
_WITHHELD = f"""(
    EXISTS (SELECT FROM inbox LEFT JOIN outbox ON inbox_id = inbox.id AND outbox.kind = 'reply'
            WHERE inbox.question_id = questions.id AND (is_draft OR notice IS NOT NULL))
    OR EXISTS (SELECT FROM answer_sources WHERE answer_id = answers.id AND {_LOST}))"""
_STORED = {
    "questions": f"""SELECT asked_at AS at, name AS course, questions.text AS question, outcome, answers.text AS answer
                     FROM questions LEFT JOIN answers ON question_id = questions.id AND NOT {_WITHHELD}
                         LEFT JOIN courses ON courses.id = course_id WHERE {_OWN} ORDER BY questions.id""",
    "replies from staff": f"""SELECT ruled_at AS at, rulings.kind, rulings.text
                              FROM outbox JOIN inbox ON inbox.id = inbox_id JOIN rulings ON rulings.id = ruling_id
                              WHERE outbox.platform = %(platform)s AND coalesce(recipient, author) = %(user)s
                                AND NOT is_withdrawn
                                AND NOT EXISTS (SELECT FROM ruling_sources WHERE ruling_id = rulings.id AND {_LOST})
                              ORDER BY outbox.id""",
    "ratings": f"SELECT rated_at AS at, answer_id, rating, reason FROM ratings WHERE {_OWN} ORDER BY 1",
    "comments to staff": f"SELECT comment FROM referrals WHERE comment <> '' AND {_OWN} ORDER BY id",
    "answers given as staff": f"SELECT ruled_at AS at, kind, text FROM rulings WHERE {_OWN} ORDER BY id",
    "unsent answers": f"SELECT text FROM unsent_answers WHERE {_OWN} ORDER BY ticket_id",
    "courses": f"SELECT name AS course FROM memberships JOIN courses ON id = course_id WHERE {_OWN}",
    "roles": f"SELECT name AS course, is_instructor FROM staff JOIN courses ON id = course_id WHERE {_OWN}",
    "plugins": f"SELECT plugin, key, value FROM plugin_data WHERE {_OWN} ORDER BY 1, 2",
}


async def stored_of(connection: Connection, person: Identity) -> dict[str, list[dict[str, Any]]]:
    asker = {**vars(person), "audience": Audience.STUDENTS}
    found = {name: await fetch_all(connection, query, asker) for name, query in _STORED.items()}
    return {name: rows for name, rows in found.items() if rows}


async def expire_chats(app: "App", connection: Connection) -> None:
    """Their counts stay in the insights, and the bot's posts in the chat."""
    if not (days := app.settings.keep_days):
        return
    old = f"now() - interval '{days} days'"
    rows = await fetch_all(
        connection, f"SELECT id, course_id FROM questions WHERE asked_at < {old} LIMIT {_EXPIRED_AT_ONCE}"
    )
    for course_id in sorted({row["course_id"] for row in rows} - {None}):
        await queue.lock_queue(connection, course_id)
        await update_tallies(connection, course_id)
    left = await queue.tickets_on(connection, ids := [row["id"] for row in rows])
    await keep_fingerprints(connection, left)
    await connection.execute(
        f"""DELETE FROM inbox WHERE question_id = ANY(%s)
                OR question_id IS NULL AND kind = 'question' AND received_at < {old}""",
        [ids],
    )
    await connection.execute("DELETE FROM questions WHERE id = ANY(%s)", [ids])
    await connection.execute(f"DELETE FROM outbox WHERE kind = 'notice' AND created_at < {old}")
    await connection.execute(
        "DELETE FROM outbox WHERE starts_with(key, 'notice:export ') AND created_at < now() - interval '1 day'"
    )
    await after_leaving(app.outbox, connection, left)
