{% import "courses/sql/access.sql" as access %}

-- name: outdated_versions
-- An announcement has no suffix, and no reader.
SELECT version_id, course_id, courses.name AS course, documents.name
FROM documents JOIN versions ON versions.id = version_id JOIN courses ON courses.id = course_id
WHERE reading < :reading AND course_id = coalesce(:course_id, course_id) AND documents.name LIKE '%%.%%'
  AND (:name::text IS NULL OR lower(documents.name) = lower(:name))
ORDER BY version_id DESC;

-- name: version_to_read_again^
SELECT documents.id, course_id, version_id, documents.name, audience, hold, original, dated_at, added_at,
       shows_hidden, shown_parts, courses.name AS course, time_zone
FROM documents JOIN versions ON versions.id = version_id JOIN courses ON courses.id = course_id
WHERE version_id = :version_id;

-- name: passages_of_version
SELECT * FROM passages WHERE version_id = :version_id ORDER BY first_line;

-- name: mark_as_read!
UPDATE versions SET reading = :reading, left_out = :left_out WHERE id = :version_id;

-- name: mark_for_reading_again
UPDATE versions SET reading = 0 FROM documents
WHERE versions.id = version_id AND course_id = :course_id AND name ILIKE ANY(:patterns) RETURNING name;

-- name: keep_time_of_adding!
UPDATE versions SET added_at = :added_at WHERE id = :version_id;

-- name: cited_lines
-- The lines of the document that are cited and still stand, with their numbers in its current version.
WITH own AS (
    SELECT passages.id, kinds FROM passages JOIN versions ON versions.id = version_id WHERE document_id = :document_id),
cited AS (
    SELECT passage_id, lines FROM answer_sources JOIN own ON id = passage_id
    UNION SELECT passage_id, lines FROM ruling_sources JOIN own ON id = passage_id
    UNION SELECT id, int4range(0, length(kinds)) FROM ruled_questions JOIN own ON id = wrong_passage_id)
SELECT passage_id, lines::text, first_line + lower(lines) AS start, first_line + upper(lines) AS stop
FROM cited, LATERAL ({{ access.current_passage() }}) present WHERE NOT isempty(lines);

{% set moves %}
SELECT * FROM jsonb_to_recordset(:moves)
    AS _ (passage_id bigint, lines int4range, piece integer, new_id bigint, new_lines int4range)
{% endset %}

-- name: outdate_rulings!
UPDATE rulings SET is_outdated = true
WHERE id IN (SELECT ruling_id FROM ruling_sources JOIN ({{ moves }}) moves USING (passage_id, lines));

{% for owner, columns in [("answer", "prompted, cited"), ("ruling", "cited")] %}
-- name: move_{{ owner }}_sources!
-- A source may now lie in two passages, so all the sources of its {{ owner }} are numbered afresh.
WITH moves AS ({{ moves }}),
old AS (
    DELETE FROM {{ owner }}_sources
    WHERE {{ owner }}_id IN (SELECT {{ owner }}_id FROM {{ owner }}_sources JOIN moves USING (passage_id, lines))
    RETURNING *)
INSERT INTO {{ owner }}_sources ({{ owner }}_id, rank, passage_id, lines, {{ columns }}, part, superseded, is_mended)
SELECT {{ owner }}_id, row_number() OVER (PARTITION BY {{ owner }}_id ORDER BY rank, piece) - 1,
       coalesce(new_id, passage_id), coalesce(new_lines, lines), {{ columns }}, part, superseded, is_mended
FROM old LEFT JOIN moves USING (passage_id, lines);
{% endfor %}

-- name: move_wrong_passages!
UPDATE ruled_questions SET wrong_passage_id = new_id FROM ({{ moves }}) moves
WHERE wrong_passage_id = passage_id AND piece = 0 AND lower(lines) = 0;
