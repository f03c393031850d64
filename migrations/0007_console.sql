-- A link is a session that has yet to be opened.
CREATE TABLE sessions (
    token_sha256 bytea PRIMARY KEY,
    person_id bigint NOT NULL REFERENCES people ON DELETE CASCADE,
    is_operator boolean NOT NULL,
    course_id bigint REFERENCES courses ON DELETE CASCADE, -- The only one that an operator's link opens. Null for all.
    is_link boolean NOT NULL DEFAULT true,
    expires_at timestamptz NOT NULL
);

CREATE TABLE api_keys (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    course_id bigint NOT NULL REFERENCES courses ON DELETE CASCADE,
    name text NOT NULL,
    key_sha256 bytea NOT NULL UNIQUE,
    made_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE staff_log (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    course_id bigint NOT NULL REFERENCES courses ON DELETE CASCADE,
    person_id bigint REFERENCES people ON DELETE SET NULL,
    action text NOT NULL, -- It holds nobody's words or id.
    at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON staff_log (course_id, id);

-- A ranking of answers to a student's question goes when that question does.
ALTER TABLE lessons ADD question_id bigint REFERENCES questions ON DELETE CASCADE;
CREATE INDEX ON lessons (question_id) WHERE question_id IS NOT NULL;
