{# Who may see what. Every query that shows passages goes through this one predicate. #}

{# :audience is who can read the reply. #}
{% macro readable_documents(which="course_id = :course_id") %}
SELECT documents.*, dated_at, language, passage_count, term_count, :audience = 'staff' OR shows_hidden AS in_full
FROM documents JOIN versions ON versions.id = version_id
WHERE {{ which }}
  AND (:audience = 'staff' OR audience = 'students' AND (release_at IS NULL OR release_at <= now())
       AND (closes_at IS NULL OR closes_at > now()))
{% endmacro %}

{% macro readable_passages(documents=readable_documents()) %}
SELECT passages.*, documents.name AS document, documents.release_at, documents.language
FROM ({{ documents }}) documents JOIN passages ON passages.version_id = documents.version_id
WHERE in_full OR staff_only = '' OR staff_only = ANY(shown_parts)
{% endmacro %}

{# The outer query's passage_id as its document has it today. No row if it was changed, hidden or removed. #}
{% macro current_passage() %}
SELECT present.* FROM passages earlier JOIN versions its ON its.id = earlier.version_id,
    LATERAL ({{ readable_passages(readable_documents("documents.id = its.document_id")) }}) present
WHERE earlier.id = passage_id AND (present.id = earlier.id OR present.fingerprint = earlier.fingerprint)
  AND (present.heading, present.text) = (earlier.heading, earlier.text)
ORDER BY present.id = earlier.id DESC LIMIT 1
{% endmacro %}
