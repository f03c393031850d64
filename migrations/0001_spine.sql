CREATE EXTENSION IF NOT EXISTS vector;

CREATE DOMAIN audience AS text CHECK (VALUE IN ('students', 'staff'));

-- Courses and people

CREATE TABLE courses (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL
);
CREATE UNIQUE INDEX courses_by_name ON courses (lower(name));

CREATE TABLE people (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY
);

CREATE TABLE identities (
    platform text NOT NULL,
    platform_user text NOT NULL,
    person_id bigint NOT NULL REFERENCES people ON DELETE CASCADE,
    PRIMARY KEY (platform, platform_user)
);

CREATE TABLE memberships (
    person_id bigint NOT NULL REFERENCES people ON DELETE CASCADE,
    course_id bigint NOT NULL REFERENCES courses ON DELETE CASCADE,
    seen_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (person_id, course_id)
);

-- Documents

CREATE TABLE documents (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    course_id bigint NOT NULL REFERENCES courses ON DELETE CASCADE,
    name text NOT NULL,
    audience audience NOT NULL,
    release_at timestamptz,
    version_id bigint -- The version that serves.
);
CREATE UNIQUE INDEX documents_by_name ON documents (course_id, lower(name));

-- Never changed. A replaced version keeps its passages, because ratings refer to them.
CREATE TABLE versions (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    document_id bigint NOT NULL REFERENCES documents ON DELETE CASCADE,
    sha256 bytea NOT NULL,
    original bytea NOT NULL,
    added_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON versions (document_id);
ALTER TABLE documents ADD FOREIGN KEY (version_id) REFERENCES versions;

CREATE TABLE passages (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    version_id bigint NOT NULL REFERENCES versions ON DELETE CASCADE,
    first_line integer NOT NULL, -- Passages overlap; this counts the version's lines from 0.
    location text NOT NULL,
    heading text NOT NULL,
    text text NOT NULL, -- One sentence, list item or table row a line.
    term_count integer NOT NULL
);
CREATE INDEX ON passages (version_id);

CREATE TABLE postings (
    passage_id bigint NOT NULL REFERENCES passages ON DELETE CASCADE,
    course_id bigint NOT NULL,
    term text NOT NULL,
    occurrences integer NOT NULL,
    PRIMARY KEY (passage_id, term)
);
CREATE INDEX ON postings (course_id, term);

CREATE TABLE embeddings (
    passage_id bigint NOT NULL REFERENCES passages ON DELETE CASCADE,
    embedder text NOT NULL,
    embedding vector NOT NULL,
    PRIMARY KEY (passage_id, embedder)
);

-- Conversations

CREATE TABLE questions (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    person_id bigint NOT NULL REFERENCES people ON DELETE CASCADE,
    course_id bigint REFERENCES courses ON DELETE CASCADE,
    platform text NOT NULL,
    thread text NOT NULL,
    audience audience NOT NULL,
    text text NOT NULL,
    has_unread_files boolean NOT NULL,
    asked_at timestamptz NOT NULL
);
CREATE INDEX ON questions (platform, thread, id);
CREATE INDEX ON questions (person_id);

CREATE TABLE answers (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    question_id bigint NOT NULL UNIQUE REFERENCES questions ON DELETE CASCADE,
    intent text NOT NULL,
    outcome text NOT NULL CHECK (outcome IN ('answered', 'unsure', 'not_found', 'general', 'refused')),
    confidence double precision NOT NULL,
    text text NOT NULL,
    notes text[] NOT NULL DEFAULT '{}',
    embedder text NOT NULL,
    question_embedding vector NOT NULL, -- Finds this turn when a later question refers to it.
    prompt_version text, -- This and the next two are null if no model ran.
    model text,
    turn_ids bigint[], -- The earlier answers that were in the prompt.
    quote_s double precision NOT NULL,
    first_token_s double precision,
    total_s double precision -- Null until the answer is finished.
);

CREATE TABLE answer_sources (
    answer_id bigint NOT NULL REFERENCES answers ON DELETE CASCADE,
    rank integer NOT NULL,
    -- Null once the document is removed, which marks the answer as no longer supported.
    passage_id bigint REFERENCES passages ON DELETE SET NULL,
    lines int4range NOT NULL, -- Of the passage, from 0: those that no better source holds.
    prompted boolean NOT NULL DEFAULT false,
    cited boolean NOT NULL,
    PRIMARY KEY (answer_id, rank)
);
CREATE INDEX ON answer_sources (passage_id);

CREATE TABLE ratings (
    answer_id bigint NOT NULL REFERENCES answers ON DELETE CASCADE,
    person_id bigint NOT NULL REFERENCES people ON DELETE CASCADE,
    rating text NOT NULL CHECK (rating IN ('up', 'down')),
    origin text NOT NULL,
    rated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (answer_id, person_id)
);

-- Delivery

CREATE TABLE inbox (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    platform text NOT NULL,
    channel text NOT NULL,
    message text NOT NULL,
    reply_thread text,
    question_id bigint UNIQUE REFERENCES questions ON DELETE CASCADE, -- Null if it was turned away.
    UNIQUE (platform, channel, message)
);

-- One reply a message: the question's answer as it stands, or a notice.
CREATE TABLE outbox (
    inbox_id bigint PRIMARY KEY REFERENCES inbox ON DELETE CASCADE,
    notice text
);

-- Written before a post is sent, so a row without a message means that it may have gone out.
CREATE TABLE posts (
    inbox_id bigint NOT NULL REFERENCES outbox ON DELETE CASCADE,
    part integer NOT NULL,
    fingerprint text NOT NULL,
    channel text,
    message text,
    PRIMARY KEY (inbox_id, part)
);
CREATE INDEX ON posts (channel, message);
