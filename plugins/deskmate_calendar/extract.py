"""Extracts the deadlines, events and notices of changes from one document. resolve.py works out their days."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, time, timedelta

from deskmate.plugin import (
    COURSEWORK,
    WEEKDAYS,
    Block,
    Document,
    WrittenDate,
    clock_in,
    dates_in,
    weekday_of,
    weeks_in,
    without_times,
)

_OWED = re.compile(r"(?i)\b(due(?! to\b)|deadlines?|(submit\w*|hand\w* in|turn\w* in)\b.{0,40}\bby)\b")
_DUE = re.compile(rf"{_OWED.pattern}|\b(extended|moved|postponed|rescheduled|pushed( back)?|changed) (to|until)\b")
_CHANGED = r"(?:extend|mov|postpon|reschedul|push|delay|cancell?|chang|shift)"
_CHANGE = re.compile(
    rf"(?i)\b(?:(?:is|are|was|were|been|be|being|I|we|have|has|'ve|'m|'re) (?:now )?{_CHANGED}(?:ed|ing)"
    rf"|{_CHANGED}ed (?:to|until|by|from|back)|postponed|rescheduled|cancell?ed|now due|new (?:deadline|date|due))\b"
)
# These words change a date only in a sentence that speaks of time, unlike "For lab 2, use Python instead".
_MAYBE_A_CHANGE = re.compile(r"(?i)\b(?:extension|now|no longer|instead|extra|more|another|additional)\b")
_TIME = re.compile(r"(?i)\b(?:due|deadlines?|\w*days?|weeks?|hours?|tomorrow)\b")
_CONDITION = re.compile(r"\b([Ii]f|may|might|can|cannot|could|[Uu]nless|never|requests?|ask|not be|[Nn]o ext\w+)\b")
_REFERS_BACK = re.compile(r"(?i)\b(it|this|they|deadline|date)\b")
_FORMER = re.compile(
    r"(?i)[,(]? ?\b(?:from|instead of|rather than|not|(?:which was |was )?(?:originally|previously)(?: \w+){0,2}|was)"
    r"(?: on)? $"
)
_BREAK = re.compile(r"(?i)\b(?:\w+ )?(?:break|recess|vacation|holidays?)\b|\b(?:reading|finals|exam) week\b")
_EVENT = re.compile(
    r"(?i)\W*((?:[\w'’-]+ ){0,3}?[\w'’-]+)(?::| [-–]| (?:is|are|falls|runs|will be)(?: in| on| during| from)?) $"
)
_TERM_BEGINS = re.compile(
    r"(?i)\b(?:(?:classes|lectures|term|semester|quarter|course|instruction) (?:begin|start)s?"
    r"|first day of (?:class|classes|term) is)(?: on)? $"
)
_TERM = re.compile(r"(?i)\b(spring|summer|fall|autumn)(?: semester| term| quarter)?,? (20\d\d)\b")
_MONTH_BEFORE_THE_TERM = {"spring": -1, "summer": 3, "fall": 6, "autumn": 6}
_DAY_NAME = "|".join(WEEKDAYS)
_REPEATS = re.compile(
    rf"(?i)\b(?:(?:every|each) (?P<other>other |second )?(?:week,? (?:on |by )?)?|weekly,? (?:on |by )?)(?:{_DAY_NAME})"
    rf"|\b(?:{_DAY_NAME})(?:s\b|,? (?:of )?(?:every|each) week)"
)
_SENTENCE_END = re.compile(r"(?<=[a-z0-9)\] ][a-z0-9)\]][.!;])(?<!\b[A-Z][a-z]{2}\.)(?<!Sept\.) (?=[A-Z])")
_EXAM = re.compile(r"(?i)\b(exam|midterm|quiz|test)\b|^final$")
_ABOUT_AN_EXAM = re.compile(
    r"(?i)\b(review\w*|prep\w*|practice|study|no|solutions?|returned|covers?|for the|of|and|work on)\b"
)
_HELD = re.compile(r"(?i)\b(is|are|will be|takes? place|held|scheduled|given)\b[\w ]{0,24}$|[:–(-]\W*$")
_TITLE_HEAD = re.compile(
    r"(?i)title|name|topic|event|entry|assignment|task|item|work|description|assessment|deliverable"
)
_TOPIC_HEAD = re.compile(r"(?i)title|name|topic|subject|theme")
_NUMBER_HEAD = re.compile(r"(?i)#|no\.?|nr\.?|num(ber)?")
_KIND_HEAD = re.compile(r"(?i)type|kind|category")
_WORK_HEAD = re.compile(r"(?i)id|task|item|work|assessment|deliverable")
_NUMBERED_NAME = re.compile(r"[^\W\d]+(?: [^\W\d]+)? ?#?\d+[a-z]?")
_WEEKDAY_HEAD = re.compile(r"(?i)dow|(week)?day( of( the)? week)?")
_LINK = re.compile(r"\(?(?:https?://|\.{0,2}/)\S+|[\w.-]+/[\w./#-]+")
_AFTER_THE_TITLE = re.compile(
    r"(?i)(?:\W+(?:is|are|was|now|will|be|been|has|due|deadline|on|by|at|to|until|before|held|date|takes?|place|extended"
    r"|moved|postponed|(?:re)?scheduled|pushed|back|changed|have|in|during|for|must|submitted|given))*\W*$"
)
_VERB_AFTER_WORK = re.compile(r"(?: ?#?\d+[a-z]?)?( (?:is|are|was|were|will|has|have|must) )")
_LINES_UNDER_A_DATE = 8


@dataclass(frozen=True)
class CitedLine:
    text: str
    document: Document
    location: str

    def __str__(self) -> str:
        text = self.text if len(self.text) <= 300 else f"{self.text[:300]}…"
        return f"“{text}” ({', '.join(filter(None, [self.document.name, self.location]))})"

    @property
    def is_announced(self) -> bool:
        return self.document.category == "announcements"

    @property
    def changes_a_date(self) -> bool:
        is_hinted = _MAYBE_A_CHANGE.search(self.text) and (_TIME.search(self.text) or dates_in(self.text))
        return self.states_a_change or bool(is_hinted and not _CONDITION.search(self.text))

    @property
    def states_a_change(self) -> bool:
        return bool(_CHANGE.search(self.text)) and not _CONDITION.search(self.text)


@dataclass(frozen=True)
class Mention:
    title: str
    written: WrittenDate
    line: CitedLine
    clock: tuple[time | None, str] = (None, "")
    short_title: str = ""
    """The one cell by which release 0.3 named a table's row, such as "Sockets" for "Lab 1: Sockets"."""
    until: tuple[int, int] | None = None
    """The month and the day on which an event of several days ends."""


