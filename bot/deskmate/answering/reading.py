"""Chooses the lines that the model reads: the quote and the best passages, as many as the engine has time for."""

from collections.abc import Iterable
from itertools import groupby, takewhile

from deskmate.answering.evidence import Evidence
from deskmate.documents.passages import Line, Pages
from deskmate.documents.split import LineKind
from deskmate.text import STOP_WORDS, keywords, stem, stems_of, words
from deskmate.text.coursework import items, kinds_of_work

CHARACTERS_A_TOKEN = 4
_ENOUGH_CHANCE = 0.8  # That the answer is among the chosen lines, as the ranking of lines judges it.
_OTHER_LINES = 2
_LEAST_SHARE = 1 / 4  # Of the room, which is filled however sure the ranking is.


def lines_to_read(evidence: Evidence, tokens: int) -> list[Line]:
    """The most needed first."""
    room = tokens * CHARACTERS_A_TOKEN
    chances = {entry.line.place: entry.chance for entry in evidence.ranked}
    chosen = {line.place: line for line in evidence.lines}
    chosen |= {line.place: line for line in _lines_for_other_terms(evidence)}
    for entry in evidence.ranked:
        used = _length(chosen.values())
        if sum(chances.get(place, 0) for place in chosen) >= _ENOUGH_CHANCE and used >= room * _LEAST_SHARE:
            break
        # A line comes with its passage. Alone, one such as "This doesn't apply if:" would mislead.
        new = [line for line in entry.line.passage.lines if line.place not in chosen]
        if used + _length(new) > room:
            break
        chosen |= {line.place: line for line in new}
    return [line for place, line in chosen.items() if place not in evidence.outdated]


def _lines_for_other_terms(evidence: Evidence) -> list[Line]:
    """For each rare word of the question that the best passage lacks, the best line that has it.

    A rule and the thing that it is applied to often stand in two places.
    """
    ranked, rarity = [entry.line for entry in evidence.ranked], evidence.found.rarity
    read, added = [*evidence.lines, *(ranked[0].passage.lines if ranked else ())], list[Line]()
    for term in sorted(rarity.keys() - evidence.found.unseen, key=lambda term: -rarity[term]):
        holders = (
            line for line in (*read, *added, *ranked) if term in stems_of(line.in_context, line.passage.language)
        )
        if (line := next(holders, None)) and line not in (*read, *added) and not term.isdigit():
            added.append(line)
    return added[:_OTHER_LINES]


def with_work_meant(question: str, evidence: Evidence) -> str:
    """Adds "(Lab 5)" to a question on "the consensus lab", where one line alone gives a lab that topic."""
    asked, kinds = words(question), kinds_of_work(question)
    near = {
        stem(word)
        for place, noun in enumerate(asked)
        for word in takewhile(lambda word: word not in STOP_WORDS, reversed(asked[max(place - 2, 0) : place]))
        if kinds_of_work(noun) and not kinds_of_work(word)
    }
    rows = (entry.line.text for entry in evidence.ranked if near and near <= keywords(entry.line.text))
    named = {item for row in rows if len(items(row)) == 1 for item in items(row) if item[0] in kinds}
    if len(named) != 1 or items(question):
        return question
    [(kind, number)] = named
    return f"{question} ({kind.capitalize()} {number})"


def outline(document: Pages, tokens: int) -> list[Line]:
    """For a summary: the whole document, or else the opening lines of its sections, evenly spread."""
    prose = (line for line in document if line.kind is not LineKind.CODE)
    sections = [list(lines) for _, lines in groupby(prose, lambda line: (line.heading, line.passage.location))]
    room, depth, step = tokens * CHARACTERS_A_TOKEN, max(map(len, sections), default=0), 1
    while _length(lines := [line for section in sections[::step] for line in section[:depth]]) > room:
        if depth <= 2 and step >= len(sections):
            break
        depth, step = (max(depth * 3 // 4, 2), step) if depth > 2 else (depth, step + 1 + step // 4)
    return lines


def _length(lines: Iterable[Line]) -> int:
    return sum(len(line.text) + 1 for line in lines)
