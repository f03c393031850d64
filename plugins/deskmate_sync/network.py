"""Every request of the plugin passes here, which keeps it from private addresses and limits its size and time."""

import ipaddress
import socket
import ssl
import time
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.utils import get_environ_proxies, select_proxy

from deskmate.plugin import DeskmateError
from deskmate_sync.settings import SyncSettings

MAX_FILES, MAX_FILE_BYTES, MAX_EXPORT_BYTES = 2000, 100 * 2**20, 500 * 2**20
MAX_REDIRECTS = 5
FAILURES = (OSError, urllib3.exceptions.HTTPError)
"""What a failed request raises. The messages hold the whole address, so only the type may be shown."""
_SILENCE_SECONDS, _FILE_SECONDS = 30, 300
_ALLOW = "The operator can add it to allowed_hosts under [plugins.sync]."


class TooLarge(DeskmateError):
    def __init__(self, most_bytes: int) -> None:
        super().__init__(f"it is larger than {most_bytes >> 20} MB")


class Route:
    """How an address is reached: through `proxy`, or else directly at `ip` if that had to be checked.

    A direct connection goes to the address that was checked, whatever the name resolves to later. A proxy resolves
    the name again, so there only https is allowed: a private server has no certificate for a public name.
    """

    def __init__(self, address: str, settings: SyncSettings) -> None:
        try:
            parts = urlsplit(address)
            self.scheme, self.host = parts.scheme, (parts.hostname or "").encode("idna").decode()
            self.port = parts.port or {"http": 80, "https": 443}[parts.scheme]
        except (ValueError, KeyError):
            raise DeskmateError("No such site is known. Check the address.") from None
        if parts.username or parts.password:
            raise DeskmateError("An address with a password would be shown to all staff. Give a public one.")
        self.proxy = select_proxy(address, get_environ_proxies(address))
        self.ip = None if settings.trusts(self.host) else self._checked_ip()

    def _checked_ip(self) -> str | None:
        try:
            found = [str(entry[4][0]) for entry in socket.getaddrinfo(self.host, self.port, type=socket.SOCK_STREAM)]
        except OSError:
            advice = f" If it is right, only the proxy can look up {self.host}. {_ALLOW}" * bool(self.proxy)
            raise DeskmateError(f"No such site is known. Check the address.{advice}") from None
        if not all(map(is_public, found)):
            raise DeskmateError(f"{self.host} is a private address. {_ALLOW}")
        if self.proxy and self.scheme != "https":
            raise DeskmateError(f"Through the server's proxy I can reach {self.host} safely only by https://. {_ALLOW}")
        return None if self.proxy else min(found, key=lambda ip: ":" in ip)


class GuardedAdapter(HTTPAdapter):
    """Sends each request by its Route, so the target of a redirect is checked too, and reads the whole reply."""

    def __init__(self, settings: SyncSettings, most_bytes: int = MAX_FILE_BYTES) -> None:
        super().__init__()
        self._settings, self._most_bytes = settings, most_bytes
        self._tls = ssl.create_default_context()  # It has the system's authorities, which may include a campus's own.

    def mounted_on(self, session: requests.Session) -> requests.Session:
        session.trust_env = False  # Otherwise requests would send the passwords in the server's .netrc.
        session.max_redirects, session.headers["User-Agent"] = MAX_REDIRECTS, "deskmate"
        session.mount("http://", self)
        session.mount("https://", self)
        return session

    def send(self, request: requests.PreparedRequest, *_: Any, **__: Any) -> requests.Response:
        route = self._route = Route(request.url or "", self._settings)
        request.headers["Host"] = urlsplit(request.url or "").netloc
        proxies = {route.scheme: route.proxy} if route.proxy else {}
        response = super().send(request, stream=True, timeout=_SILENCE_SECONDS, proxies=proxies)
        with response:
            response._content = self._body(response.raw)
        return response

    def build_connection_pool_key_attributes(self, *arguments: Any, **named: Any) -> tuple[Any, Any]:
        place, options = super().build_connection_pool_key_attributes(*arguments, **named)
        host = self._route.host
        return place | {"host": self._route.ip or host}, options | {"server_hostname": host, "ssl_context": self._tls}

    def _body(self, reply: urllib3.HTTPResponse) -> bytes:
        body, deadline = bytearray(), time.monotonic() + _FILE_SECONDS
        while piece := reply.read1(2**20, decode_content=True):
            body += piece
            if len(body) > self._most_bytes:
                raise TooLarge(self._most_bytes)
            if time.monotonic() > deadline:
                raise TimeoutError
        return bytes(body)


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(ip, ipaddress.IPv6Address):
        is_translated = ip in ipaddress.ip_network("64:ff9b::/96")
        ip = ip.ipv4_mapped or ip.sixtofour or (ipaddress.IPv4Address(ip.packed[-4:]) if is_translated else ip)
    return ip.is_global and not ip.is_multicast
