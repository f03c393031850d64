"""The outbox: everything that the bot says is a row here first, and a job posts it.

Most rows only name their subject, such as a question or a ticket. The words are composed on each delivery, so
delivering a row again edits its posts to say what is true now.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Any
from weakref import WeakValueDictionary

from deskmate.db.pool import Connection, Pool
from deskmate.delivery import sql
from deskmate.delivery.cards import Card
from deskmate.delivery.inbox import Received, rows_where
from deskmate.delivery.jobs import Jobs, Queue
from deskmate.delivery.platform import PICTURE, Address, Part, Platform, Post
from deskmate.messages import Identity

_CLOCK_SKEW = timedelta(minutes=5)
_POSTPONED_PRIORITY = -100


class PostKind(StrEnum):
    REPLY = "reply"
    NOTICE = "notice"
    SOURCE = "source"
    TICKET = "ticket"
    RULING = "ruling"


@dataclass(frozen=True)
class Outgoing:
    key: str
    """Identifies the row, so that a job that is repeated does not post twice."""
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
    """The text of a notice, the text that a reply shows in place of an answer, or the heading of a ruling."""
    buttons: Sequence[str] = ()
    id: int = 0
    is_withdrawn: bool = False
    created_at: datetime | None = None

    @classmethod
    def under(cls, message: Received, kind: PostKind, key: object = "", **details: Any) -> "Outgoing":
        """A row that is posted in the thread of `message`."""
        place = message.platform, message.channel, message.reply_thread, message.message
        return cls(f"{kind}:{message.id}{key and f':{key}'}", kind, *place, inbox_id=message.id, **details)

    @classmethod
    def to(cls, person: Identity, kind: PostKind, key: object, **details: Any) -> "Outgoing":
        """A row that is sent to `person` as a direct message."""
        return cls(f"{kind}:{key}:{person.user}", kind, person.platform, recipient=person.user, **details)


class NotYet(Exception):
    """Raised by a composer while the row's subject is being worked on. That work ends by delivering the row again."""


Composer = Callable[[Outgoing], Awaitable[Card | None]]
"""Returns the card that a row shows now, or None to have its posts deleted."""


