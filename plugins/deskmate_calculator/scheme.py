"""Reads a course's grade weights and letter cutoffs from its documents. Lists that do not add up are ignored."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from deskmate.plugin import Block, Context

NUMBER = r"(?<![\w.])\d{1,4}(?:\.\d+)?(?![\d/])"
_FIGURE = re.compile(rf"(?i)({NUMBER}) ?(%|percent\b|points\b|pts\b\.?)")
_FIGURES_HEAD = re.compile(r"(?i)%|percent|weight|share|points|pts|marks")
_NO_PART = re.compile(r"(?i)\b(bonus|extra credit|penalt\w*|deduct\w*|per day|late|loses?)\b")
_LIST_MARK = re.compile(r"\W*(?:(?P<digit>\d+)[.)] |(?P<small>[a-z])[.)] |(?P<capital>[A-Z])[.)] |(?P<ring>o ))?")
_FILLER = re.compile(
    r"(?i)\b(?:of|towards?|to) (?:the |your |a student.s )?(?:final |overall |course |total )*(?:grade|mark)\b.*"
    r"|^.*\b(?:based on|made up of|consists of|as follows)\b"
    r"|\b(?:is|are|will|be|counts?|accounts?|makes? up|worth|for|your|the|weighted|at|another|remaining|other)\b"
)
_LETTER = r"(?<![\w+/'’-])[A-D](?:[+−–-](?![\w]))?(?![\w+'’]|\. [A-Z]|/)|(?<=/)[A-D][+−–-]?(?![\w/+−–-])"
_SPAN = rf"({NUMBER}) ?%?(?: ?(?:[-–—]|to) ?<?({NUMBER}|(?<=-)\d+(?:\.\d+)?))?"
_SCALE_TOKEN = re.compile(rf"(?P<letter>{_LETTER})|{_SPAN}")
_NOT_A_LINK = re.compile(r"(?i)[,;]|\. |<|≤|\b(below|under|less|loses?|and an?|F)\b")
_ARTICLE = re.compile(r" (?!(?:is|needs|requires|takes|starts|means|if|for|grade|at|from)\b)[a-z]")
_PASS_MARK = re.compile(
    rf"(?i)({NUMBER}) ?%[^.,;|]{{0,30}} to pass (?:the|this) (?:course|class)"
    rf"|\b(?:passing grade|pass mark) is ({NUMBER})"
)
_OF_ONE_PART = re.compile(r"(?i) of (?:the |your |total )*(?!final |overall |course |total |the |your )\w+ grade")
_LETTERS = [f"{letter}{sign}" for letter in "ABCD" for sign in ("+", "", "-")]
_MOST_WORDS, _MOST_LINES_APART, _LOWEST_CUTOFF = 12, 25, 30


@dataclass(frozen=True)
class Weights:
    shares: dict[str, float]
    """In percent, by the name of each part."""
    source: str
    points: float = 0
    """The total, if the course counts in points."""


@dataclass(frozen=True)
class _Share:
    label: str
    figure: float
    is_percent: bool
    place: int
    style: tuple[object, ...]
    """The line's formatting, which tells the entries of a list from the sub-items below them."""


class Scheme:
    def __init__(self, context: Context) -> None:
        queries = "grading: weight of the final exam, percent", "letter grade scale: A, B, C, D"
        names = dict.fromkeys(passage.document for query in queries for passage in context.search(query))
        self._documents = {name: context.read(name) for name in names}

    def weights(self) -> list[Weights]:
        """Each list of weights in the documents that adds up."""
        return [weights for name, blocks in self._documents.items() for weights in weights_in(name, blocks)]

    def cutoffs(self, points: float = 0) -> dict[str, float]:
        """The lowest percentage for each letter, and under "pass" the lowest that passes."""
        found = defaultdict(set)
        for blocks in self._documents.values():
            for letter, low in cutoffs_in(blocks, points):
                found[letter].add(low)
        lows = {letter: lows.pop() for letter, lows in found.items() if len(lows) == 1}
        ranked = [letter for letter in _LETTERS if letter in lows]
        misread = {letter for pair in pairwise(ranked) if lows[pair[0]] <= lows[pair[1]] for letter in pair}
        return {letter: low for letter, low in lows.items() if letter not in misread}


