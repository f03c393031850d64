"""Answers a question from the calendar. A reply leads with the answer, and ends with the lines that it rests on."""

from collections.abc import Iterable, Sequence
from datetime import date, timedelta

from deskmate.plugin import COURSEWORK, Context
from deskmate_calendar.course_calendar import Calendar, Work
from deskmate_calendar.extract import CitedLine, is_owed
from deskmate_calendar.names import EXAMS
from deskmate_calendar.periods import Period, day_text, days_text
from deskmate_calendar.questions import DateQuestion
from deskmate_calendar.resolve import CalendarEntry
from deskmate_calendar.staff_alerts import tell_of_conflicts
from deskmate_calendar.weekly import Series, series_in

_LISTED, _IN_A_SENTENCE, _UPCOMING, _QUOTED = 25, 3, 5, 8
_WORDS_IN_A_TITLE = 9  # A longer one is a misread sentence, so its line is quoted instead.
_ANY_WORK = ({"assignment"}, {"homework"}, {"deliverable"})
_ALWAYS = Period(date.min, date.max, "in the documents")


class ReplyWriter:
    def __init__(self, context: Context, calendar: Calendar) -> None:
        self._context, self._calendar, self._now = context, calendar, context.now()
        self._weeks, self._today = calendar.schedule.weeks, self._now.date()

    def to(self, question: DateQuestion) -> str | None:
        works = question.works
        if question.ask == "week" or (question.period and not works and question.ask in ("when", "bounds")):
            return None if works or question.kinds else self._week(question.period)
        if question.ask == "between":
            return self._between(works if works else self._of_kinds(question.kinds))
        if question.ask == "until":
            return self._until(works[0]) if len(works) == 1 and not question.kinds else None
        # When a piece of work starts is not its deadline.
        if question.ask in ("when", "bounds") and question.says("starts?|begins?|opens?|ends?|over"):
            return self._when(works) if works and all(work.is_event for work in works) else None
        if question.ask in ("when", "bounds") and works:
            return None if question.kinds else self._when(works)
        return self._list(question)

    def _when(self, works: Sequence[Work]) -> str | None:
        """Returns None for an unconfirmed date that a document spells out, since a quote answers that better."""
        if not all(work.is_confirmed or work.entry.week is not None for work in works):
            return None
        sentences = [self._conflict(work) if work.rivals else f"{self._date_sentence(work)}." for work in works]
        return self._with_sources(" ".join(sentences), works)

    def _until(self, work: Work) -> str | None:
        if work.rivals:
            return self._when([work])
        if (days := (work.entry.day - self._today).days) < 0:
            return self._when([work])
        distance = f"{_days(days)} from today" if days else "today"
        is_exact = work.is_event or work.entry.day == work.entry.last
        return self._with_sources(f"{self._date_sentence(work)}{f', {distance}' * is_exact}.", [work])

    def _between(self, works: Sequence[Work]) -> str | None:
        if len(works) != 2 or works[0] is works[1]:
            return None
        early, late = sorted(works, key=lambda work: work.entry.day)
        both = " ".join(
            self._conflict(work) if work.rivals else f"{self._date_sentence(work)}." for work in (early, late)
        )
        if any(work.rivals or (work.entry.day != work.entry.last and not work.is_event) for work in works):
            return self._with_sources(both, works)
        days = (late.entry.day - early.entry.last).days
        gap = f"{_days(days)} {'before' if works[0] is early else 'after'}" if days > 0 else "at the same time as"
        gap = "on the same day as" if early.entry.day == late.entry.last else gap
        return self._with_sources(f"{_subject(works[0])} is {gap} {_subject(works[1], 'the')}. {both}", works)

    def _week(self, period: Period | None) -> str | None:
        day = period.first if period else self._today
        number = period.week if period and period.week is not None else self._weeks.number_of(day)
        if number is None or not (days := self._weeks.days_of(number)):
            return None
        if period and period.week is not None and period.first == period.last:
            said = f"{day:%A} of week {number} is {day_text(day)}."
        elif period and period.week is not None:
            said = f"Week {number} runs {days_text(*days)}."
        elif not period or period.last <= days[1]:
            said = f"{day_text(day)} is in week {number}, which runs {days_text(*days)}."
        else:
            return None
        return self._with_sources(said, [], [self._weeks.line_for(number)])

    def _list(self, question: DateQuestion) -> str | None:
        """Answers for a period, or for the first, the last or the next in one."""
        if len(question.works) > 1 + question.says("between") or (question.works and question.period):
            return None
        if any(work.rivals for work in question.works):
            return self._when([work for work in question.works if work.rivals])
        period = _period_around(question) if question.works else question.period
        candidates = [work for work in self._of_kinds(question.kinds) if work not in question.works]
        is_next = question.says("next|upcoming|coming|soon\\w*|left|remaining|still") and not period
        is_first = question.says("first|earliest|(right|just|directly) after") or (
            bool(question.works) and question.says("next|comes after")
        )
        is_last = question.says("last|latest|(right|just|directly) before|comes before")
        if question.works and not period:
            return None
        if not candidates:
            series = self._series(question.kinds)
            return self._weekly(series[0], period) if len(series) == 1 and (period or is_next) else None
        if is_next or (is_last and question.says("was")):
            period = (
                Period(self._today, date.max, "from now on") if is_next else Period(date.min, self._today, "so far")
            )
            candidates = [
                w for w in candidates if (w.entry.ends(self._context.zone) > self._now) == is_next or w.rivals
            ]
        elif not (period or is_first or is_last):
            is_listable = any(k & EXAMS or (question.is_plural and k not in _ANY_WORK) for k in question.kinds)
            if not (is_listable and all(work.is_confirmed for work in candidates)):
                return None
        period = period or _ALWAYS
        if is_first or is_last or (is_next and question.says("next") and not question.says("assignments|deadlines")):
            return self._nearest(question, candidates, period, "last" if is_last else "next" if is_next else "first")
        return self._listing(question, candidates, period, _UPCOMING if is_next else _LISTED)

    def listing(self, period: Period | None) -> str:
        """What is due in the period, or without one, from now on."""
        works = [w for w in self._calendar.works if period or w.entry.ends(self._context.zone) > self._now or w.rivals]
        upcoming = Period(self._today, date.max, "from now on")
        return self._listing(DateQuestion(), works, period or upcoming, _LISTED if period else _UPCOMING)

    def _listing(self, question: DateQuestion, candidates: list[Work], period: Period, most: int) -> str:
        inside = [work for work in candidates if _is_clear(work) and _may_lie_in(work, period)]
        listed, noun = inside[:most], _noun(question)
        reach = Period(period.first, listed[-1].entry.last) if len(inside) > most else period
        unread, weekly = self._unread(question, candidates, reach), self._weekly_lines(question, reach)
        count = f"{len(inside) or 'no'} {noun if len(inside) < 2 else _plural(noun)}"
        head = f"I found {count} {period}" + (", but there may be more" if unread else "")
        head += ", besides weekly work" * bool(weekly and not unread)
        items = [self._item(work, period) for work in listed]
        if len(inside) > _IN_A_SENTENCE:
            said = "\n".join([f"{head}:", *(f"• {item}" for item in items)])
            said += f"\nAnd {len(inside) - most} more." * (len(inside) > most) + "\n"
        else:
            said = f"{head}: {'; '.join(items)}." if items else f"{head}."
        said = " ".join([said, *(self._conflict(work) for work in listed if work.rivals)]).replace("\n ", "\n")
        counted = [self._weeks.line_for(period.week)] if period.week is not None else []
        return self._with_sources(said, [*listed, *question.works], counted, unread, weekly)

    def _nearest(self, question: DateQuestion, candidates: list[Work], period: Period, which: str) -> str | None:
        inside = [work for work in candidates if _is_clear(work) and _may_lie_in(work, period)]
        if not inside:
            return self._listing(question, candidates, period, _LISTED) if which == "next" else None
        day = inside[-1 if which == "last" else 0].entry.day
        reach = (
            Period(min(day, period.last), period.last)
            if which == "last"
            else Period(period.first, max(day, period.first))
        )
        chosen = [work for work in inside if work.entry.day == day or _may_lie_in(work, reach)]
        # Work that has been moved to an unknown day could be anywhere in the order.
        if any(work.rivals for work in chosen):
            return self._listing(question, candidates, period, _UPCOMING if which != "last" else _LISTED)
        unread, weekly = self._unread(question, candidates, reach), self._weekly_lines(question, reach)
        if period is _ALWAYS and (unread or (which == "first" and chosen[0].name.number not in ("", "0", "1"))):
            return None  # The documents may well have an earlier or a later one.
        where = "" if period is _ALWAYS or which == "next" else f" {period}"
        items = " and ".join(f"{work.title}, {self._on(work.entry)}" for work in chosen)
        said = f"The {which} {_noun(question)}{where}{' that I could read' * bool(unread)} is {items}."
        said += "".join(
            f" {_subject(work)} is on the same day as {_subject(anchor, 'the')}."
            for anchor in question.works
            for work in candidates
            if work.entry.day == anchor.entry.day == anchor.entry.last
        )
        return self._with_sources(said, [*chosen, *question.works], [], unread, weekly)

    def _weekly(self, series: Series, period: Period | None) -> str | None:
        if not (term := self._calendar.term(self._today)):
            return None
        rounds = series.rounds(period or Period(self._today, self._today + timedelta(366)), *term)
        rounds = rounds[: _IN_A_SENTENCE + 2 if period else 1]
        if not rounds and not ((period and period.last < term[0]) or (period and term[0] <= period.first <= term[1])):
            return None  # The documents do not show that the term lasts that long.
        days = "; ".join(
            day_text(opens) + f", closing on {day_text(closes, with_year=False)}" * (opens != closes)
            for opens, closes in rounds
        )
        if not period:
            said = f"By the weekly schedule, the next {series.kind} is on {days}."
        elif rounds:
            said = f"By the weekly schedule, there is a {series.kind} on {days}."
        else:
            said = f"By the weekly schedule, there is no {series.kind} {period}."
        breaks = [e for e in self._calendar.breaks if any(e.entry.day <= opens <= e.entry.last for opens, _ in rounds)]
        for event in breaks:
            said += f" But {_subject(event, 'the')} is {self._on(event.entry)}, so ask staff whether there is one then."
        lines = [series.line, *(event.entry.line for event in breaks)]
        lines += [self._weeks.line_for(1)] if self._weeks.starts else []
        news = [line for line in self._calendar.schedule.notices if series.may_be_changed_by(line, self._today)]
        said += "".join(f" This may change it: {line}." for line in news[-2:])
        return self._with_sources(said, [], lines)

    def _of_kinds(self, kinds: list[set[str]]) -> list[Work]:
        works = self._calendar.works
        found = [work for work in works if not kinds or any(_is_of(work, kind) for kind in kinds)]
        if not found and any(kind in _ANY_WORK for kind in kinds) and not self._series(kinds):
            return [work for work in works if work.name.kind not in EXAMS]
        return found

    def _series(self, kinds: list[set[str]]) -> list[Series]:
        found = {s.weekdays: s for line in self._calendar.schedule.weekly for s in series_in(line) if {s.kind} in kinds}
        return list(found.values())

    def _unread(self, question: DateQuestion, candidates: list[Work], period: Period) -> list[CitedLine]:
        """Lines that may hold more work of the period."""
        lines = [u.line for u in self._calendar.schedule.unread if u.may_lie_in(period.first, period.last)]
        lines += [work.entry.line for work in candidates if not _is_clear(work) and _may_lie_in(work, period)]
        return [line for line in dict.fromkeys(lines) if not self._calendar.is_about_other_work(line, question.kinds)]

    def _weekly_lines(self, question: DateQuestion, period: Period) -> list[CitedLine]:
        term = self._calendar.term(self._today)
        if term and (period.last < term[0] or period.first > term[1] + timedelta(weeks=8)):
            return []
        lines = self._calendar.schedule.weekly
        return [line for line in lines if not self._calendar.is_about_other_work(line, question.kinds)]

    def _on(self, entry: CalendarEntry, *, with_year: bool = True) -> str:
        if entry.day != entry.last:
            return f"in week {entry.week}, " * (entry.week is not None) + days_text(entry.day, entry.last)
        clock = f" at {entry.clock:%H:%M}" if entry.clock else ""
        return f"on {day_text(entry.day, with_year=with_year)}{clock}"

    def _item(self, work: Work, period: Period) -> str:
        if work.rivals:
            return f"{work.title}, whose date is in doubt"
        return f"{work.title} {self._on(work.entry, with_year=str(work.entry.day.year) not in str(period))}"

    def _date_sentence(self, work: Work) -> str:
        entry = work.entry
        is_held = (
            work.is_event or work.name.kind in EXAMS - {"quiz"} or not (is_owed(entry.line) or _is_handed_in(work))
        )
        return f"{_subject(work)} is {'' if is_held else 'due '}{self._on(entry)}"

    def _conflict(self, work: Work) -> str:
        """Says that the documents disagree on the work's date, and what each gives, the newest first."""
        texts = sorted([*work.rivals, work.entry], key=lambda text: text.line.document.date, reverse=True)
        parts = []
        for text in texts[:_IN_A_SENTENCE] if work.entry in texts[:_IN_A_SENTENCE] else [*texts[:2], work.entry]:
            dates = text.line.document.date, texts[0].line.document.date, texts[-1].line.document.date
            age = "one" if dates[1] == dates[2] else "a newer" if dates[0] > dates[2] else "an older"
            who = "staff confirmed" if self._calendar.verdict(text) else f"{age} text gives"
            if isinstance(text, CalendarEntry):
                parts.append(f"{who} {self._on(text).removeprefix('on ')} ({text.origin})")
            else:
                parts.append(f"{age} text says {text.line}")
        return f"The documents differ on {_subject(work, 'the')}: {', while '.join(parts)}. Please check with staff."

    def _with_sources(
        self,
        said: str,
        works: Sequence[Work],
        lines: Iterable[CitedLine] = (),
        unread: Sequence[CitedLine] = (),
        weekly: Sequence[CitedLine] = (),
    ) -> str:
        """Adds whether staff have confirmed the dates, and the lines that they come from."""
        tell_of_conflicts(self._context, self._calendar, works)
        open_, lines = [work for work in works if not work.is_confirmed], list(lines)
        if open_ and len(open_) < len(works):
            status = f"Staff have not confirmed the date of {_few([work.title for work in open_])}."
        elif open_ or (lines and not works):
            status = f"Staff have not confirmed {'these dates' if len(works) > 1 else 'this'}."
        elif works and not any(work.rivals for work in works):
            status = f"Staff have confirmed {'these dates' if len(works) > 1 else 'this date'}."
        else:
            status = ""
        zone = f"Times are in {self._context.zone}." * any(work.entry.clock for work in works)
        entries = [text for work in works for text in [*work.rivals, work.entry] if isinstance(text, CalendarEntry)]
        counted = [self._weeks.line_for(entry.week) for entry in entries if entry.week is not None]
        # The line of a corrected date is not quoted, since it would show the wrong date once more.
        redated = [entry for entry in entries if entry.is_redated]
        replaced = [f"Staff have corrected the date that {e.line.document.name} gives for {e.title}." for e in redated]
        entries = [entry for entry in entries if not entry.is_redated]
        head = " ".join(filter(None, [said, status, *replaced[:_IN_A_SENTENCE], zone])).replace("\n ", "\n").strip()
        sections = [
            _quoted("I could not read a deadline from these lines, so check them too:", unread, _QUOTED),
            _quoted("Each week:", weekly, _QUOTED),
            _quoted("From the documents:", [*(entry.line for entry in entries), *counted, *lines], _LISTED),
        ]
        return "\n".join([head, *filter(None, sections)])


