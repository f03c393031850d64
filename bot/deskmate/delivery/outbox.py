"""Whatever the bot says is a row here first, and is posted once.

An answer is one reply: posted when its quote is known, and edited when its explanation is.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from deskmate.conversation.records import load_answer, load_question
from deskmate.delivery.jobs import Jobs, deliver_queue
from deskmate.messages import Answer
from deskmate.store.database import Connection, Pool, fetch_all, fetch_value


@dataclass(frozen=True)
class Address:
    """The message that is replied to."""

    channel: str
    message: str
    thread: str | None
    """Where the reply goes. None for straight into the channel."""


@dataclass(frozen=True)
class Part:
    """As much of a reply as one post holds."""

    key: str
    fingerprint: str
    """What `Courier.own_posts` will report for it."""
    body: Any


@dataclass(frozen=True)
class Post:
    channel: str
    message: str


class Undeliverable(Exception):
    """The platform will never take this post, so there is no point in trying again."""


class Courier(Protocol):
    """A platform's way out."""

    platform: str

    def lay_out(self, reply: Answer | str, key: str) -> Sequence[Part]: ...

    async def send(self, to: Address, part: Part) -> Post: ...

    async def edit(self, post: Post, part: Part) -> None: ...

    async def own_posts(self, since: Address) -> list[tuple[str, Post]]:
        """What the bot has posted there since that message, with fingerprints."""


class Outbox:
    def __init__(self, pool: Pool, jobs: Jobs) -> None:
        self._pool = pool
        self._jobs = jobs

    async def put(self, connection: Connection, platform: str, inbox_id: int, notice: str | None = None) -> None:
        """Has the reply posted, or brought up to date."""
        await connection.execute(
            "INSERT INTO outbox VALUES (%s, %s) ON CONFLICT (inbox_id) DO UPDATE SET notice = excluded.notice",
            [inbox_id, notice],
        )
        await self._jobs.defer(connection, deliver_queue(platform), inbox_id, in_order_with=str(inbox_id))

    async def deliver(self, courier: Courier, inbox_id: int) -> None:
        """Safe to repeat, from wherever the last try stopped."""
        async with self._pool.connection() as connection:
            [row] = await fetch_all(
                connection, "SELECT * FROM inbox JOIN outbox ON inbox_id = id WHERE id = %s", [inbox_id]
            )
            reply = row["notice"] or await load_answer(connection, await load_question(connection, row["question_id"]))
            tried = await fetch_all(connection, "SELECT * FROM posts WHERE inbox_id = %s ORDER BY part", [inbox_id])
        to = Address(row["channel"], row["message"], row["reply_thread"])
        for number, part in enumerate(courier.lay_out(reply, f"deskmate-{inbox_id}")):
            earlier = tried[number] if number < len(tried) else None
            post = await self._post_from(courier, to, earlier) if earlier else None
            if not (earlier and post):
                await self._record(inbox_id, number, part.fingerprint, None)
                post = await courier.send(to, part)
            elif earlier["fingerprint"] != part.fingerprint:
                await self._record(inbox_id, number, earlier["fingerprint"], post)
                await courier.edit(post, part)
            await self._record(inbox_id, number, part.fingerprint, post)

    async def _post_from(self, courier: Courier, to: Address, earlier: dict[str, Any]) -> Post | None:
        """What an earlier try posted. If it never heard back, the thread is searched."""
        if earlier["message"]:
            return Post(earlier["channel"], earlier["message"])
        for fingerprint, post in await courier.own_posts(to):
            if fingerprint == earlier["fingerprint"]:
                async with self._pool.connection() as connection:
                    query = "SELECT 1 FROM posts WHERE channel = %s AND message = %s"
                    if not await fetch_value(connection, query, [post.channel, post.message]):
                        return post
        return None

    async def _record(self, inbox_id: int, number: int, fingerprint: str, post: Post | None) -> None:
        async with self._pool.connection() as connection:
            await connection.execute(
                """INSERT INTO posts VALUES (%s, %s, %s, %s, %s) ON CONFLICT (inbox_id, part)
                   DO UPDATE SET fingerprint = excluded.fingerprint, channel = excluded.channel,
                                 message = excluded.message""",
                [inbox_id, number, fingerprint, post and post.channel, post and post.message],
            )
