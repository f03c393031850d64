-- name: insert_question$
INSERT INTO questions (person_id, course_id, platform, thread, audience, text, has_unread_files, asked_at)
VALUES (:person_id, :course_id, :platform, :thread, :audience, :text, :has_unread_files, :asked_at) RETURNING id;

-- name: question^
SELECT * FROM questions WHERE id = :id;

-- name: answer_to^
SELECT * FROM answers WHERE question_id = :question_id;

-- name: insert_answer$
INSERT INTO answers (question_id, intent, outcome, confidence, text, notes, ruling_id, tool,
                     embedder, question_embedding, quote_s, total_s)
VALUES (:question_id, :intent, :outcome, :confidence, :text, :notes, :ruling_id, :tool,
        :embedder, :vector, :age, CASE WHEN :finished THEN :age END)
ON CONFLICT DO NOTHING RETURNING id;

-- name: finish_answer$
UPDATE answers SET total_s = :age WHERE question_id = :question_id AND total_s IS NULL RETURNING id;

-- name: replace_decision!
WITH cleared AS (DELETE FROM answer_sources WHERE answer_id = :id)
UPDATE answers SET intent = :intent, outcome = :outcome, confidence = :confidence, text = :text, notes = :notes,
    ruling_id = :ruling_id, tool = :tool WHERE id = :id;

-- name: record_writing!
WITH marked AS (UPDATE answer_sources SET prompted = true WHERE answer_id = :id AND passage_id = ANY(:passage_ids))
UPDATE answers SET model = :model, prompt_version = :prompt_version, turn_ids = :turn_ids,
    first_token_s = :first_token_s WHERE id = :id;
