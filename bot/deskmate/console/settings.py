"""A course's settings: prompt, policy, channels, staff, plugins and API keys, and the log of what staff did."""

import asyncio
from dataclasses import replace

from fastapi import APIRouter, Response

from deskmate.console.visits import AtCourse, missing
from deskmate.courses import credentials
from deskmate.courses.channels import Mode, bind, channels_of, unbind
from deskmate.courses.rules import SETTINGS, GradedWork, Profile, Promotion, change_rule
from deskmate.courses.staff import invite, staff_of
from deskmate.courses.staff_log import latest_actions
from deskmate.desk.commands.team import change_staff
from deskmate.desk.referring import show_all
from deskmate.errors import DeskmateError
from deskmate.extensions import switches
from deskmate.messages import Identity

router = APIRouter(prefix="/c/{course_id}/settings")
_LOGGED = 50


@router.get("")
async def settings(visit: AtCourse) -> Response:
    desk, course_id = visit.desk, visit.course_id
    async with desk.pool.connection() as connection:
        staff, actions = await staff_of(connection, course_id), await latest_actions(connection, course_id, _LOGGED)
        found = {
            "channels": await channels_of(connection, course_id),
            "keys": await credentials.keys_of(connection, course_id),
            "plugins": [
                row for row in await switches.described(connection, desk.settings, course_id) if row["on"] is not None
            ],
        }
    doers = [Identity(row["platform"], row["platform_user"]) if row["platform"] else None for row in actions]
    people = list({*doers, *(member.identity for member in staff)})
    names = dict(zip(people, await asyncio.gather(*map(desk.name_of, people)), strict=True))
    choices = {
        "profile": list(Profile),
        "graded_work": list(GradedWork),
        "promotion": list(Promotion),
        "mode": list(Mode),
    }
    log = list(zip(doers, actions, strict=True))
    return visit.page(
        "settings", staff=staff, names=names, log=log, choices=choices, platforms=list(desk.platforms), **found
    )


@router.post("/rules")
async def change_rules(visit: AtCourse) -> Response:
    async with visit.desk.pool.connection() as connection:
        for name in (name for name in SETTINGS if name in visit.login.form):
            if visit.field(name) != str(getattr(visit.rules, name)):
                await change_rule(connection, visit.course_id, name, visit.field(name))
                await visit.log(connection, f"set {name.replace('_', '-')}")
    return visit.back_to("settings", "Saved.")


@router.post("/channels")
async def change_channel(visit: AtCourse) -> Response:
    """Binding one is done in it, which shows that it is the person's to bind."""
    async with visit.desk.pool.connection() as connection:
        bindings = {f"{b.platform}:{b.channel}": b for b in await channels_of(connection, visit.course_id)}
        if not (binding := bindings.get(visit.field("channel"))):
            raise missing()
        if visit.field("action") == "unbind":
            await unbind(connection, binding.platform, binding.channel)
            await show_all(visit.desk, connection, visit.course_id)
        elif visit.field("mode") in list(Mode):
            await bind(connection, replace(binding, mode=visit.field("mode")))
        await visit.log(connection, f"changed channel {binding.channel}")
    return visit.back_to("settings#channels", "Saved.")


@router.post("/staff")
async def change_people(visit: AtCourse) -> Response:
    verb, (platform, _, user) = visit.field("action"), visit.field("person").partition(":")
    async with visit.desk.pool.connection() as connection:
        if verb == "invite" and visit.is_instructor:
            await visit.log(connection, "made a code for an instructor")
            code = await invite(connection, visit.course_id)
            return visit.page("secret", what="The new instructor types this in chat", secret=f"/deskmate join {code}")
        person = Identity(platform or "slack", user or visit.field("user"))
        if verb not in ("add", "remove", "instructor") or not (person.user.isascii() and person.user.isalnum()):
            raise DeskmateError(
                "Give the person's member id from Slack or user id from Discord. Only instructors invite."
            )
        await change_staff(visit.desk, connection, visit.course_id, verb, [person], is_instructor=visit.is_instructor)
        await visit.log(connection, f"staff {verb}")
    return visit.back_to("settings#staff", "Saved.")


@router.post("/plugins")
async def change_plugin(visit: AtCourse) -> Response:
    name, settings = visit.field("plugin"), visit.desk.settings
    async with visit.desk.pool.connection() as connection:
        await switches.switch(connection, visit.course_id, name, is_on=bool(visit.field("on")))
        for key, value in visit.login.form.items():
            if key.startswith("setting."):
                await switches.change_setting(
                    connection, settings, visit.course_id, name, key.removeprefix("setting."), value
                )
        await visit.log(connection, f"switched {name} {'on' if visit.field('on') else 'off'}")
    return visit.back_to("settings#plugins", "Saved.")


@router.post("/keys")
async def add_key(visit: AtCourse) -> Response:
    async with visit.desk.pool.connection() as connection:
        key = await credentials.new_key(connection, visit.course_id, visit.field("name"))
        await visit.log(connection, "made an API key")
    return visit.page("secret", what="The API key", secret=key)


@router.post("/keys/{key_id}/revoke")
async def revoke_key(visit: AtCourse, key_id: int) -> Response:
    async with visit.desk.pool.connection() as connection:
        await credentials.revoke_key(connection, visit.course_id, key_id)
        await visit.log(connection, "revoked an API key")
    return visit.back_to("settings#keys", "Revoked.")
