"""What a student may see of a Canvas course, and how its items are written out as documents.

Canvas's exports and its API name most fields alike, so both are read by these rules. Where a field leaves doubt, the
item is kept from students.
"""

import html
import json
import re
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Any, Literal, TypeVar

Fields = Mapping[str, Any]
"""An item's fields. An export gives each as text, and the API as JSON."""
Kind = Literal["content", "activity", "announcement"]
Key = TypeVar("Key", bound=Hashable)

_PUBLISHED = ("active", "published", "available", "completed")
_HIDDEN_IF_TRUE = (
    *("hidden", "hide_from_students", "for_submissions"),
    *("only_visible_to_overrides", "is_section_specific", "unassign_item"),  # It is for some students only.
)
_HIDDEN_IF_FALSE = ("published", "visible_to_everyone")
_BLOCK_TEXTS = ("title", "text", "content")
_VERIFIER = re.compile(r"(?<=[?&;])verifier=[\w.%-]+")


@dataclass
class Access:
    """Whether and when students may see an item."""

    is_hidden: bool = False
    opens_at: datetime | None = None
    closes_at: datetime | None = None

    def note(self, fields: Fields, kind: Kind = "content") -> None:
        """Keeps the strictest of the limits of an item, its overrides, its folders and its modules.

        A lock on an activity, such as an assignment, only ends submissions. On an announcement `locked` only ends
        comments, while `lock_at` takes it from view.
        """
        state = fields.get("workflow_state", "active")
        is_scheduled = state == "post_delayed" and fields.get("delayed_post_at")
        self.is_hidden |= not (state in _PUBLISHED or is_scheduled or (kind != "content" and state == "locked"))
        flags = [*_HIDDEN_IF_TRUE, *["locked", "locked_for_user"] * (kind == "content")]
        self.is_hidden |= any(fields.get(flag) in (True, "true") for flag in flags)
        self.is_hidden |= any(fields.get(flag) in (False, "false") for flag in _HIDDEN_IF_FALSE)
        times = [moment(fields[name]) for name in ("unlock_at", "delayed_post_at", "publish_at") if fields.get(name)]
        self.opens_at = max([*times, *filter(None, [self.opens_at])], default=None)
        if fields.get("lock_at") and kind != "activity":
            self.closes_at = min(filter(None, [moment(fields["lock_at"]), self.closes_at]))
            self.is_hidden |= self.closes_at <= datetime.now(UTC)

    @property
    def is_open(self) -> bool:
        return not (self.is_hidden or (self.opens_at and self.opens_at > datetime.now(UTC)))


def module_limits(module: Fields, items: Iterable[Fields]) -> Iterator[tuple[Fields, list[Fields]]]:
    """Each item of a module, in order, with the fields that limit it.

    What opens only once a student has finished other work is hidden, since deskmate does not know who has.
    """
    is_gated = bool(module.get("prerequisite_module_ids"))
    for item in items:
        yield item, [module, item, {"hidden": is_gated}]
        if module.get("require_sequential_progress") in (True, "true") and item.get("completion_requirement"):
            is_gated = True


def hide_unlinked(
    accesses: Mapping[Key, Access], unlisted: Collection[Key], links_in: Callable[[Key], Iterable[Key]]
) -> None:
    """Hides each `unlisted` item unless students can reach it by links from the others.

    Instructors often take Files or Pages out of a course's menu instead of unpublishing what is in them.
    """
    unreached = set(unlisted)
    waiting = [key for key in accesses if key not in unreached]
    while waiting and unreached:
        if accesses[key := waiting.pop()].is_open:
            waiting += (reached := unreached.intersection(links_in(key)))
            unreached -= reached
    for key in unreached:
        accesses[key].is_hidden = True


def due_paragraph(title: str, fields: Fields, overrides: Sequence[Fields], zone: tzinfo | None) -> str:
    """The HTML that says when an assignment is due. It never gives the date of an override.

    The class's date stands beside single students' extensions. If anyone else's date differs, none is given.
    """
    due = moment(fields["due_at"]) if fields.get("due_at") else None
    dates = [(one, moment(one["due_at"]) if one["due_at"] else None) for one in overrides if "due_at" in one]
    others = [(one, date) for one, date in dates if date != due]
    are_extensions = due and all("student_ids" in one and (not date or date > due) for one, date in others)
    are_unknown = fields.get("has_overrides") in (True, "true") and not overrides
    if are_unknown or (others and not are_extensions):
        return f"<p>The due date of {html.escape(title)} depends on the section or student. Canvas shows yours.</p>"
    if not due:
        return ""
    when, proviso = due.astimezone(zone), ", unless Canvas shows you a later date" * bool(others)
    return f"<p>{html.escape(title)} is due on {when:%B} {when.day}, {when:%Y at %H:%M %Z}{proviso}.</p>"


def html_page(title: str, body: str) -> bytes:
    """A link's verifier is left out, because it lets anyone download the file."""
    return f'<meta charset="utf-8"><h1>{html.escape(title)}</h1>{_VERIFIER.sub("", body)}'.encode(errors="replace")


def block_editor_html(node: Any, key: str = "") -> str:
    """The block editor keeps a page's HTML in the properties of its blocks, which may be JSON within a string."""
    if isinstance(node, str) and key == "blocks":
        return block_editor_html(json.loads(node))
    if isinstance(node, str) and key in _BLOCK_TEXTS:
        return f"<div>{node}</div>"
    if isinstance(node, dict) and node.get("hidden") is not True:
        return "".join(block_editor_html(child, name) for name, child in node.items())
    return "".join(map(block_editor_html, node)) if isinstance(node, list) else ""


def moment(text: str) -> datetime:
    """Parses a Canvas time, which is in UTC unless it has an offset. An export's files give milliseconds since 1970."""
    text = re.sub(r" (?=[+-]\d{4}$)| UTC$", "", text.strip())
    when = datetime.fromtimestamp(int(text) / 1000, UTC) if text.isdigit() else datetime.fromisoformat(text)
    return when.astimezone(UTC) if when.tzinfo else when.replace(tzinfo=UTC)
