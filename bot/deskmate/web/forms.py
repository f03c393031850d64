"""What forms share: showing a refusal, and detecting conflicting edits and forms that are sent twice."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import wraps
from typing import Any

from fastapi import Response

from deskmate.courses.credentials import spend_form
from deskmate.db.pool import Connection
from deskmate.errors import DeskmateError
from deskmate.services.edits import Conflict
from deskmate.web.pages import COOKIE, Visit

Handler = Callable[..., Awaitable[Response]]


def fields_under(visit: Visit, prefix: str) -> dict[str, str]:
    """The form's fields whose names start with the prefix, without it."""
    return {name.removeprefix(prefix): value for name, value in visit.login.form.items() if name.startswith(prefix)}


def seen_in(visit: Visit) -> dict[str, str]:
    """The values that the form showed when its page was opened, which it sends back as hidden fields."""
    return fields_under(visit, "was.")


def refusals_on(show_page: Callable[[Visit, str], Awaitable[Response]]) -> Callable[[Handler], Handler]:
    """A decorator that shows a refused form's page again with the reason, so that what was typed is not lost."""

    def decorate(handle: Handler) -> Handler:
        @wraps(handle)
        async def handle_or_show(visit: Visit, **path: Any) -> Response:
            try:
                return await handle(visit, **path)
            except DeskmateError as error:
                response = await show_page(replace(visit, refusal=error), str(error))
                response.status_code = 409 if isinstance(error, Conflict) else 400
                return response

        return handle_or_show

    return decorate


async def is_repeat(visit: Visit, connection: Connection) -> bool:
    """Whether this exact form was sent before, as a reload does. Each page gives its forms a random field."""
    request = visit.login.request
    form = json.dumps([request.url.path, visit.login.form], sort_keys=True)
    return not await spend_form(connection, request.cookies[COOKIE], form)
