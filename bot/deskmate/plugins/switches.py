"""Which plugins a course has switched on, and their settings there."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from psycopg.types.json import Jsonb
from pydantic import ValidationError

from deskmate.db.pool import Connection, fetch_all
from deskmate.errors import DeskmateError
from deskmate.plugins.loading import Plugin, installed_plugins
from deskmate.settings import Settings
from deskmate.text import printable

PER_COURSE = ("commands", "tools", "jobs", "checks")
ON_BY_DEFAULT = ("calculator", "calendar")
_VALUE_CHARACTERS = 2000


@dataclass(frozen=True)
class Switch:
    course_id: int
    plugin: str
    is_on: bool = False
    has_checks: bool = False
    settings: dict[str, Any] = field(default_factory=dict)


async def switches_of(connection: Connection, course_id: int | None = None, *, on_only: bool = True) -> list[Switch]:
    """Without a course, those of all. A plugin that is on by default needs no row until staff change something."""
    query = """SELECT * FROM (
                   SELECT * FROM course_plugins
                   UNION ALL
                   SELECT id, name_on, true, false, '{}' FROM courses, unnest(%s::text[]) name_on
                   WHERE NOT EXISTS (SELECT FROM course_plugins WHERE course_id = courses.id AND plugin = name_on)
               ) switches WHERE course_id = coalesce(%s, course_id) AND (is_on OR NOT %s) ORDER BY 1, 2"""
    return [Switch(**row) for row in await fetch_all(connection, query, [list(ON_BY_DEFAULT), course_id, on_only])]


async def loaded(name: str) -> Plugin | None:
    return await asyncio.to_thread(lambda: next((p.load_all() for p in installed_plugins() if p.name == name), None))


async def all_loaded() -> list[Plugin]:
    return await asyncio.to_thread(lambda: [plugin.load_all() for plugin in installed_plugins()])


async def _working(name: str) -> Plugin:
    if not (plugin := await loaded(name)):
        names = [plugin.name for plugin in await all_loaded() if any(map(plugin.offers, PER_COURSE))]
        raise DeskmateError(f"There is no such plugin. Choose from {', '.join(names)}.")
    if plugin.error:
        raise DeskmateError(f"{name} does not load ({plugin.error}). The operator can repair it.")
    return plugin


async def switch(connection: Connection, course_id: int, name: str, *, is_on: bool) -> None:
    """One that is broken or gone can still be switched off."""
    query = "UPDATE course_plugins SET is_on = false WHERE course_id = %s AND plugin = %s"
    if not is_on and (await connection.execute(query, [course_id, name])).rowcount:
        return
    if not is_on and name in ON_BY_DEFAULT:
        await connection.execute("INSERT INTO course_plugins VALUES (%s, %s) ON CONFLICT DO NOTHING", [course_id, name])
        return
    if not any(map((plugin := await _working(name)).offers, PER_COURSE)):
        raise DeskmateError(f"{name} has nothing that a course could switch. It is always on.")
    await connection.execute(
        """INSERT INTO course_plugins VALUES (%s, %s, %s, %s)
           ON CONFLICT (course_id, plugin) DO UPDATE SET is_on = excluded.is_on, has_checks = excluded.has_checks""",
        [course_id, name, is_on, bool(plugin.offers("checks"))],
    )


def staff_fields(plugin: Plugin) -> dict[str, Any]:
    fields = {name: about for model in plugin.offers("settings") for name, about in model.model_fields.items()}
    return {name: about for name, about in fields.items() if not about.frozen}


def settings_for(plugin: Plugin, settings: Settings, chosen: dict[str, Any]) -> Any:
    """Staff's choices over the operator's."""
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
    before = next((s.settings for s in await switches_of(connection, course_id, on_only=False) if s.plugin == name), {})
    settings_for(plugin, settings, before | change)
    await connection.execute(
        """INSERT INTO course_plugins (course_id, plugin, is_on, settings) VALUES (%s, %s, %s, %s)
           ON CONFLICT (course_id, plugin) DO UPDATE SET settings = course_plugins.settings || excluded.settings""",
        [course_id, name, name in ON_BY_DEFAULT, Jsonb(change)],
    )


async def described(connection: Connection, settings: Settings, course_id: int | None) -> list[dict[str, Any]]:
    """Every plugin, and with a course, how it stands there."""
    switches = {s.plugin: s for s in await switches_of(connection, course_id or 0, on_only=False)}
    faults = {
        row["plugin"]: f"{row['fault']}, at {row['at']:%Y-%m-%d %H:%M}"
        for row in await fetch_all(connection, "SELECT * FROM plugin_faults")
    }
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
                **{
                    kind: [offer.name for offer in plugin.offers(kind)]
                    for kind in ("indexes", "commands", "tools", "jobs", "adapters")
                },
                "on": own.is_on if own.is_on or any(map(plugin.offers, PER_COURSE)) else None,
                "settings": {key: str(own.settings.get(key, default)) for key, default in defaults.items()},
                "error": plugin.error,
                "last_fault": faults.get(plugin.name),
            }
        )
    blank: dict[str, Any] = dict.fromkeys(("reads", "indexes", "commands", "tools", "jobs", "adapters"), ()) | {
        "settings": {},
        "last_fault": None,
    }
    return rows + [
        {**blank, "name": s.plugin, "on": True, "error": "it is not installed"} for s in switches.values() if s.is_on
    ]
