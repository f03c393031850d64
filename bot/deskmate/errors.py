"""The one kind of error that is shown to people as it is, and plain words for other libraries' errors."""

from collections.abc import Mapping
from typing import Any

_ADVICE = {
    "missing": "give it a value",
    "extra_forbidden": "there is no such setting",
    "int": "give a whole number, in digits",
    "float": "give a number in digits, such as 12 or 0.5",
    "decimal": "give a number in digits, such as 12 or 0.5",
    "finite_number": "give a number in digits, such as 12 or 0.5",
    "greater_than": "give a value above {gt}",
    "greater_than_equal": "give a value of at least {ge}",
    "less_than": "give a value below {lt}",
    "less_than_equal": "give a value of at most {le}",
    "multiple_of": "give a multiple of {multiple_of}",
    "bool": "write true or false",
    "literal_error": "choose {expected}",
    "enum": "choose {expected}",
    "string_too_short": "write at least {min_length} characters",
    "string_too_long": "shorten it to {max_length} characters",
    "string_pattern_mismatch": "write it so that it fits the pattern {pattern}",
    "string": "give text",
    "too_short": "give {min_length} or more",
    "too_long": "give {max_length} or fewer",
    "date": "give a date, written as 2027-03-14",
    "datetime": "give a date and time, written as 2027-03-14 09:00",
    "time_delta": "give a length of time, written as 01:30:00",
    "time": "give a time of day, written as 09:00",
    "url": "give a whole address, such as https://example.edu",
    "list": "give a list",
    "json": "write valid JSON ({error})",
    "value_error": "{error}",
    "assertion_error": "{error}",
}


class DeskmateError(Exception):
    """Something that the user can fix. The message names the cause and the fix."""


class FieldError(DeskmateError):
    """One value of several is refused. A form shows the message beside that field."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


def advice_on(fault: Mapping[str, Any]) -> str:
    """What to change about a value that pydantic has refused. `fault` is one of a ValidationError's `errors()`."""
    # A fault's type goes from the general to the particular, as in int_parsing and int_from_float.
    kinds = [kind for kind in _ADVICE if f"{fault['type']}_".startswith(f"{kind}_")]
    try:
        return _ADVICE[max(kinds, key=len)].format(**fault.get("ctx", {})).rstrip(".")
    except (KeyError, ValueError):
        return str(fault["msg"]).rstrip(".")


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to stand inside one of ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__).rstrip(". ")
