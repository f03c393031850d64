-- name: lock_queue!
SELECT pg_advisory_xact_lock(hashtextextended('queue', :course_id));

-- name: ticket^
SELECT * FROM tickets WHERE id = :id;

-- name: open_tickets
SELECT * FROM tickets WHERE course_id = :course_id AND raised_at IS NOT NULL ORDER BY id;

-- name: settled_tickets
SELECT * FROM tickets WHERE course_id = :course_id AND raised_at IS NULL AND settled_at IS NOT NULL
  AND (person_id IS NULL OR :personal_too) ORDER BY settled_at DESC, id LIMIT :count OFFSET :skip;

-- name: unsent_answer$
SELECT text FROM unsent_answers WHERE ticket_id = :ticket_id AND person_id = :person_id;

-- name: raise_overdue
UPDATE tickets SET raised_at = now(), reminders = reminders + 1, round = round + 1, claimed_by = NULL
FROM courses WHERE courses.id = course_id AND reminders < :most
  AND raised_at + overdue_hours * 2 ^ reminders * interval '1 hour' < now() RETURNING tickets.id;
