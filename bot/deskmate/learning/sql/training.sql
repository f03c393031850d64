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
-- By all attempts at the same stage, base model and course as this model.
SELECT ARRAY(SELECT unnest(other.judged_on) FROM models own JOIN models other USING (stage, base)
             WHERE own.id = :model_id AND other.course_id IS NOT DISTINCT FROM own.course_id);
