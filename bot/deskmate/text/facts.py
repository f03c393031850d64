"""The parts of a sentence that can be checked by matching: numbers, dates, names and links."""

import calendar
import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import permutations

from deskmate.text import keywords
from deskmate.text.dates import MONTH_NAME, WEEKDAYS
from deskmate.text.numbers import NUMBER_WORDS, ORDINAL_SUFFIX, value_of
from deskmate.text.times import TWELVE_HOUR_CLOCK

_MONTH = MONTH_NAME.replace("may", "(?-i:May|MAY)")  # In lower case it is the verb.
_DAY = rf"\d\d?(?![\d:%]){ORDINAL_SUFFIX}?"
_MONTH_FIRST = re.compile(rf"(?i)\b({_MONTH})\.?\s+(?:the )?({_DAY})(?:\s*(?:[-–&]|and|to)\s*({_DAY}))?")
_DAY_FIRST = re.compile(rf"(?i)(?<![\d:/.])({_DAY})(?: of | |-)({_MONTH})\b(?!\.?\s+{_DAY})")
_NUMERIC_DATE = re.compile(r"(?<![\d/])(\d{1,2})/(\d{1,2})(?!\d)|\b\d{4}-(\d\d)-(\d\d)\b")
# The short forms that a timetable has for each weekday, from Monday on.
_TIMETABLE_DAYS = (
    "mon|(?-i:M)", "tues?|tu|(?-i:T)", "weds?|(?-i:W)", "thu(?:rs?)?|(?-i:Th|TH|R)", "fri|(?-i:F)", "(?-i:Sat)",
    "(?-i:Sun)",
)  # fmt: skip
_DAY_CODES = re.compile(r"\b(?=[MTW]\w)(Mo?)?(Tu?)?(We?)?(Th|TH|R)?(Fr?)?\b")  # MWF, TuTh
_CALENDAR_WORD = re.compile(rf"(?i)\b(?:{_MONTH}|{'|'.join(WEEKDAYS)})(?=s?\b)")
_TIME_WORD = re.compile(r"(?i)\b(?:today|tonight|tomorrow|yesterday|(?<!the )(?:this|next) (?:week|month|\w+day))\b")
_HOUR_WORDS = {"noon": "12:00p", "midnight": "12:00a"}
_YEAR = re.compile(r"\b20\d\d\b")
_NUMBER = re.compile(r"\d+(?:[.:]\d+|,\d{3}(?!\d))*")
_UNIT = re.compile(r"(?i)([$€£])\s?(\d[\d,.]*\d|\d)|(\d[\d.]*)\s?(%|percent)")
_LINK = re.compile(
    r"(?i)(?:\b[a-z]{2,10}://|www\.)[^\s<>]+|(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+"
    r"|(?<![\w.-])[\w.-]{1,100}\.(?:com|edu|org|net|gov|io|gg|ly|us|uk)\b(?:/[^\s<>]*)?"
)
_REPLACED = re.compile(
    r"(?i)\b(?:moved|moving|extended|extending|postponed|rescheduled|pushed|changed|reduced|increased)\b.{0,60}?"
    r"\bfrom (?P<moved>.{2,40}?) (?:to|until) "
    r"|(?:\b(?:instead of|rather than|originally|previously)|(?:, |\()(?:not|was)) (?P<denied>.{2,30}?)(?:[,;)]|\.?$)",
    re.MULTILINE,
)
_NEGATION = re.compile(
    r"(?i)\b(not(?! only| limited)|no(?! later| more than| less than|\. ?\d)|never|none|cannot|neither|nor"
    r"|prohibited|forbidden|banned|disallowed)\b|n['’]t\b"
)
_COUNTS = {word: str(number) for word, number in NUMBER_WORDS.items() if word != "one"}  # It is also a pronoun.
_WEEKDAY = rf"\b(?:{'|'.join(WEEKDAYS)})s?\b"
_AMOUNT = rf"(?:\d+(?:\.\d+)?|{'|'.join(_COUNTS)})"
_WRITTEN_FIGURES = {
    "date": rf"(?:{_WEEKDAY},? )?(?:\b(?:{_MONTH})\.? (?:the )?{_DAY}(?: ?[-–] ?{_DAY})?"
    rf"|(?<![\d:/.]){_DAY}(?: of | |-)(?:{_MONTH})\b|(?<![\d/])\d\d?/\d\d?(?:/\d{{2,4}})?(?!\d)|\b\d{{4}}-\d\d-\d\d\b)"
    r"(?:,? 20\d\d\b)?",
    "weekday": rf"{_WEEKDAY}(?:(?:,| and| &|/) ?{_WEEKDAY})*",
    "time": r"(?:\b\d\d?(?:[:.]\d\d)? ?(?:[ap]\.?m\.?)? ?(?:[-–—]|to) ?)?\b\d\d?(?:[:.]\d\d)? ?[ap]\.?m\b|\bnoon\b",
    "share": rf"\b{_AMOUNT} ?(?:%|percent\b)",
    "price": r"[$€£] ?\d+(?:[,.]\d+)*",
    "number": rf"(?<![\w.:/-])(?:\d{{1,3}}(?:,\d{{3}})+|{_AMOUNT})(?![\w:/]|[.-]\d)",
}
_WRITTEN_FIGURE = re.compile("(?i)" + "|".join(f"(?P<{sort}>{form})" for sort, form in _WRITTEN_FIGURES.items()))


