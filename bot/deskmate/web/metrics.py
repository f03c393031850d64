"""Prometheus's metrics. They are read from the database, so one address covers every worker."""

import hmac

from fastapi import APIRouter, HTTPException, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, generate_latest

from deskmate import machine
from deskmate.app import App
from deskmate.db.pool import fetch_all

router = APIRouter()
_RECENT = "FROM answers JOIN questions ON questions.id = question_id WHERE asked_at > now() - interval '5 minutes'"
_GAUGES = {
    "recent_answers": ("Of the last five minutes.", f"SELECT outcome, count(*) AS value {_RECENT} GROUP BY 1"),
    "recent_seconds": (
        "Until the quote and until the whole answer, in the last five minutes.",
        f"""SELECT until, share::text AS quantile, percentile_cont(share) WITHIN GROUP (ORDER BY seconds) AS value
            FROM (SELECT quote_s, total_s {_RECENT}) recent, (VALUES (0.5::float), (0.95)) shares (share),
                LATERAL (VALUES ('quote', quote_s), ('answer', total_s)) _ (until, seconds) GROUP BY until, share""",
    ),
    "jobs": (
        "Those that wait (todo), run (doing) or were given up (failed).",
        "SELECT queue_name AS queue, status::text, count(*) AS value FROM procrastinate_jobs GROUP BY 1, 2",
    ),
    "workers": (
        "Each process has one for each of its lanes.",
        "SELECT count(*) AS value FROM procrastinate_workers WHERE last_heartbeat > now() - interval '15 seconds'",
    ),
    "gateway_silence_seconds": (
        "Since it was last known to be connected.",
        "SELECT platform, extract(epoch FROM now() - heard_until) AS value FROM gateways",
    ),
    "open_tickets": ("In all courses.", "SELECT count(*) AS value FROM tickets WHERE raised_at IS NOT NULL"),
    "database_bytes": ("Its size.", "SELECT pg_database_size(current_database()) AS value"),
}


@router.get("/metrics")
async def metrics(request: Request) -> Response:
    app: App = request.app.state.app
    key, given = app.settings.metrics_key, request.headers.get("authorization", "")
    if not (key and hmac.compare_digest(given.encode(), f"Bearer {key.get_secret_value()}".encode())):
        raise HTTPException(401, "Set DESKMATE_METRICS_KEY, and send it as a bearer token.")
    registry = CollectorRegistry()
    Gauge("deskmate_free_bytes", "On the home's disk.", registry=registry).set(machine.free_bytes(app.settings.home))
    async with app.pool.connection() as connection:
        for name, (meaning, query) in _GAUGES.items():
            if rows := [row for row in await fetch_all(connection, query) if row["value"] is not None]:
                labels = [column for column in rows[0] if column != "value"]
                gauge = Gauge(f"deskmate_{name}", meaning, labels, registry=registry)
                for row in rows:
                    (gauge.labels(*map(row.get, labels)) if labels else gauge).set(float(row["value"]))
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)
