"""Groups the dates by piece of work, and decides which date holds where documents disagree.

Dates always come from today's documents, so one that was changed or hidden drops out.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from itertools import pairwise

from deskmate.plugin import COURSEWORK, Context
from deskmate_calendar.cache import DateCache
from deskmate_calendar.extract import CitedLine, is_break, is_owed
from deskmate_calendar.names import EXAMS, Name, names_in, plain, tokens_of
from deskmate_calendar.periods import periods_in
from deskmate_calendar.resolve import CalendarEntry, CourseSchedule

# A notice such as "This week's lab is postponed" is taken to concern the labs that are due about then.
_NOTICE_REACH = timedelta(-7), timedelta(14)
_SHORTEST_TERM, _BEFORE_THE_FIRST_DEADLINE = timedelta(weeks=10), timedelta(weeks=2)
_NAMES_SOMETHING_ELSE = re.compile(rf"{COURSEWORK.pattern}|grades?|marks?|scores?|solutions?|review")
_built: dict[str, tuple[object, "Calendar"]] = {}

Rulings = dict[str, tuple[str, list[str]]]
"""For each confirmed date's key: when its document was written, and the keys of the dates that staff chose it over."""
Corrections = dict[str, list[str]]
"""For the key of a date as it was found: the title, day and time that staff gave instead."""


@dataclass(frozen=True)
class Notice:
    """A line that may change the date of some work, without a new date that could be read."""

    line: CitedLine

    @property
    def key(self) -> str:
        return hashlib.sha256(f"{self.line.document.name} {self.line.text}".encode()).hexdigest()[:16]

    def __str__(self) -> str:
        return f"This may change a date: {self.line}"


@dataclass(eq=False)
class Work:
    title: str
    name: Name
    entry: CalendarEntry
    """The date that students are told."""
    is_confirmed: bool
    rivals: list[CalendarEntry | Notice] = field(default_factory=list)
    """Texts that contradict `entry` and are not overruled. Replies show them too, and no reminder is sent."""
    entries: list[CalendarEntry] = field(default_factory=list)
    """All of its dates that staff have not rejected."""
    is_event: bool = False
    """A break, for example, which is not due."""


