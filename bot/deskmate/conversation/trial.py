"""Asks as a student without storing anything, and keeps the reasons for the answer."""

from collections.abc import Sequence
from dataclasses import dataclass

from deskmate.conversation.core import Conversation
from deskmate.conversation.evidence import Evidence
from deskmate.conversation.explain import GROUNDED_TOKENS
from deskmate.conversation.follow_up import gist
from deskmate.conversation.records import Decision, check_question
from deskmate.conversation.rehearsal import Rehearsal, Scene
from deskmate.engine.protocol import Message
from deskmate.models.registry import Tuning
from deskmate.text import printable


@dataclass(frozen=True)
class Trial:
    decision: Decision
    text: str
    notes: Sequence[str]
    dropped: Sequence[str]
    evidence: Sequence[Evidence]
    messages: Sequence[Message]
    budget: dict[str, int]
    """Tokens by what they go to. Empty if the model did not run."""


async def try_out(conversation: Conversation, course_id: int, text: str, tuning: Tuning) -> Trial:
    check_question(text)
    rehearsal, engine = Rehearsal(conversation), conversation.engine
    scene = await rehearsal.scene(course_id, printable(text), tuning, reuses=True)
    scene = Scene(
        scene.question, scene.rules, scene.queries, await conversation.extended(scene.question, scene.decision)
    )
    evidence = [await rehearsal.evidence(course_id, gist(query), tuning) for query in scene.queries]
    reply, budget = await rehearsal.reply(scene, tuning, whole=True), {}
    if prompt := reply.prompt:
        window, fixed = await engine.start(), await engine.count(prompt.template.messages([], [], ""))
        with_passages = await engine.count(prompt.template.messages(prompt.sources, [], ""))
        whole = await engine.count(prompt.messages)
        room = GROUNDED_TOKENS if prompt.sources else window - whole
        budget = {"instructions": fixed, "passages": with_passages - fixed, "question": whole - with_passages}
        budget |= {"room for the reply": room, "unused": window - whole - room}
    shown = (
        await conversation.extensions.objection(scene.question, reply.text) if prompt and reply.text else None
    ) or reply.text
    notes = [*scene.decision.notes, *reply.notes]
    return Trial(scene.decision, shown, notes, reply.dropped, evidence, prompt.messages if prompt else [], budget)
