"""What buttons, reactions and forms do. Who may do it is checked each time, since a post outlives a role."""

from contextlib import suppress
from dataclasses import replace

from deskmate.conversation import records
from deskmate.conversation.wording import THANKS
from deskmate.courses.people import person_id_of
from deskmate.courses.rules import rules_of
from deskmate.courses.staff import staff_of
from deskmate.courses.staff_log import log_action
from deskmate.delivery import inbox, outbox
from deskmate.delivery.cards import FORM_CHARACTERS, Action, Form
from deskmate.delivery.inbox import Received
from deskmate.delivery.outbox import Outgoing, Saying
from deskmate.delivery.platform import Post
from deskmate.desk import notices, referring, settling, uploads
from deskmate.desk.parts import Desk
from deskmate.desk.sources import pages_of, source_key
from deskmate.desk.ticket_cards import may_see
from deskmate.errors import DeskmateError
from deskmate.messages import Answer, Identity, Rating
from deskmate.review import ratings, tickets
from deskmate.review.rulings import RulingKind, ruling_on
from deskmate.review.tickets import Cause, Ticket
from deskmate.store.database import Connection
from deskmate.text import printable

Response = Form | str | None
"""A form to open, a word for the person alone, or nothing because the post itself will change."""

OPEN_FORMS = frozenset({Action.ASK_STAFF, Action.ANSWER, Action.RETRACT})
_CONSENT = "Sending shows staff this question and my answer, and the instructor your name if it is personal."


async def click(desk: Desk, person: Identity, post: Post, action: Action) -> Response:
    try:
        async with desk.pool.connection() as connection:
            row = await outbox.behind(connection, person.platform, post)
            if row and row.kind == Saying.TICKET:
                return await _on_ticket(desk, connection, person, row, action)
            if row and row.kind == Saying.REPLY:
                return await _on_reply(desk, connection, person, row, action)
        return await uploads.on_button(desk, person, row, action) if row else notices.GONE
    except DeskmateError as error:
        return str(error)


async def rate(desk: Desk, person: Identity, post: Post, rating: Rating, *, retract: bool = False) -> Response:
    try:
        async with desk.pool.connection() as connection:
            row = await outbox.behind(connection, person.platform, post)
            message, answer = await _answer_in(connection, row)
            await (ratings.retract if retract else ratings.rate)(connection, answer.id, person, rating)
            if retract != (rating is Rating.UP):
                await referring.take_back_thumb(desk, connection, message, person)
            if retract or rating is Rating.UP or not row:
                return THANKS
            if not message.is_direct:
                with suppress(DeskmateError):
                    await referring.refer(desk, connection, message, person, Cause.THUMBS_DOWN)
            note = _CONSENT if message.is_direct else "Staff see this with the question."
            note = (await rules_of(connection, message.course_id)).say(note)
            has_staff = await staff_of(connection, message.course_id)
            return _form(Action.REASON, row, "Rating saved", "What was wrong?", note if has_staff else "It is stored.")
    except DeskmateError as error:
        return str(error)


async def submit(desk: Desk, person: Identity, form_id: str, text: str) -> str:
    action, _, outbox_id = form_id.partition(":")
    text = printable(text).strip()[:FORM_CHARACTERS]
    try:
        async with desk.pool.connection() as connection:
            row = await outbox.load(connection, int(outbox_id))
            if action in (Action.ANSWER, Action.RETRACT):
                ticket = await _ticket_in(connection, person, row)
                if action == Action.ANSWER and not text:
                    raise DeskmateError("The answer was empty, so I sent nothing.")
                kind = RulingKind.WRITTEN if action == Action.ANSWER else RulingKind.RETRACTED
                await settling.overrule(desk, connection, ticket, await person_id_of(connection, person), kind, text)
                await log_action(connection, ticket.course_id, person, f"{action} on no. {ticket.id}")
                return "Done. I'm telling everyone concerned."
            message, answer = await _answer_in(connection, row)
            if action == Action.ASK_STAFF:
                return await _send_on(desk, connection, message, person, Cause.ASKED, text)
            await ratings.give_reason(connection, answer.id, person, text)
            try:
                return await _send_on(desk, connection, message, person, Cause.THUMBS_DOWN, text)
            except DeskmateError as error:
                return f"Your reason is saved. {error}"
    except DeskmateError as error:
        return str(error)


