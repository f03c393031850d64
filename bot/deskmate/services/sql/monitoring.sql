{% set recent %}answers JOIN questions ON questions.id = question_id WHERE asked_at > now() - interval '5 minutes'{% endset %}

-- name: recent_answers
SELECT outcome, count(*) AS value FROM {{ recent }} GROUP BY 1;

-- name: recent_seconds
SELECT until, share::text AS quantile, percentile_cont(share) WITHIN GROUP (ORDER BY seconds) AS value
FROM (SELECT quote_s, total_s FROM {{ recent }}) recent, (VALUES (0.5::float), (0.95)) shares (share),
    LATERAL (VALUES ('quote', quote_s), ('answer', total_s)) _ (until, seconds) GROUP BY until, share;

-- name: job_counts
SELECT queue_name AS queue, status::text, count(*) AS value FROM procrastinate_jobs GROUP BY 1, 2;

-- name: worker_count
SELECT count(*) AS value FROM procrastinate_workers WHERE last_heartbeat > now() - interval '15 seconds';

-- name: gateway_silence
SELECT platform, extract(epoch FROM now() - connected_at) AS value FROM gateways;

-- name: open_ticket_count
SELECT count(*) AS value FROM tickets WHERE raised_at IS NOT NULL;

-- name: database_bytes
SELECT pg_database_size(current_database()) AS value;

-- name: database_status^
SELECT current_setting('server_version') AS postgres, extversion AS pgvector,
    pg_size_pretty(pg_database_size(current_database())) AS size,
    (SELECT count(*) FROM procrastinate_jobs WHERE status = 'failed') AS failed
FROM pg_extension WHERE extname = 'vector';