@dataclass
class DocumentDates:
    document: Document
    deadlines: list[Mention] = field(default_factory=list)
    events: list[Mention] = field(default_factory=list)
    """Breaks, and whatever else is placed in a week of the term without being due."""
    unread: list[Mention] = field(default_factory=list)
    """Lines that have to do with work and a date, in which no deadline was found."""
    weeks: list[tuple[int, Mention]] = field(default_factory=list)
    """Dates that are said to lie in a numbered week."""
    weekly: list[CitedLine] = field(default_factory=list)
    """Lines that say that some work comes on a weekday again and again."""
    notices: list[CitedLine] = field(default_factory=list)
    """Lines that may change a date, whether or not they spell out the new one."""
    orders: set[str] = field(default_factory=set)
    """Whether its dates in numbers show the day or the month to come first."""
    term: date | None = None
    """A day shortly before the term that its title names, as in "Fall 2026"."""

    @property
    def is_empty(self) -> bool:
        return not (self.deadlines or self.events or self.unread or self.weeks or self.weekly or self.notices)

    @property
    def counts_weeks(self) -> bool:
        """Whether it has dates that are not spelt out, and that a quote would therefore not give."""
        return bool(self.weekly) or any(m.written.week is not None for m in [*self.deadlines, *self.events])


def read(document: Document, blocks: Sequence[Block]) -> DocumentDates:
    reading, heading, previous = DocumentDates(document), "", ""
    work_above, follows_heading = "", False
    above: tuple[int, WrittenDate] | None = None
    for number, block in enumerate(block for block in blocks if block.kind != "code"):
        is_row = " | " in block.text
        for text in [block.text] if is_row else _SENTENCE_END.split(block.text):
            line = CitedLine(text, document, block.location)
            moments = moments_in(text)
            found = list(_in_row(line, heading) if is_row else _in_prose(line, heading)) if moments or is_row else []
            found = [_as_part_of(work_above, one) if one.title == _title(heading) else one for one in found]
            if moments and len(found) == 1 and is_break(found[0].title) and not is_owed(line):
                # An ICS file has an entry for a break too, which gives its last day and then its first.
                is_span = len(moments) == 2 and moments[0].week is None
                until = (moments[0].first, moments[0].second) if is_span else None
                reading.events.append(Mention(found[0].title, moments[-1], line, until=until))
                continue
            reading.deadlines += found
            if moments:
                _note_dates(reading, line, moments, found)
                above = number, moments[0]
            elif _REPEATS.search(text):
                is_work = _OWED.search(text) or _EXAM.search(text) or "quizzes" in text.lower()
                reading.weekly += [line] if is_work and COURSEWORK.search(text) else []
            elif not found and above and number - above[0] <= _LINES_UNDER_A_DATE and len(text) < 80:
                # A schedule may give the day as a heading, with what is due on the lines below it.
                is_work = _OWED.search(text) or _is_exam(text, most_words=4)
                reading.unread += [Mention("", above[1], line)] if is_work and not block.heading_level else []
            if line.changes_a_date or (line.is_announced and not found and (_OWED.search(text) or moments)):
                # In "It has been postponed", the work is named by what came before.
                lacks_a_name = not found and not COURSEWORK.search(text) and _REFERS_BACK.search(text)
                reading.notices.append(replace(line, text=f"{previous} {text}".strip()) if lacks_a_name else line)
                if found and _work_in(heading) <= _work_in(text):  # It gives the date that its heading announced.
                    reading.notices = [notice for notice in reading.notices if notice.text != heading]
            previous = text
        if block.heading_level:
            is_under_work = follows_heading and COURSEWORK.match(heading) and _NUMBERED_NAME.fullmatch(heading)
            work_above, heading = heading if is_under_work else "", block.text
        follows_heading = bool(block.heading_level)
    if term := _TERM.search(" ".join(block.text[:200] for block in blocks[:8])):
        years, month = divmod(_MONTH_BEFORE_THE_TERM[term[1].lower()] - 1, 12)
        reading.term = date(int(term[2]) + years, month + 1, 1)
    return reading


