{% import "courses/sql/access.sql" as access %}

-- name: tickets_with_staff_answers
-- With the question that staff wrote, or else the first that is still stored.
SELECT id, coalesce(taught_question, (
    SELECT text FROM referrals JOIN questions ON questions.id = question_id
    WHERE ticket_id = tickets.id ORDER BY question_id LIMIT 1)) AS question,
    (SELECT CASE WHEN kind = 'written' THEN text END FROM rulings WHERE ticket_id = tickets.id
     ORDER BY id DESC LIMIT 1) AS written
FROM tickets WHERE course_id = :course_id AND person_id IS NULL AND (is_reusable OR taught_question IS NOT NULL)
  AND EXISTS (SELECT FROM rulings WHERE ticket_id = tickets.id) AND coalesce(id = :id, true)
ORDER BY id DESC LIMIT :most;

-- name: taught_ticket$
-- The ticket for a question that staff wrote, which is made if they have not taught the question before.
WITH ticket AS (
    INSERT INTO tickets (course_id, taught_question, raised_at) VALUES (:course_id, :question, NULL)
    ON CONFLICT (course_id, lower(taught_question)) WHERE taught_question IS NOT NULL
    DO UPDATE SET taught_question = excluded.taught_question RETURNING id)
INSERT INTO taught_embeddings SELECT id, :embedder, :vector FROM ticket
ON CONFLICT (ticket_id) DO UPDATE SET (embedder, embedding) = (excluded.embedder, excluded.embedding)
RETURNING ticket_id;

-- name: taught_lesson$
SELECT max(id) FROM lessons WHERE course_id = :course_id AND question = :question AND answers = :answers
  AND rating = 'up' AND is_staff AND NOT is_safety;

-- name: link_lesson!
UPDATE tickets SET lesson_id = :lesson_id WHERE id = :id;

-- name: update_lesson!
-- Makes the ticket's lesson say what its latest ruling says, or deletes it if that was undone and there is none.
WITH latest AS (SELECT * FROM rulings WHERE ticket_id = :ticket_id ORDER BY id DESC LIMIT 1),
     linked AS (SELECT lesson_id FROM tickets WHERE id = :ticket_id),
     deleted AS (DELETE FROM lessons USING linked WHERE id = lesson_id AND NOT EXISTS (SELECT FROM latest))
UPDATE lessons SET answers = ARRAY[CASE WHEN kind = 'retracted' THEN :no_answer ELSE text END]
FROM latest, linked WHERE lessons.id = lesson_id;

-- name: renew_ruling!
WITH unwatched AS (DELETE FROM ruling_sources WHERE ruling_id = :id),
     renewed AS (UPDATE rulings SET as_of = now(), ruled_at = now(), is_outdated = false WHERE id = :id RETURNING *)
UPDATE tickets SET settled_at = now() FROM renewed WHERE tickets.id = ticket_id;

-- name: forget_taught_question!
WITH unembedded AS (DELETE FROM taught_embeddings WHERE ticket_id = :id)
UPDATE tickets SET taught_question = NULL WHERE id = :id;

-- name: tickets_of_lessons
SELECT id FROM tickets WHERE lesson_id = ANY(:ids) ORDER BY course_id, id;

-- name: passage_holding^
SELECT * FROM ({{ access.readable_passages() }}) passages WHERE strpos(text, :text) > 0 ORDER BY id LIMIT 1;
