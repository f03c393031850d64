"""rate and feedback export."""

from typing import TYPE_CHECKING, Annotated

import typer

from deskmate.cli.common import DEFAULT_USER, AnyCourse, Json, User, course_id, print_json, run
from deskmate.messages import Identity, Rating

if TYPE_CHECKING:
    from deskmate.app import App

commands = typer.Typer()
feedback = typer.Typer(help="Work with ratings.", no_args_is_help=True)
commands.add_typer(feedback, name="feedback")


@commands.command()
def rate(
    answer_id: int,
    rating: Annotated[Rating, typer.Argument(case_sensitive=False)],
    user: User = DEFAULT_USER,
    as_json: Json = False,
) -> None:
    """Rate an answer. Rating it again changes your rating."""
    from deskmate.adapters.terminal import PLATFORM
    from deskmate.review import ratings

    async def store(app: "App") -> None:
        async with app.pool.connection() as connection:
            await ratings.rate(connection, answer_id, Identity(PLATFORM, user), rating)

    run(store)
    if as_json:
        print_json({"answer_id": answer_id, "rating": rating})
    else:
        print(f"Rated answer {answer_id} {rating}.")


@feedback.command()
def export(course: AnyCourse = None, as_json: Json = True) -> None:
    """Print every rating as a line of JSON, with its question, answer, passages, prompt version and model."""
    from deskmate.review import ratings

    async def print_all(app: "App") -> None:
        only = None if course is None else await course_id(app, course)
        async with app.pool.connection() as connection:
            async for row in ratings.export(connection, only):
                print_json(row)

    run(print_all)