def _as_part_of(work: str, mention: Mention) -> Mention:
    """Names a date under the headings "Lab 1" and "Sockets" by both."""
    if not work or COURSEWORK.search(mention.title):
        return mention
    return replace(mention, title=f"{work}: {mention.title}", short_title=mention.title)


def _work_in(text: str) -> set[str]:
    """The kinds of work that a text names, and its numbers."""
    return {*(work[0].lower() for work in COURSEWORK.finditer(text)), *re.findall(r"\d+", text)}


def moments_in(text: str) -> list[WrittenDate]:
    """The dates of a text, or if it has none, its weeks of the term."""
    return dates_in(text) or weeks_in(text)


def is_owed(line: CitedLine) -> bool:
    """Whether the line says that something is due, rather than only that it takes place or was moved."""
    return bool(_OWED.search(line.text))


def is_break(title: str) -> bool:
    return bool(_BREAK.search(title))


def repeats_each_week(line: CitedLine) -> bool:
    found = _REPEATS.search(line.text)
    return bool(found and not found["other"]) and not re.search(
        r"(?i)\b(except|most|some|usually|typically|generally|alternat\w+|bi-?weekly|other|no|not)\b", line.text
    )


def _note_dates(reading: DocumentDates, line: CitedLine, moments: list[WrittenDate], found: list[Mention]) -> None:
    """Records what a line's dates show besides deadlines: the order of day and month, term weeks and events."""
    text, first = line.text, moments[0]
    numeric = [w for w in moments if w.is_numeric and max(w.first, w.second) > 12]
    reading.orders |= {"day-first" if written.first > 12 else "month-first" for written in numeric}
    if first.week is None:
        weeks = [week for week in weeks_in(text) if week.week and not week.is_range]
        if len(weeks) == 1 and _dates_its_week(text, weeks[0], first):
            reading.weeks.append((weeks[0].week or 0, Mention("", first, line)))
        elif _TERM_BEGINS.search(text[: first.start]):
            reading.weeks.append((1, Mention("", first, line)))
    if _REPEATS.search(text) and COURSEWORK.search(text) and " | " not in text:
        reading.weekly.append(line)
    elif not found and (title := _event_in(text, first)):
        reading.events.append(Mention(title, first, line, until=first.range_end))
    elif _OWED.search(text) or COURSEWORK.search(_without_heads(text)):
        # In a row, the other dates are mostly those on which the work is handed out.
        left = moments[max(len(found), 1) :] if found and " | " not in text else [] if found else moments
        if not (found and line.changes_a_date):
            reading.unread += [Mention("", written, line, until=written.range_end) for written in left]


