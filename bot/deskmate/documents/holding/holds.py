"""The reasons for which a document is held, and the one rule that gives a file its audience."""

from dataclasses import dataclass
from enum import StrEnum

from deskmate.messages import Audience


class Hold(StrEnum):
    """Why a document is held. Only staff's choice for that one document lifts a hold. The values are stored."""

    EXAM = "exam"
    SOLUTIONS = "solutions"
    COLOURED_ANSWERS = "coloured_answers"
    STUDENTS = "students"
    INTERNAL = "internal"
    COPY = "copy"
    UNPUBLISHED = "unpublished"
    HIDDEN = "hidden"

    @property
    def reason(self) -> str:
        return _REASONS[self]


_REASONS = {
    Hold.EXAM: "It looks like an exam or a quiz.",
    Hold.SOLUTIONS: "It looks like solutions or grades.",
    Hold.COLOURED_ANSWERS: "It seems to show answers in colour.",
    Hold.STUDENTS: "It seems to be about particular students.",
    Hold.INTERNAL: "It looks like a draft or a note among staff.",
    Hold.COPY: "It is a copy of a staff-only document.",
    Hold.UNPUBLISHED: "It is unpublished or locked where it came from.",
    Hold.HIDDEN: "Staff chose to hide it.",
}


@dataclass(frozen=True)
class DocumentVisibility:
    audience: Audience
    hold: Hold | None = None


def visibility_after(
    before: DocumentVisibility | None,
    found: Hold | None,
    chosen: Audience | None,
    *,
    is_alone: bool,
    default: Audience,
) -> DocumentVisibility:
    """Who sees a file that has just been added.

    `before` is for the document that it replaces, `found` is the hold that the new file calls for, and `chosen` is the
    audience that staff gave: for this one file if `is_alone`, and otherwise for many at once.
    """
    if is_alone and chosen is Audience.STUDENTS:
        return DocumentVisibility(chosen)
    hold = found or (before.hold if before else None)
    if is_alone and chosen is Audience.STAFF:
        hold = hold or Hold.HIDDEN
    if hold:
        return DocumentVisibility(Audience.STAFF, hold)
    return DocumentVisibility(chosen or (before.audience if before else default))
