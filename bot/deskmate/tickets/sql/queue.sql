-- name: lock_queue!
SELECT pg_advisory_xact_lock(hashtextextended('queue', :course_id));

-- name: ticket^
SELECT * FROM tickets WHERE id = :id;

-- name: open_tickets
SELECT * FROM tickets WHERE course_id = :course_id AND raised_at IS NOT NULL ORDER BY id;

-- name: settled_tickets
SELECT * FROM tickets WHERE course_id = :course_id AND raised_at IS NULL AND settled_at IS NOT NULL
  AND (person_id IS NULL OR :personal_too) ORDER BY settled_at DESC, id LIMIT :count OFFSET :skip;

-- name: split_off_waiting^
WITH added AS (INSERT INTO tickets (course_id) VALUES (:course_id) RETURNING *),
     moved AS (UPDATE referrals SET ticket_id = (SELECT id FROM added) WHERE ticket_id = :id AND is_waiting),
     closed AS (UPDATE tickets SET raised_at = NULL, claimed_by = NULL WHERE id = :id)
SELECT * FROM added;

-- name: settle!
WITH served AS (UPDATE referrals SET is_waiting = false WHERE ticket_id = :id AND is_waiting RETURNING id)
UPDATE tickets SET raised_at = NULL, claimed_by = NULL, settled_at = now(), settled_by = :person_id,
    undo = :undo || jsonb_build_object('referrals', ARRAY(SELECT id FROM served)) WHERE id = :id;

-- name: note_overruled!
UPDATE tickets SET undo = jsonb_set(undo, '{answers}', undo -> 'answers' || :answer_ids) WHERE id = :id;

-- name: undo_ruling!
WITH deleted AS (DELETE FROM rulings WHERE id = :ruling_id),
     restored_rulings AS (UPDATE rulings SET is_overruled = false WHERE id = ANY(:rulings)),
     restored_answers AS (UPDATE answers SET is_overruled = false WHERE id = ANY(:answers))
UPDATE referrals SET is_waiting = true WHERE id = ANY(:referrals) AND ticket_id = :id;

-- name: undo_settling!
WITH forgotten AS (
    DELETE FROM ruled_questions WHERE ticket_id = :id AND NOT EXISTS (SELECT FROM rulings WHERE ticket_id = :id))
UPDATE tickets SET undo = NULL, is_reusable = :is_reusable, stands_apart = :stands_apart,
    raised_at = (SELECT now() FROM referrals WHERE ticket_id = :id AND is_waiting LIMIT 1),
    (settled_at, settled_by) = (SELECT ruled_at, person_id FROM rulings WHERE ticket_id = :id ORDER BY id DESC LIMIT 1)
WHERE id = :id;

-- name: set_claim!
UPDATE tickets SET claimed_by = :person_id WHERE id = :id;

-- name: set_reusable!
UPDATE tickets SET is_reusable = :is_reusable AND person_id IS NULL,
    stands_apart = CASE WHEN :is_chosen THEN NOT :is_reusable ELSE stands_apart END WHERE id = :id;

-- name: unsent_answer$
SELECT text FROM unsent_answers WHERE ticket_id = :ticket_id AND person_id = :person_id;

-- name: set_unsent_answer!
WITH cleared AS (DELETE FROM unsent_answers WHERE ticket_id = :ticket_id AND person_id = :person_id AND :text = '')
INSERT INTO unsent_answers SELECT :ticket_id, :person_id, :text WHERE :text <> ''
ON CONFLICT (ticket_id, person_id) DO UPDATE SET text = excluded.text;

-- name: raise_overdue
UPDATE tickets SET raised_at = now(), reminders = reminders + 1, round = round + 1, claimed_by = NULL
FROM courses WHERE courses.id = course_id AND reminders < :most
  AND raised_at + overdue_hours * 2 ^ reminders * interval '1 hour' < now() RETURNING tickets.id;
