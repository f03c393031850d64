"""Handles buttons, reactions and forms. Permission is checked on each press, since a post can outlive a role."""

from string import Template

from deskmate.answering.wording import THANKS
from deskmate.app import App
from deskmate.chat import sql
from deskmate.chat.incoming import uploads
from deskmate.chat.posts import notices
from deskmate.chat.posts.sources import pages_of, source_key
from deskmate.courses.people import identity_of
from deskmate.courses.rules import rules_of
from deskmate.courses.staff import staff_of
from deskmate.db.pool import Connection
from deskmate.delivery import inbox, outbox
from deskmate.delivery.cards import FORM_CHARACTERS, Action, Form
from deskmate.delivery.inbox import Received
from deskmate.delivery.outbox import Outgoing, PostKind
from deskmate.delivery.platform import Post
from deskmate.errors import DeskmateError
from deskmate.messages import Answer, Identity, Rating, quotes_among
from deskmate.services.actor import Actor
from deskmate.services.ratings import give_reason, rate_in_chat
from deskmate.services.tickets import AlreadySettled, LockedTicket, reuse_note
from deskmate.text import printable
from deskmate.tickets import queue, referrals
from deskmate.tickets.questions import proposal_for, question_of, questions_in
from deskmate.tickets.queue import Cause
from deskmate.tickets.rulings import RULED

Response = Form | str | None
"""A form to open, a text that only this person sees, or None because the post itself will change."""

OPEN_FORMS = frozenset({Action.ASK_STAFF, Action.ANSWER, Action.RETRACT})
_CONSENT = Template("Sending shows staff this question and my answer, and the $instructor your name if it is personal.")


async def click(app: App, person: Identity, post: Post, action: Action) -> Response:
    try:
        async with app.pool.connection() as connection:
            row = await outbox.row_of_post(connection, person.platform, post)
            if row and row.kind == PostKind.TICKET:
                return await _on_ticket(app, connection, person, row, action)
            if row and row.kind == PostKind.REPLY:
                return await _on_reply(app, connection, person, row, action)
        return await uploads.on_button(app, person, row, action) if row else notices.GONE
    except DeskmateError as error:
        return await _refusal(app, error)


async def rate(app: App, person: Identity, post: Post, rating: Rating, *, retract: bool = False) -> Response:
    try:
        async with app.pool.connection() as connection:
            row = await outbox.row_of_post(connection, person.platform, post)
            message, answer = await _answer_in(connection, row)
            await rate_in_chat(app, connection, person, message, answer.id, rating, retract=retract)
            if retract or rating is Rating.UP or not row:
                return THANKS
            rules = await rules_of(connection, message.course_id)
            note = rules.say(_CONSENT) if message.is_direct else "Staff see this with the question."
            note = note if await staff_of(connection, message.course_id) else "It is stored."
            return Form(f"{Action.REASON}:{row.id}", "Rating saved", "What was wrong?", note)
    except DeskmateError as error:
        return str(error)


async def react(app: App, person: Identity, post: Post, rating: Rating, *, retract: bool) -> None:
    """A thumb as an emoji is a rating. It is also recorded, so that recheck.py can tell what changed unheard."""
    await rate(app, person, post, rating, retract=retract)
    await app.pool.run(sql.drop_reaction if retract else sql.note_reaction, **vars(person), **vars(post), rating=rating)


async def submit(app: App, person: Identity, form_id: str, text: str) -> str:
    action, outbox_id, seen, *_ = *form_id.split(":"), "0"
    text = printable(text).strip()[:FORM_CHARACTERS]
    if action in (Action.ANSWER, Action.RETRACT):
        return await _submit_ruling(app, person, Action(action), int(outbox_id), int(seen), text)
    try:
        async with app.pool.connection() as connection:
            row = await outbox.load(connection, int(outbox_id))
            message, answer = await _answer_in(connection, row)
            if action == Action.ASK_STAFF:
                return await _send_on(app, connection, message, person, Cause.ASKED, text)
            await give_reason(connection, answer.id, person, text)
            try:
                return await _send_on(app, connection, message, person, Cause.THUMBS_DOWN, text)
            except DeskmateError as error:
                return f"Your reason is saved. {error}"
    except DeskmateError as error:
        return str(error)


async def _answer_in(connection: Connection, row: Outgoing | None) -> tuple[Received, Answer]:
    is_answer = row and row.kind == PostKind.REPLY and not row.notice
    message = await inbox.load(connection, row.inbox_id) if row and is_answer else None
    if message and (asked := await question_of(connection, message)):
        return message, asked.answer
    raise DeskmateError(notices.GONE)


