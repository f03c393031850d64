"""Whatever the bot says is a row here first. A row is posted once, and its post is edited whenever it has changed."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any
from weakref import WeakValueDictionary

from deskmate.db.pool import Connection, Pool, fetch_all, fetch_one, fetch_value
from deskmate.delivery.cards import Card
from deskmate.delivery.inbox import Received
from deskmate.delivery.jobs import Jobs, Queue
from deskmate.delivery.platform import PICTURE, Address, Part, Platform, Post
from deskmate.messages import Identity

_CLOCK_SKEW = timedelta(minutes=5)


class PostKind(StrEnum):
    REPLY = "reply"
    NOTICE = "notice"
    SOURCE = "source"
    TICKET = "ticket"
    RULING = "ruling"


@dataclass(frozen=True)
class Outgoing:
    key: str
    """What makes it the same message, when a step is repeated."""
    kind: str
    platform: str
    channel: str | None = None
    thread: str | None = None
    reply_to: str | None = None
    recipient: str | None = None
    inbox_id: int | None = None
    ticket_id: int | None = None
    ruling_id: int | None = None
    notice: str | None = None
    """All that a notice says, what a reply says in place of an answer, or the heading of a ruling."""
    buttons: Sequence[str] = ()
    id: int = 0
    is_withdrawn: bool = False
    created_at: datetime | None = None

    @classmethod
    def under(cls, message: Received, kind: PostKind, key: object = "", **details: Any) -> "Outgoing":
        """In that message's thread."""
        place = message.platform, message.channel, message.reply_thread, message.message
        return cls(f"{kind}:{message.id}{key and f':{key}'}", kind, *place, inbox_id=message.id, **details)

    @classmethod
    def to(cls, person: Identity, kind: PostKind, key: object, **details: Any) -> "Outgoing":
        """As a direct message."""
        return cls(f"{kind}:{key}:{person.user}", kind, person.platform, recipient=person.user, **details)


class NotYet(Exception):
    """What the row is about is being worked on, and the row will be delivered again after that."""


Composer = Callable[[Outgoing], Awaitable[Card | None]]
"""Gives what a row says at this moment. None takes its posts down."""