def _without_heads(text: str) -> str:
    return " ".join(cell.partition(": ")[2] or cell for cell in text.split(" | ")) if " | " in text else text


def _dates_its_week(text: str, week: WrittenDate, day: WrittenDate) -> bool:
    """Whether the line gives the week's own date, unlike "The exam on May 5 covers week 9"."""
    between = text[min(week.end, day.end) : max(week.start, day.start)]
    is_first_cell = " | " in text and week.start < text.index(" | ")
    return is_first_cell or bool(
        re.fullmatch(r"(?i)(?:\W|begins?|starts?|is|runs|on|from|of|the|week|dates?)*", between)
    )


def _event_in(text: str, written: WrittenDate) -> str:
    named = _EVENT.fullmatch(text[: written.start])
    if named and (written.week is not None or is_break(named[1])):
        return _title(named[1])
    found = _BREAK.search(text) if " | " in text or written.start < 3 else None
    return _title(found[0]) if found else ""


def _without_former_dates(text: str) -> str:
    """Leaves out the old date of "moved from March 3 to March 10", and brackets around a date."""
    text = re.sub(r"[\[\]]", "", text)
    for written in reversed(moments if len(moments := moments_in(text)) > 1 else []):
        if former := _FORMER.search(text[: written.start]):
            text = text[: former.start()] + text[written.end :].lstrip(",)")
    return text


def _in_prose(line: CitedLine, heading: str = "", cell: str = "") -> Iterator[Mention]:
    """The deadlines in a sentence. The words before a date name its work, or in "Oct 3: Essay due", those after."""
    for sentence in _SENTENCE_END.split(cell or line.text):
        if _REPEATS.search(sentence):
            continue
        sentence = _without_former_dates(sentence) if line.changes_a_date else sentence
        dates, start = moments_in(sentence), 0
        for written, following in zip(dates, [*dates[1:], None], strict=False):
            before = sentence[start : written.start]
            after = sentence[written.end : following.start if following else None]
            if not re.search(r"[^\W\d]{2}", without_times(before)) and len(dates) == 1:
                yield from (Mention(title, written, line, clock_in(after)) for title in _titles_in(after))
            elif _DUE.search(before) or (_is_exam(before) and _HELD.search(without_times(before))):
                clauses = re.split(r"[,;] (?:and |but )?|^\W*and ", without_times(before))
                words = next(
                    clause for clause in reversed([before, *clauses]) if _DUE.search(clause) or _EXAM.search(clause)
                )
                if len(clauses) == 3 and re.match(r"(?i)(is|are|was|will be|has been) ", words):
                    words = clauses[0]  # An aside stands between the work and its verb: "Lab 1, on sockets, is due".
                is_exact = not re.search(r"(?i)\b(after|week of|(days?|weeks?) before) (the )?$", before)
                if is_exact and (title := _title(words) or _title(heading)):
                    yield Mention(title, written, line, clock_in(before + after))
            start = written.end


