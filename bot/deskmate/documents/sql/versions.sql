{% from "documents/sql/macros.sql" import terms_of %}

-- name: insert_version$
INSERT INTO versions (document_id, sha256, original, dated_at, language, reading, words, left_out)
VALUES (:document_id, sha256(:original), :original, :date, :language, :reading, :words, :omissions) RETURNING id;

-- name: insert_passages*!
WITH terms AS ({{ terms_of(":language", ":searched") }}),
passage AS (
    INSERT INTO passages (version_id, first_line, location, heading, text, kinds, staff_only, line_dates,
                          left_out, fingerprint, term_count)
    SELECT :version_id, :first_line, :location, :heading, :text, :kinds, :staff_only, :line_dates,
           :left_out, :fingerprint, coalesce(sum(occurrences), 0)
    FROM terms RETURNING id),
posted AS (INSERT INTO postings SELECT id, :course_id, term, occurrences FROM passage, terms)
INSERT INTO embeddings (passage_id, embedder, embedding, course_id)
SELECT id, :embedder, :embedding, :course_id FROM passage;

-- name: make_version_current!
WITH document AS (UPDATE documents SET version_id = :version_id WHERE id = :document_id)
UPDATE versions SET (passage_count, term_count) = (
    SELECT count(*), coalesce(sum(term_count), 0) FROM passages WHERE version_id = :version_id AND staff_only = '')
WHERE id = :version_id;

-- name: unindex_version!
-- The passages themselves stay, because answers and ratings refer to them.
WITH unposted AS (DELETE FROM postings WHERE passage_id IN (SELECT id FROM passages WHERE version_id = :version_id))
DELETE FROM embeddings WHERE passage_id IN (SELECT id FROM passages WHERE version_id = :version_id);

-- name: set_version_date!
WITH version AS (UPDATE versions SET dated_at = :date WHERE id = :version_id)
UPDATE passages SET line_dates = array_fill(:date, ARRAY[length(kinds)]) WHERE version_id = :version_id;

-- name: dated_lines
SELECT heading, text, line_dates FROM passages WHERE version_id = ANY(:version_ids) AND staff_only = '';

-- name: version_content
SELECT original,
       (SELECT coalesce(string_agg(heading || ' ' || text, E'\n'), '') FROM passages WHERE version_id = :id) AS text
FROM versions WHERE id = :id;
