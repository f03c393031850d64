"""Cards and forms: what the bot shows, in a form that each platform turns into its own markup."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from deskmate.answering.wording import GENERAL_LABEL
from deskmate.courses.rules import Rules
from deskmate.messages import Answer, AnswerSource, Outcome


class Action(StrEnum):
    """What a button does. Old posts still carry these values, so never change one."""

    SOURCE = "source"
    ASK_STAFF = "ask"
    CLAIM = "claim"
    RELEASE = "release"
    APPROVE = "approve"
    ANSWER = "answer"
    RETRACT = "retract"
    CLOSE = "close"
    REUSE = "reuse"
    NO_REUSE = "no_reuse"
    UNDO = "undo"
    ADD = "add"
    ADD_FOR_STAFF = "add_staff"
    SHOW = "show"
    HIDE = "hide"
    REMOVE = "remove"
    REMOVE_FOR_GOOD = "remove_for_good"
    KEEP = "keep"
    SHOW_UNHELD = "show_unheld"
    HIDE_COPIES = "hide_copies"
    REASON = "reason"


@dataclass(frozen=True)
class Title:
    text: str


@dataclass(frozen=True)
class Prose:
    text: str
    is_markdown: bool = False


@dataclass(frozen=True)
class Quoted:
    text: str
    code_lines: frozenset[int] = frozenset()


@dataclass(frozen=True)
class SmallPrint:
    text: str


Piece = Title | Prose | Quoted | SmallPrint


@dataclass(frozen=True)
class Button:
    label: str
    action: Action | None = None
    url: str | None = None


@dataclass(frozen=True)
class Card:
    pieces: Sequence[Piece]
    buttons: Sequence[Button] = ()
    has_thumbs: bool = False
    picture: bytes = b""
    """A PNG, for which the pieces are the caption."""


@dataclass(frozen=True)
class Form:
    """A dialog with one text box."""

    id: str
    title: str
    label: str
    """Discord allows 45 characters."""
    note: str
    """Discord allows 100 characters."""
    initial: str = ""
    is_required: bool = False


FORM_CHARACTERS = 3000
PAUSED = "Staff have paused me. Please ask again later."


def is_markdown(answer: Answer) -> bool:
    return answer.outcome is Outcome.GENERAL or "```" in answer.text


def notes_on(answer: Answer, rules: Rules) -> list[str]:
    """The small print under an answer, in the words of the course's profile."""
    return [rules.say(GENERAL_LABEL), *answer.notes] if answer.outcome is Outcome.GENERAL else [*answer.notes]


def trailer_of(answer: Answer, rules: Rules) -> list[str]:
    """The quotes and notes that follow an answer's text, for a reader that takes only plain text."""
    return [*(f"“{quote.text}”\n{caption(quote)}" for quote in answer.quotes), *notes_on(answer, rules)]


def caption(quote: AnswerSource) -> str:
    """Names a quote's source, with its heading: "It is due on Friday" does not say what is due."""
    heading = quote.heading.rpartition(" › ")[2]
    is_repeated = heading in f"{quote.text} {quote.location}"
    place = quote.citation if is_repeated else f"{quote.citation}, under “{heading}”"
    return f"{'Earlier text' if quote.superseded else 'Source'}: {place}"


def cited(quotes: Sequence[AnswerSource]) -> list[Piece]:
    return [piece for quote in quotes for piece in (Quoted(quote.text, quote.code_lines), SmallPrint(caption(quote)))]