def _in_row(line: CitedLine, heading: str) -> Iterator[Mention]:
    parts = (cell.partition(": ") for cell in line.text.split(" | "))
    cells = [(head, _from_serial(head, text)) if text else ("", head) for head, _, text in parts]
    dated = _dated_cells(cells)
    worded = [
        (head, text)
        for head, text in cells
        if not any(text is own for _, own, _ in dated) and not _LINK.fullmatch(text)
    ]
    by_rank = sorted(worded, key=lambda cell: not re.search("(?i)title|name", cell[0]))
    name = next((text for head, text in by_rank if _TITLE_HEAD.search(head)), "")
    if due := [cell for cell in dated if _DUE.search(cell[0].replace("_", " "))]:
        times = " ".join(text for head, text in worded if re.search("(?i)time", head))
        short = _title(name or next((text for _, text in worded if re.search(r"[^\W\d]{2}", text)), ""))
        title = _with_work_and_topic(short, worded, heading)
        if title:
            yield Mention(title, due[0][2], line, clock_in(f"{due[0][1]} {times}"), short)
        return
    if not dated:
        yield from (mention for _, text in worded for mention in _in_prose(line, cell=text))
        return
    _, spelt, written = dated[0]
    weekdays = [weekday_of(text) for head, text in worded if _WEEKDAY_HEAD.fullmatch(head)]
    written = replace(written, weekday=weekdays[0]) if weekdays and written.weekday is None else written
    titles: dict[str, tuple[time | None, str]] = {}
    for head, text in worded:
        if any(_DUE.search(text[: own.start]) for own in dates_in(text)):  # It has a date of its own.
            yield from _in_prose(line, cell=text)
        elif written.week is not None and (day := re.search(rf"(?i) ?\(?\b({_DAY_NAME})\b\)?", text)):
            on_that_day, rest = replace(written, weekday=weekday_of(day[1])), text.replace(day[0], "")
            named = [_title(rest)] if _DUE.search(head) else _titles_in(rest)
            yield from (Mention(title, on_that_day, line, clock_in(rest)) for title in named if title)
        elif _DUE.search(head) or head.lower() == "calendar entry":
            is_time = not without_times(text).strip() or text.lower() in ("true", "yes", "x", "1")
            for part in [name] if is_time else [text] if "entry" in head.lower() else re.split(r"[;,] ", text):
                titles[_title(part)] = clock_in(f"{text if is_time else part} {spelt}")
        else:
            titles |= {title: clock_in(f"{text} {spelt}") for title in _titles_in(text) if title not in titles}
    if (
        not titles
        and any(_LINK.fullmatch(text) and head.lower() == "assignment" for head, text in cells)
        and re.match(r"(?i)(homework|hw|assignment|project)\b", name)
    ):
        titles[_title(name)] = None, ""
    yield from (Mention(title, written, line, clock) for title, clock in titles.items() if title)


def _dated_cells(cells: list[tuple[str, str]]) -> list[tuple[str, str, WrittenDate]]:
    """The cells that hold little but a date, or failing those, a week of the term."""
    dated = [
        (head, text, found[0])
        for head, text in cells
        if (found := dates_in(text)) and len(without_times(text).strip(" ,T-–")) < 12
    ]
    return dated or [
        (head, text, found[0])
        for head, text in cells
        if (found := weeks_in(f"week {text}" if re.search(r"(?i)\b(week|wk)\b", head) else text))
        and len(without_times(text)) - len(found[0].text) < 12
    ]


def _with_work_and_topic(title: str, cells: list[tuple[str, str]], heading: str) -> str:
    """A row's full name, such as "Lab 1: Sockets", of which the title may be either half."""
    work = _numbered_work(cells) or _work_by_number_column(cells, heading)
    if work and title.lower() in work.lower():
        title = _title(next((text for head, text in cells if _TOPIC_HEAD.search(head) and text not in work), ""))
    return title if work.lower() in title.lower() else ": ".join(filter(None, [work, title]))


