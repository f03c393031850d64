"""What a chat platform hands in, and what is asked of it."""

from collections.abc import AsyncIterator, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol

from deskmate.delivery.cards import Card
from deskmate.messages import Identity

PICTURE = "picture"
"""The start of a picture's fingerprint. Such a post cannot be edited."""


@dataclass(frozen=True)
class Address:
    channel: str
    message: str | None = None
    """The one that is replied to."""
    thread: str | None = None
    """Where the reply goes. None for straight into the channel."""


@dataclass(frozen=True)
class Attachment:
    name: str
    size: int
    media_type: str
    locator: str
    """What its platform needs to fetch it."""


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
    """It is meant for the bot in so many words."""
    is_in_thread: bool = False
    is_for_others: bool = False
    """It mentions somebody else."""
    files: Sequence[Attachment] = ()
    link: str | None = None
    revision: float = 0
    """The platform's time of its last edit."""
    written_at: datetime | None = None
    """Given only for one that is fetched afterwards."""


@dataclass(frozen=True)
class Part:
    """As much of a card as one post holds."""

    key: str
    fingerprint: str
    """What `Platform.own_posts` will report for it."""
    body: Any


@dataclass(frozen=True)
class Post:
    channel: str
    message: str


class Undeliverable(Exception):
    """The platform will never take this post, so there is no point in trying again."""


class Platform(Protocol):
    name: str

    @property
    def takes_pictures(self) -> bool: ...

    @property
    def connection_mark(self) -> object | None:
        """None while messages are not heard. It changes whenever some may have been missed."""

    def lay_out(self, card: Card, key: str) -> Sequence[Part]: ...

    async def send(self, to: Address, part: Part) -> Post: ...

    async def edit(self, post: Post, part: Part) -> None: ...

    async def delete(self, post: Post) -> None:
        """One that is gone already is no error."""

    async def own_posts(self, at: Address, since: datetime) -> list[tuple[str, Post]]:
        """With fingerprints, what the bot has posted there since the message replied to, or else since that time."""

    async def direct_channel(self, user: str) -> str: ...

    async def download(self, file: Attachment) -> bytes:
        """Raises DeskmateError("cause; fix") if it will never succeed."""

    async def name_of(self, user: str) -> str: ...

    async def member_of(self, user: str, channels: Collection[str]) -> set[str] | None:
        """Those of the channels that the person can read. None if the platform will not say."""

    async def check_channel(self, channel: str, *, for_staff: bool, staff: Collection[str]) -> None:
        """Raises DeskmateError if the bot cannot work there, or if it is for the `staff` and is not private to them."""

    def missed(self, since: datetime, known: Sequence[str], reread: Collection[str]) -> AsyncIterator[Incoming]:
        """What was written since, in the `known` channels first. In those to `reread`, what was edited too."""
