"""Caches the dates that were extracted from a course's documents, so that each version is read only once."""

import hashlib
import threading
from collections import defaultdict
from enum import IntEnum
from functools import lru_cache

from deskmate.plugin import Context, Document
from deskmate_calendar.extract import DocumentDates, read

_EXTRACTOR_VERSION = 1  # Raise it when extract.py finds more, so that documents without dates are read again.
_MOST_READ_FOR_A_QUESTION = 25
_extracted: dict[str, dict[str, DocumentDates]] = defaultdict(dict)
_locks: dict[str, threading.Lock] = defaultdict(threading.Lock)


class _Content(IntEnum):
    NOTHING = 0
    DATES = 1
    WEEKS = 2


class DateCache:
    """Keeps the dates in memory, and stores which documents have any, so that a new process opens only those."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._documents = {_version_key(document): document for document in context.documents()}
        self.version_keys = list(self._documents)
        self._stored: dict[str, int] = context.storage.get("holds", {})
        self._contents = {key: holds for key, holds in self._stored.items() if key in self._documents}

    def counts_weeks(self) -> bool:
        """Whether some date is given by its week. Every question asks this, so a call reads only a few documents."""
        self._read([key for key in self._documents if key not in self._contents][:_MOST_READ_FOR_A_QUESTION])
        return len(self._contents) == len(self._documents) and _Content.WEEKS in self._contents.values()

    def dates_by_document(self) -> list[DocumentDates]:
        known = self._read([key for key in self._documents if self._contents.get(key) != _Content.NOTHING])
        return [known[key] for key in self._documents if self._contents[key]]

    def _read(self, version_keys: list[str]) -> dict[str, DocumentDates]:
        # Questions that arrive together wait for one extraction. A call that times out keeps what it has read.
        with _locks[self._context.course]:
            known = _extracted[self._context.course]
            for key in known.keys() - self._documents.keys():
                del known[key]
            for key in version_keys:
                if key not in known:
                    known[key] = read(self._documents[key], self._context.read(self._documents[key].name))
                reading = known[key]
                self._contents[key] = _Content.WEEKS if reading.counts_weeks else int(not reading.is_empty)
            if self._contents != self._stored:
                self._context.storage["holds"] = self._stored = dict(self._contents)
            return dict(known)


@lru_cache(20_000)  # Every question and every view of the page asks for the key of each document.
def _version_key(document: Document) -> str:
    return hashlib.sha256(f"{_EXTRACTOR_VERSION} {document}".encode()).hexdigest()[:12]