def _numbered_work(cells: list[tuple[str, str]]) -> str:
    """The cell that numbers a row's work: "Lab 1", or a bare "1" under the head "Lab"."""
    for head, text in cells:
        kind = COURSEWORK.fullmatch(re.sub(r"(?i) ?(#|no\.?|number)$", "", head))
        if kind and re.fullmatch(r"#?\d+[a-z]?", text):
            return f"{kind[0].capitalize()} {text.lstrip('#')}"
        if (kind or COURSEWORK.match(text)) and _NUMBERED_NAME.fullmatch(text):
            return text
    return next((text for head, text in cells if _WORK_HEAD.fullmatch(head) and _NUMBERED_NAME.fullmatch(text)), "")


def _work_by_number_column(cells: list[tuple[str, str]], heading: str) -> str:
    """Joins the number under a head such as "No." to the kind of work that a cell, a head or the heading names.

    A row that has a number of its own elsewhere is left alone, since that column then only counts the rows.
    """
    number = next((text for head, text in cells if _NUMBER_HEAD.fullmatch(head) and re.fullmatch(r"\d+", text)), "")
    named = [text for head, text in cells if not _KIND_HEAD.fullmatch(head)]
    kinds = [*(text for head, text in cells if _KIND_HEAD.fullmatch(head)), *(head for head, _ in cells), heading]
    kind = next(filter(COURSEWORK.fullmatch, kinds), "")
    if not (number and kind) or any(map(COURSEWORK.search, named)):
        return ""
    return f"{re.sub('(?i)(?<=quiz)zes$|(?<![is])s$', '', kind).capitalize()} {number}"


def _from_serial(head: str, text: str) -> str:
    """Restores a spreadsheet's date that has lost its format, and so shows as a count of days."""
    is_serial = re.search("(?i)date|due|deadline", head) and re.fullmatch(r"[45][0-9]{4}(\.0+)?", text)
    return str(date(1899, 12, 30) + timedelta(int(text[:5]))) if is_serial else text


def _titles_in(cell: str) -> list[str]:
    parts = re.split(
        r"\s*(?:/ ?(?=[^\W\d])|[;,] )",
        re.sub(r"\([^)]*\)", "", _LINK.sub(lambda m: m[0] if m[0][0].isalnum() else "", cell)),
    )
    return [title for part in parts if (_DUE.search(part) or _is_exam(part, most_words=4)) and (title := _title(part))]


def _is_exam(text: str, most_words: int = 14) -> bool:
    words = without_times(text).strip(" :–-")
    is_statistics = re.search(r"(?i)\w[ -]test\b", words) and not re.search(
        r"(?i)\b(unit|final|first|second|third|the) test", words
    )
    return (
        bool(_EXAM.search(words))
        and not (_ABOUT_AN_EXAM.search(words) or is_statistics)
        and len(words.split()) <= most_words
    )


def _title(words: str) -> str:
    plain = " ".join(without_times(words).split())[:200]
    plain = re.sub(r"(?i)^.*?\b(?:deadline|due date) (?:for|of) ", "", plain)
    opening = re.match(r"\D*?[:,!] (?=\w.* (?:is|are|has|will)\b)", plain)
    if opening and not COURSEWORK.search(opening[0]) and COURSEWORK.search(plain):  # As in "Reminder: Lab 2 is due".
        return _title(plain[opening.end() :])
    plain = re.sub(r"(?i)^\W*(?:(?:please|submit|hand in|turn in|your|the|due|deadline|for|and)\b\W*)*", "", plain)
    # Where a verb follows the work's name, as in "Lab 2 is therefore now due", the name ends there.
    verbs = [verb for work in COURSEWORK.finditer(plain) if (verb := _VERB_AFTER_WORK.match(plain, work.end()))]
    plain = _AFTER_THE_TITLE.sub("", plain[: verbs[-1].start(1)] if verbs else plain)
    plain += ")" * (plain.count("(") > plain.count(")"))
    return (
        ""
        if plain.lower() in ("it", "this", "that", "they", "which", "nothing", "none")
        else plain[:1].upper() + plain[1:100]
    )
