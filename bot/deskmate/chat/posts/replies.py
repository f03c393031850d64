"""The cards that students see: the bot's answer, and staff's ruling. Each is composed from the data as it is now."""

from dataclasses import replace
from string import Template

from deskmate.answering import records, wording
from deskmate.answering.intent import Intent
from deskmate.chat import sql
from deskmate.chat.posts import notices
from deskmate.courses.people import courses_seen_in
from deskmate.courses.rules import Rules, rules_of
from deskmate.courses.staff import staff_of
from deskmate.db.pool import Connection
from deskmate.delivery import outbox
from deskmate.delivery.cards import (
    Action,
    Button,
    Card,
    Piece,
    Prose,
    Quoted,
    SmallPrint,
    Title,
    cited,
    is_markdown,
    notes_on,
)
from deskmate.delivery.inbox import Received
from deskmate.delivery.outbox import NotYet, Outgoing
from deskmate.messages import Answer, Outcome, quotes_among
from deskmate.text import shorten
from deskmate.tickets.questions import question_of
from deskmate.tickets.queue import Cause, referrals_of
from deskmate.tickets.referrals import is_personal_matter
from deskmate.tickets.rulings import RulingKind, load_ruling

OVERRULED = "Staff have since corrected or retracted this answer. See what they wrote."
PENDING = "Writing a short answer…"
PASSED_ON = "I've passed this on to staff. Their reply will come here."
PASSED_ON_PRIVATELY = Template(
    "I've passed this on to the $instructor alone. Their reply will come as a direct message."
)
PERSONAL = "This sounds personal. You can ask me such things in a direct message, where classmates don't see them."
_RECALLED_CHARACTERS = 300


def answer_pieces(answer: Answer, rules: Rules) -> list[Piece]:
    return [Prose(answer.text, is_markdown(answer)), *cited(answer.quotes), *map(SmallPrint, notes_on(answer, rules))]


async def reply_card(connection: Connection, row: Outgoing, message: Received) -> Card:
    rules = await rules_of(connection, message.course_id)
    introduction = [SmallPrint(notices.INTRODUCTION)] if message.is_first else []
    if row.notice:
        return Card([Prose(row.notice), *introduction])
    if not (asked := await question_of(connection, message)):
        raise NotYet
    question, answer = asked.question, asked.answer
    is_support = await records.load_intent(connection, question) is Intent.DISTRESS
    # If the model never began a general reply, its post has only said that an answer was coming.
    is_unwritten = answer.outcome is Outcome.GENERAL and answer.finished and answer.timings.first_token_s is None
    has_shown_something = await outbox.may_be_posted(connection, row.id) and not is_unwritten
    if not (is_support or has_shown_something) and (paused := await notices.paused(connection, message)):
        await sql.replace_reply(connection, id=row.id, notice=paused)
        return Card([Prose(paused)])
    if answer.is_overruled:
        return Card([Prose(OVERRULED)])

    is_personal = await is_personal_matter(connection, question)
    is_passed_on = any(referral.cause == Cause.NOT_FOUND for referral in await referrals_of(connection, question.id))
    notes: list[Template | str] = [] if answer.finished else [PENDING]
    if is_passed_on:
        answer = replace(answer, text=answer.text.removesuffix(wording.ASK_STAFF).rstrip())
        notes.append(PASSED_ON_PRIVATELY if is_personal else PASSED_ON)
    elif is_personal and not (message.is_direct or is_support):
        notes.append(PERSONAL)
    small_print = [SmallPrint(rules.say(note)) for note in notes]
    if message.is_direct and len(await courses_seen_in(connection, message.sender, unvisited_too=True)) > 1:
        small_print.append(SmallPrint(f"This is for {rules.name}. Change that with /deskmate course NAME."))

    buttons = [Button("Show source", Action.SOURCE)] if answer.quotes else []
    staff = await staff_of(connection, message.course_id)
    if not is_passed_on and any(member.is_instructor or not is_personal for member in staff):
        buttons.append(Button(rules.say("Ask the $instructor") if is_personal else "Ask staff", Action.ASK_STAFF))
    pieces = [*answer_pieces(answer, rules), *small_print, *introduction]
    return Card(pieces, buttons if answer.finished else (), has_thumbs=answer.finished and not is_support)


async def ruling_card(connection: Connection, row: Outgoing, message: Received) -> Card | None:
    if not (ruling := await load_ruling(connection, row.ruling_id)):
        return None
    if ruling.is_overruled and ruling.kind != RulingKind.RETRACTED:
        return Card([Prose(OVERRULED)])
    if ruling.has_lost_quote:
        return Card([Prose(wording.SOURCE_CHANGED)])
    pieces: list[Piece] = [Title(row.notice or "")]
    asked = await sql.question(connection, id=message.question_id)
    if asked and (row.recipient or message.is_direct):  # Outside a thread, the reader must be told the question.
        pieces += [Quoted(shorten(asked["text"], _RECALLED_CHARACTERS)), SmallPrint("The question")]
    return Card([*pieces, Prose(ruling.text, "```" in ruling.text), *cited(quotes_among(ruling.sources))])