class Outbox:
    def __init__(self, pool: Pool, jobs: Jobs) -> None:
        self._pool = pool
        self.jobs = jobs
        self._in_hand: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    async def put(self, connection: Connection, message: Outgoing, priority: int = 0) -> bool:
        """Has it posted, or brought up to date. True if it is new."""
        [row] = await fetch_all(
            connection,
            """INSERT INTO outbox (key, kind, platform, channel, thread, reply_to, recipient, inbox_id, ticket_id,
                                   ruling_id, notice, buttons)
               VALUES (%(key)s, %(kind)s, %(platform)s, %(channel)s, %(thread)s, %(reply_to)s, %(recipient)s,
                       %(inbox_id)s, %(ticket_id)s, %(ruling_id)s, %(notice)s, %(buttons)s)
               ON CONFLICT (key)
               DO UPDATE SET notice = excluded.notice, buttons = excluded.buttons, is_withdrawn = false
               RETURNING id, xmax = 0 AS is_new""",
            {**vars(message), "buttons": [str(button) for button in message.buttons]},
        )
        if row["is_new"]:
            # Platforms limit posts by the channel, so a busy one must not hold up the others.
            place = message.channel or message.recipient
            queue = Queue.DELIVER.on(message.platform)
            await self.jobs.defer(connection, queue, row["id"], in_turn_with=place, priority=priority)
        else:
            await self.jobs.defer(connection, Queue.REVISE.on(message.platform), row["id"], priority=priority)
        return bool(row["is_new"])

    async def refresh(self, connection: Connection, condition: str, *values: object, priority: int = 0) -> int:
        """Has the rows that meet an SQL condition brought up to date. Gives their number."""
        rows = await fetch_all(connection, f"SELECT id, platform FROM outbox WHERE {condition} ORDER BY id", values)
        for row in rows:
            await self.jobs.defer(connection, Queue.REVISE.on(row["platform"]), row["id"], priority=priority)
        return len(rows)

    async def withdraw(self, connection: Connection, condition: str, *values: object) -> None:
        await connection.execute(f"UPDATE outbox SET is_withdrawn = true, notice = NULL WHERE {condition}", values)
        await self.refresh(connection, condition, *values)

    async def deliver(self, platform: Platform, outbox_id: int, compose: Composer) -> None:
        """Safe to repeat, from wherever the last try stopped."""
        async with self._in_hand.setdefault(outbox_id, asyncio.Lock()):
            async with self._pool.connection() as connection:
                row = await load(connection, outbox_id)
                tried = await fetch_all(connection, "SELECT * FROM posts WHERE outbox_id = %s", [outbox_id])
            if not row:
                return
            try:
                card = None if row.is_withdrawn else await compose(row)
            except NotYet:
                return
            if card and not row.channel:
                row = replace(row, channel=await platform.direct_channel(row.recipient or ""))
                await self._execute("UPDATE outbox SET channel = %s WHERE id = %s", row.channel, row.id)
            parts = dict(enumerate(platform.lay_out(card, f"deskmate-{row.id}") if card else ()))
            earlier = {post["part"]: post for post in tried}
            for number in sorted(parts.keys() | earlier.keys()):
                await self._deliver_part(platform, row, number, parts.get(number), earlier.get(number))
            if not card:
                await self._execute("DELETE FROM outbox WHERE id = %s AND is_withdrawn = %s", row.id, row.is_withdrawn)

    async def _deliver_part(
        self, platform: Platform, row: Outgoing, number: int, part: Part | None, earlier: dict[str, Any] | None
    ) -> None:
        to = Address(row.channel or "", row.reply_to, row.thread)
        post = await self._post_from(platform, row, to, earlier) if earlier else None
        if earlier and post and not (part and part.fingerprint == earlier["fingerprint"]):
            if part and not any(mark.startswith(PICTURE) for mark in (part.fingerprint, earlier["fingerprint"])):
                # If the edit's fate stays unknown, the post matches no fingerprint and is edited again.
                await self._record(row, number, "", post)
                await platform.edit(post, part)
            else:
                await platform.delete(post)
                post = None
        if not part:
            await self._execute("DELETE FROM posts WHERE outbox_id = %s AND part = %s", row.id, number)
            return
        if not post:
            await self._record(row, number, part.fingerprint, None)
            post = await platform.send(to, part)
        await self._record(row, number, part.fingerprint, post)

    async def _post_from(self, platform: Platform, row: Outgoing, to: Address, earlier: dict[str, Any]) -> Post | None:
        """What an earlier try posted. If it never heard back, the thread is searched."""
        if earlier["message"]:
            return Post(earlier["channel"], earlier["message"])
        for fingerprint, post in await platform.own_posts(to, (row.created_at or datetime.now()) - _CLOCK_SKEW):
            if fingerprint == earlier["fingerprint"]:
                async with self._pool.connection() as connection:
                    if not await behind(connection, row.platform, post):
                        return post
        return None

    async def _record(self, row: Outgoing, number: int, fingerprint: str, post: Post | None) -> None:
        await self._execute(
            """INSERT INTO posts VALUES (%s, %s, %s, %s, %s) ON CONFLICT (outbox_id, part)
               DO UPDATE SET fingerprint = excluded.fingerprint, channel = excluded.channel,
                             message = excluded.message""",
            *(row.id, number, fingerprint, post and post.channel, post and post.message),
        )

    async def _execute(self, query: str, *values: object) -> None:
        async with self._pool.connection() as connection:
            await connection.execute(query, values)


async def load(connection: Connection, outbox_id: int | None) -> Outgoing | None:
    row = await fetch_one(connection, "SELECT * FROM outbox WHERE id = %s", [outbox_id])
    return Outgoing(**row) if row else None


async def behind(connection: Connection, platform: str, post: Post) -> Outgoing | None:
    """The row that a post came from."""
    row = await fetch_one(
        connection,
        """SELECT outbox.* FROM posts JOIN outbox ON id = outbox_id
           WHERE platform = %s AND posts.channel = %s AND message = %s""",
        [platform, post.channel, post.message],
    )
    return Outgoing(**row) if row else None


async def has_gone_out(connection: Connection, outbox_id: int) -> bool:
    """Or may have."""
    return bool(await fetch_value(connection, "SELECT EXISTS (SELECT FROM posts WHERE outbox_id = %s)", [outbox_id]))
