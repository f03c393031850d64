"""The bot's fixed messages in chat, other than answers."""

from string import Template

from deskmate.courses.pauses import present_pause
from deskmate.courses.people import courses_seen_in
from deskmate.courses.rules import rules_of
from deskmate.db.pool import Connection
from deskmate.delivery.inbox import Received

INTRODUCTION = (
    "I'm a bot, and I can be wrong. I store what you ask me, my answers and your ratings. /deskmate privacy says more."
)
PRIVACY = Template(
    "I'm a bot. I store the messages that I answer, with the text of their files, my answers, your ratings and your id "
    "on this platform. They stay on the server of whoever runs me, who can read them there. I keep no other messages, "
    "apart from staff's announcements.\n"
    "Staff see a question from a channel if I can't answer it, or if somebody sends it on or rates it down. I show "
    "them a direct message only if you send it on. Personal matters go to the $instructor alone.\n"
    "Delete a question, and I erase it with its answer. /deskmate export shows all that I have of you, and "
    "/deskmate forget erases it."
)
HELP = Template(
    "I'm a bot that answers from the $course documents and shows where it says so. Mention me with a question, or send "
    "me a direct message. I read screenshots and pasted files too."
)
HELP_COMMAND = "/deskmate help lists my commands."
FAILED = "Something went wrong on my side, and I couldn't deal with this. Please send it again, or ask staff."
UNREADABLE = "I can't read that file. Please type your question, or paste the text."
DRAFTED = "Staff check my answers in this channel. I've sent them your question, and their reply will come here."
CLOSED_MESSAGES = (
    "There is a private reply for you, but I can't send you direct messages. Allow them, and write me anything there."
)
GONE = "I no longer have that message."


async def paused(connection: Connection, message: Received) -> str | None:
    """The notice to post if the bot is paused. A pause in any of a person's courses holds for their direct messages."""
    others = await courses_seen_in(connection, message.sender, unvisited_too=True) if message.is_direct else []
    if not (pause := await present_pause(connection, [message.course_id, *others])):
        return None
    rules = await rules_of(connection, message.course_id)
    until = f"until {rules.clock(pause.ends_at)}" if pause.ends_at else "for now"
    return f"Staff have paused me {until}. Please ask again after that."
