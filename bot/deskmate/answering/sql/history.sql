{% import "courses/sql/access.sql" as access %}

-- name: earlier_turns
-- The turns of a thread before question :id, newest first. Where no reply was written, the quote stands for it.
SELECT answers.id, answers.intent, answers.outcome, answers.turn_ids, answers.model,
       CASE WHEN length(questions.text) <= :characters THEN questions.text
            ELSE left(questions.text, :characters / 2) || ' … ' || right(questions.text, :characters / 2)
       END AS question,
       coalesce(CASE WHEN outcome <> 'answered' OR model IS NOT NULL OR ruling_id IS NOT NULL OR tool IS NOT NULL
                     THEN nullif(answers.text, '') END, (
           SELECT string_agg(array_to_string(
               (string_to_array(text, E'\n'))[lower(lines) + 1 : upper(lines)], E'\n'), E'\n' ORDER BY rank)
           FROM answer_sources JOIN passages ON passages.id = passage_id
           WHERE answer_id = answers.id AND part IS NOT NULL AND NOT superseded), '') AS reply,
       (SELECT 1 - (answers.question_embedding <=> present.question_embedding) FROM answers present
        WHERE present.question_id = :id AND present.embedder = answers.embedder) AS similarity,
       is_overruled OR EXISTS (
           SELECT FROM answer_sources
           WHERE answer_id = answers.id AND (cited OR prompted)
             AND NOT EXISTS (SELECT FROM ({{ access.current_passage() }}) present WHERE corrections IS NULL)
       ) AS withdrawn
FROM questions JOIN answers ON question_id = questions.id
WHERE platform = :platform AND thread = :thread AND (asked_at, questions.id) < (:asked_at, :id)
  AND course_id IS NOT DISTINCT FROM :course_id AND (outcome <> 'refused' OR intent = 'graded')
ORDER BY asked_at DESC, questions.id DESC LIMIT :turns;

-- name: latest_question_id$
SELECT coalesce(max(id), 0) FROM questions;

-- name: questions_for_common_quotes
-- For each of the quotes that were given most, the latest question that got it.
SELECT (array_agg(text ORDER BY id DESC))[1] AS text, course_id FROM (
    SELECT answers.id, course_id, questions.text,
           ARRAY(SELECT (passage_id, lines)::text FROM answer_sources
                 WHERE answer_id = answers.id AND part = 0 ORDER BY rank) quote
    FROM answers JOIN questions ON questions.id = question_id
    WHERE outcome IN ('answered', 'unsure') AND intent = 'course' AND tool IS NULL
    ORDER BY answers.id DESC LIMIT :answers) latest
GROUP BY course_id, quote ORDER BY count(*) DESC, max(id) DESC LIMIT :quotes;
