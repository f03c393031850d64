{% set embeddings %} embeddings WHERE course_id = :course_id AND embedder = :embedder {% endset %}

-- name: count_embeddings$
SELECT count(*) FROM {{ embeddings }};

-- name: explain_embeddings$
EXPLAIN (FORMAT JSON) SELECT FROM {{ embeddings }};

-- name: analyze_searched_tables#
ANALYZE documents, versions, passages, postings, embeddings;

-- name: allow_table_scans!
SELECT set_config('enable_seqscan', :allowed::boolean::text, true);
