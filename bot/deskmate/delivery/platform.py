"""The interface between the bot and a chat platform. chat/slack/ and chat/discord/ implement it."""

from collections.abc import AsyncIterator, Collection, Sequence, Set
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol

from deskmate.delivery.cards import Card
from deskmate.messages import Identity, Rating

PICTURE = "picture"
"""The start of a picture's fingerprint. Such a post cannot be edited."""


@dataclass(frozen=True)
class Address:
    channel: str
    message: str | None = None
    """The message that is replied to."""
    thread: str | None = None
    """The thread that the reply goes to, or None to post in the channel itself."""


@dataclass(frozen=True)
class Attachment:
    name: str
    size: int
    media_type: str
    locator: str
    """What the platform needs to download the file."""


@dataclass(frozen=True)
class Incoming:
    """A person's message, new or edited."""

    address: Address
    author: Identity
    text: str
    thread: str
    """The conversation that it belongs to."""
    home_channel: str | None
    """The channel whose course applies. None in a direct message."""
    is_addressed: bool
    """It mentions the bot, or is a direct message."""
    is_in_thread: bool = False
    is_for_others: bool = False
    """It mentions somebody else."""
    files: Sequence[Attachment] = ()
    link: str | None = None
    revision: float = 0
    """The platform's time of its last edit."""
    written_at: datetime | None = None
    """Set only for a message that was missed and fetched later."""
    forwarded_from: datetime | None = None
    """If it forwards another message, when that was written."""


@dataclass(frozen=True)
class Part:
    """As much of a card as one post holds."""

    key: str
    fingerprint: str
    """Identifies the content. `Platform.own_posts` reports the same value once the part is posted."""
    body: Any


@dataclass(frozen=True)
class Post:
    channel: str
    message: str


@dataclass(frozen=True)
class Sighting:
    """What the platform says now about a message that the bot knows."""

    is_deleted: bool = False
    reactions: Set[tuple[str, Rating]] = frozenset()
    """Each thumb with the id of the person who gave it. They are given at least for the bot's own posts."""
    has_all_reactions: bool = False


class Undeliverable(Exception):
    """The platform will never take this post, so there is no point in trying again."""


class Postponed(Exception):
    """The platform will take this post later. Waiting for that does not count as a failed attempt."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class Platform(Protocol):
    name: str

    @property
    def takes_pictures(self) -> bool: ...

    @property
    def connection_mark(self) -> object | None:
        """None while disconnected. The value changes whenever messages may have been missed."""

    def lay_out(self, card: Card, key: str) -> Sequence[Part]: ...

    async def send(self, to: Address, part: Part) -> Post: ...

    async def edit(self, post: Post, part: Part) -> None: ...

    async def delete(self, post: Post) -> None:
        """Deleting a post that is already gone is not an error."""

    async def own_posts(self, at: Address, since: datetime) -> list[tuple[str, Post]]:
        """The bot's posts there, with their fingerprints, since the message replied to or else since `since`."""

    async def direct_channel(self, user: str) -> str: ...

    async def describe(self, file: Attachment) -> Attachment:
        """The file with its name, size and type, which its message may have left out."""

    async def download(self, file: Attachment) -> bytes:
        """Raises DeskmateError("cause; fix") if it will never succeed."""

    async def name_of(self, user: str) -> str: ...

    async def channel_name(self, channel: str) -> str | None:
        """None if the platform will not say."""

    async def member_of(self, user: str, channels: Collection[str]) -> set[str] | None:
        """Those of the channels that the person can read. None if the platform will not say."""

    async def check_channel(self, channel: str, *, for_staff: bool, staff: Collection[str]) -> None:
        """Raises DeskmateError if the bot cannot work there, or if it is for the `staff` and is not private to them."""

    def missed(self, since: datetime, known: Sequence[str], reread: Collection[str]) -> AsyncIterator[Incoming]:
        """The messages written since then, in the `known` channels first. Edits count in the channels to `reread`."""

    async def look_again(
        self, channel: str, thread: str | None, messages: Collection[str], *, is_in_thread: bool
    ) -> dict[str, Sighting]:
        """What has become of these messages. One of which the platform says nothing certain is left out.

        `thread` is where replies to them go, and `is_in_thread` says that `channel` is itself a thread. A failure that
        may pass is raised.
        """
