-- name: count_open_tickets$
-- Only instructors see personal matters.
SELECT count(*) FROM tickets
WHERE course_id = :course_id AND raised_at IS NOT NULL AND (person_id IS NULL OR :is_instructor);
