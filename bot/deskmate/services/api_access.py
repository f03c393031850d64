"""What a course's key may do, and how often. The OpenAI-compatible API and MCP both go through here."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime

from deskmate.answering.housekeeping import ClientRequest, housekeeping_in
from deskmate.answering.lookup import Lookup, look_up
from deskmate.answering.records import check_question
from deskmate.app import App
from deskmate.courses.credentials import key_holder
from deskmate.errors import DeskmateError
from deskmate.messages import Done, Identity, Question, Quote, Sentence
from deskmate.services import asking
from deskmate.text import printable
from deskmate.tickets.outside import WayIn

MOST_AT_ONCE, MOST_A_MINUTE = 32, 300
_USER_CHARACTERS = 100


class UnknownKey(DeskmateError):
    """The key was never made, or has been revoked."""


class TooManyRequests(DeskmateError):
    """The key has reached one of its limits."""


@dataclass
class RateLimits:
    """Limits how many requests each key makes at once and in a minute."""

    running: Counter[int] = field(default_factory=Counter)
    begun: dict[int, deque[float]] = field(default_factory=lambda: defaultdict(lambda: deque(maxlen=MOST_A_MINUTE)))

    @contextmanager
    def admitted(self, key_id: int) -> Iterator[None]:
        begun = self.begun[key_id]
        if self.running[key_id] >= MOST_AT_ONCE or (len(begun) == MOST_A_MINUTE and time.monotonic() - begun[0] < 60):
            raise TooManyRequests(f"A key asks at most {MOST_AT_ONCE} at once, and {MOST_A_MINUTE} a minute. Wait.")
        begun.append(time.monotonic())
        self.running[key_id] += 1
        try:
            yield
        finally:
            self.running[key_id] -= 1


@dataclass(frozen=True)
class KeyHolder:
    """Somebody who has shown a course's key, and so has the access of a student of that course."""

    app: App
    limits: RateLimits
    id: int
    """The key's number."""
    course_id: int
    course: str
    made_at: datetime
    user: str | None = None
    """The name that the client gives for the asker. Without it, all who hold the key share one name."""

    def named(self, user: str | None) -> "KeyHolder":
        if user and (len(user) > _USER_CHARACTERS or not user.isprintable()):
            raise DeskmateError(f"user: write at most {_USER_CHARACTERS} characters, with no control characters.")
        return replace(self, user=user)

    async def ask(
        self, text: str, conversation: str, earlier: Sequence[tuple[str, str]] | None = None
    ) -> AsyncGenerator[Quote | Sentence | Done, None]:
        """A client either sends the `earlier` turns along, or gives the same `conversation` with each question."""
        check_question(text)
        if self.user:
            way_in = WayIn(f"key {self.id}", is_confidential=True)
        else:  # One of those who share the key's name must not get staff's reply to another.
            way_in = WayIn(self._thread(conversation) if earlier is None else None, is_confidential=False)
        question = self._question(text, conversation)
        with self.limits.admitted(self.id):
            async with aclosing(asking.ask_unless_paused(self.app, question, way_in, earlier or ())) as events:
                async for event in events:
                    yield event

    async def search(self, query: str, most: int) -> Lookup:
        check_question(query)
        with self.limits.admitted(self.id):
            if support := await asking.support_during_pause(self.app, self.course_id, query):
                return Lookup(support)
            return await look_up(self.app.conversation, self.app.registry, self._question(query, ""), most)

    async def housekeeping(self, request: ClientRequest) -> str | None:
        """The reply to a client's own request, such as for a title. None if the request is a person's question.

        The reply holds nothing of the course, so a pause does not stop it. Distress still gets the support message,
        in case a person's message was mistaken for housekeeping.
        """
        with self.limits.admitted(self.id):
            if reply := await housekeeping_in(request, self.app.encoders):
                return await asking.support_for(self.app, self.course_id, printable(request.last_text)) or reply
        self.limits.begun[self.id].pop()  # The request is counted when it is asked as a question.
        return None

    def _thread(self, conversation: str) -> str:
        return f"key {self.id} {conversation}"

    def _question(self, text: str, conversation: str) -> Question:
        return Question(
            text, Identity("api", self.user or f"key-{self.id}"), self.course_id, self._thread(conversation)
        )


async def holder_of(app: App, limits: RateLimits, key: str) -> KeyHolder:
    if row := await app.pool.run(key_holder, key):
        return KeyHolder(app, limits, **row)
    raise UnknownKey("That is no key of a course. Make one in the console, or with `deskmate keys new`.")
