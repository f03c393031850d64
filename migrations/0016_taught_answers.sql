-- An answer that staff teach is a ruling on a ticket of its own, so that it is reused, corrected and lapses like any other.

ALTER TABLE tickets
    ADD taught_question text, -- The question as staff wrote it. Null if the ticket began with a student's.
    ADD lesson_id bigint REFERENCES lessons ON DELETE SET NULL; -- The same question and answer as training data.
CREATE INDEX ON tickets (lesson_id) WHERE lesson_id IS NOT NULL;
CREATE UNIQUE INDEX ON tickets (course_id, lower(taught_question)) WHERE taught_question IS NOT NULL;

CREATE TABLE taught_embeddings (
    ticket_id bigint PRIMARY KEY REFERENCES tickets ON DELETE CASCADE,
    embedder text NOT NULL,
    embedding vector NOT NULL
);
