"""The commands connect slack and connect discord."""

import json
import sys
from select import select
from typing import TYPE_CHECKING, Annotated

import typer

from deskmate.cli.common import (
    Commands,
    Course,
    open_app,
    run,
)
from deskmate.errors import DeskmateError

if TYPE_CHECKING:
    from pydantic import SecretStr


commands = Commands()
connect = commands.group("connect", "Set up a chat platform, or check how it is set up.")

NewTokens = Annotated[bool, typer.Option("--new-tokens", help="Ask for tokens even if some are set.")]
_SLACK_STEPS = """1. Open this link, pick your workspace and create the app. (--manifest prints what the link holds.)
   {}
2. Under Install App, install it in the workspace, and copy the Bot User OAuth Token.
3. Under Basic Information, App-Level Tokens, generate a token with the scope connections:write.
"""
_LEARNING = """
{0}'s terms restrict training models on what is written there. Without it, ratings still show staff what is
missing, and what staff write in the terminal still trains.
Do you have {0}'s permission to train on its messages? [y/N] """
_DISCORD_STEPS = """1. At https://discord.com/developers/applications, create an application.
2. Under Installation, set Install Link to None.
3. On its Bot page, switch off Public Bot, switch on Message Content Intent, and press Reset Token.
"""


@connect.command()
def slack(
    course: Course = None,
    new_tokens: NewTokens = False,
    manifest: Annotated[bool, typer.Option("--manifest", help="Only print the app's manifest.")] = False,
) -> None:
    """Set up a Slack app step by step, or check its tokens and scopes."""
    from deskmate.chat.slack import setup
    from deskmate.settings import load_settings

    if manifest:
        print(json.dumps(setup.MANIFEST, indent=2))
        return
    settings, typed = load_settings(), dict[str, str]()
    bot, app = (None, None) if new_tokens else (settings.slack_bot_token, settings.slack_app_token)
    if not (bot and app):
        print(_SLACK_STEPS.format(setup.CREATION_LINK))
    bot_token = _token(bot, "SLACK_BOT_TOKEN", "Bot User OAuth Token (xoxb-…)", typed)
    app_token = _token(app, "SLACK_APP_TOKEN", "App-level token (xapp-…)", typed)
    installation = run(setup.check_tokens(bot_token, app_token, settings.slack_api_url))
    print(f"Slack takes both tokens, for the workspace {installation.workspace}.")
    faults = [installation.shortfall] if installation.missing_scopes else []
    _finish(typed, faults, course, "slack", "type /invite @deskmate in a channel, and mention the bot with a question")


@connect.command()
def discord(course: Course = None, new_tokens: NewTokens = False) -> None:
    """Set up a Discord bot step by step, or check its token, intents and permissions."""
    from deskmate.chat.discord import setup
    from deskmate.settings import load_settings

    given, typed = None if new_tokens else load_settings().discord_token, dict[str, str]()
    if not given:
        print(_DISCORD_STEPS)
    installation = run(setup.check_token(_token(given, "DISCORD_TOKEN", "The bot's token", typed)))
    print(
        f"Discord takes the token, for {installation.name}. Its servers: {', '.join(installation.servers) or 'none'}."
    )
    if not installation.faults:
        print(f"To invite it to another: {installation.invite_link}")
    _finish(typed, installation.faults, course, "discord", "mention the bot with a question")


def _token(given: "SecretStr | None", variable: str, label: str, typed: dict[str, str]) -> str:
    """Returns the configured token, or asks for one and adds it to `typed`, to be saved once it has proved to work."""
    if given:
        return given.get_secret_value()
    token = (typer.prompt(label, hide_input=True) if sys.stdin.isatty() else sys.stdin.readline()).strip()
    if not (token and token.isascii() and token.isprintable()):
        raise DeskmateError(f"That is no token. Run this again and paste it when asked, or set {variable}.")
    typed[variable.lower()] = token
    return token


def _ask_about_learning(platform: str) -> None:
    """Asks once for each platform. If nobody is there to answer, training stays off and the next run asks again."""
    from deskmate.settings import load_settings, save_settings

    learning = load_settings().learning
    if platform in (*learning.asked, *learning.origins):
        return
    print(_LEARNING.format(platform.title()), end="", flush=True)
    typed = sys.stdin.readline() if sys.stdin.isatty() or select([sys.stdin], [], [], 0)[0] else ""
    origins = [*learning.origins, *[platform] * (typed.strip().lower() in ("y", "yes"))]
    if typed:
        save_settings({"learning": {"origins": origins, "asked": [*learning.asked, platform]}})
    print(f"\nModels {'may' if platform in origins else 'will not'} learn from it. The setting is learning.origins.")


def _finish(typed: dict[str, str], faults: list[str], course: str | None, platform: str, first_question: str) -> None:
    from deskmate.settings import save_settings

    if typed:
        print(f"Saved in {save_settings(typed)}, which only you can read.")
    if faults:
        print("\nMend this, and run the command again:", *faults, sep="\n- ")
        raise typer.Exit(1)
    _ask_about_learning(platform)
    set_up = run(_course_steps(course, platform))
    steps = ["Run `deskmate up`, and leave it running.", *set_up, f"In {platform.title()}, {first_question}."]
    print("\nAll is in order. Next:", *(f"{number}. {step}" for number, step in enumerate(steps, 1)), sep="\n")


async def _course_steps(course: str | None, platform: str) -> list[str]:
    """What is left to do for the courses: invite an instructor where there is no staff, and add a first document."""
    from deskmate.cli.staff import invitation
    from deskmate.courses.catalog import real_courses
    from deskmate.courses.staff import staff_of
    from deskmate.services.courses import add_course

    async with open_app() as (app, operator), app.pool.connection() as connection:
        courses = {course: await add_course(app, operator, course)} if course else await real_courses(connection)
        if not courses:
            return [
                "For a course with staff, run this command again with --course NAME. Until then the bot only chats."
            ]
        steps = []
        for course_id in courses.values():
            if all(member.identity.platform != platform for member in await staff_of(connection, course_id)):
                steps.append(await invitation(app, operator, course_id))
        if not any([await app.library.documents(course_id) for course_id in courses.values()]):
            steps.append("Send the bot your syllabus in a direct message, or use `deskmate add`.")
    return steps
