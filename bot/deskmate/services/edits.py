"""Keeps two people who edit the same thing from silently overwriting each other's changes."""

from collections.abc import Mapping

from deskmate.errors import DeskmateError


class Conflict(DeskmateError):
    """Somebody else changed the same thing after the actor was shown it. Nothing was saved."""


def changed_fields(sent: Mapping[str, str], seen: Mapping[str, str], stored: Mapping[str, str]) -> dict[str, str]:
    """The fields to write: those in `sent` that differ both from what the form showed (`seen`) and from `stored`.

    Raises Conflict if somebody else has changed one of those. A field that is missing from `seen` is not checked.
    """
    changes = {name: value for name, value in sent.items() if value not in (seen.get(name), stored.get(name))}
    if clashes := [name for name in changes if name in seen and seen[name] != stored.get(name)]:
        theirs = ", and ".join(f"{name.replace('_', ' ')} to “{stored.get(name, '')}”" for name in clashes)
        raise Conflict(
            f"Nothing was saved. Since you opened this page, somebody else has set {theirs}. "
            "What you typed is still below. Save again to replace theirs."
        )
    return changes