class Calendar:
    def __init__(
        self, context: Context, cache: DateCache, verdicts: dict[str, bool], rulings: Rulings, corrections: Corrections
    ) -> None:
        self._zone, self.verdicts, self.rulings = context.zone, verdicts, rulings
        self.schedule = CourseSchedule(cache.dates_by_document(), context.zone, context.settings)
        deadlines = [e.corrected(corrections[e.key]) if e.key in corrections else e for e in self.schedule.deadlines]
        self.months = {(entry.day.year, entry.day.month) for entry in deadlines}
        groups = _by_work(deadlines)
        found = {entry.key: entry for group in groups for entry in reversed(group)}
        self.all = sorted(found.values(), key=lambda entry: (entry.ends(context.zone), entry.title))
        kept = ([entry for entry in group if self.verdict(entry) is not False] for group in groups)
        self.works = [self._work_of(entries) for entries in kept if entries]
        self.works.sort(key=lambda work: (work.entry.ends(context.zone), work.title))
        self.events = [self._work_of(group) for group in _by_work(self.schedule.events, are_events=True)]
        for event in self.events:
            event.is_event = True
        self.breaks = [event for event in self.events if is_break(event.title)]
        self._names = [work.name for work in self.works]
        for line in self.schedule.notices:
            if self.verdicts.get(Notice(line).key) is not False:
                for work in self._affected_by(line):
                    work.rivals.append(Notice(line))

    @classmethod
    def of(cls, context: Context, cache: DateCache | None = None) -> "Calendar":
        """A course's calendar is built again only when something that it rests on has changed."""
        cache = cache or DateCache(context)
        decided = [context.storage.get(name, {}) for name in ("verdicts", "rulings", "corrections")]
        state = cache.version_keys, str(context.zone), context.settings, decided
        if not (built := _built.get(context.course)) or built[0] != state:
            built = _built[context.course] = state, cls(context, cache, *decided)
        return built[1]

    def term(self, today: date) -> tuple[date, date] | None:
        """The first and last day on which weekly work can be assumed, or None if the documents do not show them."""
        days = [work.entry.day for work in [*self.works, *self.events]]
        if week := self.schedule.weeks.days_of(1):
            return week[0], max([*days, week[0] + _SHORTEST_TERM])
        if days:
            return (
                (min(days) - _BEFORE_THE_FIRST_DEADLINE, max(days))
                if today >= min(days) - _BEFORE_THE_FIRST_DEADLINE
                else None
            )
        return today - _SHORTEST_TERM, today + _SHORTEST_TERM

    def is_about_other_work(self, line: CitedLine, kinds: list[set[str]]) -> bool:
        """Whether the line names some kind of work, but none of these."""
        named = {plain(token) for token in tokens_of(line.text) if COURSEWORK.fullmatch(token)}
        wanted = set[str]().union(*kinds)
        wanted |= EXAMS - {"quiz"} if wanted & {"exam", "test"} else set()
        return bool(wanted and named) and not named & wanted and not wanted & {"assignment", "homework"}

    def verdict(self, text: CalendarEntry | Notice) -> bool | None:
        keys = text.keys if isinstance(text, CalendarEntry) else [text.key]
        return next((self.verdicts[key] for key in keys if key in self.verdicts), None)

    @property
    def texts(self) -> list[CalendarEntry | Notice]:
        """The dates and notices that staff can confirm or reject."""
        notices = {rival.key: rival for work in self.works for rival in work.rivals if isinstance(rival, Notice)}
        return [*self.all, *notices.values()]

    @property
    def unconfirmed(self) -> list[CalendarEntry | Notice]:
        return [text for text in self.texts if self.verdict(text) is None]

    @property
    def standing(self) -> list[CalendarEntry]:
        return [work.entry for work in self.works if work.is_confirmed and not work.rivals]

    def rulings_for(self, confirmed: Sequence[str]) -> Rulings:
        """Records that each confirmed date overrules the work's other dates, except for news that it has moved."""
        rulings = {}
        for work in self.works:
            for entry in (entry for entry in reversed(work.entries) if entry.key in confirmed):
                beaten = [e.key for e in work.entries if e.key not in confirmed and not _replaces(e, entry)]
                rulings[entry.key] = entry.line.document.date.isoformat(), beaten
        return {
            key: (at, [k for k in keys if k not in confirmed]) for key, (at, keys) in self.rulings.items()
        } | rulings

    def _written_at(self, entry: CalendarEntry) -> datetime:
        """When a date was written. A confirmed date keeps that time when its document is added again."""
        ruling = self.rulings.get(entry.key)
        return datetime.fromisoformat(ruling[0]) if ruling else entry.line.document.date

    def _work_of(self, entries: list[CalendarEntry]) -> Work:
        confirmed = [entry for entry in entries if self.verdict(entry)]
        beaten = {key for entry in confirmed for key in self.rulings.get(entry.key, ("", []))[1]}
        candidates = [entry for entry in confirmed if entry.key not in beaten] or confirmed or entries
        lead = max(candidates, key=lambda e: (_is_news(e.line), self._written_at(e), e.day == e.last, bool(e.clock)))
        rivals: dict[str, CalendarEntry | Notice] = {}
        for entry in entries:
            is_older = entry.line.document.date <= self._written_at(lead)
            is_outranked = is_older and (_is_news(lead.line) or bool(confirmed and entry not in confirmed))
            if _replaces(entry, lead) and entry.line.document == lead.line.document:
                is_outranked = False
            if _differs(entry, lead) and entry.key not in beaten and not is_outranked:
                rivals.setdefault(entry.key, entry)
        fullest = max(
            entries, key=lambda e: (bool(e.name.topic), e.name.identity == entries[0].name.identity, e is lead)
        )
        return Work(fullest.title, fullest.name, lead, bool(confirmed), list(rivals.values()), entries)

    def _affected_by(self, line: CitedLine) -> Iterator[Work]:
        """The work whose date the line may change."""
        tokens, written = tokens_of(line.text), line.document.date.astimezone(self._zone).date()
        runs = list(names_in(tokens, self._names))
        # "The final project" is not the final.
        whole = (names for _, end, names in runs if not _NAMES_SOMETHING_ELSE.fullmatch("".join(tokens[end : end + 1])))
        named = [name for names in whole for name in names]
        words = set(map(plain, tokens))
        has_plural = any(plain(token) != token and COURSEWORK.fullmatch(token) for token in tokens)
        numbered = any(COURSEWORK.fullmatch(a) and b[0].isdigit() for a, b in pairwise(tokens))
        periods = [period for period, _, _ in periods_in(line.text, written, self.schedule.weeks)]
        for work in self.works:
            is_near = _NOTICE_REACH[0] <= work.entry.day - written <= _NOTICE_REACH[1]
            is_of_its_kind = work.name.kind in words or (is_owed(line) and not COURSEWORK.search(line.text))
            in_a_list = (has_plural or bool(named)) and {work.name.kind, work.name.number} <= set(_listed(tokens))
            if not (work.name in named or in_a_list or (is_near and is_of_its_kind and not (named or numbered))):
                continue
            if any(entry.line.document == line.document and entry.line.text in line.text for entry in work.entries):
                continue  # The line was read, and is one of the work's dates.
            if line.document == work.entry.line.document and not (line.states_a_change and work.name in named):
                continue  # A syllabus has rules on extensions, which move nothing.
            agrees = not periods or any(period.first <= work.entry.day <= period.last for period in periods)
            is_news = line.changes_a_date or (is_owed(line) and not agrees)
            if not (line.states_a_change or line.is_announced or work.name in named or in_a_list):
                continue
            is_later = line.document.date >= self._written_at(work.entry)
            if is_news and (is_later or not (work.is_confirmed or _is_news(work.entry.line))):
                yield work


