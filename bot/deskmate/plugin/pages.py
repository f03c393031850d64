"""What a plugin describes a console page with. All of it is plain text, which the console lays out and escapes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from deskmate.plugin.context import Context


@dataclass(frozen=True)
class PageField:
    name: str
    label: str
    value: str = ""
    kind: Literal["text", "date", "time", "number", "secret"] = "text"
    """A date is written as 2027-03-05, and a time as 17:00. A secret is masked, and never sent back to the browser."""


@dataclass(frozen=True)
class PageForm:
    """A button. If the form has fields, the button opens them, and they are sent with Save."""

    label: str
    values: Mapping[str, str] = field(default_factory=dict)
    """Sent back with the fields, to say what is to be done to which row."""
    fields: Sequence[PageField] = ()


@dataclass(frozen=True)
class PageRow:
    title: str
    text: str = ""
    note: str = ""
    """Small print, such as where the text comes from."""
    tag: str = ""
    """A word or two that mark the row as needing a look."""
    forms: Sequence[PageForm] = ()


@dataclass(frozen=True)
class PageSection:
    heading: str
    text: str = ""
    rows: Sequence[PageRow] = ()
    forms: Sequence[PageForm] = ()


@dataclass(frozen=True)
class ConsolePage:
    """A page in the console's menu. Only the course's staff can open it or send its forms."""

    name: str
    """The last part of its address, in lower-case letters, digits and hyphens."""
    title: str
    show: Callable[[Context], Any]
    """Gives a list of PageSection."""
    submit: Callable[[Context, Mapping[str, str]], Any] | None = None
    """Takes a form's values and fields, and gives a message. After a DeskmateError the form keeps what was typed."""
    waiting: Callable[[Context], Any] | None = None
    """Gives the number that the menu shows beside the title."""
    seconds: float = 30
