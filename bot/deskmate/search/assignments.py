"""Finds the problems that a course sets: which documents are assignment sheets, and where each problem lies."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from deskmate.db.pool import Pool
from deskmate.documents.passages import Line, StoredPassage
from deskmate.documents.scope import Scope
from deskmate.documents.split import LineKind
from deskmate.inference.classifier import classify
from deskmate.inference.encoders import EMBEDDER, Encoders
from deskmate.search.search import Search
from deskmate.search.widen import pages_around
from deskmate.text.coursework import HOMEWORK, TEACHING, items

_WORK_NAME = re.compile(rf"(?i)(?<![a-z])({HOMEWORK}|home work|problem.?set|take.?home|exercise)s?(?![a-z])")
_OTHER_NAME = re.compile(r"(?i)review|practice|sample|syllab|rubric|schedule|lecture|slides|notes|polic|announcement")
_NUMBERED = r"(?:problem|question|exercise|task|part|prompt|number|q)\.? ?\(?(\d{1,2}|(?<= )[a-h]\b)"
NAMED_PROBLEM = re.compile(rf"(?i)\b{_NUMBERED}|#(\d{{1,2}})")
_LABEL = re.compile(rf"(?i)\W*(?:{_NUMBERED}|(\d{{1,2}})[.)](?!\d))")
# A document that is not named as work is a sheet if it says how to hand work in, and this share of its text is tasks.
_TASKS_FROM = 0.4
_LINES_A_PROBLEM, _TERMS_LINES = 15, 6
_RERANKED = 4
_COSINE_WEIGHT, _USUAL_COSINE = 100, 0.8


@dataclass(frozen=True)
class Problem:
    text: str
    document: str = ""
    """Empty if the message names a problem that the documents do not hold."""
    number: str = ""

    @property
    def name(self) -> str:
        which = f"problem {self.number}" if self.number.isdigit() else f"part {self.number}"
        return f"{which if self.number else 'a problem'} of {self.document}"


@lru_cache(maxsize=20_000)
def role_of(line: str) -> str:
    """Classifies a line of a sheet as a "task", the "terms" on which work is handed in, or "other"."""
    chances = classify("sheet_line", line)
    return max(chances, key=chances.__getitem__)


@dataclass(frozen=True)
class AssignmentSheets:
    """The assignment sheets that one asker may see."""

    pool: Pool
    search: Search
    encoders: Encoders
    scope: Scope

    async def problems_near(self, passages: Sequence[StoredPassage]) -> list[Problem]:
        """The problems of each sheet that those passages are from, in the order of the passages."""
        firsts: dict[int, StoredPassage] = {}
        for passage in passages:
            firsts.setdefault(passage.version_id, passage)
        problems = []
        for passage in firsts.values():
            if not _OTHER_NAME.search(passage.document):
                lines = list(await pages_around(self.pool, self.scope, passage.lines[0]))
                problems += _problems_of(lines) if lines and _is_sheet(lines) else []
        return problems

    async def closest(self, query: str, texts: Sequence[str]) -> tuple[int, float]:
        """The index of the text that is closest in meaning, and its score, which is above 0 for a near match.

        The reranker goes by shared words and the embeddings by subject, so the score adds the two.
        """
        if not texts:
            return 0, -math.inf
        cosines = await self.encoders.embedder(EMBEDDER).lines(texts) @ await self.encoders.embed_question(query)
        nearest = [int(index) for index in (-cosines).argsort()[:_RERANKED]]
        logits = await self.encoders.relevance(query, [texts[index] for index in nearest])
        scores = _COSINE_WEIGHT * (cosines[nearest] - _USUAL_COSINE) + logits
        return nearest[scores.argmax()], float(scores.max())


def _is_sheet(lines: Sequence[Line]) -> bool:
    name, title = lines[0].passage.document, lines[0].heading.partition(" › ")[0]
    if _WORK_NAME.search(name):
        return True
    prose = [line.text for line in lines if line.kind not in (LineKind.HEADING, LineKind.CODE)]
    tasks, others = (sum(len(text) for text in prose if role_of(text) == role) for role in ("task", "other"))
    share = tasks / max(tasks + others, 1)
    if _WORK_NAME.search(title) or any(kind not in TEACHING for kind, _ in items(f"{name}\n{title}")):
        return share > 0 and not (_OTHER_NAME.search(title) and share < _TASKS_FROM)
    # Any long text has sentences that read like tasks or like terms, so its layout has to be that of a sheet too.
    numbers = {label.groups() for line in lines if (label := _LABEL.match(line.text))}
    listed = sum(line.kind is LineKind.ITEM and line.text.endswith((".", "?")) for line in lines)
    is_laid_out = max(len(numbers), listed) >= max(2, len(prose) / _LINES_A_PROBLEM)
    return is_laid_out and share >= _TASKS_FROM and "terms" in map(role_of, [*prose[:_TERMS_LINES], *prose[-2:]])


def _problems_of(lines: Sequence[Line]) -> list[Problem]:
    """A problem runs from its number to the next number or heading. Without a number, it is one paragraph."""
    groups: list[tuple[str, list[str]]] = [("", [])]
    for line in lines:
        label = _LABEL.match(line.text) if line.kind is not LineKind.CODE else None
        is_paragraph = line.kind not in (LineKind.MORE, LineKind.CODE) and not groups[-1][0]
        if label or is_paragraph or line.kind is LineKind.HEADING:
            groups.append((label[1] or label[2] if label else "", []))
        text = line.text[label.end() :].lstrip(".:) ") if label else line.text
        if text and line.kind is not LineKind.HEADING:
            groups[-1][1].append(text)
    return [
        Problem(" ".join(texts), lines[0].passage.document, number)
        for number, texts in groups
        if "task" in map(role_of, texts) or (number and "other" in map(role_of, texts))
    ]
