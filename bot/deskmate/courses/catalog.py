"""Creates courses and finds them by name, ignoring letter case."""

from deskmate.courses import sql
from deskmate.db.pool import Connection
from deskmate.errors import DeskmateError

EXAMPLE_COURSE = "deskmate-example"
MAX_NAME_CHARACTERS = 200


def check_course_name(name: str) -> None:
    if not name.strip() or len(name) > MAX_NAME_CHARACTERS or not name.isprintable():
        raise DeskmateError(f"A course's name needs 1 to {MAX_NAME_CHARACTERS} printable characters. Choose another.")


async def course_id_of(connection: Connection, name: str) -> int | None:
    check_course_name(name)
    course_id: int | None = await sql.course_id(connection, name=name.strip())
    return course_id


async def create_course(connection: Connection, name: str) -> int:
    """The course's id, whether or not it is new."""
    await sql.insert_course(connection, name=name.strip())
    return await find_course(connection, name)


async def find_course(connection: Connection, name: str) -> int:
    if course_id := await course_id_of(connection, name):
        return course_id
    known = await real_courses(connection)
    choose = f"Choose from {_listed(known)}, or create" if known else "Create"
    raise DeskmateError(f"There is no course named {name!r}. {choose} it with `deskmate add FILE --course NAME`.")


async def real_courses(connection: Connection) -> dict[str, int]:
    """The ids by name of the courses that are in use. The bundled example is left out, so it never answers students.

    A course without documents, such as one with a mistyped name, is left out too, unless it has staff or students.
    Otherwise those would get another course's answers while its documents are being replaced.
    """
    return {row["name"]: row["id"] for row in await sql.real_courses(connection, example=EXAMPLE_COURSE)}


async def named_or_only_course(connection: Connection, name: str | None) -> int | None:
    """The id of the named course, or without a name, of the only one. None if there is no course yet."""
    if name is not None:
        return await find_course(connection, name)
    known = await real_courses(connection)
    if len(known) > 1:
        raise DeskmateError(f"There are several courses. Name one with --course: {_listed(known)}.")
    return next(iter(known.values()), None)


def _listed(courses: dict[str, int]) -> str:
    more = f" and {len(courses) - 5} more (see `deskmate docs`)" if len(courses) > 5 else ""
    return ", ".join(list(courses)[:5]) + more
