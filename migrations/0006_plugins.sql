CREATE TABLE course_plugins (
    course_id bigint NOT NULL REFERENCES courses ON DELETE CASCADE,
    plugin text NOT NULL,
    is_on boolean NOT NULL DEFAULT false,
    has_checks boolean NOT NULL DEFAULT false, -- If it then fails to load, answers are held back.
    settings jsonb NOT NULL DEFAULT '{}',
    PRIMARY KEY (course_id, plugin)
);

CREATE TABLE plugin_data (
    course_id bigint NOT NULL REFERENCES courses ON DELETE CASCADE,
    plugin text NOT NULL,
    person_id bigint REFERENCES people ON DELETE CASCADE, -- Null if it is the course's.
    key text NOT NULL,
    value jsonb NOT NULL
);
CREATE UNIQUE INDEX plugin_data_by_key ON plugin_data (course_id, plugin, coalesce(person_id, 0), key);
CREATE INDEX ON plugin_data (person_id);

-- The latest time for which each job was deferred.
CREATE TABLE plugin_jobs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    course_id bigint NOT NULL REFERENCES courses ON DELETE CASCADE,
    plugin text NOT NULL,
    job text NOT NULL,
    due timestamp NOT NULL, -- By the course's clock, or for an interval in UTC.
    UNIQUE (course_id, plugin, job)
);

CREATE TABLE plugin_faults (
    plugin text PRIMARY KEY,
    fault text NOT NULL,
    at timestamptz NOT NULL DEFAULT now()
);

ALTER TABLE answers ADD tool text[]; -- The plugin and the tool whose result the text is.

-- Answers counted by week, so that a page need not read them all. They name nobody, and outlast the chats.
CREATE TABLE tallies (
    course_id bigint NOT NULL REFERENCES courses ON DELETE CASCADE,
    week date NOT NULL,
    measure text NOT NULL,
    label text NOT NULL,
    count integer NOT NULL,
    PRIMARY KEY (course_id, week, measure, label)
);
ALTER TABLE courses ADD tallied_until bigint NOT NULL DEFAULT 0; -- A question's id.
DROP INDEX questions_course_id_idx;
CREATE INDEX ON questions (course_id, id);
CREATE INDEX ON questions (asked_at);

ALTER TABLE ratings ADD course_id bigint REFERENCES courses ON DELETE CASCADE; -- Its question's.
UPDATE ratings SET course_id = questions.course_id
    FROM answers JOIN questions ON questions.id = question_id WHERE answers.id = answer_id;
CREATE INDEX ON ratings (course_id);
CREATE INDEX ON ratings (person_id);
