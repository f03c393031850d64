-- name: confident_answers
-- Among the course's latest questions, those that the bot answered from the documents and that were not private.
-- Equal questions with equal replies make one row, which goes once any of them has been before staff.
WITH latest AS (SELECT * FROM questions WHERE course_id = :course_id ORDER BY id DESC LIMIT :latest),
     bound AS (SELECT platform, channel, purpose FROM channels WHERE course_id = :course_id)
SELECT array_agg(latest.id ORDER BY latest.id DESC) AS question_ids
FROM latest JOIN answers ON answers.question_id = latest.id
WHERE outcome = 'answered' AND intent = 'course' AND audience = 'students' AND total_s IS NOT NULL
  AND ruling_id IS NULL AND tool IS NULL AND NOT is_overruled
  -- A reply that drew on earlier turns may repeat what they said.
  AND coalesce(cardinality(turn_ids), 0) = 0
  -- An adapter does not say whether a message was private.
  AND (latest.platform IN ('api', 'terminal')
       AND (SELECT earlier_question IS NULL FROM outside_questions WHERE question_id = latest.id)
       -- A thread may be private, and so may a channel other than those that staff have bound for questions.
       OR (SELECT home_channel IS NOT NULL AND NOT is_draft AND right(inbox.thread, length(message)) = message
               AND coalesce(
                   (SELECT purpose = 'questions' FROM bound WHERE (platform, channel) = (inbox.platform, home_channel)),
                   NOT EXISTS (SELECT FROM bound WHERE purpose = 'questions'))
           FROM inbox WHERE question_id = latest.id))
GROUP BY lower(latest.text), answers.text,
    (SELECT passage_id FROM answer_sources WHERE answer_id = answers.id AND rank = 0)
HAVING NOT bool_or((SELECT count(*) > 0 FROM referrals WHERE question_id = latest.id)
                   OR (SELECT count(*) > 0 FROM ratings WHERE answer_id = answers.id AND as_staff))
ORDER BY md5(lower(latest.text) || answers.text);
