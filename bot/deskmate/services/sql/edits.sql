-- name: lock_settings$
SELECT pg_advisory_xact_lock(hashtextextended('settings ' || :course_id, 0));