def _period_around(question: DateQuestion) -> Period | None:
    """The days before, after, during or between the work that the question names."""
    works = sorted(question.works, key=lambda work: work.entry.day)
    first, last, day = works[0].entry.day, works[0].entry.last, timedelta(1)
    name = f"{_subject(works[0], 'the')} ({first:%B} {first.day}{f' to {last:%B} {last.day}' * (first != last)})"
    if len(works) == 2:
        return Period(last + day, works[1].entry.day - day, f"between {name} and {_subject(works[1], 'the')}")
    step = question.says("after") - question.says("before")
    if question.says("week"):
        monday = first + timedelta(7 * step - first.weekday())
        return Period(monday, monday + timedelta(6))
    if question.says("day") and not question.says("what day|which day"):
        return Period(one := (last if step > 0 else first) + step * day, one)
    if step:
        return (
            Period(last + day, date.max, f"after {name}")
            if step > 0
            else Period(date.min, first - day, f"before {name}")
        )
    return Period(first, last, f"during {name}") if question.says("during|over") else None


def _may_lie_in(work: Work, period: Period) -> bool:
    """Whether the work may be due in the period. With a notice of a change, it may be up to two weeks later."""
    spans = [(text.day, text.last) for text in [work.entry, *work.rivals] if isinstance(text, CalendarEntry)]
    spans += [(work.entry.day, work.entry.last + timedelta(14))] * (len(spans) <= len(work.rivals))
    return any(first <= period.last and period.first <= last for first, last in spans)