class Outbox:
    def __init__(self, pool: Pool, jobs: Jobs) -> None:
        self._pool = pool
        self.jobs = jobs
        self._row_locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    async def put(self, connection: Connection, message: Outgoing, priority: int = 0) -> bool:
        """Stores the row and queues its delivery. Returns False if it existed, and then its posts are updated."""
        row = await sql.put_outgoing(connection, **vars(message) | {"buttons": list(map(str, message.buttons))})
        if row["is_new"]:
            # Platforms limit posts by the channel, so a busy one must not hold up the others.
            place = message.channel or message.recipient
            queue = Queue.DELIVER.on(message.platform)
            await self.jobs.defer(connection, queue, row["id"], in_turn_with=place, priority=priority)
        else:
            await self.jobs.defer(connection, Queue.REVISE.on(message.platform), row["id"], priority=priority)
        return bool(row["is_new"])

    async def refresh(self, connection: Connection, *, priority: int = 0, **columns: object) -> int:
        """Queues an update of the posts of the rows that `find` gives for `columns`. Returns the number of rows."""
        rows = await find(connection, **columns)
        for row in rows:
            await self.jobs.defer(connection, Queue.REVISE.on(row.platform), row.id, priority=priority)
        return len(rows)

    async def postpone(self, connection: Connection, row: Outgoing, seconds: float) -> None:
        """Queues the row's delivery for later. It then gives way to answers, and holds up nothing meanwhile."""
        at = datetime.now(UTC) + timedelta(seconds=seconds)
        await self.jobs.defer(connection, Queue.DELIVER.on(row.platform), row.id, priority=_POSTPONED_PRIORITY, at=at)

    async def withdraw(self, connection: Connection, **columns: object) -> None:
        """Queues the deletion of the matching rows' posts, and then of the rows."""
        await sql.withdraw(connection, ids=(ids := [row.id for row in await find(connection, **columns)]))
        await self.refresh(connection, id=ids)

    async def deliver(self, platform: Platform, outbox_id: int, compose: Composer) -> None:
        """Makes the platform show what `compose` gives for the row. It is safe to repeat after a failure anywhere."""
        async with self._row_locks.setdefault(outbox_id, asyncio.Lock()):
            async with self._pool.connection() as connection:
                row = await load(connection, outbox_id)
                earlier = {post["part"]: post for post in await sql.posts_of(connection, outbox_id=outbox_id)}
            if not row:
                return
            try:
                card = None if row.is_withdrawn else await compose(row)
            except NotYet:
                return
            if card and not row.channel:
                row = replace(row, channel=await platform.direct_channel(row.recipient or ""))
                await self._pool.run(sql.set_channel, id=row.id, channel=row.channel)
            parts = dict(enumerate(platform.lay_out(card, f"deskmate-{row.id}") if card else ()))
            for number in sorted(parts.keys() | earlier.keys()):
                await self._deliver_part(platform, row, number, parts.get(number), earlier.get(number))
            if not card:
                await self._pool.run(delete, row=row)

    async def _deliver_part(
        self, platform: Platform, row: Outgoing, number: int, part: Part | None, earlier: dict[str, Any] | None
    ) -> None:
        to = Address(row.channel or "", row.reply_to, row.thread)
        post = await self._post_from(platform, row, to, earlier) if earlier else None
        if earlier and post and not (part and part.fingerprint == earlier["fingerprint"]):
            if part and not any(mark.startswith(PICTURE) for mark in (part.fingerprint, earlier["fingerprint"])):
                # The fingerprint is cleared first, so that the edit is repeated if the process dies during it.
                await self._record(row, number, "", post)
                await platform.edit(post, part)
            else:
                await platform.delete(post)
                post = None
        if not part:
            await self._pool.run(sql.delete_post, outbox_id=row.id, part=number)
            return
        if not post:
            await self._record(row, number, part.fingerprint, None)
            post = await platform.send(to, part)
        await self._record(row, number, part.fingerprint, post)

    async def _post_from(self, platform: Platform, row: Outgoing, to: Address, earlier: dict[str, Any]) -> Post | None:
        """The post that an earlier attempt made. If that attempt got no reply, the thread is searched for it."""
        if earlier["message"]:
            return Post(earlier["channel"], earlier["message"])
        for fingerprint, post in await platform.own_posts(to, (row.created_at or datetime.now()) - _CLOCK_SKEW):
            if fingerprint == earlier["fingerprint"] and not await self._pool.run(row_of_post, row.platform, post):
                return post
        return None

    async def _record(self, row: Outgoing, number: int, fingerprint: str, post: Post | None) -> None:
        place = vars(post) if post else {"channel": None, "message": None}
        await self._pool.run(sql.record_post, outbox_id=row.id, part=number, fingerprint=fingerprint, **place)


async def find(connection: Connection, **columns: object) -> list[Outgoing]:
    """The rows whose columns have these values, oldest first. A list stands for any of its items."""
    return [Outgoing(**row) for row in await rows_where(connection, "outbox", columns)]


async def load(connection: Connection, outbox_id: int | None) -> Outgoing | None:
    return next(iter(await find(connection, id=outbox_id)), None)


async def delete(connection: Connection, row: Outgoing) -> None:
    """Does nothing if the row was withdrawn or put again since it was loaded, because a job is then due for it."""
    await sql.delete_outgoing(connection, id=row.id, is_withdrawn=row.is_withdrawn)


async def row_of_post(connection: Connection, platform: str, post: Post) -> Outgoing | None:
    row = await sql.outgoing_of_post(connection, platform=platform, **vars(post))
    return Outgoing(**row) if row else None


async def may_be_posted(connection: Connection, outbox_id: int) -> bool:
    """Whether sending the row has been attempted, even if the platform never confirmed it."""
    return bool(await sql.posts_of(connection, outbox_id=outbox_id))
