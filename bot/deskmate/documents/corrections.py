"""How a line reads once staff have picked another line over it.

The stored passage stays as it is. The query that reads passages (courses/sql/access.sql) adds the picks, so that
quotes, the model and plugins all get the corrected line, and undoing a pick needs no re-indexing.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

CORRECTED = "[Corrected by staff]"
_WITHDRAWN = "[Withdrawn by staff]"
_GAP = "[…]"


def corrected(text: str, section: str, date: datetime, picks: Sequence[Mapping[str, Any]]) -> tuple[str, datetime]:
    """A line's text and date after those of the picks that are against it. It is as new as the latest of them."""
    if not (own := [pick for pick in picks if pick["text"] == text and pick["section"] in ("", section)]):
        return text, date
    spans = [span for pick in own for span in pick["disputed"]]
    picked_at = max(datetime.fromisoformat(pick["picked_at"]) for pick in own)
    return correction_of(text, spans, [pick["wording"] for pick in own]), picked_at


def correction_of(text: str, disputed: Iterable[Sequence[int]], wordings: Iterable[str | None]) -> str:
    """The line without its disputed spans, followed by the picked lines. What else it says, as in a table, remains."""
    kept, end = [], 0
    for start, stop in sorted(map(tuple, disputed)):
        if start >= end:
            kept.append(text[end:start])
        end = max(end, stop)
    rest = _GAP.join([*kept, text[end:]])
    picked = " ".join(dict.fromkeys(filter(None, wordings)))
    note = f"{CORRECTED} {picked}" if picked else _WITHDRAWN
    return note if rest == _GAP else f"{rest} {note}"


def without_picks(text: str) -> str:
    """What is left of a corrected line's own words. It is for a reader of all documents, who meets each pick anyway."""
    return (
        text.partition(CORRECTED)[0].removesuffix(_WITHDRAWN).rstrip()
        if CORRECTED in text or _WITHDRAWN in text
        else text
    )


def repeats_pick(text: str, picked: str) -> bool:
    """Whether `text` is a corrected line that ends in the line `picked`."""
    return CORRECTED in text and CORRECTED not in picked and text.endswith(f" {picked}")
