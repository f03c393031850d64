"""The Settings page: prompt, policy, pauses, channels, staff, plugins and API keys, and the log of what staff did."""

import asyncio
import secrets
from typing import Annotated

from fastapi import APIRouter, Query, Response

from deskmate.courses.channels import channels_of
from deskmate.courses.credentials import keys_of
from deskmate.courses.pauses import pauses_of
from deskmate.courses.rules import SETTINGS, rules_of, time_zones
from deskmate.courses.staff import staff_of
from deskmate.errors import DeskmateError, FieldError
from deskmate.messages import Identity
from deskmate.plugins import switches
from deskmate.services import channels, credentials, plugins
from deskmate.services.courses import change_settings, settings_as_text
from deskmate.services.pauses import pause_course, resume_course
from deskmate.services.staff import StaffChange, change_staff, invite_instructor
from deskmate.services.staff_log import log_entries
from deskmate.web.forms import fields_under, is_repeat, refusals_on, seen_in
from deskmate.web.pages import AtCourse, Visit

router = APIRouter(prefix="/c/{course_id}/settings")
_LATEST_LOGGED, _LOGGED_A_PAGE = 8, 100


@router.get("")
async def settings(visit: AtCourse) -> Response:
    return await _page(visit)


async def _page(visit: Visit, fault: str = "") -> Response:
    """After a refusal, the fields that the person changed keep what they typed, and the rest are brought up to date."""
    app, course_id = visit.app, visit.course_id
    async with app.pool.connection() as connection:
        staff, bindings = await staff_of(connection, course_id), await channels_of(connection, course_id)
        present, keys = settings_as_text(await rules_of(connection, course_id)), await keys_of(connection, course_id)
        described = await switches.described(connection, app.settings, course_id)
    names = await asyncio.gather(*(app.name_of(member.identity) for member in staff))
    channel_names = await asyncio.gather(*(app.channel_name(one.platform, one.channel) for one in bindings))
    seen = seen_in(visit)
    sent = {"on": "", **visit.login.form}  # A box that is not ticked is not sent.
    typed = {name: value for name, value in sent.items() if value != seen.get(name)}
    return visit.page(
        "settings",
        staff=list(zip(names, staff, strict=True)),
        channels=list(zip(channel_names, bindings, strict=True)),
        keys=keys,
        pauses=await app.pool.run(pauses_of, [course_id]),
        plugins=described,
        plugin_fields={one.name: switches.fields_of(one, app.settings) for one in await switches.all_loaded()},
        log=await log_entries(app, visit.actor, course_id, count=_LATEST_LOGGED),
        zones=sorted(zone for zone in time_zones().values() if "/" in zone),
        platforms=list(app.platforms),
        present=present,
        typed=typed,
        shown=present | typed,
        fault=fault,
        page_id=secrets.token_hex(8),
    )


@router.get("/log")
async def whole_log(
    visit: AtCourse, skip: Annotated[int, Query(ge=0, le=10**9)] = 0, changes: bool = False
) -> Response:
    found = await log_entries(
        visit.app, visit.actor, visit.course_id, count=_LOGGED_A_PAGE + 1, skip=skip, changes_only=changes
    )
    newer = max(skip - _LOGGED_A_PAGE, 0) if skip else None
    older = skip + _LOGGED_A_PAGE if len(found) > _LOGGED_A_PAGE else None
    return visit.page("staff_log", log=found[:_LOGGED_A_PAGE], newer=newer, older=older, changes=changes)


@router.post("/rules")
@refusals_on(_page)
async def change_rules(visit: AtCourse) -> Response:
    values = {name: value for name, value in visit.login.form.items() if name in SETTINGS}
    await change_settings(visit.app, visit.actor, visit.course_id, values, seen_in(visit))
    return visit.back_to("settings", "Saved.")


@router.post("/pauses")
@refusals_on(_page)
async def pause_or_resume(visit: AtCourse) -> Response:
    if (action := visit.field("action")) in ("resume", "cancel"):
        await resume_course(visit.app, visit.actor, visit.course_id, planned_too=action == "cancel")
        return visit.back_to("settings#pauses", "The bot answers again.")
    try:
        await pause_course(visit.app, visit.actor, visit.course_id, visit.field("when"))
    except DeskmateError as error:
        raise FieldError("when", str(error)) from None
    return visit.back_to("settings#pauses", "The pause is saved.")


@router.post("/channels")
@refusals_on(_page)
async def change_channel(visit: AtCourse) -> Response:
    """Changes or unbinds a channel. Binding is only done in chat, where typing in a channel proves access to it."""
    (platform, _, channel), seen = visit.field("channel").partition(":"), seen_in(visit)
    if visit.field("action") == "unbind":
        await channels.unbind_channel(visit.app, visit.actor, visit.course_id, platform, channel, seen)
    else:
        mode = visit.field("mode")
        await channels.set_channel_mode(visit.app, visit.actor, visit.course_id, platform, channel, mode, seen)
    return visit.back_to("settings#channels", "Saved.")


@router.post("/staff")
@refusals_on(_page)
async def change_people(visit: AtCourse) -> Response:
    verb, (platform, _, user) = visit.field("action"), visit.field("person").partition(":")
    if verb == "invite":
        return await _invite(visit)
    person = Identity(platform or "slack", user or visit.field("user"))
    if verb not in list(StaffChange) or not (person.user.isascii() and person.user.isalnum()):
        raise FieldError("user", "Give the person's member id from Slack or user id from Discord.")
    seen_roles = {person: role} if (role := seen_in(visit).get("role")) else None
    await change_staff(visit.app, visit.actor, visit.course_id, StaffChange(verb), [person], seen_roles)
    return visit.back_to("settings#staff", "Saved.")


async def _invite(visit: Visit) -> Response:
    async with visit.app.pool.connection() as connection:
        if await is_repeat(visit, connection):
            return visit.back_to("settings#staff", "That code is shown only once. If you missed it, invite again.")
        code = await invite_instructor(connection, visit.actor, visit.course_id)
    return visit.page("secret", what="The new instructor types this in chat", secret=f"/deskmate join {code}")


@router.post("/plugins")
@refusals_on(_page)
async def change_plugin(visit: AtCourse) -> Response:
    # The plugin is only switched if the person changed the box, so that somebody else's switch is not undone.
    is_on = None if visit.field("on") == seen_in(visit).get("on") else bool(visit.field("on"))
    name, values, seen = visit.field("plugin"), fields_under(visit, "setting."), fields_under(visit, "was.setting.")
    await plugins.change_plugin(visit.app, visit.actor, visit.course_id, name, is_on=is_on, settings=values, seen=seen)
    return visit.back_to("settings#plugins", "Saved.")


@router.post("/keys")
@refusals_on(_page)
async def add_key(visit: AtCourse) -> Response:
    async with visit.app.pool.connection() as connection:
        if await is_repeat(visit, connection):
            flash = "That key was made already, and is shown only once. If you missed it, revoke it and make another."
            return visit.back_to("settings#keys", flash)
        key = await credentials.make_key(connection, visit.actor, visit.course_id, visit.field("name"))
    return visit.page("secret", what="The API key", secret=key)


@router.post("/keys/{key_id}/revoke")
@refusals_on(_page)
async def revoke_key(visit: AtCourse, key_id: int) -> Response:
    await credentials.revoke_key(visit.app, visit.actor, visit.course_id, key_id)
    return visit.back_to("settings#keys", "Revoked.")