def _listed(tokens: list[str]) -> Iterator[str]:
    """The kinds and numbers in "labs 2, 3 and 4"."""
    follows_a_kind = False
    for token in tokens:
        follows_a_kind = bool(COURSEWORK.fullmatch(token)) or (follows_a_kind and (token.isdigit() or token == "and"))
        if follows_a_kind:
            yield plain(token)


def _is_news(line: CitedLine) -> bool:
    return line.is_announced or line.states_a_change


def _replaces(news: CalendarEntry, entry: CalendarEntry) -> bool:
    return _is_news(news.line) and news.line.document.date >= entry.line.document.date


def _differs(entry: CalendarEntry, lead: CalendarEntry) -> bool:
    if entry.day > lead.last or entry.last < lead.day:
        return True
    return bool(entry.clock and entry.clock != lead.clock and (lead.clock or entry.line.changes_a_date))


def _by_work(entries: list[CalendarEntry], *, are_events: bool = False) -> list[list[CalendarEntry]]:
    """The entries of each piece of work, oldest first. "The caching lab" joins "Lab 2: Caching"."""
    groups: dict[frozenset[str], list[CalendarEntry]] = defaultdict(list)
    with_topics = {entry.name for entry in entries if entry.name.topic}
    for entry in sorted(entries, key=lambda entry: entry.line.document.date):
        meant = {name.identity for name in with_topics if name.is_called(entry.name.identity)}
        groups[meant.pop() if len(meant) == 1 else entry.name.identity].append(entry)
    # "Office hours have moved to March 3" is no deadline.
    works = [group for group in groups.values() if are_events or any(map(_is_work, group))]
    return [occasion for group in works for occasion in _occasions(group)]


def _is_work(entry: CalendarEntry) -> bool:
    return not entry.line.states_a_change or is_owed(entry.line) or bool(COURSEWORK.search(entry.title))


def _occasions(group: list[CalendarEntry]) -> list[list[CalendarEntry]]:
    """Splits a group by day if its name has no number, since "Quiz" may be a different quiz on each day."""
    days = defaultdict(set)
    for entry in (entry for entry in group if not entry.line.changes_a_date):
        days[entry.line.document.name].add(entry.day)
    announced = [entry for entry in group if entry.line.is_announced and not entry.line.changes_a_date]
    comes_again = len(announced) > 1 and announced[0].day < announced[-1].line.document.date.date() <= announced[-1].day
    if group[0].name.number or not (comes_again or any(len(own) > 1 for own in days.values())):
        return [group]
    by_day = defaultdict(list)
    for entry in group:
        by_day[entry.day].append(entry)
    return list(by_day.values())
