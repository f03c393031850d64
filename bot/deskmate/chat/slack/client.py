"""Slack's Web API, called no faster than Slack allows."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from deskmate.chat.proxy import proxied_session

_POST = "chat.postMessage"
# Each limit is (calls, seconds), for the methods whose names start with the key.
_LIMITS: dict[str | tuple[str, ...], tuple[int, float]] = {
    _POST: (1, 1.1),
    # These come in bursts. Spreading them over the minute keeps within Slack's limit of 50, even across a restart.
    ("chat.update", "chat.delete", "conversations.history", "conversations.replies", "reactions."): (4, 5.3),
    ("auth.", "chat.postEphemeral", "files.get", "files.complete", "files.info", "users.info", "views."): (100, 61),
    "": (50, 61),
}
_TRIES = 6
_CALL_SECONDS = 30
_PASSING_ERRORS = {
    "ratelimited",
    "rate_limited",
    "internal_error",
    "fatal_error",
    "service_unavailable",
    "request_timeout",
}


@dataclass
class _Allowance:
    calls: deque[float] = field(default_factory=deque)
    barred_until: float = 0.0
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def take(self, count: int, seconds: float) -> None:
        async with self.turn:
            free_at = self.calls.popleft() + seconds if len(self.calls) >= count else 0
            while (wait := max(free_at, self.barred_until) - time.monotonic()) > 0:
                await asyncio.sleep(wait)
            self.calls.append(time.monotonic())


class PacedClient(AsyncWebClient):
    def __init__(self, token: str, api_url: str) -> None:
        self.http = proxied_session(_CALL_SECONDS)
        # The default handler sends again after a lost connection, and so can post twice.
        super().__init__(token, api_url.rstrip("/") + "/", session=self.http, retry_handlers=[])
        self._allowances: dict[tuple[str, str], _Allowance] = defaultdict(_Allowance)

    async def aclose(self) -> None:
        await self.http.close()

    async def api_call(self, api_method: str, **request: Any) -> AsyncSlackResponse:
        """Waits for the rate limit, which Slack counts by channel for posts and by method for everything else."""
        allowance = self._allowances[api_method, request["json"]["channel"] if api_method == _POST else ""]
        limit = next(limit for start, limit in _LIMITS.items() if api_method.startswith(start))
        for _ in range(_TRIES - 1):
            await allowance.take(*limit)
            try:
                return await super().api_call(api_method, **request)
            except SlackApiError as error:
                if getattr(error.response, "status_code", None) != 429:
                    raise
                allowance.barred_until = time.monotonic() + float(error.response.headers.get("Retry-After", 1))
        await allowance.take(*limit)
        return await super().api_call(api_method, **request)

    async def listing(self, method: str, of: str, **arguments: str) -> AsyncIterator[dict[str, Any]]:
        """Yields the entries of all pages. The SDK's own paging would bypass the rate limits."""
        cursor: dict[str, str] = {}
        while True:
            page: Any = await self.api_call(method, http_verb="GET", params={**arguments, **cursor, "limit": "200"})
            for entry in page.get(of, []):
                yield entry
            if not (following := page.get("response_metadata", {}).get("next_cursor")):
                return
            cursor = {"cursor": following}


def refusal_in(error: SlackApiError) -> str | None:
    """Slack's error code, or None if the failure is temporary."""
    data = getattr(error.response, "data", None)
    code = data.get("error") if isinstance(data, dict) else None
    return code if code not in _PASSING_ERRORS else None
