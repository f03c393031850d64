"""What was found for one question: the quote, the other sources, and how far they can be trusted."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace

from deskmate.documents.passages import Line, Pages, Place, sources_of
from deskmate.inference.calibration import Features
from deskmate.messages import AnswerSource, Outcome
from deskmate.search.rerank import RankedLine
from deskmate.search.search import Found

Run = Sequence[Line]


@dataclass(frozen=True)
class Evidence:
    """Each step returns a changed copy, until it holds the final outcome and text."""

    found: Found
    outcome: Outcome = Outcome.NOT_FOUND
    confidence: float = 0.0
    quoted: Sequence[AnswerSource] = ()
    lines: Run = ()
    """The lines of the quote."""
    outdated: Set[Place] = frozenset()
    """Lines of the quote that a newer text has changed. The model does not read them."""
    others: Sequence[AnswerSource] = ()
    """Further sources, which are listed and not quoted."""
    text: str = ""
    notes: Sequence[str] = ()
    is_disputed: bool = False
    """The documents disagree and neither is newer, so the model must not choose."""
    tool: Sequence[str] | None = None
    """The plugin, the tool and the result of a sum that the text rests on."""
    features: Features | None = None
    """What the quote's confidence was computed from."""
    ranked: Sequence[RankedLine] = ()

    @property
    def current_lines(self) -> list[Line]:
        return [line for line in self.lines if line.place not in self.outdated]

    @property
    def pages(self) -> Pages:
        return Pages(hit.passage for hit in (*self.found.hits, *self.found.others, *self.found.near_copies))

    def quoting(self, runs: Sequence[Run]) -> "Evidence":
        quoted = [source for run in runs for source in sources_of(run)]
        return replace(self, quoted=quoted, lines=[line for run in runs for line in run])
