"""Reads a course's documents for their dates, each version only once."""

import hashlib
import threading
from collections import defaultdict
from enum import IntEnum

from deskmate.plugin import Context, Document
from deskmate_calendar.finding import Reading, read

_READER = 1  # Raise it when finding.py finds more, so that documents in which it found nothing are read again.
_READ_IN_PASSING = 25
_readings: dict[str, dict[str, Reading]] = defaultdict(dict)
_locks: dict[str, threading.Lock] = defaultdict(threading.Lock)


class Holds(IntEnum):
    NOTHING = 0
    DATES = 1
    WEEKS = 2


class Shelf:
    """What each document holds is stored, so that a new process opens only those with dates."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._documents = {_mark(document): document for document in context.documents()}
        self.marks = list(self._documents)
        self._stored: dict[str, int] = context.storage.get("holds", {})
        self._holds = {mark: holds for mark, holds in self._stored.items() if mark in self._documents}

    def counts_weeks(self) -> bool:
        """Whether some date is given by its week. An ordinary question asks this, so it reads only a few documents."""
        self._read([mark for mark in self._documents if mark not in self._holds][:_READ_IN_PASSING])
        return len(self._holds) == len(self._documents) and Holds.WEEKS in self._holds.values()

    def readings(self) -> list[Reading]:
        known = self._read([mark for mark in self._documents if self._holds.get(mark) != Holds.NOTHING])
        return [known[mark] for mark in self._documents if self._holds[mark]]

    def _read(self, marks: list[str]) -> dict[str, Reading]:
        # Questions that arrive together wait for one reading, and what a call read before it ran out of time is kept.
        with _locks[self._context.course]:
            known = _readings[self._context.course]
            for mark in known.keys() - self._documents.keys():
                del known[mark]
            for mark in marks:
                if mark not in known:
                    known[mark] = read(self._documents[mark], self._context.read(self._documents[mark].name))
                reading = known[mark]
                self._holds[mark] = Holds.WEEKS if reading.counts_weeks else int(not reading.is_empty)
            if self._holds != self._stored:
                self._context.storage["holds"] = self._stored = dict(self._holds)
            return dict(known)


def _mark(document: Document) -> str:
    return hashlib.sha256(f"{_READER} {document}".encode()).hexdigest()[:12]
