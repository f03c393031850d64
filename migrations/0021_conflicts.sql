-- Two lines of a course's documents that contradict each other, and what staff decided.
CREATE TABLE conflicts (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    course_id bigint NOT NULL REFERENCES courses ON DELETE CASCADE,
    digest bytea NOT NULL, -- Of both lines and their documents, so that a pair is recorded once.
    matter text NOT NULL CHECK (matter IN ('date', 'figure', 'rule')),
    is_announced boolean NOT NULL, -- The newer line announces the change, so nothing waits for staff.
    picked smallint CHECK (picked IN (1, 2)), -- The side that holds.
    decided_at timestamptz, -- If it is set and no side is picked, staff said that both hold.
    UNIQUE (course_id, digest)
);

-- A line is known by its words, so that it is found again in a new version of its document.
CREATE TABLE conflict_sides (
    conflict_id bigint NOT NULL REFERENCES conflicts ON DELETE CASCADE,
    side smallint NOT NULL CHECK (side IN (1, 2)), -- The first is the older.
    document_id bigint NOT NULL REFERENCES documents ON DELETE CASCADE,
    text text NOT NULL,
    section text NOT NULL, -- Its heading, if the words alone do not say which line is meant.
    disputed int4multirange NOT NULL, -- The characters that are taken out if it loses.
    wording text NOT NULL, -- What is put in the other line's place if it wins.
    PRIMARY KEY (conflict_id, side)
);
CREATE INDEX ON conflict_sides (document_id);

-- Each document that has been compared with the rest of its course, as students could then read it.
CREATE TABLE compared_documents (
    document_id bigint PRIMARY KEY REFERENCES documents ON DELETE CASCADE,
    version_id bigint NOT NULL,
    shown text NOT NULL -- Which of its held-back parts students saw.
);
