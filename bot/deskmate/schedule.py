"""Parses a schedule such as "08:00", "mon 08:00" or "every 5 minutes", and says when it was last due."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

from deskmate.errors import DeskmateError
from deskmate.text.dates import WEEKDAY_START

_BY_THE_CLOCK = re.compile(rf"(?:({WEEKDAY_START})[a-z]* )?([01]?[0-9]|2[0-3]):([0-5][0-9])")
_INTERVAL = re.compile(r"every (?:([1-9][0-9]{0,3}) )?(minute|hour)s?")


@dataclass(frozen=True)
class Schedule:
    interval: timedelta | None = None
    day: str | None = None
    hour: int = 0
    minute: int = 0

    @classmethod
    def of(cls, when: str) -> "Schedule":
        plain = " ".join(when.lower().split())
        if every := _INTERVAL.fullmatch(plain):
            return cls(timedelta(**{f"{every[2]}s": int(every[1] or 1)}))
        if clock := _BY_THE_CLOCK.fullmatch(plain):
            return cls(None, clock[1], int(clock[2]), int(clock[3]))
        raise DeskmateError(f'"{when[:40]}" is no schedule; write "08:00", "mon 08:00" or "every 5 minutes"')

    def due(self, now: datetime, zone: tzinfo, late_by_at_most: timedelta) -> datetime | None:
        """When it was last due, or None if that was too long ago.

        The time has no zone, so that a caller who remembers it runs only once when the clocks go back.
        """
        from apscheduler.triggers.cron import CronTrigger

        if self.interval:
            seconds = self.interval.total_seconds()
            return datetime.fromtimestamp(now.timestamp() // seconds * seconds, UTC).replace(tzinfo=None)
        trigger = CronTrigger(day_of_week=self.day, hour=self.hour, minute=self.minute, timezone=zone)
        due = trigger.get_next_fire_time(None, now.astimezone(UTC) - late_by_at_most)
        return datetime(due.year, due.month, due.day, self.hour, self.minute) if due.astimezone(UTC) <= now else None
