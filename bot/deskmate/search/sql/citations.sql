{% import "courses/sql/access.sql" as access %}

{% for owner in ["answer", "ruling"] %}
-- name: insert_{{ owner }}_sources*!
-- The subquery gives null, and no error, if the document was removed during the search.
INSERT INTO {{ owner }}_sources ({{ owner }}_id, rank, passage_id, lines, cited, part, superseded)
VALUES (:id, :rank, (SELECT id FROM passages WHERE id = :passage_id FOR KEY SHARE),
        :lines::int4range, :cited, :part, :superseded);

-- name: {{ owner }}_sources
SELECT passage.*, lines, cited, part, superseded
FROM {{ owner }}_sources LEFT JOIN LATERAL ({{ access.current_passage() }}) passage ON true
WHERE {{ owner }}_id = :id ORDER BY rank;
{% endfor %}
