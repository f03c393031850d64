-- name: split_off_waiting^
-- Moves the waiting referrals to a new ticket, and leaves this one settled as it was before they came.
WITH added AS (INSERT INTO tickets (course_id) VALUES (:course_id) RETURNING *),
     moved AS (UPDATE referrals SET ticket_id = (SELECT id FROM added) WHERE ticket_id = :id AND is_waiting),
     closed AS (UPDATE tickets SET raised_at = NULL, claimed_by = NULL WHERE id = :id)
SELECT * FROM added;

-- name: settle!
WITH served AS (UPDATE referrals SET is_waiting = false WHERE ticket_id = :id AND is_waiting RETURNING id)
UPDATE tickets SET raised_at = NULL, claimed_by = NULL, settled_at = now(), settled_by = :person_id,
    undo = :undo || jsonb_build_object('referrals', ARRAY(SELECT id FROM served)) WHERE id = :id;

-- name: note_overruled!
-- Adds answers that the ticket's last ruling overruled later, so that undoing the ruling restores them too.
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
-- If staff have chosen against reuse, that also holds for their later answers on this ticket.
UPDATE tickets SET is_reusable = :is_reusable AND person_id IS NULL,
    stands_apart = CASE WHEN :is_chosen THEN NOT :is_reusable ELSE stands_apart END WHERE id = :id;

-- name: set_unsent_answer!
-- An empty text deletes it.
WITH cleared AS (DELETE FROM unsent_answers WHERE ticket_id = :ticket_id AND person_id = :person_id AND :text = '')
INSERT INTO unsent_answers SELECT :ticket_id, :person_id, :text WHERE :text <> ''
ON CONFLICT (ticket_id, person_id) DO UPDATE SET text = excluded.text;

-- name: insert_ruling$
INSERT INTO rulings (ticket_id, person_id, kind, text, as_of) VALUES (:ticket_id, :person_id, :kind, :text, :as_of)
RETURNING id;

-- name: overrule_rulings
-- Returns the ticket's rulings that stood until now.
UPDATE rulings SET is_overruled = true WHERE ticket_id = :ticket_id AND NOT is_overruled RETURNING id;
