{% import "courses/sql/access.sql" as access %}

{# A question with its answer, and what decides whether a model may learn from them. #}
{% macro exchange() %}
questions.course_id, questions.text AS question, questions.person_id AS asker, questions.platform, audience, asked_at,
answers.id AS answer_id, answers.text AS answer, outcome, intent, tool, question_embedding, answers.is_overruled,
EXISTS (SELECT FROM questions earlier WHERE (earlier.platform, earlier.thread) = (questions.platform, questions.thread)
        AND earlier.id < questions.id) AS has_earlier,
EXISTS (SELECT FROM referrals JOIN tickets its ON its.id = referrals.ticket_id
        WHERE referrals.question_id = questions.id AND its.person_id IS NOT NULL) AS is_confided
{% endmacro %}

-- name: lessons
SELECT *, (SELECT person_id FROM questions WHERE id = question_id) AS asker,
       (SELECT person_id FROM identities WHERE platform || ':' || platform_user = rater) AS teacher
FROM lessons WHERE coalesce(course_id = :course_id, true) AND is_safety = :is_safety ORDER BY id DESC LIMIT :limit;

-- name: thumbs
SELECT {{ exchange() }}, rating, origin, ratings.person_id AS rater, answers.ruling_id,
       as_staff OR EXISTS (SELECT FROM staff
           WHERE (staff.course_id, staff.person_id) = (questions.course_id, ratings.person_id)) AS is_staff,
       ARRAY(SELECT platform FROM rulings JOIN identities USING (person_id)
             WHERE rulings.id = answers.ruling_id) AS ruling_origins
FROM ratings JOIN answers ON answers.id = ratings.answer_id JOIN questions ON questions.id = question_id
WHERE (:course_id::bigint IS NULL OR ratings.course_id = :course_id) AND total_s IS NOT NULL
ORDER BY answers.id DESC, ratings.person_id DESC LIMIT :limit;

-- name: rulings
-- Each ticket's latest ruling, with the ticket's first question.
SELECT DISTINCT ON (tickets.id) {{ exchange() }}, rulings.id AS ruling_id, rulings.person_id AS rater, is_reusable,
       ARRAY(SELECT platform FROM identities WHERE person_id = rulings.person_id) AS origins
FROM tickets JOIN rulings ON rulings.ticket_id = tickets.id JOIN referrals ON referrals.ticket_id = tickets.id
    JOIN questions ON questions.id = referrals.question_id JOIN answers ON answers.question_id = questions.id
WHERE :course_id::bigint IS NULL OR tickets.course_id = :course_id
ORDER BY tickets.id DESC, rulings.id DESC, questions.id LIMIT :limit;

-- name: course_ids$
SELECT ARRAY(SELECT id FROM courses WHERE id = coalesce(:course_id, id));

-- name: readable_passages
-- Without those of documents that are not for training.
SELECT heading, text FROM ({{ access.readable_passages() }}) readable
WHERE version_id IN (SELECT version_id FROM documents WHERE course_id = :course_id AND is_for_training);

-- name: sampled_passages
-- The same ones each time, so that an interrupted training is resumed.
SELECT * FROM ({{ access.readable_passages() }}) readable
WHERE language = 'english'
  AND version_id IN (SELECT version_id FROM documents WHERE course_id = :course_id AND is_for_training)
ORDER BY md5(text), id LIMIT :limit;

-- name: unreadable_passages
SELECT text FROM passages JOIN documents USING (version_id)
WHERE course_id = :course_id AND passages.id NOT IN (SELECT id FROM ({{ access.readable_passages() }}) readable);

-- name: passages_not_for_training
SELECT text FROM passages JOIN documents USING (version_id) WHERE course_id = :course_id AND NOT is_for_training;

-- name: documents_not_for_training$
SELECT ARRAY(SELECT name FROM documents WHERE course_id = :course_id AND NOT is_for_training);
