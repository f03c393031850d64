"""Signing in and out, the list of courses, and the health check."""

import asyncio
import secrets

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

from deskmate.courses.credentials import LINK_MINUTES, SESSION_DAYS, end_session, open_link
from deskmate.errors import DeskmateError
from deskmate.services import courses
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
    """Shows a button that signs in. Opening the link must not use it up, because chat apps preview links."""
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
    if not (token := await app.pool.run(open_link, link, request.cookies.get(_BROWSER_COOKIE, ""))):
        raise HTTPException(401, "That link is used or too old. Type `/deskmate console`, or run `deskmate login`.")
    response, is_secure = RedirectResponse("/", 303), app.settings.public_url.startswith("https:")
    response.set_cookie(COOKIE, token, max_age=SESSION_DAYS * 86400, httponly=True, samesite="lax", secure=is_secure)
    response.delete_cookie(_BROWSER_COOKIE, path="/sign-in")
    return response


@router.post("/sign-out")
async def sign_out(login: SignedIn) -> Response:
    await login.app.pool.run(end_session, login.request.cookies[COOKIE])
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(COOKIE)
    return response


@router.get("/")
async def start(login: SignedIn) -> Response:
    courses = list(login.session.courses)
    return RedirectResponse(f"/c/{courses[0]}/documents" if len(courses) == 1 else "/courses", 303)


@router.get("/courses")
async def list_courses(login: SignedIn) -> Response:
    return login.page("courses")


@router.post("/courses")
async def add_course(login: SignedIn) -> Response:
    if not login.session.has_all_courses:
        raise HTTPException(403, "Only the operator makes courses.")
    try:
        course_id = await courses.add_course(login.app, login.actor, login.form.get("name", ""))
    except DeskmateError as error:
        response = login.page("courses", fault=str(error))
        response.status_code = 400
        return response
    return RedirectResponse(f"/c/{course_id}/documents", 303)
