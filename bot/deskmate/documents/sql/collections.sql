{# Collections are stored in the table `shelves`. #}
{% from "documents/sql/macros.sql" import all_passages, collection_columns %}

-- name: lock_course!
SELECT FROM courses WHERE id = :course_id FOR NO KEY UPDATE;

-- name: collections
SELECT {{ collection_columns }} FROM shelves WHERE course_id = coalesce(:course_id, course_id) ORDER BY 1, 2;

-- name: collection_embedder$
SELECT embedder FROM shelves WHERE course_id = :course_id AND english = :english;

-- name: create_collection!
INSERT INTO shelves (course_id, english, embedder) VALUES (:course_id, :english, :embedder) ON CONFLICT DO NOTHING;

-- name: known_embeddings
-- The course's own vector for the same words, or else another course's for exactly the same passage.
SELECT new.fingerprint, embedding
FROM unnest(:fingerprints::bytea[], :headings::text[], :texts::text[]) new (fingerprint, heading, text), LATERAL (
    SELECT embedding FROM passages JOIN embeddings ON passage_id = id
    WHERE fingerprint = new.fingerprint AND embedder = :embedder
      AND (course_id = :course_id OR (heading, text) = (new.heading, new.text))
    ORDER BY course_id = :course_id DESC LIMIT 1) known;

-- name: passages_to_embed
SELECT id, heading, text FROM ({{ all_passages() }}) passages
WHERE id > :after AND NOT EXISTS (SELECT FROM embeddings WHERE passage_id = id AND embedder = :embedder)
ORDER BY id LIMIT :most;

-- name: insert_embeddings*!
INSERT INTO embeddings (passage_id, embedder, embedding, course_id)
SELECT id, :embedder, :vector, :course_id FROM ({{ all_passages() }}) passages WHERE id = :id ON CONFLICT DO NOTHING;

-- name: switch_embedder!
WITH old AS (
    DELETE FROM embeddings
    WHERE embedder <> :embedder AND passage_id IN (SELECT id FROM ({{ all_passages() }}) passages))
UPDATE shelves SET embedder = :embedder, index_kind = 'exact', index_metric = NULL,
    index_id = NULL, indexed_up_to = NULL, indexed_passages = NULL, index_data = NULL
WHERE course_id = :course_id AND english = :english;
