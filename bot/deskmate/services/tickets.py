"""What staff do with tickets: claim, approve, answer, retract, close, undo, and choose what is reused."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from psycopg.types.json import Jsonb

from deskmate.answering.reuse import keep_fingerprints
from deskmate.app import App
from deskmate.courses.people import person_id_of
from deskmate.db.pool import Connection
from deskmate.delivery.cards import FORM_CHARACTERS
from deskmate.errors import DeskmateError
from deskmate.messages import AnswerSource
from deskmate.search.citations import store_citations
from deskmate.services import sql
from deskmate.services.actor import Actor
from deskmate.tickets import notifications, queue
from deskmate.tickets.lessons import NO_ANSWER
from deskmate.tickets.questions import Proposal, TicketQuestion, messages_in, proposal_for, questions_in
from deskmate.tickets.queue import Ticket
from deskmate.tickets.reusable import is_for_one_person
from deskmate.tickets.rulings import Ruling, RulingKind, ruling_on

SOURCES_WATCHED = 3  # A written answer is no longer reused once one of the top passages for its question changes.


class AlreadySettled(DeskmateError):
    """Somebody ruled on the ticket after this person last saw it, so nothing was done."""

    def __init__(self, ruling: Ruling) -> None:
        super().__init__("This was settled while you had it open, so nothing of yours was sent.")
        self.ruling = ruling


@dataclass(frozen=True)
class LockedTicket:
    """A ticket on which a member of staff may take one action. `lock` checks their role and locks the course's queue.

    `seen` is the id of the ruling that the person was shown, or 0 if there was none. A newer ruling refuses the action.
    """

    connection: Connection
    app: App
    actor: Actor
    person_id: int
    ticket: Ticket
    ruling: Ruling | None

    @classmethod
    async def lock(cls, connection: Connection, app: App, actor: Actor, ticket_id: int | None) -> "LockedTicket":
        if ticket := await queue.load_ticket(connection, ticket_id):
            await actor.require_staff(connection, ticket.course_id)
            await queue.lock_queue(connection, ticket.course_id)
            ticket = await queue.load_ticket(connection, ticket.id)
        if not ticket:
            raise DeskmateError("That question has been withdrawn.")
        if ticket.is_personal and not await actor.is_instructor(connection, ticket.course_id):
            raise DeskmateError("This is a personal matter, which only an instructor can settle.")
        person_id, ruling = await person_id_of(connection, actor.person), await ruling_on(connection, ticket.id)
        return cls(connection, app, actor, person_id, ticket, ruling)

    async def claim(self) -> None:
        if self.ticket.claimed_by not in (None, self.person_id) or not self.ticket.is_open:
            raise DeskmateError("Somebody else was quicker.")
        await sql.set_claim(self.connection, id=self.ticket.id, person_id=self.person_id)
        await self._record("claim")

    async def release(self) -> None:
        await sql.set_claim(self.connection, id=self.ticket.id, person_id=None)
        await self._record("release")

    async def approve(self, seen: int | None = None, reuse: bool | None = None) -> Ticket:
        self._require_open(seen)
        questions = await questions_in(self.connection, self.ticket)
        if not (proposal := proposal_for(self.ruling, questions)):
            raise DeskmateError("There is nothing to approve, since its source has changed. Please write the answer.")
        return await self._save_ruling("approve", RulingKind.APPROVED, proposal, questions, reuse)

    async def answer(self, text: str, seen: int, reuse: bool | None = None) -> Ticket:
        """Returns the ticket that now holds the answer. Without a choice on `reuse`, `would_reuse` decides."""
        if not text:
            raise DeskmateError("The answer was empty, so nothing was sent.")
        return await self._replace_answer("answer", RulingKind.WRITTEN, text, seen, reuse)

    async def teach(self, text: str, watched: Sequence[AnswerSource]) -> Ticket:
        """Sets the answer, which holds until a `watched` passage changes. The same words again only renew it."""
        _check_length(text)
        kind, text = (RulingKind.RETRACTED, "") if text.casefold() == NO_ANSWER else (RulingKind.WRITTEN, text)
        watched = [replace(source, cited=False, part=None) for source in watched]
        if not self.ruling or self.ticket.is_open or (self.ruling.kind, self.ruling.text) != (kind, text):
            questions = await questions_in(self.connection, self.ticket)
            return await self._save_ruling("teach", kind, Proposal(text, watched, datetime.now(UTC)), questions, None)
        await sql.renew_ruling(self.connection, id=self.ruling.id)
        await store_citations(self.connection, "ruling", self.ruling.id, watched)
        await self._record("renew")
        return await self._reloaded()

    async def retract(self, note: str, seen: int) -> Ticket:
        return await self._replace_answer("retract", RulingKind.RETRACTED, note, seen, None)

    async def close(self, seen: int | None = None) -> None:
        self._require_open(seen)
        await self._settle()
        await self._record("close")

    async def undo(self, seen: int | None = None) -> None:
        """Takes back how this person last settled the ticket. What they wrote is kept as their unsent text."""
        self._require_no_newer_ruling(seen)
        if not self.ticket.undo:
            raise DeskmateError("There is nothing to undo here. You can still correct or retract the answer.")
        if self.ticket.settled_by != self.person_id:
            raise DeskmateError("Only the person who settled this can undo it. You can correct or retract the answer.")
        if self.ruling and self.ruling.id == self.ticket.undo["ruling_id"]:
            await notifications.take_back(self.app.outbox, self.connection, self.ticket, self.ruling.id)
            if self.ruling.kind != RulingKind.APPROVED:
                await self.keep_unsent(self.ruling.text)
        await sql.undo_ruling(self.connection, id=self.ticket.id, **self.ticket.undo)
        await sql.undo_settling(self.connection, id=self.ticket.id, **self.ticket.undo)
        await self._record("undo")

    async def set_reuse(self, is_reusable: bool, seen: int | None = None) -> None:
        self._require_no_newer_ruling(seen)
        if not self.ruling or self.ticket.is_personal:
            raise DeskmateError("There is no answer here that others could be given.")
        connection, ticket, kind = self.connection, self.ticket, RulingKind(self.ruling.kind)
        await sql.set_reusable(connection, id=ticket.id, is_reusable=is_reusable, is_chosen=True)
        if is_reusable and kind is not RulingKind.APPROVED:
            others = await notifications.other_askers(
                self.app.encoders, connection, ticket, await questions_in(connection, ticket)
            )
            overruled = await notifications.tell(self.app.outbox, connection, ticket, self.ruling.id, kind, others)
            await sql.note_overruled(connection, id=ticket.id, answer_ids=Jsonb(overruled))
        await self._record("reuse" if is_reusable else "no_reuse")

    async def keep_unsent(self, text: str) -> None:
        """Keeps the text as this person's draft, which the answer form shows when they next open it."""
        await sql.set_unsent_answer(self.connection, ticket_id=self.ticket.id, person_id=self.person_id, text=text)

    async def would_reuse(self, text: str) -> bool:
        """Whether this answer would be given to later askers, unless staff chose otherwise."""
        if self.ticket.is_personal or self.ticket.stands_apart:
            return False
        questions = await questions_in(self.connection, self.ticket, 1)
        # Where the question has been erased, the answer is judged alone.
        question, is_direct = (questions[0].question.text, questions[0].is_direct) if questions else ("", False)
        question, is_taught = question or self.ticket.taught_question or "", bool(self.ticket.taught_question)
        return not await is_for_one_person(self.app.encoders, question, text, is_direct=is_direct, is_taught=is_taught)

    def _require_no_newer_ruling(self, seen: int | None) -> None:
        if self.ruling and seen is not None and self.ruling.id > seen:
            raise AlreadySettled(self.ruling)

    def _require_open(self, seen: int | None) -> None:
        self._require_no_newer_ruling(seen)
        if not self.ticket.is_open:
            if self.ruling and self.ruling.person_id != self.person_id:
                raise AlreadySettled(self.ruling)
            raise DeskmateError("This one is settled already.")

    async def _replace_answer(self, action: str, kind: RulingKind, text: str, seen: int, reuse: bool | None) -> Ticket:
        _check_length(text)
        earlier, ticket = self.ruling, self.ticket
        if earlier and (earlier.kind, earlier.text) == (kind, text) and not (ticket.is_open or earlier.has_lapsed):
            # The form was sent twice, or only the choice on reuse is new.
            if reuse not in (None, ticket.is_reusable):
                await self.set_reuse(bool(reuse), seen)
            return await self._reloaded()
        self._require_no_newer_ruling(seen)
        await self.keep_unsent("")
        questions = await questions_in(self.connection, ticket)
        found = [*(questions[0].answer.sources if questions else ()), *(earlier.sources if earlier else ())]
        watched = [source for rank, source in enumerate(found) if source.cited or rank < SOURCES_WATCHED]
        proposal = Proposal(text, [replace(source, cited=False, part=None) for source in watched], datetime.now(UTC))
        return await self._save_ruling(action, kind, proposal, questions, reuse)

    async def _save_ruling(
        self, action: str, kind: RulingKind, proposal: Proposal, questions: Sequence[TicketQuestion], reuse: bool | None
    ) -> Ticket:
        connection, ticket, is_approval = self.connection, self.ticket, kind is RulingKind.APPROVED
        if reuse is not None:
            is_reusable = reuse and not ticket.is_personal
        elif kind is RulingKind.WRITTEN:
            is_reusable = await self.would_reuse(proposal.text)
        else:
            is_reusable = bool(ticket.is_reusable) if self.ruling else not ticket.stands_apart
        if kind is RulingKind.WRITTEN and not is_reusable and ticket.is_reusable and ticket.is_open:
            # An exception for those who wait must not replace the answer that the rest of the class was given.
            added = await sql.split_off_waiting(connection, id=ticket.id, course_id=ticket.course_id)
            apart = replace(self, ticket=Ticket(**added), ruling=None)
            await notifications.update_card(self.app.outbox, connection, ticket.id)
            await notifications.update_card(self.app.outbox, connection, apart.ticket.id)
            return await apart._save_ruling(action, kind, proposal, questions, reuse)

        concerned, earlier = await messages_in(connection, ticket.id, waiting_only=is_approval), []
        if not is_approval:
            concerned += await notifications.given_a_ruling(connection, [ticket.id])
            if is_reusable:
                concerned += await notifications.other_askers(self.app.encoders, connection, ticket, questions)
            earlier = [row["id"] for row in await sql.overrule_rulings(connection, ticket_id=ticket.id)]
        ruling_id = await sql.insert_ruling(
            connection, ticket_id=ticket.id, person_id=self.person_id, kind=kind, **vars(proposal)
        )
        await store_citations(connection, "ruling", ruling_id, proposal.sources)
        answers = await notifications.tell(self.app.outbox, connection, ticket, ruling_id, kind, concerned)
        answers += [] if is_approval else await notifications.overrule_outside(connection, questions)
        await sql.set_reusable(connection, id=ticket.id, is_reusable=is_reusable, is_chosen=reuse is not None)
        await self._settle(ruling_id, answers=answers, rulings=earlier)
        await keep_fingerprints(connection, [ticket.id])
        await self._record(action)
        return await self._reloaded()

    async def _settle(self, ruling_id: int | None = None, **overruled: list[int]) -> None:
        """Closes the ticket. For `undo`, it records the state before, and the `answers` and `rulings` overruled."""
        state = {"is_reusable": self.ticket.is_reusable, "stands_apart": self.ticket.stands_apart}
        undo = Jsonb({"ruling_id": ruling_id, **state, "answers": [], "rulings": [], **overruled})
        await sql.settle(self.connection, id=self.ticket.id, person_id=self.person_id, undo=undo)

    async def _reloaded(self) -> Ticket:
        return await queue.load_ticket(self.connection, self.ticket.id) or self.ticket

    async def _record(self, action: str) -> None:
        """Logs the action, and brings the ticket's card and its lesson up to date."""
        if self.ticket.taught_question:
            await sql.update_lesson(self.connection, ticket_id=self.ticket.id, no_answer=NO_ANSWER)
        await self.actor.log(self.connection, self.ticket.course_id, f"{action} on no. {self.ticket.id}")
        await notifications.update_card(self.app.outbox, self.connection, self.ticket.id)


def _check_length(text: str) -> None:
    if len(text) > FORM_CHARACTERS:
        raise DeskmateError(f"An answer has at most {FORM_CHARACTERS:,} characters. Shorten it.")


def reuse_note(ticket: Ticket, answered_on: int) -> str:
    """Tells staff what becomes of their answer to the ticket `answered_on`, which `ticket` now holds."""
    if ticket.is_reusable:
        return "Whoever asks the same later gets this answer too."
    if ticket.id != answered_on:
        return f"This answer is not reused. It is now no. {ticket.id}, and others still get that of no. {answered_on}."
    return "This answer is not reused."


async def find_ticket(connection: Connection, actor: Actor, course_id: int, ticket_id: int) -> Ticket | None:
    """None if the course has no such ticket, or if it is a personal matter and the actor is no instructor."""
    await actor.require_staff(connection, course_id)
    ticket = await queue.load_ticket(connection, ticket_id)
    if not ticket or ticket.course_id != course_id:
        return None
    return ticket if not ticket.is_personal or await actor.is_instructor(connection, course_id) else None
