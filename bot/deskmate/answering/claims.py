"""What one sentence or row states: which coursework it is about, its figures, and whether it announces a change."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from deskmate.documents.passages import Line, Pages
from deskmate.search.query_expansion import in_documents_words
from deskmate.text import STOP_WORDS, keywords
from deskmate.text.coursework import ITEM, Item, items
from deskmate.text.facts import figures_by_sort, replaced_part, without_figures, without_replaced

_CHANGE = re.compile(
    r"(?i)(?<!\bbe )(?<!\bnot )(?<!\bnot been )\b(extended|moved|postponed|rescheduled|pushed|delayed|changed"
    r"|cancell?ed|brought forward|relocated|reduced|increased|extending|moving|postponing|pushing|cancell?ing)\b"
    r"|\b(will|has to|had to) be (extended|moved|postponed|rescheduled|pushed)\b|\b(is|are|will|may|can) now\b"
    r"|\bnow (due|on|at|in|worth|counts?|meets?|have|has|loses?|allowed)\b|\bno longer\b|\binstead\b|\bfrom now on\b"
    r"|\bnew (due date|deadline|date|time|room|location|policy)\b|^\W*(update|correction)\b"
    r"|\bextension (until|to|till)\b|\b(more|extra) (days?|weeks?|hours)\b"
)
_CONDITIONAL = re.compile(r"(?i)\b(if|unless|in case|in the event|when(ever)?)\b")
_CARRIES_ON = re.compile(r"(?i)\W*(it|they|this|the (new|deadline|due date)|new|you (now )?have)\b")
_NUMBERED = re.compile(r"\b([^\W\d_]{3,})[ _-]?#?(\d{1,2}|(?<= )[A-H])(?![^\W_]|[%:]\d?|\.\d)")
_NOT_NUMBERED = STOP_WORDS | {"room", "hall", "loses", "lose", "worth", "within", "until", "costs", "now", "due"}


@dataclass(frozen=True, eq=False)
class Claim:
    lines: Sequence[Line]

    @classmethod
    def at(cls, line: Line, pages: Pages) -> "Claim":
        """The line, joined to the next one if that continues it: "HW3 is extended. It is now due on Friday."."""
        below = pages.beside(line, 1)
        carries_on = below and _CARRIES_ON.match(below.text) and _CHANGE.search(f"{line.text} {below.text}")
        return cls([line, below] if below and carries_on else [line])

    @cached_property
    def text(self) -> str:
        return " ".join(line.text for line in self.lines)

    @property
    def date(self) -> datetime:
        return max(line.date for line in self.lines)

    @cached_property
    def context(self) -> str:
        return in_documents_words(f"{self.lines[0].passage.document}\n{self.lines[0].heading}\n{self.text}")

    @cached_property
    def items(self) -> frozenset[Item]:
        return items(self.text) or items(self.lines[0].heading) or items(self.lines[0].passage.document)

    @cached_property
    def numbered(self) -> dict[str, set[str]]:
        """Things other than graded work that it names by a number: "milestone 2", "Section B", "week3.md"."""
        found: dict[str, set[str]] = {}
        for noun, number in _NUMBERED.findall(without_figures(self.context)):
            if noun.lower() not in _NOT_NUMBERED:
                found.setdefault(noun.lower(), set()).add(number.lstrip("0"))
        return found

    @cached_property
    def wording(self) -> set[str]:
        """Its words without figures, and without a table's column names, which all rows share."""
        text = re.sub(r"(^|\| )[^|:]{1,40}: ", " ", self.text) if " | " in self.text else self.text
        return {word for word in keywords(without_figures(in_documents_words(text))) if not word.isdigit()}

    @cached_property
    def figures(self) -> dict[str, set[str]]:
        return figures_by_sort(ITEM.sub(" ", without_replaced(self.text)))

    @cached_property
    def replaced_dates(self) -> set[str]:
        return figures_by_sort(replaced_part(self.text)).get("date", set())

    @cached_property
    def announces_change(self) -> bool:
        return bool(_CHANGE.search(self.text)) and not _CONDITIONAL.match(self.text.lstrip("•-* "))
