"""Keeps a course in step with Canvas, a website, a git repository or a folder."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from deskmate.plugin import Command, ConsolePage, Context, DeskmateError, File, Job, Source, hookimpl
from deskmate_sync import page, places
from deskmate_sync.settings import SyncSettings

_SECONDS = 1800
_USAGE = "Write sync add ADDRESS, sync remove ADDRESS, or sync now."


def sync(context: Context, words: str) -> str:
    verb, _, typed = words.partition(" ")
    address = typed.strip().strip("<>").partition("|")[0]  # As Slack writes a link.
    followed = places.followed(context)
    if verb.lower() in ("add", "remove") and address and "://" not in address:
        if not (context.asker and context.asker.is_operator):
            raise DeskmateError(
                "Give an address that starts with https://. Only the operator can name the server's files."
            )
        address = str(Path(address).expanduser().absolute())
    match verb.lower():
        case "add" if address:
            places.refuse_tokens(typed)
            return _add(context, address)
        case "remove" if address in followed:
            return places.unfollow(context, address)
        case "now":
            return "\n".join(places.try_sync(context, place)[1] for place in followed) or "I follow nothing yet."
    return "\n".join([*(f"I follow {place}" for place in followed), _USAGE, places.CANVAS_ADVICE])


def _add(context: Context, address: str) -> str:
    places.check_room(context, address)
    may_be_canvas = re.match(r"https?://[^/]+/courses/\d+", address) and not places.is_canvas(context, address)
    advice = f"\n{places.CANVAS_ADVICE}" * bool(may_be_canvas)
    try:
        report = places.sync_one(context, address)
    except DeskmateError as error:
        raise DeskmateError(f"{error}{advice}") from error
    places.follow(context, address)
    return report + advice


def _fetch(context: Context, address: str) -> Iterable[File]:
    from deskmate_sync import cartridge, folders, web

    site = web.Site(address, context.settings) if "://" in address else None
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
    return [Command("sync", "follow Canvas, a website or a repository", sync, for_staff=True, seconds=_SECONDS)]


@hookimpl
def deskmate_jobs() -> list[Job]:
    return [
        Job("sync", "every hour", places.sync_all, _SECONDS),
        Job("sync-waiting", "every minute", places.sync_waiting, _SECONDS),
    ]


@hookimpl
def deskmate_pages() -> list[ConsolePage]:
    return [ConsolePage("sources", "Sources", page.show, page.submit, page.waiting, seconds=90)]
