"""A weekly note to staff on what was asked, what the documents lack and what was rated down."""

from collections.abc import Sequence

from deskmate.plugin import Command, Context, Job, hookimpl

_LISTED, _CHARACTERS = 5, 200


def digest(context: Context, words: str = "") -> str:
    week = context.statistics(days=7)
    asked, declined = sum(week.outcomes.values()), sum(week.outcomes.get(name, 0) for name in ("not_found", "unsure"))
    sections = [
        f"The last seven days in {context.course}. Questions: {asked}. Not answered by the documents: {declined}.",
        _listed("Asked about most:", list(week.topics.items())),
        _listed("Not in the documents, by how many people asked:", week.gaps),
        _listed("Rated down:", week.rated_down),
        *week.training_notes,
    ]
    return "\n\n".join(filter(None, sections))


def _listed(heading: str, counts: Sequence[tuple[str | None, int]]) -> str:
    lines = [f"{count} × {' '.join((text or '(asked in private)').split())[:_CHARACTERS]}" for text, count in counts]
    return "\n".join([heading, *lines[:_LISTED]]) if lines else ""


def send_digest(context: Context) -> None:
    if context.statistics(days=7).outcomes:
        context.send(digest(context), once=f"{context.now():%G week %V}")


@hookimpl
def deskmate_commands() -> list[Command]:
    return [Command("digest", "what was asked in the last seven days", digest, for_staff=True)]


@hookimpl
def deskmate_jobs() -> list[Job]:
    return [Job("digest", "mon 08:00", send_digest)]