def _is_clear(work: Work) -> bool:
    return work.is_confirmed or len(work.name.work) <= _WORDS_IN_A_TITLE


def _is_of(work: Work, kind: set[str]) -> bool:
    is_exam = work.name.kind in EXAMS - {"quiz"}
    return kind <= work.name.identity or (is_exam and kind in ({"exam"}, {"test"}))


def _is_handed_in(work: Work) -> bool:
    return bool(COURSEWORK.fullmatch(work.name.kind)) and work.name.kind not in {*EXAMS, "presentation"}


def _subject(work: Work, article: str = "The") -> str:
    """ "Lab 2", "The midterm" or "Spring break", as it stands in a sentence."""
    title = work.title
    lowered = title[0].lower() + title[1:] if title[1:] == title[1:].lower() else title
    if work.is_event:
        return title if article == "The" else lowered
    return title if any(letter.isdigit() for letter in title) or not title.isascii() else f"{article} {lowered}"


def _noun(question: DateQuestion) -> str:
    is_one_kind = len(question.kinds) == 1 and len(question.kinds[0]) == 1
    return min(question.kinds[0]).replace("pset", "problem set") if is_one_kind else "deadline"


def _plural(noun: str) -> str:
    return "quizzes" if noun == "quiz" else f"{noun}s"


def _days(count: int) -> str:
    weeks = f" ({count // 7} weeks{f' and {_days(count % 7)}' if count % 7 else ''})" if count >= 14 else ""
    return f"{count} day{'s' * (count != 1)}{weeks}"


def _few(titles: list[str]) -> str:
    return " or ".join(titles) if len(titles) <= _IN_A_SENTENCE else f"{len(titles)} of these"


def _quoted(head: str, lines: Sequence[CitedLine], most: int) -> str:
    distinct = list(dict.fromkeys(map(str, lines)))
    more = [f"And {len(distinct) - most} more."] * (len(distinct) > most)
    return "\n".join([head, *(f"• {line}" for line in distinct[:most]), *more]) if distinct else ""
