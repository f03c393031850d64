"""Fetches from the one site that staff have named."""

import io
import posixpath
from collections.abc import Callable, Iterator
from contextlib import suppress
from urllib.parse import quote, unquote, urljoin, urlsplit

import lxml.etree
import lxml.html
import requests

from deskmate.plugin import DeskmateError, File
from deskmate_sync.network import (
    FAILURES,
    MAX_EXPORT_BYTES,
    MAX_FILE_BYTES,
    MAX_FILES,
    MAX_REDIRECTS,
    GuardedAdapter,
    Route,
    TooLarge,
)
from deskmate_sync.settings import SyncSettings

Readable = Callable[[str], bool]
_PICTURES_AND_STYLES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".css", ".js")


class Site:
    def __init__(self, address: str, settings: SyncSettings) -> None:
        route, parts = Route(address, settings), urlsplit(address)
        self.route, self._settings = route, settings
        host = f"[{route.host}]" if ":" in route.host else route.host
        port = f":{route.port}" * (route.port != {"http": 80, "https": 443}[route.scheme])
        self._origin = f"{route.scheme}://{host}{port}"
        self._first, self._query = _plain(parts.path), f"?{parts.query}" * bool(parts.query)
        self.start = self._origin + quote(self._first)
        last = posixpath.basename(self._first)
        self._root = self._first.removesuffix(last) if "." in last or not last else f"{self._first}/"

    def download(self) -> io.BytesIO:
        with self._session(MAX_EXPORT_BYTES) as session:
            found = self._get(session, self._first, self._query)
        if not found:
            raise DeskmateError("There is nothing at that address, or it leads to another site. Give its final one.")
        return io.BytesIO(found[2])

    def crawl(self, is_readable: Readable) -> Iterator[File]:
        """The pages and files that are linked below the address's folder."""
        with self._session(MAX_FILE_BYTES) as session:
            yield from self._crawl(session, is_readable)

    def _crawl(self, session: requests.Session, is_readable: Readable) -> Iterator[File]:
        waiting, seen, named = [self._first], {self._first}, set()
        while waiting:
            if not (found := self._get(session, waiting.pop(0))):
                continue
            path, is_page, data = found
            name = path.removeprefix(self._root) if path.startswith(self._root) else ""
            name += (
                "index.html"
                if not name or name.endswith("/")
                else ".html" * (is_page and not name.endswith((".html", ".htm")))
            )
            if name.lower() not in named and is_readable(name):
                named.add(name.lower())
                yield File(name, data)
            links = (
                {own for link in _links(data) if (own := self._own(path, link)) and _is_wanted(own, is_readable)}
                if is_page
                else set()
            )
            waiting += sorted(links - seen)
            if len(seen := seen | links) > MAX_FILES:
                raise DeskmateError(f"The site has more than {MAX_FILES:,} pages. Name a part of it.")

    def _own(self, page: str, link: str) -> str | None:
        """The path that a link leads to, or None if it leaves the site or the starting folder."""
        with suppress(ValueError):
            parts = urlsplit(urljoin(self._origin + quote(page), link.strip()))
            place = parts.scheme, parts.hostname, parts.port or {"http": 80}.get(parts.scheme, 443)
            own = self.route.scheme, self.route.host, self.route.port
            if place == own and f"{_plain(parts.path)}/".startswith(self._root):
                return _plain(parts.path)
        return None

    def _session(self, most_bytes: int) -> requests.Session:
        return GuardedAdapter(self._settings, most_bytes).mounted_on(requests.Session())

    def _get(self, session: requests.Session, path: str, query: str = "") -> tuple[str, bool, bytes] | None:
        """The final path, whether it is HTML, and the bytes. None if it is gone, forbidden or on another site."""
        for _ in range(MAX_REDIRECTS):
            try:
                response = session.get(self._origin + quote(path) + query, allow_redirects=False)
            except TooLarge as error:
                raise DeskmateError(f"I cannot fetch {path}, as {error}. Name a part of the site without it.") from None
            except (*FAILURES, ValueError) as error:
                raise DeskmateError(f"The site failed at {path} ({type(error).__name__}). Try again later.") from error
            status, headers = response.status_code, response.headers
            if status == 200:
                return path, "html" in headers.get("Content-Type", ""), response.content
            if status >= 500 or status in (407, 408, 429):
                raise DeskmateError(f"The site answered {status} for {path}. Try again later.")
            if not (300 <= status < 400 and (target := self._own(path, headers.get("Location", "")))):
                return None
            path = target
        return None


def _plain(path: str) -> str:
    plain = "/" + posixpath.normpath(f"/{unquote(path)}".replace("\\", "/")).lstrip("/")
    return plain + "/" * (path.endswith("/") and plain != "/")


def _links(page: bytes) -> list[str]:
    with suppress(lxml.etree.ParserError):
        return [str(link) for link in lxml.html.fromstring(page).xpath("//a/@href")]
    return []


def _is_wanted(path: str, is_readable: Readable) -> bool:
    suffix = posixpath.splitext(path)[1].lower()
    return not suffix[1:].isalpha() or (is_readable(path) and suffix not in _PICTURES_AND_STYLES)
