-- name: try_training_lock$
-- The lock belongs to the connection. A transaction that held it for hours would block vacuuming.
SELECT pg_try_advisory_lock(hashtextextended('training', 0));

-- name: release_training_lock!
SELECT pg_advisory_unlock(hashtextextended('training', 0));

-- name: students_are_waiting$
-- A question that has been open for minutes does not count: it was left behind by a bot that stopped.
SELECT true FROM (SELECT id, asked_at FROM questions ORDER BY id DESC LIMIT 200) latest
    LEFT JOIN answers ON question_id = latest.id
WHERE asked_at > now() - interval '3 minutes' AND total_s IS NULL LIMIT 1;

-- name: digests_trained_on$
SELECT ARRAY(SELECT unnest(trained_on) FROM models WHERE id = ANY(:model_ids));

-- name: digests_judged_on$
-- By all attempts at one stage, with the same base model and course.
SELECT ARRAY(SELECT unnest(judged_on) FROM models
             WHERE (stage, base) = (:stage, :base) AND course_id IS NOT DISTINCT FROM :course_id);

-- name: open_run!
-- A null :backend makes a run that waits for a worker.
INSERT INTO training_runs (course_id, backend) VALUES (:course_id, :backend)
ON CONFLICT (course_id) DO UPDATE SET backend = :backend, doing = '', share = NULL, summary = '', ended_at = NULL,
    is_stopping = false;

-- name: report_progress$
UPDATE training_runs SET doing = :doing, share = :share WHERE course_id IS NOT DISTINCT FROM :course_id
RETURNING is_stopping;

-- name: add_to_summary!
UPDATE training_runs SET summary = concat_ws(E'\n', nullif(summary, ''), :text::text)
WHERE course_id IS NOT DISTINCT FROM :course_id;

-- name: end_run!
-- :cause is why it failed, or null. No page may show that beside a run that is still live.
UPDATE training_runs SET ended_at = now(), summary = concat_ws(E'\n', nullif(summary, ''), :cause::text)
WHERE course_id IS NOT DISTINCT FROM :course_id;

-- name: stop_run!
UPDATE training_runs SET is_stopping = true, ended_at = CASE WHEN backend IS NULL THEN now() END
WHERE course_id = :course_id AND ended_at IS NULL;

-- name: latest_run^
-- A run that was killed has not ended, but its lock is gone.
SELECT doing, share, is_stopping, summary, ended_at, ended_at IS NULL AND backend IS NULL AS is_queued,
       ended_at IS NULL AND backend IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory') IS TRUE AS is_running
FROM training_runs WHERE course_id = :course_id;
