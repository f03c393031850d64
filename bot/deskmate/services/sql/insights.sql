{# Counts the matching questions by outcome, waiting time and topic. The topic is the section that was quoted first. #}
{% macro counted(condition) %}
SELECT date_trunc('week', asked_at AT TIME ZONE :zone)::date AS week, measure, label, count(*)
FROM questions JOIN answers ON question_id = questions.id, LATERAL (VALUES
    ('outcome', outcome),
    ('wait', (:wait_labels::text[])[width_bucket(total_s::float, :wait_limits::float[]) + 1]),
    ('topic', (SELECT coalesce(nullif(regexp_replace(heading, '^.* › ', ''), ''), name)
               FROM answer_sources JOIN passages ON passages.id = passage_id
                   JOIN versions ON versions.id = passages.version_id JOIN documents ON documents.id = document_id
               WHERE answer_id = answers.id AND rank = 0 AND cited))) _ (measure, label)
WHERE course_id = :course_id AND label IS NOT NULL AND {{ condition }} GROUP BY 1, 2, 3
{% endmacro %}

-- name: lock_tallies$
SELECT tallied_until FROM courses WHERE id = :course_id FOR NO KEY UPDATE;

-- name: last_final_question$
-- After 15 minutes a question has been answered, or never will be.
SELECT coalesce(min(id) FILTER (WHERE asked_at >= now() - interval '15 minutes') - 1, max(id), :since)
FROM questions WHERE course_id = :course_id AND id > :since;

-- name: add_tallies!
WITH marked AS (UPDATE courses SET tallied_until = :until WHERE id = :course_id)
INSERT INTO tallies SELECT :course_id, * FROM ({{ counted("questions.id > :since AND questions.id <= :until") }}) counted
ON CONFLICT (course_id, week, measure, label) DO UPDATE SET count = tallies.count + excluded.count;

-- name: tallies
SELECT week, measure, label, sum(count)::integer AS count FROM (
    SELECT week, measure, label, count FROM tallies WHERE course_id = :course_id
    UNION ALL {{ counted("questions.id > :since") }}
    UNION ALL SELECT date_trunc('week', rated_at AT TIME ZONE :zone)::date, 'rating', rating, count(*)
        FROM ratings WHERE course_id = :course_id GROUP BY 1, 3) every
GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;

-- name: recent_tallies
{{ counted("asked_at > now() - :days * interval '1 day'") }};
