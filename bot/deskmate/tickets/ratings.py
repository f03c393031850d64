"""One changeable rating per person and answer."""

from collections.abc import AsyncIterator
from typing import Any

from deskmate.courses.people import person_id_of
from deskmate.db.pool import Connection, fetch_value
from deskmate.errors import DeskmateError
from deskmate.messages import Identity, Rating


async def rate(connection: Connection, answer_id: int, rater: Identity, rating: Rating) -> None:
    stored = await fetch_value(
        connection,
        """INSERT INTO ratings (answer_id, course_id, person_id, rating, origin)
           SELECT answers.id, course_id, %s, %s, %s FROM answers JOIN questions ON questions.id = question_id
           WHERE answers.id = %s
           ON CONFLICT (answer_id, person_id) DO UPDATE SET rating = excluded.rating, rated_at = now(),
               reason = CASE WHEN ratings.rating = excluded.rating THEN ratings.reason ELSE '' END
           RETURNING answer_id""",
        [await person_id_of(connection, rater), rating, rater.platform, answer_id],
    )
    if not stored:
        raise DeskmateError(f"There is no answer {answer_id}. Use the number that is printed with an answer.")


async def give_reason(connection: Connection, answer_id: int, rater: Identity, reason: str) -> None:
    await connection.execute(
        "UPDATE ratings SET reason = %s WHERE answer_id = %s AND person_id = %s",
        [reason, answer_id, await person_id_of(connection, rater)],
    )


async def retract(connection: Connection, answer_id: int, rater: Identity, rating: Rating) -> None:
    """Takes that rating back. One that has since been changed stays."""
    await connection.execute(
        "DELETE FROM ratings WHERE answer_id = %s AND person_id = %s AND rating = %s",
        [answer_id, await person_id_of(connection, rater), rating],
    )


async def export(connection: Connection, course_id: int | None) -> AsyncIterator[dict[str, Any]]:
    """Each rating with what it judged. People appear as numbers."""
    async with connection.cursor("ratings") as rows:
        await rows.execute(
            """SELECT answers.id AS answer_id, courses.name AS course, questions.text AS question,
                      answers.text AS answer, outcome, rating, reason, ratings.person_id AS rater, origin,
                      questions.platform AS question_origin, rated_at, model, prompt_version,
                      (SELECT coalesce(json_agg(json_build_object(
                                  'document', documents.name, 'location', location, 'cited', cited,
                                  'prompted', prompted, 'text', array_to_string(
                                      (string_to_array(passages.text, E'\\n'))[lower(lines) + 1:upper(lines)], E'\\n')
                              ) ORDER BY rank), '[]')
                       FROM answer_sources JOIN passages ON passages.id = passage_id
                            JOIN versions ON versions.id = passages.version_id
                            JOIN documents ON documents.id = document_id
                       WHERE answer_id = answers.id) AS passages
               FROM ratings JOIN answers ON answers.id = ratings.answer_id JOIN questions ON questions.id = question_id
                    LEFT JOIN courses ON courses.id = questions.course_id
               WHERE %(course_id)s::bigint IS NULL OR courses.id = %(course_id)s
               ORDER BY answers.id, rater""",
            {"course_id": course_id},
        )
        async for row in rows:
            yield row
