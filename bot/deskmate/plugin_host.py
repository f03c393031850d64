"""Finds installed plugins and collects what they offer. One that fails is named and left out."""

import logging
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import TypeVar

import pluggy

from deskmate.errors import first_line
from deskmate.plugin import IndexKind, Reader

log = logging.getLogger(__name__)

Offer = TypeVar("Offer")


class _Hooks:
    @pluggy.HookspecMarker("deskmate")
    def deskmate_readers(self) -> list[Reader]:
        """Document formats that the plugin reads."""
        raise NotImplementedError

    @pluggy.HookspecMarker("deskmate")
    def deskmate_indexes(self) -> list[IndexKind]:
        """Kinds of vector index that the plugin builds."""
        raise NotImplementedError


@dataclass(frozen=True)
class Plugin:
    name: str
    readers: tuple[Reader, ...] = ()
    indexes: tuple[IndexKind, ...] = ()
    error: str | None = None


@cache
def installed_plugins() -> tuple[Plugin, ...]:
    return tuple(_load(entry) for entry in sorted(entry_points(group="deskmate"), key=lambda entry: entry.name))


def warn_of_failures() -> None:
    for plugin in installed_plugins():
        if plugin.error:
            log.warning("Plugin %s is off: %s. Repair or uninstall it.", plugin.name, plugin.error)


def _load(entry: EntryPoint) -> Plugin:
    # A manager each, because in pluggy one plugin's exception aborts the hook call for all.
    manager = pluggy.PluginManager("deskmate")
    manager.add_hookspecs(_Hooks)
    try:
        manager.register(entry.load(), entry.name)
        manager.check_pending()
        return Plugin(
            entry.name,
            _offered(manager.hook.deskmate_readers, Reader),
            _offered(manager.hook.deskmate_indexes, IndexKind),
        )
    except (Exception, SystemExit) as error:
        return Plugin(entry.name, error=f"{type(error).__name__}: {first_line(error)}")


def _offered(hook: pluggy.HookCaller, kind: type[Offer]) -> tuple[Offer, ...]:
    offers = tuple(offer for offered in hook() for offer in offered)
    if not all(isinstance(offer, kind) for offer in offers):
        raise TypeError(f"{hook.name} must return a list of {kind.__name__}")
    return offers