def weights_in(document: str, blocks: Sequence[Block]) -> list[Weights]:
    """The lists of weights in a document. Adjacent lines are tried first, then scattered lines of one style."""
    shares = [share for place, block in enumerate(blocks) for share in _shares_in(block, place)]
    for most_apart in (1, _MOST_LINES_APART):
        styles = [None] * (most_apart == 1) + list(dict.fromkeys(share.style for share in shares))
        found = []
        for style in styles:
            for run in _runs([share for share in shares if style in (None, share.style)], most_apart):
                if weights := _added_up(run, f"{document}, {blocks[run[0].place].location}".rstrip(", ")):
                    found += [weights] * (weights not in found)
        if found:
            return found
    return []


def _runs(shares: list[_Share], most_apart: int) -> Iterator[list[_Share]]:
    run: list[_Share] = []
    for share in shares:
        if run and (share.place - run[-1].place > most_apart or share.is_percent != run[-1].is_percent):
            yield run
            run = []
        run.append(share)
        if _is_total(share) and (share.figure == 100 or not share.is_percent):
            yield run
            run = []
    if run:
        yield run


def _is_total(share: _Share) -> bool:
    is_whole = share.is_percent and share.figure == 100
    return is_whole or not share.label or bool(re.search(r"(?i)^total|total$", share.label))


def _added_up(run: list[_Share], source: str) -> Weights | None:
    """Percentages must add up to 100, and points to a total that is stated."""
    parts = [share for share in run if not _is_total(share) and not _NO_PART.search(share.label)]
    total = 100 if run[0].is_percent else run[-1].figure if _is_total(run[-1]) else 0
    shares = {share.label: 100 * share.figure / (total or 1) for share in parts if share.figure}
    if total and 1 < len(shares) == len(parts) and math.isclose(sum(shares.values()), 100, abs_tol=0.11):
        return Weights(shares, source, 0 if run[0].is_percent else total)
    return None


def _shares_in(block: Block, place: int) -> Iterator[_Share]:
    mark = _LIST_MARK.match(block.text)
    assert mark  # All of the pattern is optional.
    style = block.kind, block.heading_level, mark.lastgroup
    text = block.text[mark.end() :] if mark.lastgroup else block.text
    for label, figure in _in_row(text) if " | " in text else _in_prose(text):
        label = " ".join(_FILLER.sub(" ", re.sub(r"\([^)]*\)?", " ", label)).split()).strip(" :;,.•●*()=–—-")
        label = re.sub(r"(?i)^(?:and|an?|with) |^\w*(?:grading|grades?): ", "", label)
        if len(label.split()) <= _MOST_WORDS and not re.fullmatch(r"[A-F][+−–-]?\W*[\d.\W]*|[\d\W]+", label):
            yield _Share(label, float(figure[1]), figure[2].lower() in ("%", "percent"), place, style)


