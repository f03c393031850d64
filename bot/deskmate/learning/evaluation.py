"""For `deskmate eval`: reads staff's list of test questions, and marks an answer against what they expect."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from deskmate.errors import DeskmateError
from deskmate.messages import Answer, Outcome
from deskmate.text import decode, keywords, printable, words
from deskmate.text.dates import MONTH_NAME
from deskmate.text.json_lines import by_plain_keys, json_lines
from deskmate.text.numbers import ORDINAL_SUFFIX

MAX_CASES = 10_000
_COLUMNS = {
    "question": ("question", "questions", "q"),
    "expected": ("answer", "answers", "a", "expected", "expected answer", "expect"),
    "source": ("source", "document", "file"),
    "location": ("location", "page", "slide"),
}
_NO_ANSWER = re.compile(
    r"(?i)\W*(none|n/?a|unknown|decline|not.found|not covered|no answer|no\W+insufficient information)?\W*"
)
_COVERED_FROM = 0.6
_MONTH = re.compile(f"(?!may){MONTH_NAME}")  # "May" is more often the verb.


class Mark(StrEnum):
    RIGHT = "right"
    WRONG = "wrong"
    """The bot answered, but not as expected. This is the result that harms students."""
    MISSED = "missed"
    """The bot declined a question that the documents answer."""
    DECLINED = "declined"
    """The bot declined, as it should."""
    UNCHECKED = "unchecked"
    """The list has no column of answers or sources."""


@dataclass(frozen=True)
class EvalCase:
    question: str
    expected: str | None
    """None if the list gives no expected answer."""
    source: str = ""
    location: str = ""

    @property
    def is_unanswerable(self) -> bool:
        return self.expected is not None and means_no_answer(self.expected) and not (self.source or self.location)


def means_no_answer(text: str) -> bool:
    return bool(_NO_ANSWER.fullmatch(text))


def read_cases(data: bytes) -> list[EvalCase]:
    """Reads JSON lines, or a table saved as CSV."""
    text = re.sub(r"(?m)^```\w*$", "", printable(decode(data)))  # A list that was copied from a chat is fenced.
    rows = _json_rows(text) if text.lstrip().startswith("{") else _table_rows(text)
    cases = []
    for number, row in rows:
        fields = {
            field: " ".join(str("" if row[name] is None else row[name]).split())
            for field, names in _COLUMNS.items()
            for name in names
            if name in row
        }
        if not fields.get("question"):
            raise DeskmateError(f"line {number} has no question; add one, or delete the line")
        expected = "" if row.get("answerable") is False else fields.get("expected")
        cases.append(EvalCase(fields["question"], expected, fields.get("source", ""), fields.get("location", "")))
        if len(cases) > MAX_CASES:
            raise DeskmateError(f"it has more than {MAX_CASES:,} questions; split it")
    if not cases:
        raise DeskmateError("it has no questions; write one a line, below the heads question and answer")
    return cases


def _json_rows(text: str) -> Iterator[tuple[int, dict[str, object]]]:
    for number, row in json_lines(text):
        if row is None:
            raise DeskmateError(f'line {number} is not like {{"question": "…", "answer": "…"}}; correct it')
        yield number, by_plain_keys(row)


def _table_rows(text: str) -> Iterator[tuple[int, dict[str, object]]]:
    """The separator is the one that gives a header row. Rows above the header are taken for a title."""
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        heads: list[str] = []
        try:
            for row in reader:
                cells = [cell.strip() for cell in row]
                names = [cell.lower().rstrip(":") for cell in cells]
                if not heads:
                    is_alone = len(cells) == 1 and not re.search(
                        r"(?im)^.*\bquestions?\W*[,;\t|]|[,;\t|]\W*question", text
                    )
                    heads = names if set(names) & set(_COLUMNS["question"]) and (len(cells) > 1 or is_alone) else []
                elif len(heads) == 1 and any(cells):
                    yield reader.line_num, {heads[0]: f"{separator} ".join(cells)}
                elif any(cells[len(heads) :]):
                    raise DeskmateError(
                        f"line {reader.line_num} has more cells than there are heads; put its text in quotes"
                    )
                elif any(cells):
                    yield reader.line_num, dict(zip(heads, cells + [""] * len(heads), strict=False))
        except csv.Error as error:
            raise DeskmateError(f"line {reader.line_num} cannot be read ({error}); save it as CSV again") from error
        if heads:
            return
    raise DeskmateError("it has no column headed question; add the heads question and answer, and save it as CSV")


def mark(case: EvalCase, answer: Answer) -> Mark:
    is_answered = answer.outcome in (Outcome.ANSWERED, Outcome.GENERAL)
    if case.is_unanswerable:
        return Mark.WRONG if is_answered else Mark.DECLINED
    if not (case.expected or case.source or case.location):
        return Mark.UNCHECKED
    if not is_answered:
        return Mark.MISSED
    quotes = [quote for quote in answer.quotes if not quote.superseded]
    place = f"{case.source} {case.location}"
    has_source = not place.strip() or any(set(words(place)) <= set(words(quote.citation)) for quote in quotes)
    shown = [answer.text, *(quote.text for quote in quotes)]
    return Mark.RIGHT if has_source and _says(shown, case.expected or "") else Mark.WRONG


def _says(shown: Sequence[str], expected: str) -> bool:
    """Whether the reply has all the expected numbers and months, most of the other words, and the same yes or no."""
    verdict, given = (words(text)[:1] for text in (expected, shown[0]))
    if verdict in (["yes"], ["no"]) and re.match(r"(?i)\W*\w+\s*([,.;:!-]|$)", expected):
        expected = re.sub(r"^\W*\w+", "", expected)
        if given in (["yes"], ["no"]) or not keywords(expected):
            return verdict == given
    figures, others = _terms(expected)
    shown_figures, shown_others = _terms("\n".join(shown))
    return figures <= shown_figures and len(others & shown_others) >= _COVERED_FROM * len(others)


def _terms(text: str) -> tuple[set[str], set[str]]:
    found = words(re.sub(rf"(?<=\d)({ORDINAL_SUFFIX}|:00)\b", "", text))
    months = {word for word in found if _MONTH.fullmatch(word)}
    figures = {word.lstrip("0") for word in found if word.isdigit()} | {month[:3] for month in months}
    return figures, keywords(" ".join(word for word in found if not word.isdigit() and word not in months))
