-- name: schema_version^
SELECT coalesce(max(number), 0), now() FROM deskmate_migrations;

-- name: record_migration!
INSERT INTO deskmate_migrations VALUES (:number);

-- name: lock_schema!
SELECT pg_advisory_xact_lock(:key);

-- name: pgvector_version$
SELECT extversion FROM pg_extension WHERE extname = 'vector';

-- name: has_live_workers$
SELECT true FROM procrastinate_workers WHERE last_heartbeat > now() - interval '15 seconds';

-- name: holds_data$
SELECT EXISTS (SELECT FROM courses UNION ALL SELECT FROM questions UNION ALL SELECT FROM lessons);

-- name: tables_to_back_up
-- Restored jobs would send old answers again, and restored sessions would let in people who have been signed out.
SELECT relname, array_agg(attname::text ORDER BY attnum) FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r' AND attnum > 0 AND NOT attisdropped
  AND attgenerated = '' AND relname !~ '^(procrastinate_.*|deskmate_migrations|sessions)$' GROUP BY 1;

-- name: sequences
SELECT sequencename, last_value FROM pg_sequences
WHERE schemaname = current_schema() AND last_value IS NOT NULL AND sequencename !~ '^procrastinate_';

-- name: set_sequence!
SELECT setval(quote_ident(:name), :value);

-- name: foreign_keys
SELECT relname, conname, pg_get_constraintdef(pg_constraint.oid)
FROM pg_constraint JOIN pg_class ON pg_class.oid = conrelid
WHERE contype = 'f' AND connamespace = current_schema()::regnamespace;

-- name: drop_statements
-- They drop all that is in the schema except pgvector, which only a superuser could create again.
SELECT concat('DROP ', kind, ' IF EXISTS ', name, ' CASCADE') FROM (
    SELECT 1, 'TABLE', oid, oid::regclass::text, relnamespace FROM pg_class WHERE relkind = 'r'
    UNION ALL SELECT 2, 'ROUTINE', oid, oid::regprocedure::text, pronamespace FROM pg_proc
    UNION ALL SELECT 3, 'TYPE', oid, oid::regtype::text, typnamespace FROM pg_type WHERE typtype IN ('c', 'd', 'e')
) _ (turn, kind, id, name, namespace)
WHERE namespace = current_schema()::regnamespace AND id NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e')
ORDER BY turn;

-- name: clear_pending_work#
-- After a restore. What was pending at the time of the backup has been dealt with since, and must not be sent again.
DELETE FROM gateways;
DELETE FROM outbox WHERE NOT EXISTS (SELECT FROM posts WHERE outbox_id = outbox.id AND message IS NOT NULL);
UPDATE inbox SET text = NULL, files = NULL, pasted = NULL;
UPDATE answers SET total_s = quote_s WHERE total_s IS NULL;
UPDATE tickets SET raised_at = now() WHERE raised_at IS NOT NULL;
UPDATE plugin_jobs SET due = greatest(due, now() AT TIME ZONE 'UTC' - interval '12 hours');
UPDATE shelves SET index_kind = 'exact', index_metric = NULL, index_id = NULL, indexed_up_to = NULL,
                   indexed_passages = NULL, index_data = NULL;
