"""Keeps a course in step with a folder, a git repository, a website or a Canvas export."""

import hashlib
import threading
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel, Field

from deskmate.plugin import Command, Context, DeskmateError, File, Job, Source, hookimpl

MAX_PLACES = 20
_SECONDS = 1800
_running: dict[str, threading.Lock] = {}


class SyncSettings(BaseModel):
    allow_private: bool = Field(default=False, frozen=True)


def sync(context: Context, words: str) -> str:
    verb, _, address = words.partition(" ")
    address = address.strip().strip("<>").partition("|")[0]  # As Slack writes a link.
    places: list[str] = context.storage.get("places", [])
    if verb.lower() in ("add", "remove") and address and "://" not in address:
        if not (context.asker and context.asker.is_operator):
            raise DeskmateError(
                "Give an address that starts with https://. Only the operator can name the server's files."
            )
        address = str(Path(address).expanduser().absolute())
    match verb.lower():
        case "add" if address:
            if address not in places and len(places) == MAX_PLACES:
                raise DeskmateError(f"A course follows at most {MAX_PLACES} places. Remove one first.")
            report = _sync_one(context, address)
            context.storage["places"] = list(dict.fromkeys([*context.storage.get("places", []), address]))
            return report
        case "remove" if address in places:
            context.storage["places"] = [place for place in places if place != address]
            return f"I no longer follow {address}. Its documents stay."
        case "now":
            return "\n".join(_try_sync(context, place)[1] for place in places) or "I follow nothing yet."
    return "\n".join(
        [*(f"I follow {place}" for place in places), "Write sync add ADDRESS, sync remove ADDRESS, or sync now."]
    )


def sync_all(context: Context) -> None:
    for place in context.storage.get("places", []):
        has_worked, report = _try_sync(context, place)
        if not has_worked:
            context.send(report, once=f"{report} {context.now():%G %V}")


def _try_sync(context: Context, address: str) -> tuple[bool, str]:
    try:
        return True, _sync_one(context, address)
    except DeskmateError as error:
        return False, f"I could not bring {context.course} in step with {address}, and removed nothing. {error}"


def _sync_one(context: Context, address: str) -> str:
    if not (lock := _running.setdefault(context.course, threading.Lock())).acquire(blocking=False):
        raise DeskmateError("This course is being brought in step just now. Try again later.")
    try:
        return _mirror(context, address)
    except OSError as error:
        raise DeskmateError(f"{error.strerror or error}. Check the address.") from error
    finally:
        lock.release()


def _mirror(context: Context, address: str) -> str:
    """Adds, replaces and removes documents to match the address. They get a folder, so no upload is replaced.

    Missing files are removed only after the whole fetch has succeeded, so that an outage does not empty the course.
    """
    folder, present, changed, faults, held = _folder_for(context, address), set(), 0, [], list[str]()
    for file in context.fetch(address):
        present.add(key := f"file {folder}/{file.name}".lower())
        name, before = f"{folder}/{file.name}", context.storage.get(key, {})
        state = {
            "sha256": hashlib.sha256(file.data).hexdigest(),
            "staff_only": file.staff_only,
            "release": str(file.release_at),
            "closes": str(file.closes_at),
        }
        if before == state:
            continue
        if before and ((before["staff_only"] and not file.staff_only) or before["release"] != state["release"]):
            context.remove_document(name)  # Replacing it would keep its old audience and release time.
        try:
            is_open = context.add_document(replace(file, name=name))
            changed, held = changed + 1, held + [name] * (not is_open)
        except DeskmateError as error:
            context.remove_document(name)  # Its old version is out of date.
            faults.append(f"{name} was not added: {error}.")
        context.storage[key] = state
    if not present:
        raise DeskmateError("There is no document there that I can read. Check the address.")
    gone = [key for key in context.storage if key.startswith(f"file {folder}/".lower()) and key not in present]
    for key in gone:
        context.remove_document(key.removeprefix("file "))
        del context.storage[key]
    kept = [f"Kept from students: {', '.join(held[:20])}{' and more' * (len(held) > 20)}."] * bool(held)
    return "\n".join(
        [f"{address}: {len(present)} files, {changed} new or changed, {len(gone)} removed.", *kept, *faults[:5]]
    )


def _folder_for(context: Context, address: str) -> str:
    folders: dict[str, str] = context.storage.get("folders", {})
    if address not in folders:
        parts = urlsplit(address)
        name = (
            Path(unquote(parts.path)).stem
            if not parts.netloc or parts.path.endswith((".git", ".imscc", ".zip"))
            else parts.hostname
        )
        names = (f"{name or 'sync'}{f'-{n}' * (n > 1)}" for n in range(1, len(folders) + 2))
        context.storage["folders"] = folders = folders | {
            address: next(n for n in names if n.lower() not in map(str.lower, folders.values()))
        }
    return folders[address]


def _fetch(context: Context, address: str) -> Iterable[File]:
    from deskmate_sync import cartridge, folders, web

    site = web.Site(address, context.settings.allow_private) if "://" in address else None
    if address.lower().rstrip("/").endswith(".git"):
        return folders.in_repository(address, site, context.can_read)
    if urlsplit(address).path.lower().endswith((".imscc", ".zip")):
        return cartridge.in_archive(site.download() if site else Path(address), context)
    return site.crawl(context.can_read) if site else cartridge.in_folder(Path(address), context)


@hookimpl
def deskmate_settings() -> list[Any]:
    return [SyncSettings]


@hookimpl
def deskmate_sources() -> list[Source]:
    return [Source(lambda address: "://" not in address or address.lower().startswith(("http://", "https://")), _fetch)]


@hookimpl
def deskmate_commands() -> list[Command]:
    return [Command("sync", "follow a website, repository or Canvas export", sync, for_staff=True, seconds=_SECONDS)]


@hookimpl
def deskmate_jobs() -> list[Job]:
    return [Job("sync", "every hour", sync_all, _SECONDS)]
