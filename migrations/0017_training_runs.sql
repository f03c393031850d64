ALTER TABLE documents ADD is_for_training boolean NOT NULL DEFAULT true;

-- The operator gave it in staff's name. Other ratings count as staff's while their rater is on the staff.
ALTER TABLE ratings ADD as_staff boolean NOT NULL DEFAULT false;

-- The latest training run of each course, for the console.
CREATE TABLE training_runs (
    course_id bigint REFERENCES courses ON DELETE CASCADE, -- Null for a run on all courses.
    backend integer, -- The Postgres process that holds the run's lock. Null while the run waits for a worker.
    doing text NOT NULL DEFAULT '',
    share real, -- How much of that is done, from 0 to 1.
    is_stopping boolean NOT NULL DEFAULT false,
    summary text NOT NULL DEFAULT '',
    ended_at timestamptz,
    UNIQUE NULLS NOT DISTINCT (course_id)
);
