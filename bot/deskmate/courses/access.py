"""Who may see what. Every query that shows passages goes through this one predicate."""

READABLE_DOCUMENTS = """
    SELECT documents.*, dated_at, language, passage_count, term_count,
           %(audience)s = 'staff' OR shows_hidden AS in_full
    FROM documents JOIN versions ON versions.id = version_id
    WHERE course_id = %(course_id)s
      AND (%(audience)s = 'staff' OR audience = 'students' AND (release_at IS NULL OR release_at <= now()))
"""
"""Takes `course_id`, and the `audience` that can read the reply."""


def passages_of(readable_documents: str) -> str:
    return f"""
        SELECT passages.*, documents.name AS document, documents.release_at, documents.language
        FROM ({readable_documents}) documents JOIN passages ON passages.version_id = documents.version_id
        WHERE in_full OR staff_only = ''
    """


READABLE_PASSAGES = passages_of(READABLE_DOCUMENTS)
