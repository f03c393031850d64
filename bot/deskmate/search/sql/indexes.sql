{% from "documents/sql/macros.sql" import all_passages %}

{% set vectors %}
embeddings JOIN ({{ all_passages() }}) passages ON id = passage_id
WHERE embeddings.course_id = :course_id AND embedder = :embedder
{% endset %}

-- name: index_counts^
SELECT count(*) AS size, count(*) FILTER (WHERE id > :indexed_up_to) AS unindexed, max(id) AS newest,
       (SELECT coalesce(length(indexed_passages) / 8, 0) FROM shelves
        WHERE course_id = :course_id AND english = :english) AS indexed
FROM {{ vectors }};

-- name: dimensions$
SELECT vector_dims(embedding) FROM {{ vectors }} LIMIT 1;

-- name: vectors
SELECT passage_id, embedding FROM {{ vectors }};

-- name: save_index!
UPDATE shelves SET index_kind = :kind, index_metric = :metric, index_id = :id,
    indexed_up_to = :up_to, indexed_passages = :passages, index_data = :data
WHERE course_id = :course_id AND english = :english AND embedder = :embedder;

-- name: stored_index^
SELECT indexed_passages, index_data FROM shelves WHERE index_id = :index_id;

-- name: unindexed_passages
SELECT passage_id FROM embeddings WHERE course_id = :course_id AND embedder = :embedder AND passage_id > :indexed_up_to;

-- name: unused_hnsw_indexes
SELECT indexname FROM pg_indexes
WHERE schemaname = current_schema() AND tablename = 'embeddings' AND indexname ~ '^hnsw_\w{32}$'
EXCEPT SELECT 'hnsw_' || replace(index_id::text, '-', '') FROM shelves;
