"""Courses by name. Letter case does not tell two apart."""

from deskmate.db.pool import Connection, fetch_all, fetch_value
from deskmate.errors import DeskmateError

EXAMPLE_COURSE = "deskmate-example"
MAX_NAME_CHARACTERS = 200


def check_course_name(name: str) -> None:
    if not name.strip() or len(name) > MAX_NAME_CHARACTERS or not name.isprintable():
        raise DeskmateError(f"A course's name needs 1 to {MAX_NAME_CHARACTERS} printable characters. Choose another.")


async def course_id_of(connection: Connection, name: str) -> int | None:
    check_course_name(name)
    course_id: int | None = await fetch_value(
        connection, "SELECT id FROM courses WHERE lower(name) = lower(%s)", [name.strip()]
    )
    return course_id


async def create_course(connection: Connection, name: str) -> int:
    """The course's id, whether or not it is new."""
    await connection.execute("INSERT INTO courses (name) VALUES (%s) ON CONFLICT DO NOTHING", [name.strip()])
    return await find_course(connection, name)


async def find_course(connection: Connection, name: str) -> int:
    if course_id := await course_id_of(connection, name):
        return course_id
    known = await real_courses(connection)
    choose = f"Choose from {_listed(known)}, or create" if known else "Create"
    raise DeskmateError(f"There is no course named {name!r}. {choose} it with `deskmate add FILE --course NAME`.")


async def real_courses(connection: Connection) -> dict[str, int]:
    """Ids by name. The example is left out, so that it never answers real students.

    So is an emptied course, such as one with a mistyped name, unless it has been used in chat: students must not
    get another course's answers while its documents are being replaced.
    """
    rows = await fetch_all(
        connection,
        """SELECT name, id FROM courses
           WHERE name <> %s AND (EXISTS (SELECT FROM documents WHERE course_id = courses.id)
                                 OR id IN (SELECT course_id FROM memberships) OR id IN (SELECT course_id FROM staff))
           ORDER BY name""",
        [EXAMPLE_COURSE],
    )
    return {row["name"]: row["id"] for row in rows}


async def named_or_only_course(connection: Connection, name: str | None) -> int | None:
    """None if none is named and there is none."""
    if name is not None:
        return await find_course(connection, name)
    known = await real_courses(connection)
    if len(known) > 1:
        raise DeskmateError(f"There are several courses. Name one with --course: {_listed(known)}.")
    return next(iter(known.values()), None)


def _listed(courses: dict[str, int]) -> str:
    more = f" and {len(courses) - 5} more (see `deskmate docs`)" if len(courses) > 5 else ""
    return ", ".join(list(courses)[:5]) + more
