"""Calls Canvas's API for one course with an instructor's token."""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

import requests
from canvasapi import exceptions
from canvasapi.paginated_list import PaginatedList
from canvasapi.requester import Requester

from deskmate.plugin import DeskmateError
from deskmate_sync.network import FAILURES, GuardedAdapter
from deskmate_sync.settings import SyncSettings

logging.getLogger("canvasapi").setLevel(logging.WARNING)  # Below that it logs whole replies, with their download links.

THROTTLE_WAITS = (1, 2, 4, 8, 16, 32)
"""The seconds to wait before each new try, unless Canvas names a time."""
_LONGEST_WAIT_SECONDS, _FETCH_SECONDS = 120, 1800
_MAX_LISTED = 20_000
_THIS_MACHINE = ("localhost", "127.0.0.1")


def course_address(typed: str) -> str:
    """The address of a Canvas course, from that of any of its pages."""
    typed = typed.strip() if "://" in typed else f"https://{typed.strip()}"
    if not (
        found := re.match(r"(?i)(https?)://([a-z0-9-]+(?:\.[a-z0-9-]+)*)(:\d{1,5})?/courses/(\d+)(?:[/?#]|$)", typed)
    ):
        raise DeskmateError("Give the address of the course in Canvas, as in https://canvas.example.edu/courses/1234.")
    scheme, host, port, number = (part.lower() for part in found.groups(""))
    if scheme != "https" and host not in _THIS_MACHINE:
        raise DeskmateError("The token would travel unencrypted. Give an address that starts with https://.")
    return f"{scheme}://{host}{port * (port != ':443')}/courses/{number}"


class _CanvasAdapter(GuardedAdapter):
    """Adds the token to requests for Canvas's own host and to no others, and waits when Canvas throttles.

    canvasapi is not given the token, because it would log a part of it, and send it wherever a file's link points.
    """

    def __init__(self, origin: str, token: str, settings: SyncSettings) -> None:
        super().__init__(settings)
        self._origin, self._token, self._deadline = origin, token, time.monotonic() + _FETCH_SECONDS

    def send(self, request: requests.PreparedRequest, *_: Any, **__: Any) -> requests.Response:
        if time.monotonic() > self._deadline:
            raise TimeoutError
        request.headers.pop("Authorization", None)
        if (request.url or "").startswith(f"{self._origin}/"):
            request.headers["Authorization"] = f"Bearer {self._token}"
        for wait in (*THROTTLE_WAITS, None):
            response = super().send(request)
            status, asked = response.status_code, response.headers.get("Retry-After", "")
            if not (status == 429 or (status == 403 and b"Rate Limit Exceeded" in response.content)):
                return response
            if wait is not None:
                time.sleep(min(int(asked), _LONGEST_WAIT_SECONDS) if asked.isdecimal() else wait)
        raise DeskmateError("Canvas keeps saying that it gets too many requests. Try again later.")


class CanvasClient:
    """Paths are relative to the course. Every failure is a DeskmateError that quotes nothing of Canvas's reply."""

    def __init__(self, address: str, token: str, settings: SyncSettings) -> None:
        if not re.fullmatch(r"[!-~]{1,4000}", token):
            raise DeskmateError("Paste the whole access token, and nothing else.")
        path = urlsplit(address).path
        self._course, origin = path.lstrip("/"), address.removesuffix(path)
        self._requester = Requester(origin, "")
        self._session = _CanvasAdapter(origin, token, settings).mounted_on(self._requester._session)

    def one(self, path: str = "", *, may_lack: bool = False, **query: Any) -> dict[str, Any]:
        """With `may_lack`, the result is empty if this Canvas is too old to have the endpoint."""
        with _explained(path, may_lack):
            endpoint = f"{self._course}/{path}".rstrip("/")
            return {**self._requester.request("GET", endpoint, _kwargs=_pairs(query)).json()}
        return {}

    def listed(self, path: str, *, may_lack: bool = False, **query: Any) -> list[dict[str, Any]]:
        """All pages of a list, as plain fields. canvasapi's own classes would try to parse each field as a date."""
        with _explained(path, may_lack):
            endpoint = f"{self._course}/{path}"
            pages = PaginatedList(lambda _, fields: fields, self._requester, "GET", endpoint, _kwargs=_pairs(query))
            if len(found := list(islice(pages, _MAX_LISTED + 1))) > _MAX_LISTED:
                raise DeskmateError(f"The course has more than {_MAX_LISTED:,} {path}. Add an export of a part of it.")
            return found
        return []

    def download(self, url: str) -> bytes:
        with _explained("file", may_lack=False):
            response = self._session.get(url)
        if response.status_code != 200:
            raise DeskmateError(f"Canvas answered {response.status_code} for the file. Try again later.")
        return response.content


def _pairs(query: dict[str, Any]) -> list[tuple[str, Any]]:
    return [(f"{name}[]" if isinstance(value, list) else name, value) for name, value in query.items()]


@contextmanager
def _explained(path: str, may_lack: bool) -> Iterator[None]:
    what = f"the course's {path.partition('/')[0].replace('_', ' ')}" if path else "the course"
    try:
        yield
    except exceptions.InvalidAccessToken:
        raise DeskmateError(
            "Canvas does not accept the token, which may have expired. Give a new one on the console's Sources page."
        ) from None
    except (exceptions.Unauthorized, exceptions.Forbidden):
        raise DeskmateError(f"The token may not read {what}. Use the token of one of its instructors.") from None
    except exceptions.ResourceDoesNotExist:
        if not may_lack:
            raise DeskmateError(f"Canvas does not find {what}. Check the address.") from None
    except (AttributeError, TypeError, requests.JSONDecodeError):
        # canvasapi raises AttributeError if a list goes on at another host.
        raise DeskmateError(
            f"The reply for {what} is not what Canvas gives. Use the address that your browser shows in the course."
        ) from None
    except exceptions.CanvasException:
        raise DeskmateError(f"Canvas answered with an error for {what}. Try again later.") from None
    except (*FAILURES, ValueError) as error:
        raise DeskmateError(f"Canvas could not be reached for {what} ({type(error).__name__}). Try later.") from None