async def _on_reply(app: App, connection: Connection, person: Identity, row: Outgoing, action: Action) -> Response:
    message, answer = await _answer_in(connection, row)
    if action is Action.ASK_STAFF:
        if not message.is_direct:
            return await _send_on(app, connection, message, person, Cause.ASKED)
        note = (await rules_of(connection, message.course_id)).say(_CONSENT)
        return Form(f"{action}:{row.id}", "Ask staff", "Anything to add?", note)
    if paused := await notices.paused(connection, message):
        return paused
    pages = [Outgoing.under(message, PostKind.SOURCE, source_key(answer, n)) for n in range(len(pages_of(answer)))]
    if not pages:
        return "The document has changed since, so I can't show that page. Please ask again."
    are_new = [await app.outbox.put(connection, page) for page in pages]
    return None if any(are_new) else "The source is posted already, below this answer."


async def _send_on(
    app: App, connection: Connection, message: Received, person: Identity, cause: Cause, comment: str = ""
) -> str:
    is_private = await referrals.refer(app.outbox, app.encoders, connection, message, person, cause, comment)
    whom = (await rules_of(connection, message.course_id)).say("the $instructor alone" if is_private else "staff")
    where = "as a direct message" if is_private and not message.is_direct else "here"
    return f"I've sent it to {whom}. Their reply will come {where}."


async def _ticket_in(app: App, connection: Connection, person: Identity, row: Outgoing | None) -> LockedTicket:
    return await LockedTicket.lock(connection, app, Actor(person), row.ticket_id if row else None)


async def _on_ticket(app: App, connection: Connection, person: Identity, row: Outgoing, action: Action) -> Response:
    locked = await _ticket_in(app, connection, person, row)
    match action:
        case Action.ANSWER | Action.RETRACT:
            return await _ruling_form(locked, row, action)
        case Action.APPROVE:
            await locked.approve()
        case Action.REUSE | Action.NO_REUSE:
            await locked.set_reuse(action is Action.REUSE)
        case Action.CLAIM:
            await locked.claim()
        case Action.RELEASE:
            await locked.release()
        case Action.CLOSE:
            await locked.close()
        case Action.UNDO:
            await locked.undo()
    return None


async def _ruling_form(locked: LockedTicket, row: Outgoing, action: Action) -> Form:
    """The form's id includes the current ruling, so that sending it fails if a colleague has ruled meanwhile."""
    connection, ticket, ruling = locked.connection, locked.ticket, locked.ruling
    form_id = f"{action}:{row.id}:{ruling.id if ruling else 0}"
    if action is Action.RETRACT:
        return Form(form_id, "Retract", "Anything to add?", "Everyone who got the answer is told.")
    proposal = proposal_for(ruling, await questions_in(connection, ticket, 1))
    initial = await queue.unsent_answer(connection, ticket.id, locked.person_id) or (proposal and proposal.text)
    readers = "this person alone" if ticket.is_personal else "everyone who asked this"
    note = f"It goes to {readers}, in place of {'what staff decided before' if ruling else 'my answer'}."
    return Form(form_id, "Answer", "Your answer", note, (initial or "")[:FORM_CHARACTERS], is_required=True)


async def _submit_ruling(app: App, person: Identity, action: Action, outbox_id: int, seen: int, text: str) -> str:
    """The form closes even if sending fails, so the reply then repeats the text that was typed."""
    try:
        async with app.pool.connection() as connection:
            locked = await _ticket_in(app, connection, person, await outbox.load(connection, outbox_id))
            try:
                settled = await (locked.answer if action is Action.ANSWER else locked.retract)(text, seen)
            except AlreadySettled:
                await locked.keep_unsent(text)
                await connection.commit()
                raise
    except DeskmateError as error:
        again = "\n\nTo send yours in its place, press Correct or Answer on the ticket: your text is in the form."
        yours = f"\n\nYou wrote:\n{text}{again * isinstance(error, AlreadySettled)}" if text else ""
        return await _refusal(app, error) + yours
    done = "Done. I'm telling everyone concerned."
    if action is Action.RETRACT or settled.is_personal:
        return done
    button = "Don't reuse" if settled.is_reusable else "Reuse"
    return f'{done} {reuse_note(settled, locked.ticket.id)} To change that, press "{button}" on no. {settled.id}.'


async def _refusal(app: App, error: DeskmateError) -> str:
    """The error's message. If a colleague settled the ticket first, their ruling is added."""
    if not isinstance(error, AlreadySettled):
        return str(error)
    ruling = error.ruling
    ruler = await app.pool.run(identity_of, ruling.person_id)
    said = "" if ruling.has_lost_quote else ruling.text or "\n".join(q.text for q in quotes_among(ruling.sources))
    return f"{error}\n\n{RULED[ruling.kind]} by {await app.name_of(ruler)}{said and ':'}\n{said}".strip()
