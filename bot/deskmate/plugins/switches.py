"""Which plugins a course has switched on, and their settings there."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from psycopg.types.json import Jsonb
from pydantic import ValidationError

from deskmate.db.pool import Connection
from deskmate.errors import DeskmateError, FieldError, advice_on
from deskmate.plugins import sql
from deskmate.plugins.fields import PluginField, staff_fields
from deskmate.plugins.loading import Plugin, installed_plugins
from deskmate.settings import Settings
from deskmate.text import printable

ON_BY_DEFAULT = ("calculator", "calendar")
_LISTED = ("indexes", "commands", "tools", "jobs", "pages", "adapters")  # The hooks whose offers `described` names.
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


def fields_of(plugin: Plugin, settings: Settings) -> dict[str, PluginField]:
    return staff_fields(plugin, settings.plugins.get(plugin.name, {}))


def settings_for(plugin: Plugin, settings: Settings, chosen: dict[str, Any]) -> Any:
    """The plugin's validated settings, in which what staff have `chosen` overrides the operator's values."""
    if not (models := plugin.offers("settings")):
        return None
    own = {name: value for name, value in chosen.items() if name in fields_of(plugin, settings)}
    try:
        return models[0].model_validate({**settings.plugins.get(plugin.name, {}), **own})
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(next(iter(fault["loc"]), ""))
        subject = f"{name.replace('_', ' ')} of" if name else "settings of"
        raise FieldError(name, f"For the {subject} the {plugin.name} plugin, {advice_on(fault)}.") from None


async def change_plugin_settings(
    connection: Connection, settings: Settings, course_id: int, name: str, values: Mapping[str, str]
) -> list[tuple[PluginField, str, str]]:
    """Stores all the values or none. Returns each field that has changed, with what it showed before and shows now.

    An empty value puts its setting back to the default, unless the setting is a text.
    """
    plugin = await _working(name)
    fields = fields_of(plugin, settings)
    changes = {key.lower().replace("-", "_"): printable(value).strip() for key, value in values.items()}
    for key, value in changes.items():
        if key not in fields:
            raise DeskmateError(f"Staff can set these of {name}: {', '.join(fields) or 'none'}.")
        if len(value) > _VALUE_CHARACTERS:
            raise FieldError(key, f"A setting holds at most {_VALUE_CHARACTERS:,} characters. Shorten it.")
    own = (await switches_by_name(connection, course_id)).get(name, Switch(course_id, name))
    chosen = own.settings | changes
    for key in (key for key, value in changes.items() if not (value or isinstance(fields[key].default, str))):
        del chosen[key]
    settings_for(plugin, settings, chosen)  # Raises if a new value is not valid.
    await sql.set_settings(connection, course_id=course_id, plugin=name, is_on=own.is_on, settings=Jsonb(chosen))
    shown = [(fields[key], fields[key].shown(own.settings), fields[key].shown(chosen)) for key in changes]
    return [(one, old, new) for one, old, new in shown if old != new or one.is_secret]


async def described(connection: Connection, settings: Settings, course_id: int | None) -> list[dict[str, Any]]:
    """A row for each plugin: what it offers, and its switch and settings in the course, if one is given."""
    switches = await switches_by_name(connection, course_id or 0)
    faults = {row["plugin"]: f"{row['fault']}, at {row['at']:%Y-%m-%d %H:%M}" for row in await sql.faults(connection)}
    rows = []
    for plugin in await all_loaded():
        own = switches.pop(plugin.name, Switch(0, plugin.name, plugin.name in ON_BY_DEFAULT))
        rows.append(
            {
                "name": plugin.name,
                "description": plugin.description,
                "reads": [suffix for reader in plugin.offers("readers") for suffix in reader.suffixes],
                **{hook: [offer.name for offer in plugin.offers(hook)] for hook in _LISTED},
                "on": own.is_on if own.is_on or plugin.is_switchable else None,
                "settings": {key: one.shown(own.settings) for key, one in fields_of(plugin, settings).items()},
                "error": plugin.error,
                "last_fault": faults.get(plugin.name),
            }
        )
    blank: dict[str, Any] = {**dict.fromkeys(("reads", *_LISTED), ()), "settings": {}, "last_fault": None}
    blank["description"] = ""
    missing = [name for name, switch in switches.items() if switch.is_on]
    return rows + [{**blank, "name": name, "on": True, "error": "it is not installed"} for name in missing]
