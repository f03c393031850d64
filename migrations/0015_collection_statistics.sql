-- Postgres otherwise takes the two columns to be independent, and expects almost no passages in a course whose embedder
-- few other courses use.
CREATE STATISTICS embeddings_by_collection (mcv) ON course_id, embedder FROM embeddings;
