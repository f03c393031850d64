"""What "Show source" posts: the page as a picture, an announcement's link, or the text around the quote."""

import re
from contextlib import suppress

from deskmate.app import App
from deskmate.delivery import inbox
from deskmate.delivery.cards import Button, Card, Quoted, Title
from deskmate.delivery.inbox import Received
from deskmate.delivery.outbox import Outgoing
from deskmate.documents.pages import pdf_to_show, surroundings
from deskmate.errors import DeskmateError
from deskmate.messages import Answer, AnswerSource
from deskmate.tickets.questions import question_of

MAX_PAGES = 3


def pages_of(answer: Answer) -> list[AnswerSource]:
    """The first quote from each page that the answer cites."""
    first: dict[str, AnswerSource] = {}
    for quote in () if answer.is_overruled else answer.quotes:
        first.setdefault(quote.citation, quote)
    return list(first.values())[:MAX_PAGES]


def source_key(answer: Answer, number: int) -> str:
    return f"{answer.id}:{number}"


async def source_card(app: App, row: Outgoing, message: Received) -> Card | None:
    async with app.pool.connection() as connection:
        if not (asked := await question_of(connection, message)):
            return None
        question, answer = asked.question, asked.answer
        quotes = (q for n, q in enumerate(pages_of(answer)) if row.key.endswith(f":{source_key(answer, n)}"))
        if not (quote := next(quotes, None)):
            return None
        posted = await inbox.find(connection, course_id=message.course_id, announcement=quote.document)
        page = re.fullmatch(r"page (\d+)", quote.location) if app.platforms[row.platform].takes_pictures else None
        pdf = await pdf_to_show(connection, question.scope, quote) if page else None
        around = await surroundings(connection, question.scope, quote)
    heading = Title(quote.citation)
    if page and pdf:
        with suppress(DeskmateError):
            return Card([heading], picture=await app.reader.picture(pdf, int(page[1])))
    links = [Button("Open the announcement", url=announcement.link) for announcement in posted if announcement.link]
    return Card([heading, Quoted(around.text, around.code_lines)], links)
