"""Who may see what. Every query that shows passages goes through this one predicate."""

READABLE_PASSAGES = """
    SELECT passages.*, documents.name AS document
    FROM documents JOIN passages ON passages.version_id = documents.version_id
    WHERE documents.course_id = %(course_id)s
      AND (%(audience)s = 'staff'
           OR documents.audience = 'students' AND (documents.release_at IS NULL OR documents.release_at <= now()))
"""
"""Takes `course_id`, and the `audience` that can read the reply."""
