"""Answers in the student's language: the message goes into English, and the checked reply comes back from it."""

import re

from babel import Locale, UnknownLocaleError

from deskmate.answering.case import Case
from deskmate.answering.prompts import Prompt, template
from deskmate.text import shorten
from deskmate.text.dates import MONTH_START, SHORT_WEEKDAYS
from deskmate.text.facts import figures, links
from deskmate.text.times import TWELVE_HOUR_CLOCK

_ENGLISH = Locale("en")
_WEEKDAY_OF_A_DATE = rf"(?i)day,? (\d+ )?{MONTH_START}"
_READ_CHARACTERS = 900
_TOKENS_A_CHARACTER = 0.8  # Other scripts take far more tokens than English does.


async def into_english(case: Case) -> str:
    """The student's message. Empty if the model fails, or loses its numbers."""
    message = shorten(case.question.text, _READ_CHARACTERS)
    english = await _translation(case, message, _ENGLISH)
    return english if bool(_numbers(english)) >= bool(_numbers(message)) and english != message else ""


async def into_language(case: Case, text: str, language: str) -> str:
    """The English text itself, if the translation cannot be trusted."""
    try:
        locale = Locale(language)
    except UnknownLocaleError:
        return text
    translation = await _translation(case, text, locale)
    return translation if translation and has_same_facts(text, translation, locale) else text


async def _translation(case: Case, text: str, locale: Locale) -> str:
    prompt = Prompt(template("translate", case.rules), f"Translate into {locale.english_name}:\n\n{text}")
    tokens = int(len(text) * _TOKENS_A_CHARACTER) + 20
    fits = await case.engine.count(prompt.messages) + tokens <= await case.engine.start()
    return await case.text(prompt.generation(tokens)) if fits else ""


def _numbers(text: str) -> set[int]:
    return {int(digits[:18]) for digits in re.findall(r"\d+", text)}


def has_same_facts(english: str, translation: str, locale: Locale) -> bool:
    """The same numbers, links, code, months and weekdays. 2 pm may become 14:00."""
    written = translation.casefold()
    named = {fact.value for fact in figures(english) if fact.kind == "calendar"}
    has_weekday = any(name.casefold()[:-1] in written for name in locale.days["format"]["wide"].values())
    if (
        not has_weekday
        and len(days := named.intersection(SHORT_WEEKDAYS)) == 1
        and re.search(_WEEKDAY_OF_A_DATE, english)
    ):
        named -= days  # Nothing is lost with the "Monday" of "Monday, May 3".
    months = set[str]()
    for local_names, english_names in ((locale.months, _ENGLISH.months), (locale.days, _ENGLISH.days)):
        for number, name in english_names["format"]["wide"].items():
            if name[:3].lower() in named:
                wide, short = (local_names["format"][width][number].casefold() for width in ("wide", "abbreviated"))
                months |= set(digits := re.findall(r"\d+", short))  # Some languages number their months.
                # The ending of a name changes with its grammatical case.
                if wide[: max(len(wide) - 2, 4)] not in written and not (digits and short in written):
                    return False
    afternoons = {
        int(hour): int(hour) + 12 for hour, _, half in TWELVE_HOUR_CLOCK.findall(english) if half.lower() == "p"
    }
    spelt_out = {int(fact.value) for fact in figures(english) if fact.kind == "count"}
    ours, theirs = _numbers(english), _numbers(translation)
    is_lost = any(number not in theirs and afternoons.get(number) not in theirs for number in ours if number)
    is_added = not theirs <= {0, *ours, *afternoons.values(), *spelt_out, *map(int, months)}
    keeps_code = all(code in translation for code in re.findall(r"`([^`]+)`", english))
    return links(english) == links(translation) and keeps_code and not (is_lost or is_added)
