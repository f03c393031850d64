-- name: thread_askers$
SELECT ARRAY(SELECT DISTINCT author FROM inbox
             WHERE platform = :platform AND thread = :thread AND kind = 'question' AND author IS NOT NULL);

-- name: note_staff_thread!
INSERT INTO staff_threads VALUES (:platform, :thread) ON CONFLICT DO NOTHING;

-- name: is_staff_thread$
SELECT true FROM staff_threads WHERE platform = :platform AND thread = :thread;

-- name: other_questions^
-- Counts the author's other questions that are unanswered, and those that are unanswered or under a minute old.
SELECT count(*) FILTER (WHERE is_waiting) AS waiting,
       count(*) FILTER (WHERE is_waiting OR received_at > now() - interval '1 minute') AS recent
FROM inbox LEFT JOIN answers USING (question_id),
     LATERAL (SELECT inbox.text IS NOT NULL OR question_id IS NOT NULL AND total_s IS NULL) _ (is_waiting)
WHERE platform = :platform AND author = :author AND inbox.id <> :id AND kind = 'question'
  AND received_at > now() - interval '1 hour';

-- name: has_asked_before$
SELECT true FROM questions WHERE person_id = :person_id LIMIT 1;

-- name: question^
SELECT text, asked_at FROM questions WHERE id = :id;

-- name: set_memberships!
WITH left_courses AS (DELETE FROM memberships WHERE person_id = :person_id AND course_id <> ALL(:ids::bigint[]))
INSERT INTO memberships SELECT :person_id, unnest(:ids::bigint[]), '-infinity' ON CONFLICT DO NOTHING;

-- name: undelivered_to$
SELECT ARRAY(SELECT id FROM outbox WHERE platform = :platform AND recipient = :user
             AND NOT EXISTS (SELECT FROM posts WHERE outbox_id = id AND message IS NOT NULL));

-- name: replace_reply!
UPDATE outbox SET notice = :notice WHERE id = :id;

-- name: announcements_named$
SELECT ARRAY(SELECT announcement FROM inbox WHERE starts_with(announcement, :start));

-- name: name_announcement$
-- Returns the audience of the document with that name, if it exists already.
UPDATE inbox SET announcement = :name WHERE id = :id
RETURNING (SELECT audience FROM documents WHERE course_id = inbox.course_id AND name = :name);

-- name: note_documents!
UPDATE inbox SET documents = :documents, course_id = :course_id WHERE id = :id;

{% set reaction %}
SELECT outbox_id, posts.message, person_id, :rating FROM posts JOIN outbox ON id = outbox_id
    JOIN identities USING (platform)
WHERE platform = :platform AND posts.channel = :channel AND posts.message = :message AND kind = 'reply'
  AND platform_user = :user
{% endset %}

-- name: note_reaction!
INSERT INTO reactions {{ reaction }} ON CONFLICT DO NOTHING;

-- name: drop_reaction!
DELETE FROM reactions WHERE (outbox_id, message, person_id, rating) IN ({{ reaction }});

-- name: reactions_on
SELECT reactions.message, platform_user AS user, rating
FROM reactions JOIN posts USING (outbox_id, message) JOIN identities USING (person_id)
WHERE platform = :platform AND channel = :channel AND message = ANY(:posts);
