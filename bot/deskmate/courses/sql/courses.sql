-- name: course_id$
SELECT id FROM courses WHERE lower(name) = lower(:name);

-- name: insert_course!
INSERT INTO courses (name) VALUES (:name) ON CONFLICT DO NOTHING;

-- name: real_courses
SELECT name, id FROM courses
WHERE name <> :example AND (EXISTS (SELECT FROM documents WHERE course_id = courses.id)
                            OR id IN (SELECT course_id FROM memberships) OR id IN (SELECT course_id FROM staff))
ORDER BY name;

-- name: rules^
SELECT name, profile, graded_work, prompt, support, time_zone, overdue_hours, promotion
FROM courses WHERE id = :course_id;

-- name: channel^
SELECT * FROM channels WHERE platform = :platform AND channel = :channel;

-- name: channels
-- Those of one platform, or those of one course. The other parameter is null.
SELECT * FROM channels WHERE platform = :platform OR course_id = :course_id ORDER BY platform, channel;

-- name: pauses
SELECT starts_at, ends_at, starts_at <= now() AS has_begun FROM pauses
WHERE course_id = ANY(:course_ids) AND coalesce(ends_at > now(), true) ORDER BY starts_at;
