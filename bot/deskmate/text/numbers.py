"""Numbers as English writes them: in words, as ordinals and as Roman numerals."""

import re

CARDINALS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
ORDINALS = (
    "first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth", "eleventh", "twelfth"
)  # fmt: skip
ROMAN = ("I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X")
NUMBER_WORDS = {word: number for number, word in enumerate(CARDINALS, 1)} | {
    "zero": 0, "thirteen": 13, "fourteen": 14, "fifteen": 15, "sixteen": 16, "seventeen": 17, "eighteen": 18,
    "nineteen": 19, "twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "seventy": 70, "eighty": 80,
    "ninety": 90, "hundred": 100, "twice": 2,
}  # fmt: skip
ORDINAL_SUFFIX = "(?:st|nd|rd|th)"


def value_of(number: str) -> int:
    """The value of "3", "3rd", "three", "third" or "III"."""
    if digits := re.match(r"\d+", number):
        return int(digits[0])
    if number in ROMAN:
        return ROMAN.index(number) + 1
    word = number.casefold()
    return NUMBER_WORDS[word] if word in NUMBER_WORDS else ORDINALS.index(word) + 1


def counter(number: int, style: str | None) -> str:
    """The number of a list's item, in one of HTML's styles: "a", "A", "i", "I", or else digits."""
    written = str(number)
    if style in ("a", "A") and 0 < number < 260:
        written = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif style in ("i", "I") and 0 < number < 40:
        written = "x" * (number // 10) + ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")[number % 10]
    return written.upper() if style in ("A", "I") else written