def _form(action: Action, row: Outgoing, title: str, label: str, note: str) -> Form:
    return Form(f"{action}:{row.id}", title, label, note)


async def _answer_in(connection: Connection, row: Outgoing | None) -> tuple[Received, Answer]:
    if row and row.kind == Saying.REPLY and not row.notice and (message := await inbox.load(connection, row.inbox_id)):
        with suppress(records.Erased):
            question = await records.load_question(connection, message.question_id or 0)
            return message, await records.load_answer(connection, question)
    raise DeskmateError(notices.GONE)


async def _on_reply(desk: Desk, connection: Connection, person: Identity, row: Outgoing, action: Action) -> Response:
    message, answer = await _answer_in(connection, row)
    if action is Action.ASK_STAFF:
        if not message.is_direct:
            return await _send_on(desk, connection, message, person, Cause.ASKED)
        note = (await rules_of(connection, message.course_id)).say(_CONSENT)
        return _form(action, row, "Ask staff", "Anything to add?", note)
    if paused := await notices.paused(connection, message):
        return paused
    pages = [Outgoing.under(message, Saying.SOURCE, source_key(answer, n)) for n in range(len(pages_of(answer)))]
    if not pages:
        return "The document has changed since, so I can't show that page. Please ask again."
    are_new = [await desk.outbox.put(connection, page) for page in pages]
    return None if any(are_new) else "The source is posted already, below this answer."


async def _send_on(
    desk: Desk, connection: Connection, message: Received, person: Identity, cause: Cause, comment: str = ""
) -> str:
    is_private = await referring.refer(desk, connection, message, person, cause, comment)
    whom = "the instructor alone" if is_private else "staff"
    where = "as a direct message" if is_private and not message.is_direct else "here"
    return (await rules_of(connection, message.course_id)).say(
        f"I've sent it to {whom}. Their reply will come {where}."
    )


async def _ticket_in(connection: Connection, person: Identity, row: Outgoing | None) -> Ticket:
    if ticket := await tickets.load_ticket(connection, row.ticket_id if row else None):
        await tickets.lock_queue(connection, ticket.course_id)
        ticket = await tickets.load_ticket(connection, ticket.id)
    if not ticket:
        raise DeskmateError("That question has been withdrawn.")
    if not await may_see(connection, person, ticket):
        raise DeskmateError("Only staff can do that. One of them can add you with /deskmate staff add.")
    return ticket


async def _on_ticket(desk: Desk, connection: Connection, person: Identity, row: Outgoing, action: Action) -> Response:
    ticket = await _ticket_in(connection, person, row)
    person_id = await person_id_of(connection, person)
    match action:
        case Action.ANSWER:
            ruling = await ruling_on(connection, ticket.id)
            proposal = settling.proposal_for(ruling, await settling.cases_in(connection, ticket, 1))
            readers = "this person alone" if ticket.is_personal else "everyone who asked this, in place of my answer"
            form = _form(action, row, "Answer", "Your answer", f"It goes to {readers}.")
            return replace(form, initial=proposal.text[:FORM_CHARACTERS] if proposal else "", is_required=True)
        case Action.RETRACT:
            return _form(action, row, "Retract", "Anything to add?", "Everyone who got the answer is told.")
        case Action.APPROVE:
            await settling.approve(desk, connection, ticket, person_id)
        case Action.REUSE | Action.NO_REUSE:
            await settling.set_reuse(desk, connection, ticket, action is Action.REUSE)
        case Action.CLAIM if ticket.claimed_by not in (None, person_id) or not ticket.is_open:
            return "Somebody else was quicker."
        case Action.CLAIM | Action.RELEASE:
            await tickets.set_claim(connection, ticket.id, person_id if action is Action.CLAIM else None)
        case Action.CLOSE:
            await tickets.close(connection, ticket.id)
    await log_action(connection, ticket.course_id, person, f"{action} on no. {ticket.id}")
    await referring.show(desk, connection, ticket.id)
    return None
