"""Finds installed plugins and collects what they offer. One that fails or hangs is named and left out."""

import asyncio
import inspect
import logging
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import pluggy

from deskmate.errors import first_line
from deskmate.plugin import Adapter, Check, Command, ConsolePage, IndexKind, Job, Reader, Source, Tool
from deskmate.schedule import Schedule

log = logging.getLogger(__name__)

LOADING_SECONDS = 20


def _is_tool(offer: Any) -> bool:
    """A tool takes one string and is given the whole question, since a small model fills in arguments badly."""
    if isinstance(offer, Tool):
        return True
    from langchain_core.tools import BaseTool  # It takes half a second, so only plugins that use it pay for it.

    return isinstance(offer, BaseTool) and [field.get("type") for field in offer.args.values()] == ["string"]


def _is_settings(offer: Any) -> bool:
    from pydantic import BaseModel

    return isinstance(offer, type) and issubclass(offer, BaseModel)


def _is_page(offer: Any) -> bool:
    return isinstance(offer, ConsolePage) and bool(re.fullmatch("[a-z0-9-]+", offer.name))


def _instances(kind: type) -> tuple[str, Callable[[Any], bool]]:
    return kind.__name__, lambda offer: isinstance(offer, kind)


# For each hook, what it must return: in words for the error message, and as a test of one item.
HOOKS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "readers": _instances(Reader),
    "indexes": _instances(IndexKind),
    "commands": _instances(Command),
    "tools": ("Tool, or of LangChain tools whose only argument, but for an injected context, is a str", _is_tool),
    "jobs": ("Job", lambda offer: isinstance(offer, Job) and bool(Schedule.of(offer.when))),
    "checks": _instances(Check),
    "pages": ("ConsolePage, each named in lower-case letters, digits and hyphens", _is_page),
    "sources": _instances(Source),
    "adapters": _instances(Adapter),
    "errata": ("functions", callable),
    "erasures": ("functions", callable),
    "settings": ("one pydantic model", _is_settings),
}


def in_thread(function: Callable[..., Any], *arguments: object) -> Future[Any]:
    """Runs a plain or async function in a daemon thread, so that a hanging plugin cannot keep deskmate from exiting."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result = function(*arguments)
            future.set_result(asyncio.run(result) if inspect.iscoroutine(result) else result)
        except BaseException as error:
            future.set_exception(error if isinstance(error, Exception) else RuntimeError(type(error).__name__))

    threading.Thread(target=run, daemon=True).start()
    return future


class Plugin:
    """An installed plugin. Each of its hooks is called on first use, since some take a second to import."""

    def __init__(self, entry: EntryPoint) -> None:
        self.name = entry.name
        self.description = ""
        """The first paragraph of its module's docstring."""
        self.error: str | None = None
        self._offers: dict[str, tuple[Any, ...]] = {}
        # Each plugin has its own manager, because in pluggy one plugin's exception aborts the hook call for all.
        self._manager = pluggy.PluginManager("deskmate")
        self._guarded(self._register, entry)

    def offers(self, kind: str) -> tuple[Any, ...]:
        if kind not in self._offers and not self.error:
            self._offers[kind] = self._guarded(self._collect, kind)
        return () if self.error else self._offers[kind]

    @property
    def is_switchable(self) -> bool:
        """Whether it offers anything that a course can switch on or off. Readers, for example, are always on."""
        return any(map(self.offers, ("commands", "tools", "jobs", "checks", "errata", "pages")))

    def load_all(self) -> "Plugin":
        for kind in HOOKS:
            self.offers(kind)
        return self

    def _register(self, entry: EntryPoint) -> None:
        self._manager.register(module := entry.load(), entry.name)
        self.description = " ".join((inspect.getdoc(module) or "").partition("\n\n")[0].split())
        if unknown := set(vars(self._manager.hook)) - {f"deskmate_{kind}" for kind in HOOKS}:
            raise TypeError(f"there is no hook {min(unknown)}")

    def _collect(self, kind: str) -> tuple[Any, ...]:
        hook, (described, is_valid) = getattr(self._manager.hook, f"deskmate_{kind}", list), HOOKS[kind]
        offered = [offers if isinstance(offers, list | tuple) else [offers] for offers in hook()]
        if not all(is_valid(offer) for offers in offered for offer in offers):
            raise TypeError(f"deskmate_{kind} must return a list of {described}")
        return tuple(offer for offers in offered for offer in offers)

    def _guarded(self, function: Callable[..., Any], argument: object) -> Any:
        try:
            return in_thread(function, argument).result(LOADING_SECONDS)
        except Exception as error:
            self.error = f"{type(error).__name__}: {first_line(error)}"
            if isinstance(error, TimeoutError) and not error.args:
                self.error = f"it took more than {LOADING_SECONDS} seconds to load"
            return ()


@cache
def installed_plugins() -> tuple[Plugin, ...]:
    return tuple(map(Plugin, sorted(entry_points(group="deskmate"), key=lambda entry: entry.name)))


def warn_of_failures() -> None:
    for plugin in installed_plugins():
        if plugin.error:
            log.warning("Plugin %s is off: %s. Repair or uninstall it.", plugin.name, plugin.error)
