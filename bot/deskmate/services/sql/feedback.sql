-- name: rate$
INSERT INTO ratings (answer_id, course_id, person_id, rating, origin, as_staff)
SELECT answers.id, course_id, :person_id, :rating, :origin, :as_staff
FROM answers JOIN questions ON questions.id = question_id WHERE answers.id = :answer_id
ON CONFLICT (answer_id, person_id) DO UPDATE SET rating = excluded.rating, rated_at = now(),
    as_staff = excluded.as_staff,
    reason = CASE WHEN ratings.rating = excluded.rating THEN ratings.reason ELSE '' END RETURNING true;

-- name: question_of_answer$
SELECT question_id FROM answers WHERE id = :id;

-- name: give_reason!
UPDATE ratings SET reason = :reason WHERE answer_id = :answer_id AND person_id = :person_id;

-- name: retract_rating!
-- A rating that has since been changed to the other one stays.
DELETE FROM ratings WHERE answer_id = :answer_id AND person_id = :person_id AND rating = :rating;

-- name: ratings_by_platform
-- A rating falls under the terms of the platform where it was given, and of the one where its question was asked.
SELECT named.platform, count(*) FROM ratings JOIN answers ON answers.id = answer_id
    JOIN questions ON questions.id = question_id
    JOIN unnest(:platforms::text[]) named (platform) ON named.platform IN (origin, questions.platform)
WHERE ratings.course_id = :course_id GROUP BY 1 ORDER BY 1;

-- name: export_ratings
SELECT answers.id AS answer_id, courses.name AS course, questions.text AS question, answers.text AS answer, outcome,
    rating, reason, ratings.person_id AS rater, origin, questions.platform AS question_origin, rated_at, model,
    prompt_version,
    (SELECT coalesce(json_agg(json_build_object(
                'document', documents.name, 'location', location, 'cited', cited, 'prompted', prompted, 'text',
                array_to_string((string_to_array(passages.text, E'\n'))[lower(lines) + 1 : upper(lines)], E'\n')
            ) ORDER BY rank), '[]')
     FROM answer_sources JOIN passages ON passages.id = passage_id JOIN versions ON versions.id = passages.version_id
         JOIN documents ON documents.id = document_id WHERE answer_id = answers.id) AS passages
FROM ratings JOIN answers ON answers.id = ratings.answer_id JOIN questions ON questions.id = question_id
    LEFT JOIN courses ON courses.id = questions.course_id
WHERE :course_id::bigint IS NULL OR courses.id = :course_id ORDER BY answers.id, rater;

-- name: delete_lessons!
DELETE FROM lessons WHERE id = ANY(:ids);
