-- Posts of any age are edited when what they quote is hidden. These record what has been dealt with.

CREATE TABLE mended_documents (
    document_id bigint PRIMARY KEY REFERENCES documents ON DELETE CASCADE,
    state text NOT NULL -- Of the document, when the posts that quote it were last checked.
);

-- A source has no passage once its document is removed. It is mended when its posts no longer quote it.
ALTER TABLE answer_sources ADD is_mended boolean NOT NULL DEFAULT false;
ALTER TABLE ruling_sources ADD is_mended boolean NOT NULL DEFAULT false;
CREATE INDEX ON answer_sources (answer_id) WHERE passage_id IS NULL AND cited AND NOT is_mended;
CREATE INDEX ON ruling_sources (ruling_id) WHERE passage_id IS NULL AND cited AND NOT is_mended;

-- Digests of the forms that made a key or a code, so that sending one again makes no second.
ALTER TABLE sessions ADD spent_forms bytea[] NOT NULL DEFAULT '{}';
