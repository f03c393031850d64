"""The places that a course follows: adding and removing them, and bringing the course in step with each.

The plugin's storage holds their addresses under "places", and for each its last report and any Canvas token.
"""

import re
import threading
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote, urlsplit

from deskmate.plugin import Context, DeskmateError, File

MAX_PLACES = 20
_TURN_SECONDS = 900
CANVAS_ADVICE = "To follow a Canvas course, open Sources in the console, which takes your token without showing it."
_running: dict[str, threading.Lock] = {}


def followed(context: Context) -> list[str]:
    return list(context.storage.get("places", []))


def is_canvas(context: Context, address: str) -> bool:
    return f"token {address}" in context.storage


def last_report(context: Context, address: str) -> dict[str, str] | None:
    """Its `text`, its time `at`, and its `outcome`: begun, done or failed. None if the place waits to be fetched."""
    report: dict[str, str] | None = context.storage.get(f"report {address}")
    return report


def refuse_tokens(typed: str) -> None:
    """Addresses are shown to all staff, so one that may hold a token is refused without being repeated."""
    if re.search(r"\d~\w{20}|access_token=|://.*\s\w{40}", typed):
        raise DeskmateError(f"That seems to hold a token. Delete it in Canvas and make a new one. {CANVAS_ADVICE}")


def check_room(context: Context, address: str) -> None:
    if address not in (places := followed(context)) and len(places) >= MAX_PLACES:
        raise DeskmateError(f"A course follows at most {MAX_PLACES} places. Remove one first.")


def follow(context: Context, address: str) -> None:
    context.storage["places"] = list(dict.fromkeys([*followed(context), address]))


def follow_canvas(context: Context, typed: str, token: str) -> str:
    """Returns the course's name in Canvas. The token is stored only if it works, and is used for this address alone."""
    from deskmate_sync.canvas_client import course_address
    from deskmate_sync.canvas_course import course_name

    check_room(context, address := course_address(typed))
    name = course_name(context, address, token)
    context.storage[f"token {address}"] = token
    follow(context, address)
    fetch_soon(context, address)
    return name


def unfollow(context: Context, address: str) -> str:
    had_token = is_canvas(context, address)
    context.storage["places"] = [place for place in followed(context) if place != address]
    for key in (f"token {address}", f"report {address}"):
        context.storage.pop(key, None)
    return f"I no longer follow {address}{', and have deleted its token' * had_token}. Its documents stay."


def fetch_soon(context: Context, address: str) -> None:
    context.storage.pop(f"report {address}", None)


def sync_all(context: Context) -> None:
    _sync_and_warn(context, followed(context))


def sync_waiting(context: Context) -> None:
    """Fetches what staff asked for in the console, whose pages cannot wait for a whole course to be read."""
    if not _lock_of(context).locked():
        _sync_and_warn(context, [place for place in followed(context) if not last_report(context, place)])


def _sync_and_warn(context: Context, places: list[str]) -> None:
    for place in places:
        has_worked, report = try_sync(context, place)
        if not has_worked:
            context.send(report, once=f"{report} {context.now():%G %V}")


def try_sync(context: Context, address: str) -> tuple[bool, str]:
    try:
        return True, sync_one(context, address)
    except DeskmateError as error:
        return False, f"I could not bring {context.course} in step with {address}, and removed nothing. {error}"


def sync_one(context: Context, address: str) -> str:
    from deskmate_sync.mirror import Mirror

    # A job waits its turn, so that it does not warn staff only because another fetch is under way.
    if not (lock := _lock_of(context)).acquire(timeout=0 if context.asker else _TURN_SECONDS):
        raise DeskmateError("This course is being brought in step just now. Try again later.")
    try:
        _record(context, address, "begun", "The fetch has begun.")
        report = Mirror(context, _folder_for(context, address)).match(_files_at(context, address))
        _record(context, address, "done", report)
        return f"{address}: {report}"
    except (DeskmateError, OSError) as error:
        cause = f"{error.strerror or error}. Check the address." if isinstance(error, OSError) else str(error)
        _record(context, address, "failed", f"Nothing was removed. {cause}")
        raise DeskmateError(cause) from error
    finally:
        lock.release()


def _lock_of(context: Context) -> threading.Lock:
    return _running.setdefault(context.course, threading.Lock())


def _record(context: Context, address: str, outcome: str, text: str) -> None:
    """A report that is gone by the end of a fetch stays gone, since staff have asked for another fetch meanwhile."""
    is_followed = address in followed(context)
    if (outcome == "begun" or last_report(context, address)) if is_followed else outcome == "done":
        context.storage[f"report {address}"] = {
            "outcome": outcome,
            "text": text,
            "at": f"{context.now():%a %Y-%m-%d %H:%M %Z}",
        }


def _files_at(context: Context, address: str) -> Iterable[File]:
    if not (token := context.storage.get(f"token {address}")):
        return context.fetch(address)
    from deskmate_sync.canvas_course import course_documents

    return course_documents(context, address, token)


def _folder_for(context: Context, address: str) -> str:
    """Each place's documents get a folder of their own, so that none replaces an upload."""
    folders: dict[str, str] = context.storage.get("folders", {})
    start = f"file {folders.get(address)}/".lower()
    if address not in folders or not any(key.startswith(start) for key in context.storage):
        folders.pop(address, None)  # A try that fetched nothing does not settle the name.
        parts = urlsplit(address)
        is_file = not parts.netloc or parts.path.endswith((".git", ".imscc", ".zip"))
        name = (
            "Canvas" if is_canvas(context, address) else Path(unquote(parts.path)).stem if is_file else parts.hostname
        )
        names = (f"{name or 'sync'}{f'-{n}' * (n > 1)}" for n in range(1, len(folders) + 2))
        context.storage["folders"] = folders = folders | {
            address: next(n for n in names if n.lower() not in map(str.lower, folders.values()))
        }
    return folders[address]
