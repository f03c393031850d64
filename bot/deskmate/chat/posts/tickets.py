"""The card that shows a ticket to staff, with its buttons."""

from collections.abc import Sequence

from deskmate.app import App
from deskmate.chat.posts.replies import answer_pieces
from deskmate.courses.people import identity_of
from deskmate.courses.rules import Rules, rules_of
from deskmate.delivery.cards import Action, Button, Card, Piece, Prose, Quoted, SmallPrint, Title, cited
from deskmate.delivery.outbox import Outgoing
from deskmate.messages import Outcome, quotes_among
from deskmate.text import shorten
from deskmate.tickets import queue
from deskmate.tickets.notifications import may_be_shown
from deskmate.tickets.questions import TicketQuestion, has_unreviewed_answer, proposal_for, questions_in
from deskmate.tickets.queue import Cause, Referral, Ticket
from deskmate.tickets.rulings import RULED, Ruling, RulingKind, ruling_on

_SHOWN = 3
_QUESTION_CHARACTERS = 900
_CAUSES: dict[str, str] = {
    Cause.ASKED: "Sent to staff",
    Cause.NOT_FOUND: "Not in the documents",
    Cause.THUMBS_DOWN: "Rated down",
    Cause.DRAFT: "Draft",
}


async def ticket_card(app: App, row: Outgoing) -> Card | None:
    async with app.pool.connection() as connection:
        ticket = await queue.load_ticket(connection, row.ticket_id)
        if not ticket or not await may_be_shown(connection, ticket, row):
            return None
        rules = await rules_of(connection, ticket.course_id)
        questions, referrals = await questions_in(connection, ticket), await queue.referrals_in(connection, ticket.id)
        ruling = await ruling_on(connection, ticket.id)
        people = [
            await identity_of(connection, p)
            for p in (ticket.person_id, ticket.claimed_by, ruling.person_id if ruling else None)
        ]
    owner, claimant, ruler = [await app.name_of(person) for person in people]

    pieces: list[Piece] = [Title(_title(ticket, referrals, len(questions), rules, ruling))]
    if ticket.is_personal:
        pieces.append(SmallPrint(f"A personal matter of {owner}. " + rules.say("Only ${instructor}s see it.")))
    pieces += (
        [Quoted(ticket.taught_question)] if ticket.taught_question and not questions else _asked(questions, referrals)
    )
    if ruling:
        pieces += _ruled(ticket, ruling, ruler)
    if has_unreviewed_answer(ruling, questions) and questions[0].answer.outcome is not Outcome.NOT_FOUND:
        pieces += [
            Title("My draft" if questions[0].is_draft else "My answer"),
            *answer_pieces(questions[0].answer, rules),
        ]
    if ticket.claimed_by:
        pieces.append(SmallPrint(f"Claimed by {claimant}"))
    return Card(pieces, _buttons(ticket, questions, ruling))


def _title(ticket: Ticket, referrals: Sequence[Referral], askers: int, rules: Rules, ruling: Ruling | None) -> str:
    causes = ", ".join(dict.fromkeys(_CAUSES[referral.cause] for referral in referrals if referral.is_waiting))
    state = f"{'Overdue: ' * bool(ticket.reminders)}{causes}" if ticket.is_open else "Settled" if ruling else "Closed"
    return " · ".join([f"{rules.name} no. {ticket.id}", state, *([f"asked {askers} times"] if askers > 1 else [])])


def _asked(questions: Sequence[TicketQuestion], referrals: Sequence[Referral]) -> list[Piece]:
    wordings = list(dict.fromkeys(asked.question.text for asked in questions))
    pieces: list[Piece] = [Quoted(shorten(text, _QUESTION_CHARACTERS)) for text in wordings[:_SHOWN]]
    if not questions:
        pieces.append(SmallPrint("The question has been erased."))
    elif all(asked.is_direct for asked in questions):
        pieces.append(SmallPrint("From a direct message, sent on by its author"))
    elif not any(asked.message for asked in questions):
        pieces.append(SmallPrint(f"Asked through: {questions[0].question.platform}"))
    newest_first = sorted(referrals, key=lambda referral: -referral.id)
    comments = list(dict.fromkeys(referral.comment for referral in newest_first if referral.comment))
    return pieces + [Prose(f"Comment: {comment}") for comment in comments[:_SHOWN]]


def _ruled(ticket: Ticket, ruling: Ruling, ruler: str) -> list[Piece]:
    pieces: list[Piece] = [Title(f"{RULED[ruling.kind]} by {ruler}")]
    if not ruling.has_lost_quote:
        pieces += [Prose(ruling.text, "```" in ruling.text), *cited(quotes_among(ruling.sources))]
    if ruling.has_lapsed:
        return [*pieces, SmallPrint("The documents have changed on this, so I give it to nobody else.")]
    if ruling.kind == RulingKind.RETRACTED or ticket.is_personal:
        return pieces
    given = "to whoever asks the same, until the documents change" if ticket.is_reusable else "to nobody else"
    return [*pieces, SmallPrint(f"I give this answer {given}.")]


def _buttons(ticket: Ticket, questions: Sequence[TicketQuestion], ruling: Ruling | None) -> list[Button]:
    is_out = ruling.kind != RulingKind.RETRACTED if ruling else any(asked.was_answered for asked in questions)
    offers_reuse = ruling and is_out and not (ticket.is_personal or ruling.has_lapsed)
    link = next((asked.message.link for asked in questions if asked.message and not asked.is_direct), None)
    offered = [
        (ticket.is_open and not ticket.claimed_by, Button("Claim", Action.CLAIM)),
        (ticket.is_open and ticket.claimed_by, Button("Release", Action.RELEASE)),
        (ticket.is_open and proposal_for(ruling, questions), Button("Approve", Action.APPROVE)),
        (True, Button("Correct" if is_out else "Answer", Action.ANSWER)),
        (is_out, Button("Retract", Action.RETRACT)),
        (ticket.is_open, Button("Close", Action.CLOSE)),
        (offers_reuse and ticket.is_reusable, Button("Don't reuse", Action.NO_REUSE)),
        (offers_reuse and not ticket.is_reusable, Button("Reuse", Action.REUSE)),
        (ticket.undo, Button("Undo", Action.UNDO)),
        (link, Button("Open thread", url=link)),
    ]
    return [button for is_due, button in offered if is_due]
