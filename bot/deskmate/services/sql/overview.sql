-- name: count_open_tickets$
-- Only instructors see personal matters.
SELECT count(*) FROM tickets
WHERE course_id = :course_id AND raised_at IS NOT NULL AND (person_id IS NULL OR :is_instructor);

-- name: first_steps^
SELECT EXISTS (SELECT FROM documents WHERE course_id = :course_id) AS has_documents,
    was_tried OR EXISTS (SELECT FROM questions WHERE course_id = :course_id) AS was_tried,
    EXISTS (SELECT FROM channels WHERE course_id = :course_id)
        OR EXISTS (SELECT FROM inbox WHERE course_id = :course_id) AS has_chat
FROM courses WHERE id = :course_id AND NOT hides_first_steps;

-- name: note_tried!
UPDATE courses SET was_tried = true WHERE id = :course_id AND NOT was_tried;

-- name: hide_first_steps!
UPDATE courses SET hides_first_steps = true WHERE id = :course_id;
