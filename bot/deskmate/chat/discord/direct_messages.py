"""Spaces out new direct messages, since Discord refuses them for a while if they come fast.

Discord does not publish that limit, and its refusal does not say how long to wait.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

import discord

from deskmate.delivery.platform import Postponed

log = logging.getLogger(__name__)

_TOO_FAST = 40003
_AT_ONCE, _GAP_SECONDS = 5, 2.0
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 60.0, 900.0


class DirectMessagePace:
    """Gives each waiting person a time of their own, so that a class's reminders do not all try again together."""

    def __init__(self) -> None:
        self._turns: dict[str, float] = {}
        self._last_turn = self._paused_until = -float("inf")
        self._pause = 0.0

    def take_turn(self, user: str) -> None:
        """Raises Postponed unless direct messages with this person may be opened now."""
        if user not in self._turns:
            self._turns[user] = self._next_turn()
        if (wait := self._turns[user] - time.monotonic()) > 0:
            raise Postponed(wait)
        del self._turns[user]

    @contextmanager
    def heeding_refusals(self) -> Iterator[None]:
        """Turns Discord's "too fast" into Postponed, and pauses all new direct messages."""
        try:
            yield
        except discord.RateLimited as limit:
            raise Postponed(limit.retry_after) from limit
        except discord.HTTPException as error:
            if error.code != _TOO_FAST:
                raise
            if (now := time.monotonic()) > self._paused_until:
                is_repeated = now < self._paused_until + _LONGEST_PAUSE_SECONDS
                self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS) if is_repeated else _FIRST_PAUSE_SECONDS
                self._last_turn = self._paused_until = now + self._pause
                self._turns.clear()
                log.warning("Discord is limiting direct messages, so new ones wait for %d seconds.", self._pause)
            raise Postponed(self._next_turn() - now) from error

    def _next_turn(self) -> float:
        self._last_turn = max(self._last_turn, time.monotonic() - _AT_ONCE * _GAP_SECONDS) + _GAP_SECONDS
        return self._last_turn
