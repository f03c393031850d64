"""Who may see what. Every query that shows passages goes through this one predicate."""


def _readable_documents(which: str) -> str:
    return f"""
        SELECT documents.*, dated_at, language, passage_count, term_count,
               %(audience)s = 'staff' OR shows_hidden AS in_full
        FROM documents JOIN versions ON versions.id = version_id
        WHERE {which}
          AND (%(audience)s = 'staff' OR audience = 'students' AND (release_at IS NULL OR release_at <= now())
               AND (closes_at IS NULL OR closes_at > now()))
    """


def passages_of(readable_documents: str) -> str:
    return f"""
        SELECT passages.*, documents.name AS document, documents.release_at, documents.language
        FROM ({readable_documents}) documents JOIN passages ON passages.version_id = documents.version_id
        WHERE in_full OR staff_only = ''
    """


READABLE_DOCUMENTS = _readable_documents("course_id = %(course_id)s")
"""Takes `course_id`, and the `audience` that can read the reply."""
READABLE_PASSAGES = passages_of(READABLE_DOCUMENTS)
READABLE_IN_ANY_COURSE = _readable_documents("true")

STANDING_PASSAGE = f"""
    SELECT present.* FROM passages earlier JOIN versions its ON its.id = earlier.version_id,
        LATERAL ({passages_of(_readable_documents("documents.id = its.document_id"))}) present
    WHERE earlier.id = passage_id AND (present.id = earlier.id OR present.fingerprint = earlier.fingerprint)
      AND (present.heading, present.text) = (earlier.heading, earlier.text)
    ORDER BY present.id = earlier.id DESC LIMIT 1
"""
"""The outer query's `passage_id` as its document has it today. No row if it was changed, hidden or removed."""
