"""The job that posts a row of the outbox: it composes the row's card, and handles a post that cannot be made."""

import logging
from functools import partial
from string import Template

from deskmate.app import App
from deskmate.chat.posts import notices
from deskmate.chat.posts.replies import reply_card, ruling_card
from deskmate.chat.posts.sources import source_card
from deskmate.chat.posts.tickets import ticket_card
from deskmate.courses.rules import rules_of
from deskmate.delivery import inbox, outbox
from deskmate.delivery.cards import Action, Button, Card, Prose
from deskmate.delivery.outbox import Outgoing, PostKind
from deskmate.delivery.platform import Platform, Postponed, Undeliverable
from deskmate.tickets.notifications import card_failed

log = logging.getLogger(__name__)

_LABELS: dict[Action, Template | str] = {
    Action.ADD: Template("Add for ${student}s"),
    Action.ADD_FOR_STAFF: "Add for staff only",
    Action.SHOW: "Publish",
    Action.SHOW_UNHELD: "Publish",
    Action.HIDE_COPIES: "Hide its copies too",
    Action.REMOVE_FOR_GOOD: "Remove for good",
    Action.KEEP: "Keep it",
    Action.HIDE: "Make staff-only",
    Action.REMOVE: "Remove",
}


async def post(app: App, platform: Platform, outbox_id: int) -> None:
    try:
        await app.outbox.deliver(platform, outbox_id, partial(_compose, app))
    except Postponed as wait:
        async with app.pool.connection() as connection:
            if row := await outbox.load(connection, outbox_id):
                await app.outbox.postpone(connection, row, wait.seconds)
    except Undeliverable as reason:
        log.warning("Message %s cannot be posted: %s", outbox_id, reason)
        async with app.pool.connection() as connection:
            row = await outbox.load(connection, outbox_id)
            message = await inbox.load(connection, row.inbox_id if row else None)
            if row and row.is_withdrawn:
                await outbox.delete(connection, row)
            elif row and message and row.recipient and row.kind == PostKind.RULING:
                notice = Outgoing.under(message, PostKind.NOTICE, "closed", notice=notices.CLOSED_MESSAGES)
                await app.outbox.put(connection, notice)
            elif row and row.kind == PostKind.TICKET:
                await card_failed(app.outbox, connection, row)


async def _compose(app: App, row: Outgoing) -> Card | None:
    if row.kind == PostKind.TICKET:
        return await ticket_card(app, row)
    async with app.pool.connection() as connection:
        message = await inbox.load(connection, row.inbox_id)
        if row.kind == PostKind.NOTICE:
            rules = await rules_of(connection, message.course_id if message else None)
            buttons = [Button(rules.say(_LABELS[action]), action) for action in map(Action, row.buttons)]
            return Card([Prose(row.notice or "")], buttons)
        if not message or message.is_erased:
            return None
        if row.kind != PostKind.SOURCE:
            return await (reply_card if row.kind == PostKind.REPLY else ruling_card)(connection, row, message)
    return await source_card(app, row, message)
