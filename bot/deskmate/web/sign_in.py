"""Signing in and out, the list of courses, and the health check."""

import asyncio
import secrets

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

from deskmate.courses.catalog import check_course_name, create_course
from deskmate.courses.credentials import LINK_MINUTES, SESSION_DAYS, end_session, open_link
from deskmate.courses.staff_log import log_action
from deskmate.web.pages import COOKIE, SignedIn, form_of, page

router = APIRouter()
_BROWSER_COOKIE = "deskmate_opening"


@router.get("/healthz")
async def health(request: Request) -> Response:
    try:
        async with asyncio.timeout(5), request.app.state.app.pool.connection():
            return PlainTextResponse("ok")
    except TimeoutError:
        return PlainTextResponse("no database", 503)


@router.get("/sign-in")
async def sign_in_page(request: Request, token: str = "") -> Response:
    """It takes a click to use the link, so that a chat's preview of it does not."""
    response = page("sign_in", token=token)
    if token:
        secret = secrets.token_urlsafe(32)
        is_secure = request.app.state.app.settings.public_url.startswith("https:")
        response.set_cookie(
            _BROWSER_COOKIE, secret, LINK_MINUTES * 60, path="/sign-in", httponly=True, secure=is_secure
        )
    return response


@router.post("/sign-in")
async def sign_in(request: Request) -> Response:
    if request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
        raise HTTPException(403, "Open the link itself to sign in.")
    app, link = request.app.state.app, (await form_of(request)).get("token", "")
    async with app.pool.connection() as connection:
        if not (token := await open_link(connection, link, request.cookies.get(_BROWSER_COOKIE, ""))):
            raise HTTPException(401, "That link is used or too old. Type /deskmate console, or run deskmate login.")
    response, is_secure = RedirectResponse("/", 303), app.settings.public_url.startswith("https:")
    response.set_cookie(COOKIE, token, max_age=SESSION_DAYS * 86400, httponly=True, samesite="lax", secure=is_secure)
    response.delete_cookie(_BROWSER_COOKIE, path="/sign-in")
    return response


@router.post("/sign-out")
async def sign_out(login: SignedIn) -> Response:
    async with login.app.pool.connection() as connection:
        await end_session(connection, login.request.cookies[COOKIE])
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(COOKIE)
    return response


@router.get("/")
async def start(login: SignedIn) -> Response:
    courses = list(login.session.courses)
    return RedirectResponse(f"/c/{courses[0]}/documents" if len(courses) == 1 else "/courses", 303)


@router.get("/courses")
async def courses(login: SignedIn) -> Response:
    return login.page("courses")


@router.post("/courses")
async def add_course(login: SignedIn) -> Response:
    if not login.session.has_all_courses:
        raise HTTPException(403, "Only the operator makes courses.")
    check_course_name(name := login.form.get("name", ""))
    async with login.app.pool.connection() as connection:
        course_id = await create_course(connection, name)
        await log_action(connection, course_id, login.session.person, "made the course")
    return RedirectResponse(f"/c/{course_id}/documents", 303)
