-- name: store_message^
-- An edit replaces the stored message only if it is newer and changes something. An upload cannot be edited.
INSERT INTO inbox (platform, channel, message, reply_thread, kind, author, thread, home_channel, link, is_addressed,
                   text, files, digest, revision, written_at)
VALUES (:platform, :channel, :message, :reply_thread, :kind, :user, :thread, :home_channel, :link, :is_addressed,
        :text, :files, :digest, :revision, coalesce(:written_at, now()))
ON CONFLICT (platform, channel, message) DO UPDATE SET
    (author, text, files, digest, revision, received_at) =
        (excluded.author, excluded.text, excluded.files, excluded.digest, excluded.revision, now()),
    is_addressed = inbox.is_addressed OR excluded.is_addressed, pasted = NULL, has_unread_files = false
WHERE NOT inbox.is_erased AND inbox.kind = excluded.kind AND inbox.kind <> 'upload'
  AND excluded.revision > inbox.revision AND excluded.digest IS DISTINCT FROM inbox.digest
RETURNING *;

-- name: mark_deleted^
INSERT INTO inbox (platform, channel, message, is_erased) VALUES (:platform, :channel, :message, true)
ON CONFLICT (platform, channel, message) DO UPDATE SET is_erased = true RETURNING *;

-- name: blank_message!
UPDATE inbox SET author = NULL, text = NULL, files = NULL, pasted = NULL, digest = NULL, received_at = now(),
    is_erased = is_erased OR :for_good WHERE id = :id;

-- name: jobs_ahead$
SELECT count(*) FROM procrastinate_jobs
WHERE queue_name = :queue AND (status = 'doing' OR status = 'todo' AND priority >= :priority);

-- name: put_outgoing^
-- xmax is 0 in a row that was inserted, and not in one that was updated.
INSERT INTO outbox (key, kind, platform, channel, thread, reply_to, recipient, inbox_id, ticket_id, ruling_id, notice,
                    buttons)
VALUES (:key, :kind, :platform, :channel, :thread, :reply_to, :recipient, :inbox_id, :ticket_id, :ruling_id, :notice,
        :buttons)
ON CONFLICT (key) DO UPDATE SET notice = excluded.notice, buttons = excluded.buttons, is_withdrawn = false
RETURNING id, xmax = 0 AS is_new;

-- name: withdraw!
UPDATE outbox SET is_withdrawn = true, notice = NULL WHERE id = ANY(:ids);

-- name: set_channel!
UPDATE outbox SET channel = :channel WHERE id = :id;

-- name: delete_outgoing!
DELETE FROM outbox WHERE id = :id AND is_withdrawn = :is_withdrawn;

-- name: outgoing_of_post^
SELECT outbox.* FROM posts JOIN outbox ON id = outbox_id
WHERE platform = :platform AND posts.channel = :channel AND message = :message;

-- name: posts_of
SELECT * FROM posts WHERE outbox_id = :outbox_id;

-- name: record_post!
INSERT INTO posts VALUES (:outbox_id, :part, :fingerprint, :channel, :message) ON CONFLICT (outbox_id, part)
DO UPDATE SET fingerprint = excluded.fingerprint, channel = excluded.channel, message = excluded.message;

-- name: delete_post!
DELETE FROM posts WHERE outbox_id = :outbox_id AND part = :part;

-- name: limit_waits!
-- The keepalives let Postgres notice within a minute that a lock's holder has lost power. The timeout is long enough
-- for the lock of a process that was killed a moment ago to be freed.
SELECT set_config('tcp_keepalives_idle', '20', false), set_config('tcp_keepalives_interval', '5', false),
       set_config('tcp_keepalives_count', '4', false), set_config('lock_timeout', '5s', false);

-- name: lock_token!
SELECT pg_advisory_lock(:key);
