"""Serves /metrics for Prometheus."""

import hmac

from fastapi import APIRouter, HTTPException, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, generate_latest

from deskmate import machine
from deskmate.app import App
from deskmate.services.monitoring import gauges

router = APIRouter()


@router.get("/metrics")
async def metrics(request: Request) -> Response:
    app: App = request.app.state.app
    key, given = app.settings.metrics_key, request.headers.get("authorization", "")
    if not (key and hmac.compare_digest(given.encode(), f"Bearer {key.get_secret_value()}".encode())):
        raise HTTPException(401, "Set DESKMATE_METRICS_KEY, and send it as a bearer token.")
    registry = CollectorRegistry()
    Gauge("deskmate_free_bytes", "Free space on the disk that holds the home folder.", registry=registry).set(
        machine.free_bytes(app.settings.home)
    )
    for name, meaning, found in await gauges(app.pool):
        if rows := [row for row in found if row["value"] is not None]:
            labels = [column for column in rows[0] if column != "value"]
            gauge = Gauge(f"deskmate_{name}", meaning, labels, registry=registry)
            for row in rows:
                (gauge.labels(*map(row.get, labels)) if labels else gauge).set(float(row["value"]))
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)
