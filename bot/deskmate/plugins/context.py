"""Implements `deskmate.plugin.Context`. A plugin calls it from its own thread; the work runs on the event loop."""

import asyncio
import copy
import hashlib
import json
import uuid
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, MutableMapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, TypeVar

from deskmate.answering.records import StoredQuestion
from deskmate.courses.channels import staff_channels
from deskmate.courses.rules import Rules
from deskmate.courses.staff import staff_of
from deskmate.db.pool import Connection, Pool
from deskmate.delivery import inbox, outbox
from deskmate.delivery.outbox import Outbox, Outgoing, PostKind
from deskmate.documents.corrections import without_picks
from deskmate.documents.formats import is_supported
from deskmate.documents.library import Labels, Library, Upload
from deskmate.documents.passages import Pages, StoredPassage
from deskmate.documents.scope import Scope
from deskmate.documents.split import LineKind
from deskmate.errors import DeskmateError
from deskmate.gaps.listing import gaps_in
from deskmate.gaps.upkeep import GapKeeper
from deskmate.inference.engine.protocol import Engine, Generation, Message
from deskmate.messages import Audience, Identity
from deskmate.plugin import Block, Document, File, Passage, Person, Statistics
from deskmate.plugin.canvas import Access
from deskmate.plugins import sql
from deskmate.plugins.loading import installed_plugins
from deskmate.plugins.tools import ToolChooser
from deskmate.search.search import Search
from deskmate.services.actor import Actor
from deskmate.services.documents import Documents
from deskmate.services.insights import recent_counts, unpermitted_ratings
from deskmate.text import printable
from deskmate.tickets.queue import Cause
from deskmate.tickets.referrals import store_referral

Result = TypeVar("Result")
MAX_VALUE_BYTES = 2**20
MAX_MESSAGE_CHARACTERS = 6000
_GAPS_UPDATE_SECONDS = 3
_CHAT_PLATFORMS = ("slack", "discord")
_KINDS: dict[LineKind, Any] = {LineKind.ITEM: "item", LineKind.ROW: "row", LineKind.CODE: "code"}


@dataclass(frozen=True)
class AppParts:
    pool: Pool
    search: Search
    engine: Engine
    library: Library
    outbox: Outbox
    gaps: GapKeeper
    training_origins: Sequence[str]


class LoopBridge:
    """Runs a plugin thread's requests on the event loop. It is closed at the deadline, so late ones do nothing."""

    def __init__(self, pool: Pool) -> None:
        self._pool, self._loop = pool, asyncio.get_running_loop()
        self.is_closed = False

    def wait(self, work: Coroutine[Any, Any, Result]) -> Result:
        if self.is_closed:
            work.close()
            raise DeskmateError("This context has ended. Use it only within the call that it was given to.")
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def transaction(self, work: Callable[..., Awaitable[Result]], *arguments: Any, **named: Any) -> Result:
        """Calls `work` with a connection, followed by the other arguments."""
        return self.wait(self._pool.run(work, *arguments, **named))


class Storage(MutableMapping[str, Any]):
    def __init__(self, bridge: LoopBridge, course_id: int, plugin: str, person: str | None = None) -> None:
        self._bridge, self._owner = bridge, {"course_id": course_id, "plugin": plugin, "person": person or None}

    def __getitem__(self, key: str) -> Any:
        if row := self._bridge.transaction(sql.stored_value, key=key, **self._owner):
            return row["value"]
        raise KeyError(key)

    def __setitem__(self, key: str, value: Any) -> None:
        if len(encoded := json.dumps(value)) > MAX_VALUE_BYTES:
            raise DeskmateError(f"A stored value has at most {MAX_VALUE_BYTES >> 20} MB. Split it over several keys.")
        self._bridge.transaction(sql.store_value, key=key, value=encoded, **self._owner)

    def __delitem__(self, key: str) -> None:
        if not self._bridge.transaction(sql.delete_value, key=key, **self._owner):
            raise KeyError(key)

    def __iter__(self) -> Iterator[str]:
        return (row["key"] for row in self._bridge.transaction(sql.stored_keys, **self._owner))

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _document_name(name: str) -> str:
    return " ".join(printable(name).split())


