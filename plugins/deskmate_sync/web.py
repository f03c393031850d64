"""Fetches from the one site that staff have named, and from no private address unless the operator allows those."""

import http.client
import io
import ipaddress
import posixpath
import socket
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from urllib.parse import quote, unquote, urljoin, urlsplit

import lxml.etree
import lxml.html

from deskmate.plugin import DeskmateError, File

Readable = Callable[[str], bool]
MAX_FILES, MAX_FILE_BYTES, MAX_EXPORT_BYTES = 2000, 100 * 2**20, 500 * 2**20
_SILENCE_SECONDS, _FILE_SECONDS = 30, 300
_REDIRECTS = 5
_PICTURES_AND_STYLES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".css", ".js")


class Site:
    def __init__(self, address: str, allows_private: bool) -> None:
        try:
            parts = urlsplit(address)
            self.scheme, self.host = parts.scheme, (parts.hostname or "").encode("idna").decode()
            self.port = parts.port or {"http": 80, "https": 443}[parts.scheme]
            found = [str(entry[4][0]) for entry in socket.getaddrinfo(self.host, self.port, type=socket.SOCK_STREAM)]
        except (ValueError, KeyError, OSError):
            raise DeskmateError("No such site is known. Check the address.") from None
        if parts.username or parts.password:
            raise DeskmateError("An address with a password would be shown to all staff. Give a public one.")
        if not (allows_private or all(map(is_public, found))):
            raise DeskmateError("That is a private address. The operator can set allow_private under [plugins.sync].")
        # Every connection goes to the address that was checked, whatever the name resolves to later.
        self.ip = min(found, key=lambda ip: ":" in ip)
        self._origin = f"{self.scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"
        self._first, self._query = _plain(parts.path), f"?{parts.query}" * bool(parts.query)
        self.start = self._origin + quote(self._first)
        last = posixpath.basename(self._first)
        self._root = self._first.removesuffix(last) if "." in last or not last else f"{self._first}/"

    def download(self) -> io.BytesIO:
        if not (found := self._get(self._first, MAX_EXPORT_BYTES, self._query)):
            raise DeskmateError("There is nothing at that address, or it leads to another site. Give its final one.")
        return io.BytesIO(found[2])

    def crawl(self, is_readable: Readable) -> Iterator[File]:
        """The pages and files that are linked below the address's folder."""
        waiting, seen, named = [self._first], {self._first}, set()
        while waiting:
            if not (found := self._get(waiting.pop(0), MAX_FILE_BYTES)):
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
            if place == (self.scheme, self.host, self.port) and f"{_plain(parts.path)}/".startswith(self._root):
                return _plain(parts.path)
        return None

    def _get(self, path: str, most_bytes: int, query: str = "") -> tuple[str, bool, bytes] | None:
        """The final path, whether it is HTML, and the bytes. None if it is gone, forbidden or on another site."""
        for _ in range(_REDIRECTS):
            try:
                with closing(self._connected()) as connection:
                    connection.request("GET", quote(path) + query, headers={"User-Agent": "deskmate"})
                    if (response := connection.getresponse()).status == 200:
                        return path, "html" in response.getheader("Content-Type", ""), _body(response, most_bytes, path)
            except (OSError, http.client.HTTPException) as error:
                raise DeskmateError(f"The site failed at {path} ({type(error).__name__}). Try again later.") from error
            if response.status >= 500 or response.status in (408, 429):
                raise DeskmateError(f"The site answered {response.status} for {path}. Try again later.")
            if not (300 <= response.status < 400 and (target := self._own(path, response.getheader("Location", "")))):
                return None
            path = target
        return None

    def _connected(self) -> http.client.HTTPConnection:
        connection = http.client.HTTPConnection(self.host, self.port)
        connection.default_port = {"http": 80, "https": 443}[self.scheme]
        connection.sock = socket.create_connection((self.ip, self.port), _SILENCE_SECONDS)
        if self.scheme == "https":
            connection.sock = ssl.create_default_context().wrap_socket(connection.sock, server_hostname=self.host)
        return connection


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(ip, ipaddress.IPv6Address):
        is_translated = ip in ipaddress.ip_network("64:ff9b::/96")
        ip = ip.ipv4_mapped or ip.sixtofour or (ipaddress.IPv4Address(ip.packed[-4:]) if is_translated else ip)
    return ip.is_global and not ip.is_multicast


def _body(response: http.client.HTTPResponse, most_bytes: int, path: str) -> bytes:
    body, deadline = bytearray(), time.monotonic() + _FILE_SECONDS
    while piece := response.read1(2**20):
        body += piece
        if len(body) > most_bytes or time.monotonic() > deadline:
            raise DeskmateError(
                f"{path} is over {most_bytes >> 20} MB, or too slow. Name a part of the site without it."
            )
    if response.length:
        raise http.client.IncompleteRead(b"")
    return bytes(body)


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
