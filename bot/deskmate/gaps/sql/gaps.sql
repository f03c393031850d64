{% import "courses/sql/access.sql" as access %}
{% set is_unclosed = "closed_as IS NULL AND sorted.ruling_id IS NULL" %}

{% macro is_personal(question_id) %}
EXISTS (SELECT FROM referrals LEFT JOIN tickets ON tickets.id = ticket_id
        WHERE referrals.question_id = {{ question_id }} AND (is_personal OR tickets.person_id IS NOT NULL))
{% endmacro %}

{# Staff may read a question unless it was asked in a direct message and not sent on to them. #}
{% macro is_quotable(question_id) %}
(NOT EXISTS (SELECT FROM inbox WHERE inbox.question_id = {{ question_id }} AND home_channel IS NULL)
 OR EXISTS (SELECT FROM referrals WHERE referrals.question_id = {{ question_id }}))
{% endmacro %}

{# The newest questions that still lack an answer. Each is judged in a subquery with OFFSET 0, so that the planner
   walks the index and stops at the limit, where it would otherwise read every referral and rating. #}
{% macro open_questions(columns) %}
SELECT sorted.question_id, gap, wording, {{ columns }}
FROM gap_questions sorted, LATERAL (
    SELECT questions.text, person_id, asked_at, answers.id AS answer_id, is_overruled,
        outcome IN ('not_found', 'unsure') AS is_declined,
        (SELECT count(*) FROM ratings WHERE answer_id = answers.id AND rating = 'down') AS downs
    FROM questions JOIN answers ON answers.question_id = questions.id WHERE questions.id = sorted.question_id
    OFFSET 0) asked, LATERAL (
    SELECT count(*) > 0 AS is_referred, coalesce(bool_or(is_waiting), false) AS is_waiting,
        coalesce(bool_or(is_personal OR (SELECT person_id IS NOT NULL FROM tickets WHERE id = ticket_id)), false)
            AS is_personal,
        coalesce(bool_and(NOT is_waiting AND (SELECT count(*) > 0 FROM rulings WHERE ticket_id = referrals.ticket_id)),
                 false) AS is_ruled
    FROM referrals WHERE referrals.question_id = sorted.question_id) referred
WHERE course_id = :course_id AND {{ is_unclosed }}
  AND (is_declined OR downs > 0) AND NOT (is_overruled OR is_personal OR is_ruled)
ORDER BY sorted.question_id DESC LIMIT :most
{% endmacro %}

-- name: listed_questions
-- With the wording that staff may read. A follow-up is shown as it was typed if they may not read what came before it.
{% set shown %}
CASE WHEN NOT is_referred AND (SELECT home_channel IS NULL FROM inbox WHERE question_id = sorted.question_id) THEN NULL
     WHEN drawn_from <> '{}' AND EXISTS (
         SELECT FROM unnest(drawn_from) turn_id WHERE {{ is_personal("turn_id") }} OR NOT {{ is_quotable("turn_id") }}
     ) THEN left(text, 600)
     ELSE wording END
{% endset %}
{{ open_questions(shown ~ " AS shown, person_id, asked_at, is_declined, downs, is_waiting, searched_in") }};

-- name: open_meanings
{{ open_questions("vector, is_setup_trouble, asked_at") }};

-- name: unsorted_questions
-- Of the newest questions that were declined or rated down, those that are not in a gap yet.
SELECT id FROM (
    (SELECT question_id AS id FROM answers WHERE outcome IN ('not_found', 'unsure')
       AND (SELECT course_id FROM questions WHERE id = question_id) = :course_id ORDER BY question_id DESC LIMIT :most)
    UNION (SELECT (SELECT question_id FROM answers WHERE id = answer_id) FROM ratings
           WHERE course_id = :course_id AND rating = 'down' ORDER BY answer_id DESC LIMIT :most)) failed
WHERE CASE WHEN (SELECT true FROM gap_questions WHERE question_id = failed.id) THEN false ELSE
    (SELECT intent IN ('course', 'concept') AND total_s IS NOT NULL FROM answers WHERE question_id = failed.id) END
ORDER BY id;

-- name: questions_of_answers
SELECT questions.id, questions.text, intent, question_embedding
FROM answers JOIN questions ON questions.id = question_id WHERE answers.id = ANY(:answer_ids);

-- name: lock_gaps!
SELECT pg_advisory_xact_lock(hashtextextended('gaps', :course_id));

-- name: last_gap_number$
SELECT coalesce(max(gap), 0) FROM gap_questions WHERE course_id = :course_id;

-- name: add_to_gap!
-- Nothing is stored if one of the questions in the wording has been erased meanwhile, or is being erased.
INSERT INTO gap_questions (question_id, course_id, gap, wording, vector, is_setup_trouble, drawn_from)
SELECT :question_id, :course_id, :gap, :wording, :vector, :is_setup_trouble, :drawn_from::bigint[]
WHERE cardinality(:drawn_from::bigint[]) + 1 = (SELECT count(*) FROM (
    SELECT FROM questions WHERE id = ANY(:drawn_from::bigint[] || :question_id::bigint) FOR KEY SHARE SKIP LOCKED) kept)
ON CONFLICT DO NOTHING;

-- name: set_aside_as_personal!
INSERT INTO gap_questions (question_id, course_id, closed_as)
SELECT id, course_id, 'personal' FROM questions WHERE id = :question_id FOR KEY SHARE ON CONFLICT DO NOTHING;

-- name: uncompared_rulings
-- Staff's answers that others are given, each with a question that it answers.
SELECT rulings.id, ruled_at, coalesce(taught_question, (
    SELECT text FROM referrals JOIN questions ON questions.id = question_id
    WHERE ticket_id = tickets.id ORDER BY question_id LIMIT 1)) AS question
FROM tickets JOIN rulings ON ticket_id = tickets.id
WHERE course_id = :course_id AND is_reusable AND tickets.person_id IS NULL AND NOT is_overruled
  AND NOT EXISTS (SELECT FROM gap_rulings WHERE ruling_id = rulings.id)
ORDER BY rulings.id DESC LIMIT :most;

-- name: close_by_ruling!
-- A ruling closes questions only once, so that one which staff gave to a part of a gap leaves the rest open.
WITH compared AS (
    INSERT INTO gap_rulings SELECT id FROM rulings WHERE id = :ruling_id FOR KEY SHARE
    ON CONFLICT DO NOTHING RETURNING ruling_id)
UPDATE gap_questions sorted SET ruling_id = compared.ruling_id FROM compared
WHERE question_id = ANY(:question_ids::bigint[]) AND {{ is_unclosed }};

-- name: answer_questions!
-- Closes these questions with the ruling, and keeps it from being compared with the others.
WITH compared AS (INSERT INTO gap_rulings VALUES (:ruling_id) ON CONFLICT DO NOTHING)
UPDATE gap_questions SET ruling_id = :ruling_id WHERE question_id = ANY(:question_ids::bigint[]);

-- name: close_questions!
UPDATE gap_questions SET closed_as = :closed_as WHERE question_id = ANY(:question_ids::bigint[]);

-- name: unclosed_questions_in$
SELECT ARRAY(SELECT question_id FROM gap_questions sorted WHERE course_id = :course_id AND gap = :gap
             AND {{ is_unclosed }});

-- name: documents_digest$
-- It changes whenever students can read something else than before.
SELECT coalesce(sum(hashtext(concat_ws(' ', version_id, in_full, shown_parts, extract(epoch FROM dated_at),
                                       {{ access.times_of_picks("readable.id") }}))), 0)::text
FROM ({{ access.readable_documents() }}) readable;

-- name: mark_searched!
UPDATE gap_questions SET searched_in = :digest WHERE question_id = ANY(:question_ids::bigint[]);

-- name: texts_found_for
-- The passages that search found when the question was asked.
SELECT passages.text FROM answers JOIN answer_sources ON answer_id = answers.id JOIN passages ON passages.id = passage_id
WHERE question_id = :question_id;

-- name: is_anybody_waiting$
-- A question that has had no reply for five minutes was lost in a crash, and must not hold up the work for good.
SELECT EXISTS (SELECT FROM questions WHERE asked_at > now() - interval '5 minutes'
               AND (SELECT total_s FROM answers WHERE question_id = questions.id) IS NULL);