@dataclass(frozen=True)
class Fact:
    kind: str
    value: str


def links(text: str) -> set[Fact]:
    addresses = (match[0].rstrip(".,;:!?)]'\"”*/") for match in _LINK.finditer(text))
    return {Fact("link", re.sub(r"(?i)^(https?://)?(www\.)?", "", address)) for address in addresses}


def figures(text: str) -> set[Fact]:
    """The numbers, dates, days and times that a text states."""
    text = _LINK.sub(" ", text)
    found = {Fact("number", _plain(number)) for number in _NUMBER.findall(text)}
    found |= {Fact("count", _COUNTS[word]) for word in re.findall("[a-z]+", text.lower()) if word in _COUNTS}
    found |= {Fact(currency or "%", _plain(price or share)) for currency, price, share, _ in _UNIT.findall(text)}
    found |= {
        Fact("time", f"{int(hour)}:{minute or '00'}{half.lower()}")
        for hour, minute, half in TWELVE_HOUR_CLOCK.findall(text)
    }
    found |= {Fact("calendar", word[:3].lower()) for word in _CALENDAR_WORD.findall(text)}
    found |= {Fact("relative", word.lower()) for word in _TIME_WORD.findall(text)}
    found |= {Fact("time", _HOUR_WORDS[word]) for word in re.findall("[a-z]+", text.lower()) if word in _HOUR_WORDS}
    written = [(month, day) for month, *days in _MONTH_FIRST.findall(text) for day in days if day]
    written += [(month, day) for day, month in _DAY_FIRST.findall(text)]
    found |= {Fact("date", f"{month[:3].lower()} {value_of(day)}") for month, day in written}
    return found | {
        Fact("numeric date", "/".join(_plain(n) for n in date if n)) for date in _NUMERIC_DATE.findall(text)
    }


def figures_backed_by(text: str) -> set[Fact]:
    """The figures that a statement may take from this text: its own, and other ways of writing them."""
    found = figures(text) | figures(with_dates_in_words(text))
    found |= {Fact("count", fact.value) for fact in figures(without_dates(text)) if fact.kind == "number"}
    found |= {Fact("number", fact.value) for fact in found if fact.kind == "count"}
    for name, short in zip(WEEKDAYS, _TIMETABLE_DAYS, strict=True):
        if re.search(rf"(?i)(?<![\w'’])(?:{short})\b", text):
            found.add(Fact("calendar", name[:3]))
    for codes in _DAY_CODES.findall(text):
        if sum(map(bool, codes)) > 1:
            found |= {Fact("calendar", name[:3]) for name, code in zip(WEEKDAYS, codes, strict=False) if code}
    # In "2:30-3:45pm" the start is "pm" too, unless the range runs across noon.
    for hour, minute, end, half in re.findall(
        r"(?i)\b(\d{1,2})(?::(\d\d))?\s*(?:[-–—]|to)\s*(\d{1,2})(?::\d\d)?\s*([ap])\.?m\b", text
    ):
        crosses_noon = int(hour) % 12 > int(end) % 12
        found.add(Fact("time", f"{int(hour)}:{minute or '00'}{'a' if crosses_noon else half.lower()}"))
    return found


