"""Which plugins a course has switched on, and their settings there."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from psycopg.types.json import Jsonb
from pydantic import ValidationError

from deskmate.db.pool import Connection
from deskmate.errors import DeskmateError
from deskmate.plugins import sql
from deskmate.plugins.loading import Plugin, installed_plugins
from deskmate.settings import Settings
from deskmate.text import printable

ON_BY_DEFAULT = ("calculator", "calendar")
_LISTED = ("indexes", "commands", "tools", "jobs", "adapters")  # The hooks whose offers `described` names.
_VALUE_CHARACTERS = 2000


@dataclass(frozen=True)
class Switch:
    course_id: int
    plugin: str
    is_on: bool = False
    has_checks: bool = False
    settings: dict[str, Any] = field(default_factory=dict)


async def switches_of(connection: Connection, course_id: int | None = None, *, on_only: bool = True) -> list[Switch]:
    """The course's switches, or without a course, those of every course."""
    rows = await sql.switches(connection, course_id=course_id, on_only=on_only, on_by_default=list(ON_BY_DEFAULT))
    return [Switch(**row) for row in rows]


async def switches_by_name(connection: Connection, course_id: int) -> dict[str, Switch]:
    return {switch.plugin: switch for switch in await switches_of(connection, course_id, on_only=False)}


async def loaded(name: str) -> Plugin | None:
    return await asyncio.to_thread(lambda: next((p.load_all() for p in installed_plugins() if p.name == name), None))


async def all_loaded() -> list[Plugin]:
    return await asyncio.to_thread(lambda: [plugin.load_all() for plugin in installed_plugins()])


async def _working(name: str) -> Plugin:
    if not (plugin := await loaded(name)):
        names = [plugin.name for plugin in await all_loaded() if plugin.is_switchable]
        raise DeskmateError(f"There is no such plugin. Choose from {', '.join(names)}.")
    if plugin.error:
        raise DeskmateError(f"{name} does not load ({plugin.error}). The operator can repair it.")
    return plugin


async def switch(connection: Connection, course_id: int, name: str, *, is_on: bool) -> None:
    """Switches a plugin on or off for a course. A broken or uninstalled plugin can still be switched off."""
    if not is_on and (before := (await switches_by_name(connection, course_id)).get(name)):
        has_checks = before.has_checks
    elif (plugin := await _working(name)).is_switchable:
        has_checks = bool(plugin.offers("checks"))
    else:
        raise DeskmateError(f"{name} has nothing that a course could switch. It is always on.")
    await sql.set_switch(connection, course_id=course_id, plugin=name, is_on=is_on, has_checks=has_checks)


def staff_fields(plugin: Plugin) -> dict[str, Any]:
    """The plugin's settings that staff may change. Frozen fields are the operator's alone."""
    fields = {name: about for model in plugin.offers("settings") for name, about in model.model_fields.items()}
    return {name: about for name, about in fields.items() if not about.frozen}


def settings_for(plugin: Plugin, settings: Settings, chosen: dict[str, Any]) -> Any:
    """The plugin's validated settings, in which what staff have `chosen` overrides the operator's values."""
    if not (models := plugin.offers("settings")):
        return None
    own = {name: value for name, value in chosen.items() if name in staff_fields(plugin)}
    try:
        return models[0].model_validate({**settings.plugins.get(plugin.name, {}), **own})
    except ValidationError as error:
        fault = error.errors()[0]
        name = ".".join(map(str, fault["loc"]))
        raise DeskmateError(f"Setting {name} of {plugin.name}: {fault['msg']}. Set it again.") from None


async def change_setting(
    connection: Connection, settings: Settings, course_id: int, name: str, key: str, value: str
) -> None:
    plugin, key = await _working(name), key.lower().replace("-", "_")
    if key not in (fields := staff_fields(plugin)):
        raise DeskmateError(f"Staff can set these of {name}: {', '.join(fields) or 'none'}.")
    if len(value) > _VALUE_CHARACTERS:
        raise DeskmateError(f"A setting holds at most {_VALUE_CHARACTERS:,} characters. Shorten it.")
    change = {key: printable(value).strip()}
    own = (await switches_by_name(connection, course_id)).get(name, Switch(course_id, name))
    settings_for(plugin, settings, own.settings | change)  # Raises if the new value is not valid.
    await sql.merge_settings(connection, course_id=course_id, plugin=name, is_on=own.is_on, settings=Jsonb(change))


async def described(connection: Connection, settings: Settings, course_id: int | None) -> list[dict[str, Any]]:
    """A row for each plugin: what it offers, and its switch and settings in the course, if one is given."""
    switches = await switches_by_name(connection, course_id or 0)
    faults = {row["plugin"]: f"{row['fault']}, at {row['at']:%Y-%m-%d %H:%M}" for row in await sql.faults(connection)}
    rows = []
    for plugin in await all_loaded():
        own = switches.pop(plugin.name, Switch(0, plugin.name, plugin.name in ON_BY_DEFAULT))
        defaults = {
            key: settings.plugins.get(plugin.name, {}).get(key, about.get_default(call_default_factory=True))
            for key, about in staff_fields(plugin).items()
        }
        rows.append(
            {
                "name": plugin.name,
                "reads": [suffix for reader in plugin.offers("readers") for suffix in reader.suffixes],
                **{hook: [offer.name for offer in plugin.offers(hook)] for hook in _LISTED},
                "on": own.is_on if own.is_on or plugin.is_switchable else None,
                "settings": {key: str(own.settings.get(key, default)) for key, default in defaults.items()},
                "error": plugin.error,
                "last_fault": faults.get(plugin.name),
            }
        )
    blank: dict[str, Any] = {**dict.fromkeys(("reads", *_LISTED), ()), "settings": {}, "last_fault": None}
    missing = [name for name, switch in switches.items() if switch.is_on]
    return rows + [{**blank, "name": name, "on": True, "error": "it is not installed"} for name in missing]
