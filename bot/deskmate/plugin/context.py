"""The objects that deskmate passes to a plugin's functions."""

from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any, Protocol, runtime_checkable

from deskmate.plugin.blocks import Block


@dataclass(frozen=True)
class Person:
    id: str
    """As in "slack:U123"."""
    is_staff: bool = False
    is_operator: bool = False
    """Whether the person is at the server's own terminal, and so may name its files."""


@dataclass(frozen=True)
class Passage:
    text: str
    document: str
    location: str
    heading: str


@dataclass(frozen=True)
class Document:
    name: str
    date: datetime
    version: str
    """Changes whenever what students can read of it does."""
    category: str = ""
    """Posts from an announcement channel have the category "announcements"."""


@dataclass(frozen=True)
class File:
    name: str
    data: bytes
    staff_only: bool = False
    """Even if this is False, a file that looks like solutions or an exam is kept from students."""
    release_at: datetime | None = None
    closes_at: datetime | None = None
    date: datetime | None = None
    """When it was written, if that is known. It decides which of two documents is the newer."""
    category: str | None = None


@dataclass(frozen=True)
class Statistics:
    """Counts of a course's questions. They name nobody, and quote no personal matter or unshared direct message."""

    outcomes: Mapping[str, int]
    topics: Mapping[str, int]
    gaps: Sequence[tuple[str | None, int]]
    """Questions that were declined and still lack an answer, grouped by meaning, and how many people asked each."""
    rated_down: Sequence[tuple[str | None, int]]
    training_notes: Sequence[str] = ()
    """How many of all the course's ratings may not be trained on for want of permission, and how to change that."""


@runtime_checkable  # LangChain checks the type of what is injected into a tool.
class Context(Protocol):
    """A plugin's access to one course for one asker. It reads only what students may, whoever asks."""

    course: str
    asker: Person | None
    """None in a job."""
    zone: tzinfo
    is_zone_set: bool
    """False while staff have chosen no time zone, so that `zone` is the server's."""
    settings: Any
    storage: MutableMapping[str, Any]
    """The plugin's own storage for this course. Values are JSON."""

    def storage_of(self, person: str) -> MutableMapping[str, Any]:
        """The plugin's storage for one person, which is deleted when that person is erased."""

    def people(self) -> list[str]:
        """The ids of the people for whom the plugin has stored something."""

    def now(self) -> datetime: ...
    def search(self, query: str, limit: int = 5) -> list[Passage]: ...
    def closeness(self, text: str, groups: Sequence[Sequence[str]]) -> list[float]:
        """For each group of examples, how close in meaning its closest is to the text, from about 0.7 to 1."""

    def documents(self) -> list[Document]: ...
    def read(self, name: str) -> list[Block]: ...
    def can_read(self, name: str) -> bool: ...
    def fetch(self, address: str) -> Iterable[File]: ...
    def add_document(self, file: File) -> bool:
        """Adds or replaces a document. Returns whether students can see it, now or at its release."""

    def set_access(
        self, name: str, staff_only: bool, release_at: datetime | None, closes_at: datetime | None
    ) -> bool | None:
        """Does what adding the stored file again with these limits would do. Returns None if there is none."""

    def remove_document(self, name: str) -> None: ...
    def generate(self, prompt: str, max_tokens: int = 200) -> str:
        """The model's reply to a prompt. None of deskmate's checks on answers is applied to it."""

    def send(self, text: str, to: str = "staff", once: str | None = None) -> bool:
        """Sends to staff or to a person's id. Returns False if it cannot, or has sent the same `once` there before."""

    def ask_staff(self, comment: str) -> None: ...
    def statistics(self, days: int = 7) -> Statistics: ...


@dataclass(frozen=True)
class Reply:
    text: str
    """The answer, with its quotes and their sources."""
    answer_id: int | None = None


class Chat(Protocol):
    """What a platform adapter calls. `user` is the platform's id, and `course` is optional if there is only one."""

    settings: Any

    def ask(self, text: str, user: str, thread: str, course: str | None = None) -> Reply: ...
    def command(self, text: str, user: str) -> str: ...
    def rate(self, answer_id: int, user: str, is_up: bool) -> None: ...
