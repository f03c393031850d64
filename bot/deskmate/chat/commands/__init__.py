"""The slash command `/deskmate WORDS`. Only the person who typed it sees the reply.

Each subcommand parses its words, calls a service, and returns the reply. Add a new one to a table below and the help.
"""

import uuid
from collections.abc import Awaitable, Callable
from difflib import get_close_matches
from string import Template

from deskmate.app import App
from deskmate.chat.commands import answers, channels, course, documents, models, personal, plugins, staff
from deskmate.chat.commands.invocation import Invocation
from deskmate.chat.posts import notices
from deskmate.courses.rules import Rules
from deskmate.courses.staff import courses_run_by
from deskmate.delivery.outbox import Outgoing, PostKind
from deskmate.errors import DeskmateError
from deskmate.messages import Identity
from deskmate.services.plugins import run_plugin_command
from deskmate.text import printable

# `make docs` builds the reference page from these two texts, so keep each command's line as "usage: description".
HELP_FOR_ALL = Template("""/deskmate privacy: say what is stored about you
/deskmate course [NAME]: show or choose the $course that your direct messages are for
/deskmate export: send you everything that is stored about you
/deskmate forget [me]: erase all of that, once you add "me"
/deskmate join CODE: become an $instructor, with a code from the operator""")
HELP_FOR_STAFF = """For staff, each after /deskmate:
bind COURSE [staff | announcements], unbind: say what this channel is for
mode mentions | all | drafts: choose when the bot answers in this channel
staff, staff add @person, staff remove @person, staff instructor @person: list or change the staff
docs [WORD]: list the documents. To add one, drop it in the staff channel or a direct message
show NAME, hide NAME, remove NAME: publish, hide or delete a document
show NAME part: PART, hide NAME part: PART: the same for a held-back part, such as its speaker notes
queue: list the questions that wait for staff
teach QUESTION? ANSWER: give this answer to whoever asks the same
answers [WORD], answers edit NUMBER ANSWER, answers reuse NUMBER, answers remove NUMBER: list or change staff's answers
console: get a link to the web console
pause [2h | until 14:00 | 2027-03-14 09:00 to 11:00], resume [all]: stop answering, and start again
models, promote NUMBER, rollback: list the models trained on ratings, use one, or undo that
plugins, plugins on NAME, plugins off NAME, plugins set NAME SETTING VALUE: list, switch or configure plugins
settings, set SETTING VALUE: show or change the course's settings"""


async def _help(call: Invocation) -> str:
    is_staff = await call.app.pool.run(courses_run_by, call.person)
    say = (await call.rules()).say
    for_all = "\n".join([say(HELP_FOR_ALL), *await plugins.help_lines(call, is_staff=bool(is_staff))])
    return "\n\n".join([say(notices.HELP), for_all, *([HELP_FOR_STAFF] if is_staff else [])])


_COMMANDS: dict[str, Callable[[Invocation], Awaitable[str]]] = {
    "help": _help,
    "privacy": personal.privacy,
    "course": personal.choose_course,
    "forget": personal.forget_me,
    "export": personal.export,
    "console": staff.console,
    "join": staff.join,
    "bind": channels.bind_here,
}
# These are also given the id and the settings of the course, once the person is known to be on its staff.
_STAFF_COMMANDS: dict[str, Callable[[Invocation, int, Rules], Awaitable[str]]] = {
    "staff": staff.staff,
    "unbind": channels.unbind_here,
    "mode": channels.set_mode,
    "docs": documents.listing,
    "show": documents.show,
    "hide": documents.hide,
    "remove": documents.remove,
    "queue": course.queue,
    "teach": answers.teach,
    "answers": answers.answers,
    "pause": course.pause,
    "resume": course.resume,
    "models": models.listing,
    "promote": models.promote,
    "rollback": models.rollback,
    "plugins": plugins.plugins,
    "settings": course.settings,
    "set": course.set_one,
}
COMMAND_NAMES = [*_COMMANDS, *_STAFF_COMMANDS]


async def run_command(app: App, person: Identity, channel: str | None, text: str) -> str:
    """`channel` is None in a direct message. People are written in `text` as <@id>."""
    word, *rest = printable(text).split(maxsplit=1) or ["help"]
    call = Invocation(app, person, channel, "".join(rest).strip())
    try:
        if command := _COMMANDS.get(word.lower()):
            return await command(call)
        if staff_command := _STAFF_COMMANDS.get(word.lower()):
            return await staff_command(call, *await call.staffed_course())
        if (reply := await run_plugin_command(app, call.actor, await call.course_id(), word, call.words)) is not None:
            return reply
    except DeskmateError as error:
        return str(error)
    close = "".join(f" Did you mean {name}?" for name in get_close_matches(word.lower(), COMMAND_NAMES, 1))
    return f"I have no such command.{close} /deskmate help lists them. To ask a question, mention me."


async def send_late_reply(app: App, person: Identity, reply: str) -> None:
    """Sends a command's reply as a direct message, because the platform no longer takes it where it was typed."""
    notice = f"Your command has finished:\n{reply}"
    await app.pool.run(app.outbox.put, Outgoing.to(person, PostKind.NOTICE, uuid.uuid4().hex, notice=notice))
