"""What a page's markup says about who sees an element: nobody, staff or everyone."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from deskmate.documents.readers.solutions import SOLUTIONS, is_solution_title

STAFF_ATTRIBUTE = "data-staff-only"
_UNSEEN_TAGS = """
    annotation annotation-xml audio button canvas datalist head iframe nav noscript object rp script select style svg
    template textarea title video
"""
_UNSEEN = frozenset(_UNSEEN_TAGS.split())
_STRUCK = ("s", "del", "strike")
_UNSEEN_ROLES = ("navigation", "search", "menu", "menubar")
_UNSEEN_CLASSES = {"hidden", "d-none", "is-hidden", "sr-only", "visually-hidden", "screenreader-only"}
_UNSEEN_CLASSES |= {"headerlink", "toc-action", "toc-actions"}  # The navigation that Sphinx and Quarto add.
_STYLE = re.compile(r"(?i)(?<![\w-])(display|visibility|text-decoration)(?:-line)?\s{0,9}:\s{0,9}([\w -]{1,60})")
_SELECTOR = re.compile(r"[a-z0-9]*[.#][\w-]+")
_SOLUTION_NAME = re.compile(
    r"(?!(?:no|faq|your|student|has|show|hide|toggle)[-_])(?:\w{1,20}[-_])?(?:solutions?|soln|sol|answer-?key|answers?)"
    r"(?:[-_](?:box|block|content|text|body|cell)|[-_]?\d+)?"
)
_STAFF_NAME = re.compile(r"(?:staff|instructors?|teachers?|ta)(?:[-_](?:only|notes?))|unpublished|private-notes?")
_BOXES = {"callout", "admonition", "dropdown", "toggle", "spoiler", "proof", "accordion-item", "panel", "card"}


class Visibility:
    """Of a style sheet, it follows the rules for one class or id. Google Docs strikes text out in that way."""

    def __init__(self, root: Any) -> None:
        self._rules: dict[str, dict[str, str]] = {}
        for sheet in root.iter("style"):
            if "print" not in sheet.get("media", ""):
                for selector, declarations in _rules(sheet.text or ""):
                    self._rules.setdefault(selector, {}).update(_declared(declarations))

    def shows(self, element: Any) -> bool:
        style = self._style(element)
        is_struck = element.tag in _STRUCK or "line-through" in style.get("text-decoration", "")
        return not is_struck and not style.get("visibility", "").startswith("hidden") and self.takes_room(element)

    def takes_room(self, element: Any) -> bool:
        if element.tag == "button":  # The question of an accordion.
            return "accordion-button" in _classes(element)
        return not (
            element.tag in _UNSEEN
            or element.get("hidden") is not None
            or element.get("role") in _UNSEEN_ROLES
            or (element.tag == "dialog" and element.get("open") is None)
            or (element.get("aria-hidden") == "true" and element.tag in ("span", "a", "i"))
            or _UNSEEN_CLASSES.intersection(_classes(element))
            or self._style(element).get("display", "").startswith("none")
        )

    def _style(self, element: Any) -> dict[str, str]:
        style: dict[str, str] = {}
        for name in [*(f".{name}" for name in element.get("class", "").split()), f"#{element.get('id')}"]:
            style |= self._rules.get(name, {}) | self._rules.get(f"{element.tag}{name}", {})
        return style | _declared(element.get("style", ""))


def staff_mark(element: Any) -> str:
    """What the element is, if only staff should see it."""
    classes = _classes(element)
    if what := element.get(STAFF_ATTRIBUTE):
        return str(what)
    if any(_SOLUTION_NAME.fullmatch(name) and not (name.endswith("answer") and _in_faq(element)) for name in classes):
        return SOLUTIONS
    if any(map(_STAFF_NAME.fullmatch, classes)):
        return "notes for staff"
    if element.tag == "aside" and "notes" in classes:
        return "speaker notes"
    is_titled_quote = element.tag == "blockquote" and len(element) and re.fullmatch("h[1-6]", str(element[0].tag))
    if (
        element.tag == "details"
        or is_titled_quote
        or any(name in _BOXES or name.startswith("callout-") for name in classes)
    ):
        title = next((text for text in islice(element.itertext(), 30) if text.strip()), "")
        summary = element.find("summary")
        title = title if summary is None else "".join(summary.itertext())
        return SOLUTIONS if is_solution_title(title.strip()) else ""
    return ""


def _in_faq(element: Any) -> bool:
    names = (f"{above.get('class', '')} {above.get('id', '')}" for above in (element, *element.iterancestors()))
    return any("faq" in name.lower() for name in names)


def _classes(element: Any) -> list[str]:
    return str(element.get("class", "")).lower().split()


def _declared(declarations: str) -> dict[str, str]:
    return {name.lower(): value.lower() for name, value in _STYLE.findall(declarations)}


def _rules(sheet: str) -> Iterator[tuple[str, str]]:
    """Those inside @media are passed over, since they hold only on some screens."""
    depth, selectors = 0, ""
    parts = re.split("([{}])", re.sub(r"(?s)/\*.*?(?:\*/|\Z)", "", sheet))
    for text, brace in zip(parts[::2], parts[1::2], strict=False):
        if brace == "{":
            depth, selectors = depth + 1, text.rpartition(";")[2]
            continue
        if depth == 1 and (declared := _declared(text)):
            text = ";".join(f"{name}:{value}" for name, value in declared.items())
            yield from ((name, text) for name in map(str.strip, selectors.split(",")) if _SELECTOR.fullmatch(name))
        depth, selectors = max(0, depth - 1), ""
