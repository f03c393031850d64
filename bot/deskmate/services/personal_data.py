"""Exports everything that is stored about a person. erasure.py deletes it."""

from typing import Any

from deskmate.db.pool import Connection
from deskmate.messages import Audience, Identity
from deskmate.services import sql


async def stored_of(connection: Connection, person: Identity) -> dict[str, list[dict[str, Any]]]:
    """The person's rows by section, without the sections that are empty."""
    sections = {
        "questions": sql.own_questions,
        "replies from staff": sql.own_replies_from_staff,
        "ratings": sql.own_ratings,
        "comments to staff": sql.own_comments,
        "answers given as staff": sql.own_rulings,
        "unsent answers": sql.own_unsent_answers,
        "courses": sql.own_courses,
        "roles": sql.own_roles,
        "plugins": sql.own_plugin_data,
    }
    asker = {**vars(person), "audience": Audience.STUDENTS}
    return {name: rows for name, query in sections.items() if (rows := await query(connection, **asker))}
