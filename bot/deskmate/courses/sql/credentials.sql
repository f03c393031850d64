-- name: insert_link!
WITH expired AS (DELETE FROM sessions WHERE expires_at < now())
INSERT INTO sessions
VALUES (:link, :person_id, :is_operator, :course_id, true, now() + make_interval(mins => :minutes));

-- name: turn_link_into_session!
UPDATE sessions SET token_sha256 = :session, is_link = false, expires_at = now() + make_interval(days => :days)
WHERE token_sha256 = :link AND is_link AND expires_at > now();

-- name: spend_form!
UPDATE sessions SET spent_forms = spent_forms || :form WHERE token_sha256 = :session AND NOT :form = ANY(spent_forms);

-- name: session^
SELECT * FROM sessions JOIN identities USING (person_id)
WHERE token_sha256 = :session AND NOT is_link AND expires_at > now();

-- name: session_courses
-- Staff get the courses that they run. The operator gets the course of the link, or else all but the example.
SELECT id, name, :is_operator OR is_instructor AS instructs
FROM courses LEFT JOIN staff ON course_id = id AND person_id = :person_id
WHERE CASE WHEN :is_operator THEN coalesce(id = :course_id, name <> :example) ELSE person_id IS NOT NULL END
ORDER BY name;

-- name: delete_session!
DELETE FROM sessions WHERE token_sha256 = :session;

-- name: keys
SELECT id, name, made_at FROM api_keys WHERE course_id = :course_id ORDER BY id;

-- name: key_holder^
SELECT api_keys.id, course_id, courses.name AS course, made_at
FROM api_keys JOIN courses ON courses.id = course_id WHERE key_sha256 = :digest;
