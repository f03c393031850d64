ALTER TABLE documents
    ADD author text,
    ADD category text,
    ADD shows_hidden boolean NOT NULL DEFAULT false; -- Students may see its staff-only passages.

ALTER TABLE versions
    ADD dated_at timestamptz, -- When it was added, unless staff gave a date.
    ADD language text NOT NULL DEFAULT 'english', -- A text search configuration.
    ADD reading smallint NOT NULL DEFAULT 1, -- Which generation of readers made its passages.
    ADD passage_count integer NOT NULL DEFAULT 0, -- This and the next two leave out staff-only passages.
    ADD term_count bigint NOT NULL DEFAULT 0,
    ADD words text[] NOT NULL DEFAULT '{}'; -- What a misspelt word can be corrected to.

ALTER TABLE passages
    ADD kinds text, -- A letter for each line: heading, text, item, row, code, or more of the one above.
    ADD line_dates timestamptz[], -- When each line was first written, which may be in an earlier version.
    ADD staff_only text NOT NULL DEFAULT '', -- What it is, if students should not see it: "speaker notes".
    ADD fingerprint bytea; -- Of its words in any order. Passages that share one share an embedding.

ALTER TABLE embeddings ADD course_id bigint;

UPDATE versions SET
    dated_at = added_at,
    (passage_count, term_count) = (
        SELECT count(*), coalesce(sum(passages.term_count), 0) FROM passages WHERE version_id = versions.id),
    words = ARRAY(
        SELECT DISTINCT word FROM passages, regexp_split_to_table(lower(text), '[^[:alpha:]]+') word
        WHERE version_id = versions.id AND length(word) BETWEEN 3 AND 30);
UPDATE passages SET
    kinds = repeat('t', cardinality(string_to_array(text, E'\n'))),
    line_dates = array_fill(versions.added_at, ARRAY[cardinality(string_to_array(text, E'\n'))])
    FROM versions WHERE versions.id = version_id;
UPDATE embeddings SET course_id = documents.course_id
    FROM passages JOIN versions ON versions.id = passages.version_id JOIN documents ON documents.id = document_id
    WHERE passages.id = passage_id;

ALTER TABLE versions ALTER dated_at SET NOT NULL;
ALTER TABLE passages ALTER kinds SET NOT NULL, ALTER line_dates SET NOT NULL;
ALTER TABLE embeddings ALTER course_id SET NOT NULL;
CREATE INDEX ON passages (fingerprint);
CREATE INDEX ON embeddings (course_id, embedder, passage_id);
CREATE INDEX ON documents (version_id);

-- A course has one shelf for its English documents and one for all others. Each is one vector space.
CREATE TABLE shelves (
    course_id bigint NOT NULL REFERENCES courses ON DELETE CASCADE,
    english boolean NOT NULL,
    embedder text NOT NULL, -- The one that serves. It changes once every passage has a vector from the next.
    index_kind text NOT NULL DEFAULT 'exact',
    index_metric text, -- This and the rest are null for an exact scan.
    index_id uuid,
    indexed_up_to bigint, -- This and the next two are for a plugin's index. Later passages are scanned.
    indexed_passages bytea,
    index_data bytea,
    PRIMARY KEY (course_id, english)
);
INSERT INTO shelves (course_id, english, embedder) SELECT DISTINCT course_id, true, embedder FROM embeddings;

-- A quote may run over several sources: a long list, the two parts of a question, or a change and what it changed.
ALTER TABLE answer_sources
    ADD part smallint, -- If it is quoted, for which part of the question, from 0.
    ADD superseded boolean NOT NULL DEFAULT false;
UPDATE answer_sources SET part = 0 WHERE rank = 0 AND cited;
