{% import "courses/sql/access.sql" as access %}
{# Conflicts are between lines that students can read, so :audience is always theirs. #}

{% set course_documents = access.readable_documents("course_id = coalesce(:course_id, course_id)") %}

{# The conflicts whose lines can both be read. An undecided one is left out while a line of it has lost elsewhere. #}
{% set live_conflicts %}
SELECT * FROM conflicts WHERE course_id = :course_id AND 2 = (
    SELECT count(*) FROM conflict_sides own
    WHERE conflict_id = conflicts.id AND EXISTS ({{ access.passage_of("own") }})
      AND (conflicts.decided_at IS NOT NULL OR NOT EXISTS (
          SELECT FROM {{ access.picks_in("own.document_id") }}
            AND (lost.text, lost.section) = (own.text, own.section) AND lost.disputed && own.disputed)))
{% endset %}

{# Whether two conflicts set the same two texts against each other and share a line, as a copy of a document causes. #}
{% macro are_twins(one, other) %}
(SELECT count(DISTINCT ours.side) = 2 AND bool_or(ours.document_id = theirs.document_id)
 FROM conflict_sides ours JOIN conflict_sides theirs USING (text, wording)
 WHERE ours.conflict_id = {{ one }} AND theirs.conflict_id = {{ other }})
{% endmacro %}

-- name: documents_to_compare
SELECT id, course_id, name, version_id, shown FROM ({{ course_documents }}) readable, concat(in_full, shown_parts) shown
WHERE language = 'english' AND NOT EXISTS (
    SELECT FROM compared_documents compared
    WHERE (document_id, compared.version_id, compared.shown) = (readable.id, readable.version_id, shown.shown))
ORDER BY version_id;

-- name: forget_hidden_documents!
-- Others may be added while a document is hidden, so it is compared afresh once it is shown again.
DELETE FROM compared_documents
WHERE document_id NOT IN (SELECT id FROM ({{ access.readable_documents("true") }}) readable);

-- name: delete_lapsed_conflicts!
-- Those with a line that its document no longer has. A line that is only hidden keeps its conflict.
DELETE FROM conflicts WHERE course_id = :course_id AND 2 > (
    SELECT count(*) FROM conflict_sides own JOIN documents ON documents.id = document_id
    WHERE conflict_id = conflicts.id AND EXISTS (
        SELECT FROM passages WHERE version_id = documents.version_id AND {{ access.has_line("passages", "own") }}));

-- name: mark_as_compared!
INSERT INTO compared_documents SELECT id, :version_id, :shown FROM documents WHERE id = :id FOR KEY SHARE
ON CONFLICT (document_id) DO UPDATE SET version_id = excluded.version_id, shown = excluded.shown;

-- name: is_busy$
-- Whether a question was asked or a document added in the last :seconds.
SELECT EXISTS (
    SELECT FROM (
        (SELECT asked_at FROM questions ORDER BY id DESC LIMIT 1)
        UNION ALL (SELECT added_at FROM versions ORDER BY id DESC LIMIT 1)) latest (moment)
    WHERE moment BETWEEN now() - make_interval(secs => :seconds) AND now());

-- name: passages_of_version
SELECT * FROM ({{ access.readable_passages() }}) passages WHERE version_id = :version_id ORDER BY first_line;

-- name: document_of_line^
-- No row if the version has been replaced. The lock keeps the document from being removed meanwhile.
SELECT id, (SELECT count(DISTINCT first_line + number) > 1
            FROM passages, unnest(string_to_array(text, E'\n')) WITH ORDINALITY lines (line, number)
            WHERE version_id = :version_id AND line = :text) AS is_repeated
FROM documents WHERE version_id = :version_id FOR KEY SHARE;

-- name: insert_conflict$
INSERT INTO conflicts (course_id, digest, matter, is_announced) VALUES (:course_id, :digest, :matter, :is_announced)
ON CONFLICT DO NOTHING RETURNING id;

-- name: insert_sides*!
INSERT INTO conflict_sides (conflict_id, side, document_id, text, section, disputed, wording)
VALUES (:conflict_id, :side, :document_id, :text, :section, :disputed::int4multirange, :wording);

-- name: decided_twin$
SELECT id FROM conflicts WHERE course_id = :course_id AND decided_at IS NOT NULL AND {{ are_twins("id", ":id") }}
ORDER BY decided_at DESC LIMIT 1;

-- name: decide!
UPDATE conflicts SET picked = :picked, decided_at = CASE WHEN :is_decided THEN now() END WHERE id = :id;

-- name: decide_twins_alike!
UPDATE conflicts twin SET decided_at = model.decided_at, picked = (
    SELECT min(ours.side) FROM conflict_sides ours JOIN conflict_sides theirs USING (text, wording)
    WHERE ours.conflict_id = twin.id AND (theirs.conflict_id, theirs.side) = (model.id, model.picked))
FROM conflicts model
WHERE model.id = :id AND twin.course_id = model.course_id AND twin.id <> :id AND {{ are_twins("twin.id", ":id") }};

-- name: count_waiting$
SELECT count(*) FROM ({{ live_conflicts }}) live WHERE decided_at IS NULL AND NOT is_announced;

-- name: sides_of_conflicts
SELECT live.id AS number, matter, is_announced, picked, decided_at,
       own.text AS line, section, disputed, wording, passage.*
FROM ({{ live_conflicts }}) live JOIN conflict_sides own ON conflict_id = live.id,
    LATERAL ({{ access.passage_of("own") }}) passage
WHERE live.id = coalesce(:id, live.id) ORDER BY live.id, side;
