ALTER TABLE courses ADD promotion text NOT NULL DEFAULT 'confirm' CHECK (promotion IN ('confirm', 'automatic'));

-- Feedback on no stored answer: imports, staff's own questions and answers, and their rankings.
CREATE TABLE lessons (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    course_id bigint REFERENCES courses ON DELETE CASCADE, -- Null if it holds for every course.
    digest bytea NOT NULL UNIQUE, -- So that a file can be imported again.
    question text NOT NULL,
    answers text[] NOT NULL,
    rating text CHECK (rating IN ('up', 'down')), -- Of the only answer. Null for a ranking.
    preferences jsonb NOT NULL, -- Pairs of a winner and a loser, from 0.
    passages text[] NOT NULL,
    rater text, -- A file's own label for a person.
    is_staff boolean NOT NULL,
    origins text[] NOT NULL, -- The platforms that its text came through.
    is_safety boolean NOT NULL,
    added_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON lessons (course_id);

-- What was trained. The weights lie in the home, under models/ID.
CREATE TABLE models (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    course_id bigint REFERENCES courses ON DELETE CASCADE, -- Null if all courses share it.
    kind text NOT NULL CHECK (kind IN ('reward', 'safety reward', 'adapter', 'safety adapter', 'retriever')),
    stage text NOT NULL,
    base text NOT NULL, -- The model that it tunes, and without which it is not served.
    parents bigint[] NOT NULL, -- The adapter that it went on from, and the reward model that it learnt from.
    seed integer NOT NULL,
    fingerprint text NOT NULL, -- Of its whole job. An unfinished one with the same is resumed.
    data jsonb NOT NULL, -- How many examples of each kind were used, and left out.
    trained_on text[] NOT NULL, -- Digests of the questions, its parents' among them.
    people bigint[] NOT NULL, -- Whose words or ratings it learnt from.
    needs_retraining boolean NOT NULL DEFAULT false, -- One of them has been erased.
    scores jsonb NOT NULL DEFAULT '{}',
    confidence jsonb, -- A retriever's weights for it.
    verdict text CHECK (verdict IN ('passed', 'failed', 'waiting')), -- Null until it has been before the gate.
    reason text NOT NULL DEFAULT '',
    measures jsonb NOT NULL DEFAULT '[]',
    judged_on text[] NOT NULL DEFAULT '{}', -- Digests of the gate's questions.
    judged_against bigint, -- The model that served then. Null for the untuned one.
    is_announced boolean NOT NULL DEFAULT false,
    started_at timestamptz NOT NULL DEFAULT now(),
    finished_at timestamptz
);

-- For each course and kind, the latest one that stands is served.
CREATE TABLE promotions (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    model_id bigint NOT NULL REFERENCES models ON DELETE CASCADE,
    promoted_at timestamptz NOT NULL DEFAULT now(),
    rolled_back_at timestamptz
);

-- The times of the schedule for which a job has been deferred.
CREATE TABLE training_rounds (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    local_day date NOT NULL UNIQUE
);
