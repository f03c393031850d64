"""What one search may look at: a course, as an audience may read it, narrowed by filters."""

from dataclasses import dataclass
from datetime import datetime

from deskmate.messages import Audience


@dataclass(frozen=True)
class Scope:
    course_id: int | None
    audience: Audience = Audience.STUDENTS
    author: str | None = None
    """Any part of the name, in any letter case."""
    category: str | None = None
    since: datetime | None = None
    before: datetime | None = None
    names: list[str] | None = None
    """Only the documents with these names."""