def replaced_part(text: str) -> str:
    """The values that the text says no longer hold: the "May 1" in "moved from May 1 to May 8"."""
    return " ; ".join(match["moved"] or match["denied"] for match in _REPLACED.finditer(text))


def without_replaced(text: str) -> str:
    return _REPLACED.sub(lambda match: match[0].replace(match["moved"] or match["denied"], " "), text)


def replaced_figures(text: str) -> set[Fact]:
    return figures_backed_by(replaced_part(text)) - figures_backed_by(without_replaced(text))


def without_dates(text: str) -> str:
    for pattern in (_MONTH_FIRST, _DAY_FIRST, TWELVE_HOUR_CLOCK, _CALENDAR_WORD, _YEAR):
        text = pattern.sub(" ", text)
    return text


def without_figures(text: str) -> str:
    """The text without its dates, days, times and amounts. Bare numbers stay."""
    return _UNIT.sub(" ", without_dates(_NUMERIC_DATE.sub(" ", text)))


def figures_by_sort(text: str) -> dict[str, set[str]]:
    """A text's figures grouped by type, for comparing two texts. 3/4 counts as both March 4 and April 3."""
    found: defaultdict[str, set[str]] = defaultdict(set)
    for fact in figures(with_dates_in_words(text)):
        if fact.kind == "numeric date":
            readings = permutations(map(int, fact.value.split("/")))
            found["date"] |= {f"{calendar.month_abbr[month].lower()} {day}" for month, day in readings if month <= 12}
        elif fact.kind == "relative" or any(day.startswith(fact.value) for day in WEEKDAYS):
            found["weekday"].add(fact.value)
        elif fact.kind not in ("calendar", "number", "count"):
            found[fact.kind].add(fact.value)
    found["number"] = {fact.value for fact in figures(without_figures(text)) if fact.kind in ("number", "count")}
    return {sort: values for sort, values in found.items() if values}


def written_figures(text: str) -> list[re.Match[str]]:
    """Where each figure stands in a text, outside links. The name of a match's group is its sort, such as "date"."""
    return list(_WRITTEN_FIGURE.finditer(_LINK.sub(lambda link: " " * len(link[0]), text)))


def with_dates_in_words(text: str) -> str:
    """3/14 and 14/3 become March 14. 3/4 stays, since its month depends on the country."""

    def in_words(date: re.Match[str]) -> str:
        month, day = sorted(map(int, date.group(1, 2))) if date[1] else map(int, date.group(3, 4))
        is_plain = 0 < month <= 12 and (date[3] or day == month or 12 < day <= 31)
        return f"{calendar.month_name[month]} {day}" if is_plain else date[0]

    return _NUMERIC_DATE.sub(in_words, text)


def names(sentence: str) -> set[str]:
    """The stems of capitalized words, other than the sentence's first word, months and weekdays."""
    rest = _CALENDAR_WORD.sub(" ", TWELVE_HOUR_CLOCK.sub(" ", _LINK.sub(" ", sentence.partition(" ")[2])))
    return keywords(" ".join(word for word in re.findall(r"[^\W\d_]+", rest) if word[0].isupper()))


def _plain(number: str) -> str:
    return number.replace(",", "").rstrip(".").lstrip("0") or "0"


def has_condition(text: str) -> bool:
    return bool(re.search(r"(?i)\b(if|unless|only|provided|as long as|must|required?|eligible)\b", text))


def is_negative(text: str) -> bool:
    return bool(_NEGATION.search(text))
