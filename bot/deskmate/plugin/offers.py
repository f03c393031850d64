"""What a plugin can hand to the host. Each function runs in a thread of its own, and may be plain or async."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from deskmate.plugin.blocks import Block
from deskmate.plugin.context import Chat, Context, File

Metric = Literal["cosine", "l2", "dot"]
Vectors = NDArray[np.float32]


@dataclass(frozen=True)
class Command:
    name: str
    help: str
    run: Callable[[Context, str], Any]
    """Takes the words after its name, and gives a text that the asker alone sees."""
    for_staff: bool = False
    seconds: float = 30


@dataclass(frozen=True)
class Tool:
    name: str
    examples: Sequence[str]
    """The tool is asked when a message is close in meaning to one of these."""
    run: Callable[[Context, str], Any]
    """Takes the question, and gives the reply, or None to leave the question to the documents."""


@dataclass(frozen=True)
class Job:
    name: str
    when: str
    """As "08:00" or "mon 08:00" by the course's clock, or as "every 5 minutes"."""
    run: Callable[[Context], Any]
    seconds: float = 600


@dataclass(frozen=True)
class Check:
    """A filter on questions or answers. Each function returns None to allow, or a text to show instead."""

    before: Callable[[Context, str], Any] | None = None
    """Takes the question."""
    after: Callable[[Context, str, str], Any] | None = None
    """Takes the question, and what is about to be shown."""
    seconds: float = 5


@dataclass(frozen=True)
class Source:
    accepts: Callable[[str], bool]
    fetch: Callable[[Context, str], Iterable[File]]
    """Yields every file at an address. It must raise on failure, since a missing file counts as deleted."""


@dataclass(frozen=True)
class Adapter:
    name: str
    """The name of the chat platform."""
    run: Callable[[Chat], Any]
    """Runs as long as `deskmate up` does, and is started again if it raises."""
    post: Callable[[Chat, str, str, str], Any] | None = None
    """Takes staff's reply, and the user and the thread that asked. It is called again later if it raises."""


@dataclass(frozen=True)
class Reader:
    suffixes: tuple[str, ...]
    """Lower case, with the dot."""
    read: Callable[..., Iterable[Block]]
    """Runs in a child process with a deadline. Raise DeskmateError("cause; fix") to refuse the file."""
    takes_zone: bool = False
    """Whether `read` takes the course's time zone after the file's bytes. It is None while the course has set none."""


@dataclass(frozen=True)
class IndexKind:
    name: str
    """As the `index` setting names it."""
    build: Callable[[Vectors, Metric], bytes]
    """From a matrix with a row for each passage. The host stores the result."""
    load: Callable[[bytes], Callable[[Vectors, int], Sequence[int]]]
    """Gives a function from a vector and a count to the numbers of that many near rows."""
