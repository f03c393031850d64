-- name: lock_settings$
-- Other changes to the course's settings, staff, channels and keys wait until this transaction ends.
SELECT pg_advisory_xact_lock(hashtextextended('settings ' || :course_id, 0));

-- name: bind_channel!
INSERT INTO channels VALUES (:platform, :channel, :course_id, :purpose, :mode) ON CONFLICT (platform, channel)
DO UPDATE SET course_id = excluded.course_id, purpose = excluded.purpose, mode = excluded.mode;

-- name: unbind_channel!
DELETE FROM channels WHERE platform = :platform AND channel = :channel;

-- name: insert_pause!
INSERT INTO pauses VALUES (:course_id, :starts_at, :ends_at);

-- name: delete_pauses!
DELETE FROM pauses WHERE course_id = :course_id AND (starts_at <= now() OR :planned_too);

-- name: insert_key!
INSERT INTO api_keys (course_id, name, key_sha256) VALUES (:course_id, :name, :digest);

-- name: delete_key$
DELETE FROM api_keys WHERE course_id = :course_id AND id = :id RETURNING name;

-- name: dismiss!
DELETE FROM staff USING identities WHERE staff.person_id = identities.person_id
    AND course_id = :course_id AND (platform, platform_user) = (:platform, :user);

-- name: log_action!
INSERT INTO staff_log (course_id, person_id, action, old_value, new_value, subject_id)
VALUES (:course_id, :person_id, :action, :old, :new, :subject_id);

-- name: logged_actions
-- The actor and the subject are each a platform and a user, or null.
SELECT action, at, old_value, new_value,
    (SELECT ARRAY[platform, platform_user] FROM identities WHERE person_id = staff_log.person_id LIMIT 1) AS actor,
    (SELECT ARRAY[platform, platform_user] FROM identities WHERE person_id = subject_id LIMIT 1) AS subject
FROM staff_log WHERE course_id = :course_id AND (new_value IS NOT NULL OR NOT :changes_only)
ORDER BY id DESC LIMIT :count OFFSET :skip;

-- name: insert_invitation!
INSERT INTO invitations VALUES (:digest, :course_id, now() + make_interval(days => :days));

-- name: use_invitation$
DELETE FROM invitations WHERE code_sha256 = :digest AND expires_at > now() RETURNING course_id;
