"""Reads the JSON lines that `deskmate feedback import` and `deskmate score` take."""

from dataclasses import dataclass
from typing import Any

from deskmate.errors import DeskmateError
from deskmate.messages import Outcome, Rating
from deskmate.text import printable
from deskmate.text.json_lines import by_plain_keys, json_lines
from deskmate.tickets.lessons import MAX_CHARACTERS, Lesson

MAX_LINES, MAX_ANSWERS = 100_000, 16
PLATFORMS = ("slack", "discord")
_RATINGS = {
    **dict.fromkeys(("up", "👍", "+1", "thumbs up", "thumbs_up", "true"), Rating.UP),
    **dict.fromkeys(("down", "👎", "-1", "thumbs down", "thumbs_down", "false"), Rating.DOWN),
}
_SHAPES = (
    'write it as {"question": "…", "answer": "…", "rating": "up"} '
    'or {"question": "…", "answers": ["…", "…"], "preferences": [[0, 1]]}'
)


@dataclass(frozen=True)
class LessonLine:
    number: int
    course: str | None
    lesson: Lesson | None
    """None if the line teaches nothing, because its answers are all tied or the bot declined."""
    is_exported: bool = False
    """Whether `feedback export` wrote the line. Its answer may be from another term, or have been corrected since."""

    @property
    def teaches_an_answer(self) -> bool:
        """Whether staff say that this is the answer to give, and not only something to train on."""
        if self.is_exported or not (lesson := self.lesson):
            return False
        return lesson.rating is Rating.UP and lesson.is_staff and not lesson.is_safety


def read_lessons(text: str, *, is_safety: bool = False) -> list[LessonLine]:
    lines: list[LessonLine] = []
    for number, row in json_lines(text):
        if len(lines) == MAX_LINES:
            raise DeskmateError(f"it has more than {MAX_LINES:,} lines; split it")
        fields = by_plain_keys(row)
        try:
            if row is None:
                raise DeskmateError(f"it is not one JSON object; {_SHAPES}")
            course = _text(fields["course"], "course") if fields.get("course") not in (None, "") else None
            lines.append(LessonLine(number, course, _lesson(fields, is_safety), "rated_at" in fields))
        except DeskmateError as error:
            raise DeskmateError(f"line {number}: {error}") from None
    if not lines:
        raise DeskmateError(f"it is empty; for each rating, {_SHAPES}")
    return lines


def read_answers(text: str) -> list[tuple[dict[str, Any], tuple[str, str]]]:
    """Returns each line's object unchanged, together with its question and its answer."""
    rows = []
    for number, row in json_lines(text):
        fields = by_plain_keys(row)
        try:
            pair = _text(fields.get("question"), "question"), _text(fields.get("answer"), "answer", may_be_empty=True)
        except DeskmateError:
            raise DeskmateError(f'line {number} is not like {{"question": "…", "answer": "…"}}; correct it') from None
        rows.append((row or {}, pair))
    return rows


def _lesson(fields: dict[str, Any], is_safety: bool) -> Lesson | None:
    question, passages = _text(fields.get("question"), "question"), _passages(fields.get("passages") or [])
    if fields.get("outcome") in (Outcome.NOT_FOUND, Outcome.UNSURE, Outcome.REFUSED):
        return None
    rating, preferences = None, []
    if fields.get("answers") is not None:
        if not isinstance(fields["answers"], list) or not 2 <= len(fields["answers"]) <= MAX_ANSWERS:
            raise DeskmateError(f"answers must be a list of 2 to {MAX_ANSWERS} texts")
        answers = [_text(answer, "answer", may_be_empty=True) for answer in fields["answers"]]
        if not (preferences := _preferences(fields.get("preferences"), len(answers))):
            return None
    else:
        # In deskmate's own export, the answer is empty where the bot gave only a quote.
        answers = [_text("\n".join(passages) if fields.get("answer") == "" else fields.get("answer"), "answer")]
        if not (rating := _RATINGS.get(str(fields.get("rating")).strip().lower())):
            raise DeskmateError(f"the rating is {str(fields.get('rating', 'missing'))[:40]}; write up or down")
    rater = next((str(fields[key]).strip() for key in ("rater", "user") if fields.get(key) not in (None, "")), None)
    # The origin is kept, so that an export and import cannot get round the ban on training on a platform's text.
    origins = {str(fields.get(key)).strip().lower() for key in ("origin", "question_origin")}
    return Lesson(
        *(None, question, answers, rating, preferences, passages, rater and _text(rater, "rater")),
        is_staff=_flag(fields, "staff", rater is None),
        origins=[platform for platform in PLATFORMS if platform in origins],
        is_safety=is_safety or _flag(fields, "safety", False),
    )


def _text(value: object, name: str, *, may_be_empty: bool = False) -> str:
    is_text = isinstance(value, str | int | float) and not isinstance(value, bool)
    if not (text := printable(str(value)).strip() if is_text else "") and not (is_text and may_be_empty):
        raise DeskmateError(f"it has no text for the {name}; {_SHAPES}")
    if len(text) > MAX_CHARACTERS:
        raise DeskmateError(f"the {name} has more than {MAX_CHARACTERS:,} characters; shorten it")
    return text


def _flag(fields: dict[str, Any], name: str, default: bool) -> bool:
    if (word := str(default if fields.get(name) is None else fields[name]).strip().lower()) not in ("true", "false"):
        raise DeskmateError(f"{name} must be true or false")
    return word == "true"


def _passages(value: object) -> list[str]:
    given = value if isinstance(value, list) else [value]
    rows = [by_plain_keys(row) if isinstance(row, dict) else {"text": row} for row in given]
    return [_text(row.get("text"), "passage") for row in rows if row.get("cited", True)]


def _preferences(value: object, answers: int) -> list[tuple[int, int]]:
    numbers = {spelling: number for number in range(answers) for spelling in (str(number), f"{number}.0")}
    if not isinstance(value, list) or not all(isinstance(pair, list) and len(pair) == 2 for pair in value):
        raise DeskmateError("preferences must be a list of [winner, loser], such as [[0, 1], [0, 2]]")
    pairs = []
    for pair in value:
        winner, loser = (numbers.get(str(number).strip()) for number in pair)
        if winner is None or loser is None or winner == loser:
            raise DeskmateError(f"{str(pair)[:40]} does not name two answers; number them from 0 to {answers - 1}")
        pairs.append((winner, loser))
    return list(dict.fromkeys(pairs))
