-- name: waiting_ids$
SELECT ARRAY(
    SELECT id FROM tickets LEFT JOIN ticket_rewards ON ticket_id = id AND model_id = :model_id
    WHERE course_id = :course_id AND raised_at IS NOT NULL AND (person_id IS NULL OR :personal_too)
    ORDER BY reward NULLS LAST, id);

-- name: waiting_entries
SELECT tickets.id, coalesce(left(text, 300), '') AS question, tickets.person_id IS NOT NULL AS is_personal, claimed_by,
    EXISTS (SELECT FROM inbox WHERE question_id = newest.id AND home_channel IS NULL) AS is_direct
FROM unnest(:ids::bigint[]) WITH ORDINALITY listed (id, place) JOIN tickets USING (id) LEFT JOIN LATERAL (
    SELECT questions.id, text FROM referrals JOIN questions ON questions.id = question_id
    WHERE ticket_id = tickets.id ORDER BY is_waiting DESC, question_id DESC LIMIT 1) newest ON true
ORDER BY place;

-- name: claimed_by_others$
SELECT ARRAY(SELECT id FROM tickets WHERE raised_at IS NOT NULL AND claimed_by <> :person_id);

-- name: unscored_tickets
SELECT * FROM tickets WHERE course_id = :course_id AND raised_at IS NOT NULL AND NOT EXISTS (
    SELECT FROM ticket_rewards WHERE ticket_id = id AND model_id = :model_id AND ticket_rewards.round = tickets.round)
ORDER BY id LIMIT :most;

-- name: keep_reward!
INSERT INTO ticket_rewards SELECT id, :model_id, round, :reward FROM tickets WHERE id = :id
ON CONFLICT (ticket_id) DO UPDATE SET (model_id, round, reward) = (excluded.model_id, excluded.round, excluded.reward);
