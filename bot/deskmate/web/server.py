"""Builds the web application from its pages, and serves it."""

import asyncio
import logging
import socket
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.routing import Route

from deskmate.app import App
from deskmate.db.pool import DatabaseUnavailable
from deskmate.errors import DeskmateError
from deskmate.services.api_access import RateLimits
from deskmate.settings import Settings
from deskmate.web import (
    api,
    conflicts,
    documents,
    gaps,
    insights,
    metrics,
    models,
    plugin_pages,
    review,
    settings,
    sign_in,
    static_files,
    teaching,
    try_it,
)
from deskmate.web.pages import SERVER_FAULT, page, unsaved_sentences

log = logging.getLogger(__name__)

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_PARTS = (
    sign_in,
    documents,
    try_it,
    review,
    teaching,
    conflicts,
    gaps,
    plugin_pages,
    insights,
    models,
    settings,
    api,
    metrics,
)
ROUTERS = [part.router for part in _PARTS]


def web_app(app: App) -> FastAPI:
    site = FastAPI(openapi_url=None, redirect_slashes=False)
    site.state.app, site.state.limits = app, RateLimits()
    site.state.counted_needs = {}
    for router in ROUTERS:
        site.include_router(router)
    for path in api.MCP_PATHS:
        site.router.routes.append(Route(path, api.McpEndpoint()))
    site.mount(static_files.ADDRESS, StaticFiles(directory=static_files.FOLDER))
    for kind in (HTTPException, RequestValidationError, DeskmateError):
        site.add_exception_handler(kind, _error_response)
    site.middleware("http")(_add_headers_and_catch_errors)
    return site


async def _add_headers_and_catch_errors(request: Request, handle: Callable[[Request], Awaitable[Response]]) -> Response:
    try:
        response = await handle(request)
    except Exception as error:
        # Only the error's type is logged, because its text may quote what a student wrote.
        log.warning("A request to the console failed: %s", type(error).__name__)
        log.debug("Its traceback", exc_info=True)
        status = 503 if isinstance(error, DatabaseUnavailable) else 500
        response = _error_response(request, HTTPException(status, SERVER_FAULT))
    response.headers.update(HEADERS)
    if request.url.path.startswith(static_files.ADDRESS) and response.status_code < 400:
        response.headers["Cache-Control"] = static_files.KEPT
    return response


def _error_response(request: Request, error: Exception) -> Response:
    status, message = (400, str(error)) if isinstance(error, DeskmateError) else (404, "There is no such page.")
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    if request.url.path.startswith("/v1/") or request.url.path in api.MCP_PATHS:
        return api.error_response(message, api.STATUSES.get(type(error), status))
    if "x-csrf" in request.headers:
        return PlainTextResponse(message, status)
    return page("refused", status, message=message, needs_login=status == 401, unsaved=unsaved_sentences(request))


def listening_socket(settings: Settings) -> socket.socket | None:
    """Returns None if the default port is taken and a chat is connected, so that a second bot still runs."""
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        return socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        fault = f"The console cannot listen on {settings.host}:{settings.port}: {error.strerror}. Set DESKMATE_PORT."
        if settings.model_fields_set & {"host", "port"} or not (settings.slack_bot_token or settings.discord_token):
            raise DeskmateError(fault) from error
        log.warning("%s", fault)
        return None


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # The command handles signals for the whole bot, so uvicorn must not take them.


async def serve_console(app: App, listener: socket.socket) -> None:
    """Serves until it is cancelled. There is no access log, because a URL may hold a sign-in token."""
    config = uvicorn.Config(
        web_app(app), log_config=None, access_log=False, lifespan="off", ws="none", server_header=False
    )
    config.timeout_graceful_shutdown = 5
    server = _Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        await asyncio.shield(serving)
    finally:
        server.should_exit = True
        await serving
