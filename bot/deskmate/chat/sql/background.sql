{% from "courses/sql/access.sql" import current_passage, readable_documents %}

-- name: heard_until$
SELECT heard_until FROM gateways WHERE platform = :platform;

-- name: set_heard_until!
INSERT INTO gateways VALUES (:platform, :at) ON CONFLICT (platform) DO UPDATE SET heard_until = :at;

-- name: note_connected!
INSERT INTO gateways (platform, connected_at) VALUES (:platform, now())
ON CONFLICT (platform) DO UPDATE SET connected_at = now();

-- name: watched_places
-- Groups by channel and thread the messages and answers since then, and all older messages that made documents.
-- Places with documents come first, and then the newest. Such a message is read with its channel if it is in no thread.
WITH watched AS (
    SELECT channel, CASE WHEN kind = 'question' OR reply_thread <> message THEN reply_thread END AS thread, message,
        kind, channel <> home_channel AS is_in_thread, received_at AS at
    FROM inbox WHERE platform = :platform AND author IS NOT NULL AND NOT is_erased
      AND (received_at > :since OR kind = 'announcement' OR cardinality(documents) > 0)
    UNION ALL
    SELECT posts.channel, thread, message, 'answer', false, created_at FROM outbox JOIN posts ON outbox_id = id
    WHERE platform = :platform AND kind = 'reply' AND notice IS NULL AND NOT is_withdrawn AND created_at > :since
      AND message IS NOT NULL AND has_known_reactions)
SELECT channel, thread, coalesce(bool_or(is_in_thread), false) AS is_in_thread,
    coalesce(array_agg(message ORDER BY at) FILTER (WHERE kind <> 'answer'), '{}') AS messages,
    coalesce(array_agg(message ORDER BY at) FILTER (WHERE kind = 'answer'), '{}') AS answers,
    bool_or(kind = 'announcement') AS has_announcements, min(at) AS began_at
FROM watched GROUP BY channel, thread ORDER BY bool_or(kind IN ('announcement', 'upload')) DESC, max(at) DESC;

-- name: has_posted_on$
SELECT true FROM outbox WHERE platform = :platform LIMIT 1;

-- name: used_channels$
-- The most recently used come first, and direct messages last.
SELECT ARRAY(SELECT coalesce(home_channel, channel) FROM inbox WHERE platform = :platform AND author IS NOT NULL
             GROUP BY 1 ORDER BY bool_and(home_channel IS NULL), max(id) DESC);

-- name: count_start$
-- Returns the number of the gateway's starts in the last hour, including this one.
INSERT INTO gateways (platform, starts) VALUES (:platform, ARRAY[now()]) ON CONFLICT (platform) DO UPDATE
SET starts = ARRAY(SELECT at FROM unnest(gateways.starts) at WHERE at > now() - interval '1 hour') || now()
RETURNING cardinality(starts);

-- name: insert_training_round$
INSERT INTO training_rounds (local_day) VALUES (:day) ON CONFLICT DO NOTHING RETURNING id;

-- name: changed_documents
-- Returns the documents that changed since the last call. A document's state includes xmin, the transaction that last
-- wrote its row, because it may be shown and hidden again between two calls. One that is locked waits for the next.
INSERT INTO mended_documents
SELECT id, present FROM documents LEFT JOIN mended_documents ON document_id = id,
    LATERAL (SELECT (documents.xmin, id IN (SELECT id FROM ({{ readable_documents("true") }}) _))::text) _ (present)
WHERE state IS DISTINCT FROM present FOR KEY SHARE OF documents SKIP LOCKED
ON CONFLICT (document_id) DO UPDATE SET state = excluded.state RETURNING document_id;

-- name: unreadable_passages$
SELECT ARRAY(SELECT passage_id FROM (
    SELECT passages.id FROM passages JOIN versions ON versions.id = version_id
    WHERE document_id = ANY(:documents)) quotable (passage_id) WHERE NOT EXISTS ({{ current_passage() }}));

{% for owner in "answer", "ruling" %}
-- name: {{ owner }}s_to_redact$
-- They quote one of the :passages, or a document that was removed since the last call.
WITH orphaned AS (UPDATE {{ owner }}_sources SET is_mended = true
                  WHERE passage_id IS NULL AND cited AND NOT is_mended RETURNING {{ owner }}_id)
SELECT ARRAY(TABLE orphaned
             UNION SELECT {{ owner }}_id FROM {{ owner }}_sources WHERE passage_id = ANY(:passages::bigint[]) AND cited);
{% endfor %}

-- name: outgoing_with
SELECT outbox.id FROM answers JOIN inbox USING (question_id) JOIN outbox ON inbox_id = inbox.id
WHERE answers.id = ANY(:answers) UNION SELECT id FROM outbox WHERE ruling_id = ANY(:rulings) ORDER BY 1 DESC;
