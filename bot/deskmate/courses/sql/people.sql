-- name: lock_identity!
SELECT pg_advisory_xact_lock(hashtext(:platform), hashtext(:user));

-- name: find_or_insert_person$
WITH known AS (SELECT person_id FROM identities WHERE platform = :platform AND platform_user = :user),
     person AS (INSERT INTO people SELECT WHERE NOT EXISTS (SELECT FROM known) RETURNING id),
     added AS (INSERT INTO identities SELECT :platform, :user, id FROM person RETURNING person_id)
SELECT person_id FROM known UNION ALL SELECT person_id FROM added;

-- name: identity^
SELECT * FROM identities WHERE person_id = :person_id;

-- name: note_membership!
INSERT INTO memberships VALUES (:person_id, :course_id)
ON CONFLICT (person_id, course_id) DO UPDATE SET seen_at = now();

-- name: memberships
SELECT course_id FROM memberships JOIN identities USING (person_id)
WHERE platform = :platform AND platform_user = :user AND (isfinite(seen_at) OR :unvisited_too) ORDER BY seen_at DESC;

-- name: staff
SELECT * FROM staff JOIN identities USING (person_id) WHERE course_id = :course_id ORDER BY person_id;

-- name: staff_roles
SELECT * FROM staff JOIN identities USING (person_id) WHERE platform = :platform AND platform_user = :user;

-- name: insert_erasures!
INSERT INTO erasures SELECT unnest(:lines::text[]) ON CONFLICT DO NOTHING;

-- name: erasures
SELECT line FROM erasures;

-- name: all_identities
SELECT platform, platform_user FROM identities UNION SELECT platform, author FROM inbox WHERE author IS NOT NULL;

-- name: appoint!
INSERT INTO staff VALUES (:course_id, :person_id, :is_instructor)
ON CONFLICT (course_id, person_id) DO UPDATE SET is_instructor = staff.is_instructor OR excluded.is_instructor;
