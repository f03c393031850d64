-- name: referrals_in
SELECT * FROM referrals WHERE ticket_id = :ticket_id ORDER BY question_id, id;

-- name: referrals_of
SELECT * FROM referrals WHERE question_id = ANY(:question_ids) ORDER BY id;

-- name: referral^
SELECT referrals.*, course_id FROM referrals JOIN questions ON questions.id = question_id WHERE referrals.id = :id;

-- name: other_waiting_referrals$
SELECT count(*) FROM referrals WHERE person_id = :person_id AND is_waiting AND question_id <> :question_id;

-- name: refer!
-- A personal comment takes the referral out of its ticket at once, since all staff may read that.
INSERT INTO referrals (question_id, person_id, cause, comment, is_personal)
VALUES (:question_id, :person_id, :cause, :comment, :is_personal)
ON CONFLICT (question_id, person_id, cause) DO UPDATE SET is_waiting = true,
    ticket_id = CASE WHEN NOT excluded.is_personal THEN referrals.ticket_id END,
    is_personal = referrals.is_personal OR excluded.is_personal,
    comment = coalesce(nullif(excluded.comment, ''), referrals.comment);

-- name: delete_thumbs_down$
DELETE FROM referrals WHERE question_id = :question_id AND person_id = :person_id AND cause = 'thumbs_down'
  AND is_waiting RETURNING ticket_id;

-- name: earlier_ticket$
-- The ticket that this question was referred to before, or whose ruling it was answered with.
SELECT id FROM tickets WHERE person_id IS NOT DISTINCT FROM :owner AND id IN (
    SELECT ticket_id FROM referrals WHERE question_id = :question_id
    UNION SELECT ticket_id FROM rulings WHERE id = :ruling_id) ORDER BY id DESC LIMIT 1;

-- name: was_answered_from_thread$
SELECT cardinality(turn_ids) > 0 FROM answers WHERE question_id = :question_id;

-- name: insert_ticket$
INSERT INTO tickets (course_id, person_id, stands_apart, is_reusable)
VALUES (:course_id, :owner, :stands_apart, CASE WHEN :stands_apart THEN false END) RETURNING id;

-- name: file_under!
-- A ticket that was settled is opened again.
WITH filed AS (UPDATE referrals SET ticket_id = :ticket_id WHERE id = :referral_id)
UPDATE tickets SET raised_at = now(), reminders = 0, round = round + 1, claimed_by = NULL, undo = NULL
WHERE id = :ticket_id AND raised_at IS NULL;

-- name: tidy_ticket!
-- A ticket without referrals is deleted, unless it was taught, has a correction or retraction that is reused, or has a
-- ruling that somebody was given. A ticket that stays is closed if nobody waits for it.
WITH gone AS (
    DELETE FROM tickets WHERE id = :id AND taught_question IS NULL
        AND NOT EXISTS (SELECT FROM referrals WHERE ticket_id = :id)
        AND NOT EXISTS (SELECT FROM rulings WHERE ticket_id = :id AND (
            (is_reusable AND kind <> 'approved' AND EXISTS (SELECT FROM ruled_questions WHERE ticket_id = :id))
            OR EXISTS (SELECT FROM answers WHERE ruling_id = rulings.id)
            OR EXISTS (SELECT FROM outbox WHERE ruling_id = rulings.id AND NOT is_withdrawn)))
    RETURNING id)
UPDATE tickets SET raised_at = NULL WHERE id = :id AND NOT EXISTS (SELECT FROM gone)
    AND NOT EXISTS (SELECT FROM referrals WHERE ticket_id = :id AND is_waiting);