def _in_row(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    """A table row's name and weight, from the first cell with one figure. Later cells may hold the letter scale."""
    cells = [
        (head, value) if value else ("", head) for head, _, value in (c.partition(": ") for c in text.split(" | "))
    ]
    names: list[str] = []
    for index, (head, value) in enumerate(cells):
        if re.fullmatch(NUMBER, value) and _FIGURES_HEAD.search(head):
            value += " points" if re.search("(?i)points|pts|marks", head) and "%" not in head else "%"
        bare = re.sub(rf"\([^)]*\)|{NUMBER} ?% each", "", value).strip()
        if (figure := _FIGURE.match(bare.lstrip(", "))) and len(_FIGURE.findall(bare)) == 1:
            later = [other for _, other in cells[index + 1 :] if re.search(r"[^\W\d]{2}", other)]
            yield next(iter(names or later), ""), figure
            return
        names += [value] if re.search(r"[^\W\d]{2}", bare) else []


def _in_prose(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    """Each weight with its name: the words before it, or if the line opens with a figure, the words after."""
    text = re.sub(r"\([^()]*= ?([\d.]+ ?%)\)", r"(\1)", text)
    text = re.sub(r"\([^()]*\beach\b[^()]*\)|\(\d+ ?[@x×][^()]*\)", "", text)
    text = re.sub(r"\(([\d.]+ ?%),[^()]*\)", r"(\1)", text)
    for sentence in re.split(r"(?<=[a-z%)]\.) (?=[A-Z])", text):
        figures = list(_FIGURE.finditer(sentence))
        pieces = _FIGURE.sub("\0", sentence).split("\0")
        opens = not re.search(r"[^\W\d]", pieces[0]) or bool(
            re.search(r"(?i)(:|\bis|of) $", pieces[0])
            and len(figures) > 1
            and re.match(r" [^\W\d]", pieces[-1])
            and not _FILLER.match(pieces[-1][1:])
        )
        for index, figure in enumerate(figures):
            label = re.split(r"[,;:]| and $| -+ ", pieces[index + 1].lstrip(" :–—-"))[0] if opens else pieces[index]
            if not (re.match(r" each\b", pieces[index + 1]) or _OF_ONE_PART.match(pieces[index + 1])):
                yield re.sub(r"(?i)^ of (?:the|your) (?:\w+ )?grade", "", label), figure


def cutoffs_in(blocks: Sequence[Block], points: float = 0) -> Iterator[tuple[str, float]]:
    """The lowest percentage for each letter grade.

    In "93 A, 90 A-" each letter follows its figure, and in "A 93, A- 90" it leads. The reading that gives more pairs is
    taken.
    """
    runs: list[tuple[list[tuple[str, float]], list[tuple[str, float]]]] = [([], [])]
    for block in blocks:
        text = (
            " | ".join(re.sub(r"^[^\d:]{4,}: ", "", cell) for cell in block.text.split(" | "))
            if " | " in block.text
            else block.text
        )
        leading, following = _pairs_in(text, points)
        runs[-1][0].extend(leading)
        runs[-1][1].extend(following)
        if not (leading or following):
            runs.append(([], []))
        if passing := _PASS_MARK.search(text):
            yield "pass", float(passing[1] or passing[2])
    for run in runs:
        fullest = max(run, key=len)
        is_clear = len(run[0]) != len(run[1])
        yield from fullest if is_clear and len({letter for letter, _ in fullest}) > 1 else ()


def _pairs_in(text: str, points: float) -> tuple[list[tuple[str, float]], list[tuple[str, float]]]:
    """The pairs in which the letter leads, and those in which it follows."""
    tokens = [
        token
        for token in _SCALE_TOKEN.finditer(text)
        if not (
            token[0] == "A" and re.search(r"(^|[.!?] )$", text[: token.start()]) and _ARTICLE.match(text, token.end())
        )
    ]
    pairs: tuple[list[tuple[str, float]], list[tuple[str, float]]] = [], []
    for one, other in pairwise(tokens):
        link = text[one.end() : other.start()].replace("pts.", "")
        letter, span = (one, other) if one["letter"] else (other, one)
        is_upper_bound = re.search(r"(?i)(<|≤|<=|below|under) ?$", text[: span.start()])
        if (
            letter["letter"]
            and not span["letter"]
            and len(link.split()) <= 6
            and not (_NOT_A_LINK.search(link) or is_upper_bound)
        ):
            low = min(float(end) for end in span.groups()[1:] if end)
            low = 100 * low / points if points and "%" not in text else low
            if _LOWEST_CUTOFF <= low <= 100:
                pairs[letter is other].append((re.sub("[−–]", "-", letter[0]), low))
    return pairs
