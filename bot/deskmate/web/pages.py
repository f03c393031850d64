"""What every page starts from: the signed-in person (Login), their course (Visit), and the templates."""

import hashlib
import hmac
import re
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import parse_qsl, quote, unquote

import jinja2
from fastapi import Depends, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse
from markupsafe import Markup, escape

from deskmate.app import App
from deskmate.courses.credentials import Session, session_of
from deskmate.courses.rules import Rules, rules_of
from deskmate.errors import DeskmateError, FieldError
from deskmate.services.actor import Actor
from deskmate.text import printable
from deskmate.web import static_files
from deskmate.web.navigation import MenuEntry, menu_of

COOKIE = "deskmate"
MAX_FORM_BYTES = 2**20
SERVER_FAULT = "Something went wrong on the server. Try again."
_FLASH_COOKIE = "deskmate_told"
_templates = jinja2.Environment(
    loader=jinja2.ChoiceLoader([jinja2.PackageLoader("deskmate.web"), jinja2.PackageLoader("deskmate.learning", ".")]),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)


def _with_code(text: object) -> Markup:
    """Our messages put commands in backticks for the terminal and chat. A page shows those as code."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(text))))


_templates.filters["with_code"] = _with_code
_templates.globals["static"] = static_files.ADDRESS


def page(name: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(f"{name}.html").render(values), status)


async def body_of(request: Request, most_bytes: int) -> bytes:
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > most_bytes:
            raise HTTPException(413, f"That is more than {most_bytes >> 20} MB. Send less.")
    return bytes(body)


async def form_of(request: Request) -> dict[str, str]:
    text = (await body_of(request, MAX_FORM_BYTES)).decode(errors="replace")
    return {name: printable(value).strip() for name, value in parse_qsl(text, keep_blank_values=True)}


def unsaved_sentences(request: Request) -> list[str]:
    """What was written in a form that cannot be shown again, as after a sign-in has ended, for staff to copy."""
    if request.headers.get("sec-fetch-site") != "same-origin":
        return []  # Another site must not put its words on our page.
    form: dict[str, str] = getattr(request.state, "form", {})
    # A plugin's setting may be a secret, and was.NAME holds what the field NAME showed.
    own = {name: text for name, text in form.items() if not name.startswith(("was.", "setting."))}
    return [text for name, text in own.items() if " " in text and text != form.get(f"was.{name}")]


@dataclass(frozen=True)
class Login:
    """A request from a signed-in person, whose form has passed the CSRF check."""

    request: Request
    app: App
    session: Session
    csrf: str
    form: dict[str, str]

    @property
    def actor(self) -> Actor:
        return Actor(self.session.person, self.session.is_operator)

    def page(self, name: str, /, **values: Any) -> HTMLResponse:
        flash = unquote(self.request.cookies.get(_FLASH_COOKIE, ""))
        response = page(name, login=self, session=self.session, flash=flash, **values)
        if flash:
            response.delete_cookie(_FLASH_COOKIE)
        return response


async def _login(request: Request) -> Login:
    app: App = request.app.state.app
    has_form = request.method != "GET" and not ("x-csrf" in request.headers and request.method == "PUT")
    form = request.state.form = await form_of(request) if has_form else {}
    session = await app.pool.run(session_of, token := request.cookies.get(COOKIE, ""))
    if not session:
        raise HTTPException(401, "Type `/deskmate console` in chat, or run `deskmate login` on the server, for a link.")
    csrf, sent = (
        hashlib.sha256(f"csrf {token}".encode()).hexdigest(),
        request.headers.get("x-csrf", form.get("csrf", "")),
    )
    if request.method != "GET" and not hmac.compare_digest(sent.encode(), csrf.encode()):
        raise HTTPException(403, "That form is from another sign-in or another site. Load the page again.")
    return Login(request, app, session, csrf, form)


SignedIn = Annotated[Login, Depends(_login)]


@dataclass(frozen=True)
class Visit:
    """A request for a page of one course, from somebody on its staff."""

    login: Login
    course_id: int
    rules: Rules
    menu: list[MenuEntry]
    refusal: DeskmateError | None = None
    """Why the form that was sent is refused, if the page is being shown again for that."""

    @property
    def app(self) -> App:
        return self.login.app

    @property
    def actor(self) -> Actor:
        return self.login.actor

    @property
    def is_instructor(self) -> bool:
        return self.course_id in self.login.session.instructs

    def field(self, name: str) -> str:
        return self.login.form.get(name, "")

    def error_on(self, field: str) -> str:
        """What is wrong with the field, if the form was refused because of it."""
        return str(self.refusal) if isinstance(self.refusal, FieldError) and self.refusal.field == field else ""

    def page(self, name: str, /, **values: Any) -> HTMLResponse:
        return self.login.page(name, base=f"/c/{self.course_id}", rules=self.rules, visit=self, **values)

    def back_to(self, path: str, flash: str) -> RedirectResponse:
        """Redirects to a page of the course, which shows the `flash` message once."""
        response = RedirectResponse(f"/c/{self.course_id}/{path}", 303)
        response.set_cookie(_FLASH_COOKIE, quote(flash[:300]), max_age=30, httponly=True, samesite="strict")
        return response


async def _visit(login: SignedIn, course_id: int) -> Visit:
    if course_id not in login.session.courses:
        raise missing()
    is_whole_page = "hx-request" not in login.request.headers and login.request.method != "PUT"
    menu = await menu_of(login.app, login.actor, course_id) if is_whole_page else []
    return Visit(login, course_id, await login.app.pool.run(rules_of, course_id), menu)


AtCourse = Annotated[Visit, Depends(_visit)]


def missing() -> HTTPException:
    """Another course's page gets the same 404 as one that does not exist, so that nothing is revealed about it."""
    return HTTPException(404, "There is no such page, or it is not yours to see.")
