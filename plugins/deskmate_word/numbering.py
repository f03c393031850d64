"""Works out the labels that Word prints before a list's items, such as "3." and "Week 4". The file holds only rules."""

import re
from typing import Any

from deskmate.plugin import counter

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_STYLES = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I"}
_BOX_BULLETS = {"\uf0a8": "☐", "\uf0fe": "☑", "\uf0fd": "☒", "☐": "☐", "☑": "☑", "☒": "☒"}


def value(element: Any, *path: str) -> str:
    """The `w:val` of the element at this path below `element`, or "" if there is none."""
    found = None if element is None else element.find("/".join(W + step for step in path))
    return "" if found is None else str(found.get(f"{W}val", ""))


class ListLabels:
    def __init__(self, numbering: Any) -> None:
        self._lists = {one.get(f"{W}numId"): one for one in numbering.iterfind(f"{W}num")}
        self._kinds = {one.get(f"{W}abstractNumId"): one for one in numbering.iterfind(f"{W}abstractNum")}
        self._styled = {value(kind, "styleLink"): kind for kind in self._kinds.values() if value(kind, "styleLink")}
        self._counts: dict[Any, dict[int, int]] = {}  # Lists of one kind count on from each other.
        self._restarted: set[tuple[Any, int]] = set()

    def next_label(self, paragraph_and_styles: list[Any]) -> str:
        """Counts a paragraph, so call it once for each, in order."""
        name, level = (
            next(filter(None, (value(source, "pPr", "numPr", setting) for source in paragraph_and_styles)), "0")
            for setting in ("numId", "ilvl")
        )
        own, depth = self._lists.get(name), int(level)
        if own is None or (kind := self._kinds.get(value(own, "abstractNumId"))) is None:
            return ""
        kind = self._styled.get(value(kind, "numStyleLink"), kind)
        rules = {int(rule.get(f"{W}ilvl")): rule for rule in (*kind.iter(f"{W}lvl"), *own.iter(f"{W}lvl"))}
        counts = {above: count for above, count in self._counts.get(kind, {}).items() if above <= depth}
        restart = value(own.find(f"{W}lvlOverride[@{W}ilvl='{depth}']"), "startOverride")
        if restart and (own, depth) not in self._restarted:
            self._restarted.add((own, depth))
            counts[depth] = int(restart)
        else:
            counts[depth] = counts[depth] + 1 if depth in counts else int(value(rules.get(depth), "start") or 0)
        self._counts[kind] = counts

        def number(place: re.Match[str]) -> str:
            rule = rules.get(int(place[1]) - 1)
            count = counts.setdefault(int(place[1]) - 1, int(value(rule, "start") or 0))
            return "" if value(rule, "numFmt") == "none" else counter(count, _STYLES.get(value(rule, "numFmt")))

        pattern = value(rules.get(depth), "lvlText")
        if value(rules.get(depth), "numFmt") == "bullet":
            is_diamond = rules[depth].find(f"{W}rPr/{W}rFonts[@{W}ascii='Symbol']") is not None
            return "" if is_diamond else _BOX_BULLETS.get(pattern, "")
        return re.sub(r"%(\d)", number, pattern)
