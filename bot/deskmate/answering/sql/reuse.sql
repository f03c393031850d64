-- name: nearest_ticket_questions
-- Of the tickets that are open, or whose ruling may be given to others: what students asked, and what staff taught.
SELECT asked.* FROM tickets JOIN (
    SELECT ticket_id, questions.text, has_unread_files, asked_at, embedder, question_embedding <=> :vector AS distance
    FROM referrals JOIN questions ON questions.id = referrals.question_id
        JOIN answers ON answers.question_id = questions.id
    UNION ALL
    SELECT ticket_id, taught_question, false, settled_at, embedder, embedding <=> :vector
    FROM taught_embeddings JOIN tickets ON tickets.id = ticket_id WHERE settled_at IS NOT NULL
) asked ON ticket_id = tickets.id
WHERE course_id = :course_id AND person_id IS NULL AND embedder = :embedder
  AND coalesce(is_reusable, raised_at IS NOT NULL)
ORDER BY distance LIMIT :most;

-- name: fingerprints_like
SELECT ruled_questions.* FROM ruled_questions JOIN tickets ON tickets.id = ticket_id
WHERE digest = :digest AND course_id = :course_id AND is_reusable AND (asked_on = :day OR NOT :is_about_now);

-- name: ruled_ticket_questions
-- With the passage that an overruled answer quoted first.
SELECT DISTINCT ticket_id, passage_id, questions.* FROM tickets JOIN referrals ON ticket_id = tickets.id
    JOIN questions ON questions.id = referrals.question_id JOIN answers ON answers.question_id = questions.id
    LEFT JOIN answer_sources ON answer_id = answers.id AND is_overruled AND cited AND rank = 0
WHERE tickets.id = ANY(:ticket_ids) AND tickets.person_id IS NULL
  AND EXISTS (SELECT FROM rulings WHERE rulings.ticket_id = tickets.id);

-- name: keep_fingerprint!
INSERT INTO ruled_questions VALUES (:ticket_id, :digest, :outline, :asked_on, :passage_id)
ON CONFLICT (ticket_id, digest, asked_on, outline) DO UPDATE
SET wrong_passage_id = coalesce(excluded.wrong_passage_id, ruled_questions.wrong_passage_id);

-- name: was_overruled$
-- Whether one of the :quoted passages is the very text of an answer that staff found wrong on this ticket.
SELECT true FROM passages WHERE text IN (SELECT text FROM passages WHERE id = ANY(:quoted)) AND id IN (
    SELECT wrong_passage_id FROM ruled_questions WHERE ticket_id = :ticket_id
    UNION SELECT passage_id FROM referrals JOIN answers USING (question_id)
        JOIN answer_sources ON answer_id = answers.id
    WHERE ticket_id = :ticket_id AND is_overruled AND cited AND rank = 0) LIMIT 1;
