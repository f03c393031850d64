-- name: courses_of_questions$
SELECT ARRAY(SELECT DISTINCT course_id FROM questions WHERE id = ANY(:ids) ORDER BY 1);

-- name: move_waiting_referrals!
UPDATE referrals SET question_id = :successor, ticket_id = NULL
WHERE question_id = ANY(:ids) AND cause = 'asked' AND is_waiting;

-- name: delete_questions!
DELETE FROM questions WHERE id = ANY(:ids);

-- name: person_to_erase^
SELECT person_id AS id, (SELECT count(*) FROM questions WHERE person_id = them.person_id) AS questions, ARRAY(
    SELECT id FROM tickets WHERE them.person_id IN (person_id, claimed_by)
    UNION SELECT ticket_id FROM referrals WHERE person_id = them.person_id AND ticket_id IS NOT NULL
    UNION SELECT ticket_id FROM rulings WHERE person_id = them.person_id) AS ticket_ids
FROM identities them WHERE platform = :platform AND platform_user = :user;

-- name: erase_mentions_of_person!
-- Deleting a post needs only its channel, so the outbox can lose the recipient at once.
WITH unlearnt AS (DELETE FROM lessons WHERE rater = :rater)
UPDATE outbox SET recipient = NULL, key = 'erased:' || id WHERE platform = :platform AND recipient = :user;

-- name: delete_person!
DELETE FROM people WHERE id = :id;

-- name: expired_questions
SELECT id, course_id FROM questions WHERE asked_at < now() - :days * interval '1 day' LIMIT :most;

-- name: delete_expired_messages!
DELETE FROM inbox WHERE question_id = ANY(:ids)
    OR question_id IS NULL AND kind = 'question' AND received_at < now() - :days * interval '1 day';

-- name: delete_expired_notices!
-- An export repeats all that a person asked, so it is kept for only a day.
DELETE FROM outbox WHERE kind = 'notice' AND created_at < now() - :days * interval '1 day'
    OR starts_with(key, 'notice:export ') AND created_at < now() - interval '1 day';

-- name: purge_blanks!
-- Deletes blanked rows that are too old for a resend or catching up to bring their message again.
DELETE FROM inbox USING gateways
WHERE gateways.platform = inbox.platform AND received_at < heard_until - interval '1 day' AND author IS NULL
  AND (kind = 'question' OR is_erased) AND question_id IS NULL
  AND NOT EXISTS (SELECT FROM outbox WHERE inbox_id = inbox.id);
