"""What one search may look at: a course, as an audience may read it, narrowed by filters."""

from dataclasses import dataclass
from datetime import datetime

from deskmate.courses.access import READABLE_DOCUMENTS, passages_of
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


DOCUMENTS_IN_SCOPE = f"""
    SELECT * FROM ({READABLE_DOCUMENTS}) documents
    WHERE (%(author)s::text IS NULL OR strpos(lower(author), lower(%(author)s)) > 0)
      AND (%(category)s::text IS NULL OR lower(category) = lower(%(category)s))
      AND (%(since)s::timestamptz IS NULL OR dated_at >= %(since)s)
      AND (%(before)s::timestamptz IS NULL OR dated_at < %(before)s)
      AND (%(names)s::text[] IS NULL OR name = ANY(%(names)s))
"""
"""Takes the fields of a Scope."""
DOCUMENTS_ON_SHELF = f"{DOCUMENTS_IN_SCOPE} AND (language = 'english') = %(english)s"
PASSAGES_ON_SHELF = passages_of(DOCUMENTS_ON_SHELF)
