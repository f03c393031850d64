-- name: ruling^
SELECT * FROM rulings WHERE id = :id;

-- name: latest_ruling$
SELECT max(id) FROM rulings WHERE ticket_id = :ticket_id;

-- name: overrule_answer$
UPDATE answers SET is_overruled = true WHERE question_id = :question_id AND NOT is_overruled RETURNING id;

-- name: overrule_reuses!
UPDATE answers SET is_overruled = true WHERE ruling_id = :ruling_id;

-- name: ticket_ids$
SELECT ARRAY(SELECT id FROM tickets WHERE course_id = :course_id);

-- name: may_reach_staff$
-- Whether one of the ticket's cards was posted, or a later one than :outbox_id is still to be tried.
SELECT true FROM outbox LEFT JOIN posts ON outbox_id = id
WHERE ticket_id = :ticket_id AND (message IS NOT NULL OR id > :outbox_id);

-- name: messages_given_rulings
SELECT * FROM inbox
WHERE id IN (SELECT inbox_id FROM outbox JOIN rulings ON rulings.id = ruling_id WHERE rulings.ticket_id = ANY(:ids))
   OR question_id IN (SELECT question_id FROM answers JOIN rulings ON rulings.id = ruling_id WHERE ticket_id = ANY(:ids))
ORDER BY id;

-- name: readers_of_ruling
SELECT * FROM inbox WHERE question_id IN (SELECT question_id FROM answers WHERE ruling_id = :id)
   OR id IN (SELECT inbox_id FROM outbox JOIN posts ON outbox_id = outbox.id WHERE ruling_id = :id) ORDER BY id;

-- name: questions_with_same_quote
SELECT DISTINCT questions.* FROM answer_sources theirs
    JOIN answers ON answers.id = theirs.answer_id JOIN questions ON questions.id = question_id
WHERE theirs.rank = 0 AND outcome = 'answered' AND ruling_id IS NULL AND NOT is_overruled
  AND theirs.passage_id IN (SELECT passage_id FROM answer_sources WHERE answer_id = ANY(:answer_ids) AND cited);
