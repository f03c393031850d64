"""The Try it page, on which staff talk to the bot as a student, see how each reply came about, and correct it.

The server stores nothing of the conversation. Each reply carries its turn, which the browser sends back.
"""

from dataclasses import asdict

from fastapi import APIRouter, Response
from markdown_it import MarkdownIt
from pydantic import TypeAdapter, ValidationError

from deskmate.answering.confidence import ANSWERED_FROM, UNSURE_FROM
from deskmate.answering.conversation import EARLIER_TURNS
from deskmate.answering.history import Turn
from deskmate.courses.pauses import present_pause
from deskmate.delivery.cards import FORM_CHARACTERS, PAUSED, caption, is_markdown, notes_on
from deskmate.errors import DeskmateError
from deskmate.services.previews import try_question
from deskmate.services.staff_answers import teach_answer
from deskmate.web.pages import AtCourse

router = APIRouter(prefix="/c/{course_id}")
_TURNS = TypeAdapter(list[Turn])
# The model's text may shape itself, but it gets no HTML, links or pictures into the console.
_MARKDOWN = MarkdownIt("zero", {"breaks": True}).enable(["backticks", "emphasis", "escape", "fence", "list", "newline"])


@router.get("/try")
async def form(visit: AtCourse) -> Response:
    is_paused = await visit.app.pool.run(present_pause, [visit.course_id])
    return visit.page("try", paused=PAUSED if is_paused else "", remembered=EARLIER_TURNS)


@router.post("/try")
async def ask(visit: AtCourse) -> Response:
    try:
        earlier = _TURNS.validate_json(visit.field("earlier") or "[]")[-EARLIER_TURNS:]
    except ValidationError:
        raise DeskmateError("This conversation cannot be continued. Start a new one, and ask again.") from None
    trial = await try_question(visit.app, visit.actor, visit.course_id, visit.field("question"), earlier)
    answer, turn = trial.answer, trial.turn
    return visit.page(
        "trial",
        trial=trial,
        answer=answer,
        caption=caption,
        formatted=_MARKDOWN.render(answer.text) if is_markdown(answer) else None,
        notes=notes_on(answer, visit.rules),
        turn=turn and asdict(turn),
        typed={"question": trial.whole_question},
        most=FORM_CHARACTERS,
        answered_from=ANSWERED_FROM,
        unsure_from=UNSURE_FROM,
    )


@router.post("/try/correction")
async def correct(visit: AtCourse) -> Response:
    """Teaches the right answer. The form comes back as it was typed, and says whether that was saved."""
    typed = {name: visit.field(name) for name in ("question", "answer")}
    try:
        saved = await teach_answer(visit.app, visit.actor, visit.course_id, *typed.values())
    except DeskmateError as error:
        return visit.page("correction", typed=typed, most=FORM_CHARACTERS, refusal=str(error))
    return visit.page("correction", typed=typed, most=FORM_CHARACTERS, saved=saved)
