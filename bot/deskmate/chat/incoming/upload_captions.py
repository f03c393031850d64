"""Reads the instructions that staff write beside an uploaded file, such as "staff only" or "replaces hw3.pdf"."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import tzinfo

from deskmate.documents.library import Labels
from deskmate.messages import Audience
from deskmate.text import words
from deskmate.text.times import moment_in

CONFIRMED = "[button pressed]"
"""The marker that is added to a stored caption once staff confirm the upload with a button."""
# A caption with only these words asks for nothing, so the upload needs no confirming.
_HARMLESS = frozenset(
    words(
        "a add added and are attached corrected course doc docs document documents file files fixed for from fyi hello "
        "here hey hi is it latest lecture my new notes of our please pls reading readings revised s schedule slides "
        "syllabus thanks the these this to today update updated upload use v version week weeks handout team"
    )
)


@dataclass(frozen=True)
class Caption:
    labels: Labels = field(default_factory=Labels)
    replaces: str | None = None
    is_confirmed: bool = False
    is_understood: bool = True
    """False if other words remain. They might mean "not before Monday", so the bot asks before it adds anything."""


def course_named_in(text: str, courses: Mapping[str, int]) -> int | None:
    clauses = {re.sub(r"^((add|upload) )?(for|to) ", "", clause.lower()) for clause in _clauses(text)}
    return next((course_id for name, course_id in courses.items() if name.lower() in clauses), None)


def read_caption(text: str, names: Sequence[str], zone: tzinfo | None) -> Caption:
    """`names` are the names of the files and the course, whose words may appear in the caption too."""
    caption = Caption()
    for clause in _clauses(text):
        labels, plain = caption.labels, re.sub(r"(?i)^(please )?((add|upload) (this |these |it )?)?", "", clause)
        if re.fullmatch(r"(?i)(for |as )?(staff([ -]only)?|private|hidden)", plain):
            labels = replace(labels, audience=Audience.STAFF)
        elif re.fullmatch(r"(?i)(for )?(students|everyone)", plain):
            labels = replace(labels, audience=Audience.STUDENTS)
        elif plain == CONFIRMED:
            caption = replace(caption, is_confirmed=True)
        elif re.fullmatch(r"(?i)show[ -]hidden", plain):
            labels = replace(labels, shows_hidden=True)
        elif release := re.fullmatch(r"(?i)release:? (?:on |at )?(.+)", plain):
            labels = replace(labels, release_at=moment_in(release[1], zone))
        elif replaced := re.fullmatch(r"(?i)(?:this )?replaces? (.+\.\w+)", plain):
            caption = replace(caption, replaces=replaced[1])
        elif "?" in plain or not {w for w in words(plain) if not w.isdigit()} <= _HARMLESS | {*words(" ".join(names))}:
            caption = replace(caption, is_understood=False)
        caption = replace(caption, labels=labels)
    return caption


def _clauses(text: str) -> list[str]:
    return [" ".join(clause.split()).strip(".! ") for clause in re.split(r"[,;\n]|\. ", text) if clause.strip(".! ")]
