"""Takes in what a chat platform heard. Each message is stored once, before it is acknowledged."""

from collections.abc import Mapping
from dataclasses import dataclass

from deskmate.conversation.records import check_question, store_question
from deskmate.courses.catalog import course_id_of, real_courses
from deskmate.courses.people import latest_course, note_membership, person_id_of
from deskmate.delivery.jobs import QUOTE, Jobs
from deskmate.delivery.outbox import Address, Outbox
from deskmate.errors import DeskmateError
from deskmate.messages import Identity, Question, Rating
from deskmate.review import ratings
from deskmate.store.database import Connection, Pool, fetch_value

MAX_WAITING = 50  # Questions of one person.


@dataclass(frozen=True)
class Incoming:
    address: Address
    asker: Identity
    text: str
    thread: str
    """The conversation that it belongs to."""
    home_channel: str | None
    """The channel whose course applies. None in a direct message."""
    addressed: bool
    """It is meant for the bot in so many words. Otherwise it counts only in a thread that the bot is in."""
    has_unread_files: bool = False


class Inbox:
    def __init__(self, pool: Pool, jobs: Jobs, outbox: Outbox, channels: Mapping[str, str]) -> None:
        self._pool = pool
        self._jobs = jobs
        self._outbox = outbox
        self._channels = channels

    async def is_in_thread(self, platform: str, thread: str) -> bool:
        async with self._pool.connection() as connection:
            query = "SELECT EXISTS (SELECT FROM questions WHERE platform = %s AND thread = %s)"
            return bool(await fetch_value(connection, query, [platform, thread]))

    async def receive(self, message: Incoming) -> None:
        platform, address = message.asker.platform, message.address
        has_content = message.text or message.has_unread_files
        if not (message.addressed or (has_content and await self.is_in_thread(platform, message.thread))):
            return
        async with self._pool.connection() as connection:
            inbox_id = await fetch_value(
                connection,
                """INSERT INTO inbox (platform, channel, message, reply_thread) VALUES (%s, %s, %s, %s)
                   ON CONFLICT DO NOTHING RETURNING id""",
                [platform, address.channel, address.message, address.thread],
            )
            if not inbox_id:
                return
            try:
                await self._accept(connection, inbox_id, message)
            except DeskmateError as refusal:
                await self._outbox.put(connection, platform, inbox_id, notice=str(refusal))

    async def rate(self, rater: Identity, channel: str, post: str, rating: Rating, *, retract: bool = False) -> bool:
        """False if that post is not one of the bot's answers."""
        async with self._pool.connection() as connection:
            answer_id = await fetch_value(
                connection,
                """SELECT answers.id FROM posts JOIN inbox ON inbox.id = inbox_id JOIN answers USING (question_id)
                   WHERE platform = %s AND posts.channel = %s AND posts.message = %s""",
                [rater.platform, channel, post],
            )
            if answer_id:
                await (ratings.retract if retract else ratings.rate)(connection, answer_id, rater, rating)
        return bool(answer_id)

    async def _accept(self, connection: Connection, inbox_id: int, message: Incoming) -> None:
        if message.has_unread_files and not message.text.strip():
            raise DeskmateError("I can't read that file. Please type your question, or paste the text.")
        check_question(message.text)
        person_id = await person_id_of(connection, message.asker)
        waiting = await fetch_value(
            connection,
            """SELECT count(*) FROM questions JOIN inbox ON inbox.question_id = questions.id
               WHERE person_id = %s AND NOT EXISTS (SELECT FROM outbox WHERE inbox_id = inbox.id AND notice IS NOT NULL)
                 AND NOT EXISTS (SELECT FROM answers WHERE question_id = questions.id AND total_s IS NOT NULL)""",
            [person_id],
        )
        if waiting >= MAX_WAITING:
            raise DeskmateError(
                f"You have {waiting} questions waiting. Please ask this one again when they are answered."
            )
        course_id = await self._course_for(connection, person_id, message.home_channel)
        question = Question(
            message.text, message.asker, course_id, message.thread, has_unread_files=message.has_unread_files
        )
        question_id = await store_question(connection, question)
        await connection.execute("UPDATE inbox SET question_id = %s WHERE id = %s", [question_id, inbox_id])
        await self._jobs.defer(connection, QUOTE, inbox_id, in_order_with=message.thread, priority=-waiting)

    async def _course_for(self, connection: Connection, person_id: int, channel: str | None) -> int | None:
        courses = await real_courses(connection)
        course_id = next(iter(courses.values()), None)
        if channel and channel in self._channels:
            course_id = await course_id_of(connection, self._channels[channel])
            if not course_id:
                raise DeskmateError("This channel's course has no documents yet. Please ask staff.")
        elif len(courses) > 1 and channel:
            raise DeskmateError(
                f"I don't know which course this channel is for. "
                f"Staff can add {channel} under [channels] in deskmate.toml."
            )
        elif len(courses) > 1:
            if course_id := await latest_course(connection, person_id):
                return course_id
            raise DeskmateError("I don't know your course yet. Ask me once in its channel, and then I can answer here.")
        if course_id and channel:
            await note_membership(connection, person_id, course_id)
        return course_id
