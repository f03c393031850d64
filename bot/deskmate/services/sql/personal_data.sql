{% from "courses/sql/access.sql" import current_passage %}
{% set own = "person_id = (SELECT person_id FROM identities WHERE platform = :platform AND platform_user = :user)" %}

-- name: own_questions
-- An export must not show what the chat does not: a draft, an answer that a notice replaced, as during a pause, or an
-- answer whose source students may no longer read. A draft that staff approve is exported as their reply.
SELECT asked_at AS at, name AS course, questions.text AS question, outcome, answers.text AS answer
FROM questions LEFT JOIN courses ON courses.id = course_id LEFT JOIN answers ON question_id = questions.id
    AND NOT EXISTS (SELECT FROM inbox LEFT JOIN outbox ON inbox_id = inbox.id AND outbox.kind = 'reply'
                    WHERE inbox.question_id = questions.id AND (is_draft OR notice IS NOT NULL))
    AND NOT EXISTS (
        SELECT FROM answer_sources WHERE answer_id = answers.id AND cited AND NOT EXISTS ({{ current_passage() }}))
WHERE {{ own }} ORDER BY questions.id;

-- name: own_replies_from_staff
SELECT ruled_at AS at, kind, text FROM rulings WHERE id IN (
    SELECT ruling_id FROM outbox JOIN inbox ON inbox.id = inbox_id
    WHERE outbox.platform = :platform AND coalesce(recipient, author) = :user AND NOT is_withdrawn
    UNION SELECT told_ruling_id FROM outside_questions JOIN questions ON questions.id = question_id WHERE {{ own }}
) AND NOT EXISTS (
    SELECT FROM ruling_sources WHERE ruling_id = rulings.id AND cited AND NOT EXISTS ({{ current_passage() }}))
ORDER BY id;

-- name: own_ratings
SELECT rated_at AS at, answer_id, rating, reason FROM ratings WHERE {{ own }} ORDER BY 1;

-- name: own_comments
SELECT comment FROM referrals WHERE comment <> '' AND {{ own }} ORDER BY id;

-- name: own_rulings
SELECT ruled_at AS at, kind, text FROM rulings WHERE {{ own }} ORDER BY id;

-- name: own_unsent_answers
SELECT text FROM unsent_answers WHERE {{ own }} ORDER BY ticket_id;

-- name: own_courses
SELECT name AS course FROM memberships JOIN courses ON id = course_id WHERE {{ own }};

-- name: own_roles
SELECT name AS course, is_instructor FROM staff JOIN courses ON id = course_id WHERE {{ own }};

-- name: own_plugin_data
SELECT plugin, key, value FROM plugin_data WHERE {{ own }} ORDER BY 1, 2;
