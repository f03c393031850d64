{% import "courses/sql/access.sql" as access %}

-- name: active_courses
-- The courses in which somebody asked last, and then the newest.
SELECT id FROM courses
ORDER BY (SELECT max(questions.id) FROM questions WHERE course_id = courses.id) DESC NULLS LAST, id DESC LIMIT :courses;

-- name: texts_in_use
-- Those of the passages whose text :audience may still read, and under the id 0 each course's own prompt.
SELECT passage_id, readable.text FROM unnest(:passage_ids::bigint[]) passage_id,
    LATERAL ({{ access.current_passage() }}) readable
UNION SELECT 0, prompt FROM courses;
