"""Sends requests to Slack and Discord through the proxy that HTTPS_PROXY or HTTP_PROXY names, unless NO_PROXY says no.

Their libraries cannot do that themselves. discord.py reads none of these variables, and slack_sdk ignores NO_PROXY.
Both take one proxy for all hosts, so the choice is made for each request in the connector that they are given.
"""

from base64 import b64encode
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from deskmate.errors import DeskmateError

NETWORK_ADVICE = "Check the network, and HTTPS_PROXY if you are behind a proxy. Then try again."


class ProxyConnector(aiohttp.TCPConnector):
    def __init__(self, *, force_close: bool = False) -> None:
        named = getproxies()
        self._proxies = {scheme: _parsed(scheme, named[scheme]) for scheme in ("http", "https") if scheme in named}
        super().__init__(limit=0, force_close=force_close)

    async def connect(self, req: aiohttp.ClientRequest, *args: Any, **kwargs: Any) -> Connection:
        proxy = self._proxies.get("https" if req.is_ssl() else "http")
        if not proxy or proxy_bypass(f"{req.host}:{req.port}"):
            req.update_proxy(None, None, None)
        else:
            # The password goes in a header, because aiohttp's errors repeat the proxy's address.
            secret = b64encode(f"{proxy.user}:{proxy.password or ''}".encode()).decode()
            sign_in = {"Proxy-Authorization": f"Basic {secret}"} if proxy.user else {}
            req.update_proxy(proxy.with_user(None), None, sign_in)
            if not req.is_ssl():  # Without a tunnel, the proxy reads the request itself.
                req.headers.update(sign_in)
        return await super().connect(req, *args, **kwargs)


def proxied_session(seconds: float = 300) -> aiohttp.ClientSession:
    """Each request gets a new connection, since one that the server has just closed would fail a post."""
    return aiohttp.ClientSession(connector=ProxyConnector(force_close=True), timeout=aiohttp.ClientTimeout(seconds))


def _parsed(scheme: str, address: str) -> URL:
    try:
        proxy = URL(address.strip() if "://" in address else f"http://{address.strip()}")
    except ValueError:
        proxy = URL()
    if proxy.scheme not in ("http", "https") or not proxy.host:
        raise DeskmateError(
            f"{scheme.upper()}_PROXY is not the address of an HTTP proxy. Write it as http://host:port, or as "
            "http://user:password@host:port with special characters percent-encoded."
        )
    return proxy
