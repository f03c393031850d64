"""A workbook's cell as a spreadsheet displays it, except that dates always have their month in words."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

from openpyxl.cell.rich_text import CellRichText

# What in a number format is not a placeholder: quoted and escaped text, padding, and colours or currencies.
_LITERAL = re.compile(r'"([^"]*)"|\\(.)|[_*].|\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]')
_DIGITS = re.compile(r"[#0?][#0?,]*(?:\.([#0?]*))?|\.([#0?]+)")
_FORMAT_CHARACTERS = 255  # Excel's own limit.


def displayed(cell: Any) -> str:
    value, number_format = cell.value, cell.number_format[:_FORMAT_CHARACTERS]
    if isinstance(value, CellRichText):
        runs = [run for run in value if not (cell.font.strike if isinstance(run, str) else run.font.strike)]
        text = "".join(map(str, runs))
    elif value is None or cell.font.strike or cell.data_type == "e" or number_format == ";;;":
        return ""
    elif isinstance(value, bool):
        text = str(value).upper()
    elif isinstance(value, int | float | date | time | timedelta):
        text = formatted(value, number_format)
    else:
        text = re.sub("_x000[9AD]_", " ", str(value))
    text = " ".join(text.split())
    address = ((cell.hyperlink and cell.hyperlink.target) or "").removeprefix("mailto:")
    return f"{text} ({address})" if text and address.rstrip("/") not in text else text


def formatted(value: float | date | time | timedelta, number_format: str) -> str:
    if isinstance(value, int | float):
        return _number(value, number_format)
    return _moment(value, _LITERAL.sub("", number_format).lower().split(";")[0])


def _moment(value: date | time | timedelta, number_format: str) -> str:
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}" + (f":{seconds:02}" if "s" in number_format else "")
    if isinstance(value, time):
        return _clock(value, number_format)
    has_clock = isinstance(value, datetime) and re.search("[hs]", number_format)
    clock = _clock(value.time(), number_format) if isinstance(value, datetime) and has_clock else ""
    if clock and not re.search("[dy]", number_format):
        return clock
    if re.fullmatch("d{3,4}", number_format):
        return f"{value:%A}"
    if "y" in number_format and "d" not in number_format:
        return f"{value:%B %Y}" if "m" in number_format else str(value.year)
    weekday = f"{value:%A}, " if "ddd" in number_format else ""
    # A year that is not displayed is often wrong: the spreadsheet supplied the one in which the date was typed.
    year = f", {value.year}" if "y" in number_format else ""
    return f"{weekday}{value:%B} {value.day}{year} {clock}"


def _clock(value: time, number_format: str) -> str:
    seconds = f":{value.second:02}" if value.second and "s" in number_format else ""
    if "am/pm" in number_format or "a/p" in number_format:
        return f"{value.hour % 12 or 12}:{value.minute:02}{seconds} {'AM' if value.hour < 12 else 'PM'}"
    return f"{value.hour:02}:{value.minute:02}{seconds}"


def _number(value: float, number_format: str) -> str:
    section = number_format.split(";")[0]
    masked = _LITERAL.sub(lambda literal: " " * len(literal[0]), section)
    digits = _DIGITS.search(masked) or re.search("(?i)general", masked)
    if not digits or re.search(r"(?i)e[+-]|/", masked):  # Fractions and powers of ten are given as plain numbers.
        return f"{value:.11g}" if isinstance(value, float) else str(value)
    before, after = (
        _LITERAL.sub(lambda literal: literal[1] or literal[2] or literal[3] or "", part)
        for part in (section[: digits.start()], section[digits.end() :])
    )
    if digits[0].isalpha() or _DIGITS.search(masked, digits.end()):  # Such as a telephone number.
        plain = f"{value:.11g}" if isinstance(value, float) else str(value)
        return f"{before}{plain}{after}" if digits[0].isalpha() else plain
    whole, _, decimals = digits[0].partition(".")
    amount = Decimal(f"{abs(value):.15g}") * (100 if "%" in masked else 1)
    amount = amount.quantize(Decimal(1).scaleb(-len(decimals)), context=Context(prec=600, rounding=ROUND_HALF_UP))
    units, _, fraction = format(amount, ",f" if "," in whole else "f").partition(".")
    fraction = fraction.rstrip("0").ljust(decimals.count("0"), "0")
    figure = units.zfill(whole.count("0")) + (f".{fraction}" if fraction else "")
    return f"{'-' if value < 0 else ''}{before}{figure}{after}"