class CourseContext:
    """See deskmate.plugin.Context."""

    def __init__(
        self,
        parts: AppParts,
        chooser: ToolChooser,
        plugin: str,
        course_id: int,
        rules: Rules,
        settings_of: Callable[[str], Any],
        asker: Person | None,
        question: StoredQuestion | None,
    ) -> None:
        self._parts, self._plugin, self._question, self._settings_of = parts, plugin, question, settings_of
        self._scope, self._course_id, self._chooser = Scope(course_id), course_id, chooser
        self.bridge = LoopBridge(parts.pool)
        self.course, self.zone, self.asker, self.settings = rules.name, rules.zone, asker, settings_of(plugin)
        self.is_zone_set = bool(rules.time_zone)
        self.storage: MutableMapping[str, Any] = Storage(self.bridge, course_id, plugin)

    def storage_of(self, person: str) -> MutableMapping[str, Any]:
        return Storage(self.bridge, self._course_id, self._plugin, person)

    def people(self) -> list[str]:
        rows = self.bridge.transaction(sql.people_with_storage, course_id=self._course_id, plugin=self._plugin)
        return [row["id"] for row in rows]

    def now(self) -> datetime:
        return datetime.now(self.zone)

    def search(self, query: str, limit: int = 5) -> list[Passage]:
        found = self.bridge.wait(self._parts.search.find(self._scope, printable(query)[:1000]))
        return [Passage(s.text, s.document, s.location, s.heading) for s, _ in found.listing()[:limit]]

    def closeness(self, text: str, groups: Sequence[Sequence[str]]) -> list[float]:
        return self.bridge.wait(self._chooser.closeness(printable(text), groups))

    def documents(self) -> list[Document]:
        rows = self.bridge.transaction(sql.readable_documents, **vars(self._scope))
        return [Document(**row) for row in rows]

    def read(self, name: str) -> list[Block]:
        rows = self.bridge.transaction(sql.readable_passages, name=name, **vars(self._scope))
        pages, blocks = Pages(map(StoredPassage.of, rows)), list[Block]()
        for line in sorted(pages, key=lambda line: line.place):
            text = without_picks(line.text)
            if line.kind is LineKind.MORE and blocks:
                blocks[-1] = replace(blocks[-1], text=f"{blocks[-1].text} {text}".strip())
            else:
                is_heading = line.kind is LineKind.HEADING
                blocks.append(Block(text, line.passage.location, int(is_heading), _KINDS.get(line.kind, "text")))
        return [block for block in blocks if block.text]

    def can_read(self, name: str) -> bool:
        return is_supported(name)

    def fetch(self, address: str) -> Iterable[File]:
        """Other plugins' sources are tried first, since the caller's own may accept any address."""
        for plugin in sorted(installed_plugins(), key=lambda plugin: plugin.name == self._plugin):
            for source in (source for source in plugin.offers("sources") if source.accepts(address)):
                own = copy.copy(self)  # The source runs with the settings and storage of the plugin that offers it.
                own._plugin, own.settings = plugin.name, self._settings_of(plugin.name)
                own.storage = Storage(self.bridge, self._course_id, plugin.name)
                files: Iterable[File] = source.fetch(own, address)
                return files
        raise DeskmateError("No plugin reads from such an address. Check it.")

    def add_document(self, file: File) -> bool:
        access = Access(file.staff_only, file.release_at, file.closes_at)
        upload = Upload(_document_name(file.name), file.data, is_alone=False, access=access)
        labels = Labels(category=file.category, date=file.date)
        return self.bridge.wait(self._documents().add(upload, labels)).audience is Audience.STUDENTS

    def set_access(
        self, name: str, staff_only: bool, release_at: datetime | None, closes_at: datetime | None
    ) -> bool | None:
        row = self.bridge.transaction(sql.stored_file, course_id=self._course_id, name=_document_name(name))
        if not row:
            return None
        return self.add_document(File(row["name"], row["original"], staff_only, release_at, closes_at))

    def remove_document(self, name: str) -> None:
        with suppress(DeskmateError):  # It is gone already.
            self.bridge.wait(self._documents().remove([_document_name(name)]))

    def _documents(self) -> Documents:
        """The operator installed the plugin and staff switched it on, so it has their rights, under its own name."""
        actor = Actor(Identity("plugin", self._plugin), is_operator=True)
        return Documents(self._parts.pool, self._parts.library, actor, self.course)

    def generate(self, prompt: str, max_tokens: int = 200) -> str:
        async def write() -> str:
            generation = Generation([Message(role="user", content=printable(prompt))], max(max_tokens, 1))
            return "".join([piece async for piece in self._parts.engine.generate(generation)]).strip()

        return self.bridge.wait(write())

    def send(self, text: str, to: str = "staff", once: str | None = None) -> bool:
        key = f"{self._plugin}:{self._course_id}:{hashlib.sha256((once or uuid.uuid4().hex).encode()).hexdigest()[:20]}"
        notice = printable(text)[:MAX_MESSAGE_CHARACTERS]

        async def put(connection: Connection) -> bool:
            has_sent = False
            for message in await self._places(connection, to, key):
                if not await outbox.find(connection, key=message.key):
                    has_sent |= await self._parts.outbox.put(connection, replace(message, notice=notice), priority=-100)
            return has_sent

        return self.bridge.transaction(put)

    def ask_staff(self, comment: str) -> None:
        """A question from a channel joins the queue with the comment. Otherwise staff get the comment alone."""
        question = self._question
        if question and any(not one.is_direct for one in self.bridge.transaction(inbox.find, question_id=question.id)):
            text = printable(comment)[:MAX_MESSAGE_CHARACTERS]
            self.bridge.transaction(store_referral, question.id, question.person_id, Cause.ASKED, text)
        else:
            self.send(comment)

    def statistics(self, days: int = 7) -> Statistics:
        counts = self.bridge.transaction(recent_counts, self._course_id, days)
        self.bridge.wait(self._parts.gaps.updated(self._course_id, _GAPS_UPDATE_SECONDS))
        gaps = self.bridge.transaction(gaps_in, self._course_id, days)
        return Statistics(
            dict(counts["outcome"]),
            dict(counts["topic"].most_common()),
            [(gap.question, gap.people) for gap in gaps if gap.declined],
            [(gap.question, gap.rated_down) for gap in gaps if gap.rated_down],
            self.bridge.transaction(unpermitted_ratings, self._course_id, self._parts.training_origins),
        )

    async def _places(self, connection: Connection, to: str, key: str) -> list[Outgoing]:
        if to != "staff":
            is_known = await sql.person_id(connection, person=to)
            people = [Identity(*to.split(":", 1))] if is_known else []
        elif channels := await staff_channels(connection, self._course_id):
            return [Outgoing(f"notice:{key}:{c.channel}", PostKind.NOTICE, c.platform, c.channel) for c in channels]
        else:
            people = [member.identity for member in await staff_of(connection, self._course_id) if member.is_instructor]
        return [Outgoing.to(person, PostKind.NOTICE, key) for person in people if person.platform in _CHAT_PLATFORMS]
