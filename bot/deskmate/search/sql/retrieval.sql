{% import "courses/sql/access.sql" as access %}
{% from "documents/sql/macros.sql" import collection_columns, terms_of %}

{# The readable documents that pass the filters of a Scope. #}
{% macro documents_in_scope() %}
SELECT * FROM ({{ access.readable_documents() }}) documents
WHERE (:author::text IS NULL OR strpos(lower(author), lower(:author)) > 0)
  AND (:category::text IS NULL OR lower(category) = lower(:category))
  AND (:since::timestamptz IS NULL OR dated_at >= :since)
  AND (:before::timestamptz IS NULL OR dated_at < :before)
  AND (:names::text[] IS NULL OR name = ANY(:names))
{% endmacro %}
{% set languages_in_scope %} SELECT DISTINCT language FROM ({{ documents_in_scope() }}) documents {% endset %}
{% set searched_documents %} {{ documents_in_scope() }} AND (language = 'english') = :english {% endset %}
{% set searched_passages = access.readable_passages(searched_documents) %}

{% set distance %} CASE :metric::text WHEN 'cosine' THEN embedding <=> :vector WHEN 'l2' THEN embedding <-> :vector
                                      WHEN 'dot' THEN embedding <#> :vector END {% endset %}

{# BM25 is computed here because Postgres's ts_rank ignores how rare a term is. #}
{# The inverse frequency of a term that is in `spread` of `size` texts, and its BM25 with k1 = 1.2 and b = 0.75. #}
{% macro rarity(size) %} ln(1 + (greatest({{ size }} - spread, 0) + 0.5) / (spread + 0.5)) {% endmacro %}
{% macro bm25(size) %}
{{ rarity(size) }} * occurrences * 2.2 / (occurrences + 0.3 + 0.9 * term_count * {{ size }} / length)
{% endmacro %}

-- name: collections_in_scope
SELECT {{ collection_columns }}, array_agg(language) AS languages
FROM shelves JOIN ({{ languages_in_scope }}) used ON english = (language = 'english')
WHERE course_id = :course_id GROUP BY course_id, english ORDER BY english DESC;

-- name: plan_each_search!
-- The best plan differs between a course of 50 passages and one of 50,000.
SELECT set_config('plan_cache_mode', 'force_custom_plan', true), set_config('jit', 'off', true);

-- name: nearest_passages
-- Among the passages that an index has :proposed, or among all if that is null.
SELECT id FROM ({{ searched_passages }}) passages JOIN embeddings ON passage_id = id
WHERE course_id = :course_id AND embedder = :embedder AND (:proposed::bigint[] IS NULL OR id = ANY(:proposed))
ORDER BY {{ distance }}, id LIMIT :most;

-- name: bm25_scores^
-- Scores the passages that match :words best, and those in :nearest. Term statistics come from readable passages alone,
-- so that a score tells nothing about a hidden document.
WITH searched AS MATERIALIZED (SELECT version_id, passage_count, term_count FROM ({{ searched_documents }}) documents),
corpus AS (
    SELECT count(*)::float8 AS documents, greatest(sum(passage_count), 1)::float8 AS passages,
           greatest(sum(term_count), 1)::float8 AS length
    FROM searched),
asked AS (
    SELECT DISTINCT term
    FROM unnest(:languages::text[]) language, LATERAL ({{ terms_of("language", ":words") }}) terms),
matches AS (
    SELECT id, version_id, term, term_count, occurrences, count(*) OVER (PARTITION BY term) AS spread
    FROM postings JOIN ({{ searched_passages }}) passages ON id = passage_id
    WHERE course_id = :course_id AND term = ANY(ARRAY(SELECT term FROM asked))),
document_matches AS (
    SELECT version_id, sum(occurrences) AS occurrences, count(*) OVER (PARTITION BY term) AS spread
    FROM matches GROUP BY version_id, term),
document_scores AS (
    SELECT version_id, sum({{ bm25("documents") }}) AS bm25
    FROM document_matches JOIN searched USING (version_id), corpus GROUP BY version_id),
scores AS (SELECT id, sum({{ bm25("passages") }}) AS bm25 FROM matches, corpus GROUP BY id),
chosen AS ((SELECT id FROM scores ORDER BY bm25 DESC, id LIMIT :most) UNION SELECT unnest(:nearest::bigint[])),
spreads AS (SELECT term, count(id) AS spread FROM asked LEFT JOIN matches USING (term) GROUP BY term)
SELECT ARRAY(SELECT json_build_array(id, coalesce(scores.bm25, 0), coalesce(document_scores.bm25, 0))
             FROM chosen JOIN passages USING (id) LEFT JOIN scores USING (id)
                  LEFT JOIN document_scores USING (version_id)) AS scores,
       ARRAY(SELECT json_build_array(term, {{ rarity("passages") }}, spread) FROM spreads, corpus) AS terms;

-- name: passages_with_nearness
SELECT passages.*, 1 - (embedding <=> :vector) AS cosine, -({{ distance }}) AS nearness
FROM ({{ searched_passages }}) passages JOIN embeddings ON passage_id = id
WHERE course_id = :course_id AND embedder = :embedder AND id = ANY(:ids) ORDER BY id;

-- name: unused_words
-- Those of :words that are no stop words, and that no passage in scope has in any form.
SELECT word FROM unnest(:words::text[]) word
WHERE NOT EXISTS (SELECT FROM ({{ languages_in_scope }}) used WHERE to_tsvector(language::regconfig, word) = '')
  AND NOT EXISTS (
    SELECT FROM ({{ languages_in_scope }}) used, LATERAL ({{ terms_of("language", "word") }}) asked
    WHERE EXISTS (SELECT FROM postings JOIN passages ON passages.id = passage_id
                              JOIN ({{ documents_in_scope() }}) documents USING (version_id)
                  WHERE postings.course_id = :course_id AND postings.term = asked.term AND staff_only = ''));

-- name: versions_in_scope$
SELECT array_agg(version_id ORDER BY version_id) FROM ({{ documents_in_scope() }}) documents;

-- name: vocabulary$
SELECT array_agg(DISTINCT word) FROM versions, unnest(words) word WHERE id = ANY(:version_ids);

-- name: document_titles
SELECT name, (SELECT split_part(heading, ' › ', 1) FROM passages
              WHERE version_id = documents.version_id AND staff_only = '' ORDER BY first_line LIMIT 1) AS title
FROM ({{ access.readable_documents() }}) documents ORDER BY name;

-- name: passages_of_document
SELECT * FROM ({{ access.readable_passages() }}) passages WHERE document = :name ORDER BY first_line LIMIT :most;

-- name: passages_with_terms
-- Rows of tables come first, since schedules are where names are abbreviated.
SELECT document, heading, text FROM ({{ access.readable_passages(documents_in_scope()) }}) passages
WHERE id IN (SELECT passage_id FROM postings WHERE course_id = :course_id AND term = ANY(:terms))
ORDER BY strpos(kinds, 'r') = 0, id DESC LIMIT :most;
