"""Judges whether a file should be held, from its wording, its layout, and the kind of text that it resembles."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from functools import cache, partial
from itertools import islice
from pathlib import PurePath

from deskmate.documents.holding import shapes, wording
from deskmate.documents.holding.classifier import Classifier, Scores, best
from deskmate.documents.holding.holds import Hold
from deskmate.documents.readers.colours import ColouredLine
from deskmate.inference.encoders import EMBEDDER, Encoders
from deskmate.settings import Settings
from deskmate.text.language import ENGLISH

_OPENING_CHARACTERS = 600
_SURE_FROM = 0.45  # The score at which resemblance is enough, with no evidence from the name or the layout.
_CLEAR_LEAD = 0.15  # By how much a harmless kind must lead before it outweighs such evidence.
_FEWEST_ROWS = 3
_SAMPLED = 8
_SENTENCE_FROM = 0.6
_MOST_SENTENCES = 25
_MOST_LINES = 2000
_FOR_THE_CLASS = ("exam_notice", "practice", "course_information")

Classifiers = Callable[[str], Classifier]
Colours = Callable[[], Awaitable[Sequence[ColouredLine]]]


class Judge:
    def __init__(self, encoders: Encoders, settings: Settings) -> None:
        self._embedders = {True: EMBEDDER, False: settings.multilingual_embedder}
        self._classifier = cache(lambda name, table: Classifier(table, encoders.embedder(name)))

    async def hold_for(self, path: PurePath, lines: Sequence[str], language: str, colours: Colours) -> Hold | None:
        """`lines` are those that students would see. `colours` reads the file again, so it is asked only if needed."""
        if hold := await asyncio.to_thread(wording.hold_by_wording, path, lines):
            return hold
        if not (lines := [line[:_OPENING_CHARACTERS] for line in lines[:_MOST_LINES]]):
            return None
        if shapes.is_answer_list(lines):
            return Hold.SOLUTIONS
        classifier = partial(self._classifier, self._embedders[language == ENGLISH])
        kinds = await _kinds_of(lines, classifier("documents"))
        if _is_exam(path, lines, kinds):
            return Hold.EXAM
        if await _lists_students(lines, classifier) or await _discusses_students(lines, kinds, classifier):
            return Hold.STUDENTS
        if await _has_coloured_answers(path, lines, kinds, classifier, colours):
            return Hold.COLOURED_ANSWERS
        if kinds[best(kinds)] >= _SURE_FROM:
            return {"solutions": Hold.SOLUTIONS, "among_staff": Hold.INTERNAL}.get(best(kinds))
        return None


def _opening(lines: Sequence[str]) -> str:
    return "\n".join(lines[:40])[:_OPENING_CHARACTERS]


def _is_long(lines: Sequence[str]) -> bool:
    return sum(map(len, lines)) > _SAMPLED * _OPENING_CHARACTERS


async def _kinds_of(lines: Sequence[str], classifier: Classifier) -> Scores:
    """Classifies a text by its opening. A long one whose body is about running the course is scored by its body."""
    [kinds] = await classifier.scores([_opening(lines)])
    if _is_long(lines):
        parts = await classifier.scores([_opening(lines[len(lines) * fifth // 5 :]) for fifth in range(1, 5)])
        body = {kind: sum(part[kind] for part in parts) / len(parts) for kind in kinds}
        if best(body) in _FOR_THE_CLASS and body["course_information"] > body["exam"] + _CLEAR_LEAD:
            return body
    return kinds


def _is_exam(path: PurePath, lines: Sequence[str], kinds: Scores) -> bool:
    titles = wording.titles_of(lines)
    if any(map(wording.is_for_study, titles)):
        return False
    is_titled, is_sheet = any(map(wording.names_exam, titles)), shapes.is_question_sheet(lines)
    resembles = best(kinds) == "exam"
    if wording.is_for_study(path.stem):
        return is_titled and resembles  # The title page is believed over the file's name.
    is_named = wording.names_exam(path.stem) or any(map(wording.is_exam_folder, path.parent.parts))
    if not (is_named or (is_titled and is_sheet)):
        if not is_titled and any(map(wording.names_coursework, titles)):
            return False
        is_clear = kinds["exam"] >= max(score for kind, score in kinds.items() if kind != "exam") + _CLEAR_LEAD
        has_blanks_or_points = is_sheet and any(map(shapes.has_blank_or_points, lines[:20]))
        is_sure = is_clear and (is_sheet or kinds["exam"] >= _SURE_FROM + _CLEAR_LEAD)
        return resembles and (is_titled or has_blanks_or_points or is_sure)
    # Something calls it an exam, so it stays visible only if it clearly reads as something else.
    harmless = [*_FOR_THE_CLASS]
    if not any(map(shapes.asks, lines[:20])) and len(_opening(lines)) > _OPENING_CHARACTERS / 4:
        harmless.append("teaching")
    if any(map(wording.names_coursework, titles)):
        harmless += ["coursework", "teaching"]
    needed = max(kinds["exam"] + _CLEAR_LEAD, _SURE_FROM * wording.names_only_exam(path.stem))
    return best(kinds) not in harmless or kinds[best(kinds)] < needed


async def _lists_students(lines: Sequence[str], classifier: Classifiers) -> bool:
    """Whether rows name one person each, and those people are not staff, authors or figures of the subject."""
    for start, rows in _runs_of_rows(lines)[:_SAMPLED]:
        sample = rows[:_SAMPLED]
        people = [await _people_among(shapes.possible_names(row), classifier) for row in sample]
        if not (is_whole_file := len(rows) > len(lines) / 2):  # Within a longer text, one word is too little to go by.
            people = [[name for name in own if " " in name] for own in people]
        personal = [row for row, own in zip(sample, people, strict=True) if own or shapes.has_personal_code(row)]
        if len(personal) < max(_fewest_rows(lines), 0.6 * len(sample)):
            continue
        masked = [shapes.without_names(row, own) for row, own in zip(sample, people, strict=True)]
        [kinds] = await classifier("lists").scores([_opening([*lines[max(start - 2, 0) : start], *masked[:4]])])
        # If in doubt, a file that is mostly a list of people is held, but a syllabus with such a list is not.
        lead = kinds["students"] - max(score for kind, score in kinds.items() if kind != "students")
        if lead > (-_CLEAR_LEAD if is_whole_file else 3 * _CLEAR_LEAD):
            return True
    return False


def _fewest_rows(lines: Sequence[str]) -> int:
    """How many rows of people make a list. Two are enough where the file holds little else."""
    return 2 if len(lines) <= _FEWEST_ROWS else _FEWEST_ROWS


def _runs_of_rows(lines: Sequence[str]) -> list[tuple[int, list[str]]]:
    """Neighbouring lines that each may start with a person, with the index of the first. The longest run is first."""
    runs: list[tuple[int, list[str]]] = []
    last = -_FEWEST_ROWS
    for index, line in enumerate(lines):
        if shapes.possible_names(line) or shapes.has_personal_code(line):
            if index - last >= _FEWEST_ROWS:
                runs.append((index, []))
            runs[-1][1].append(line)
            last = index
    return sorted((run for run in runs if len(run[1]) >= _fewest_rows(lines)), key=lambda run: -len(run[1]))


async def _people_among(names: Sequence[str], classifier: Classifiers) -> list[str]:
    scores = await classifier("names").scores(names)
    return [name for name, kinds in zip(names, scores, strict=True) if kinds["person"] >= _SURE_FROM - _CLEAR_LEAD / 2]


async def _discusses_students(lines: Sequence[str], kinds: Scores, classifier: Classifiers) -> bool:
    """Whether the opening, or a sentence that names somebody, reads like a record of a student's affairs."""
    if kinds["about_students"] >= _SURE_FROM + _CLEAR_LEAD:
        return True
    # A syllabus or a reading has many sentences with names, so one of them must be surer to count.
    is_public = max(kinds["teaching"], kinds["coursework"]) >= _SURE_FROM + _CLEAR_LEAD or _is_long(lines)
    is_private = best(kinds) in ("about_students", "among_staff")
    needed = _SENTENCE_FROM + 2 * _CLEAR_LEAD * (is_public - is_private)
    sentences = shapes.sentences_with_names(lines, single_words_too=is_private)
    for sentence, names in islice(sentences, _MOST_SENTENCES):
        if people := await _people_among(names, classifier):
            [own] = await classifier("sentences").scores([shapes.without_names(sentence, people)])
            if own["affair"] >= needed or (is_private and kinds["about_students"] >= _SURE_FROM + _CLEAR_LEAD / 3):
                return True
    return False


async def _has_coloured_answers(
    path: PurePath, lines: Sequence[str], kinds: Scores, classifier: Classifiers, colours: Colours
) -> bool:
    """Whether a sheet says that its answers are marked, or most of its plain tasks are followed by colour."""
    titles = [path.stem, *wording.titles_of(lines)]
    is_work = any(map(wording.names_graded_work, titles))
    if any(map(wording.is_for_study, titles)) or not (is_work or shapes.is_question_sheet(lines)):
        return False
    legends = await classifier("legends").scores(wording.legends_of(lines)) if shapes.task_lines(lines) else []
    if any(legend["answers"] >= _SURE_FROM + 2 * _CLEAR_LEAD for legend in legends):
        return True
    if not shapes.task_lines(lines) and path.suffix.lower() != ".docx":  # Word's automatic numbers are not read.
        return False
    # An FAQ or a syllabus may colour its answers too.
    if best(kinds) in _FOR_THE_CLASS and (not is_work or kinds[best(kinds)] >= _SURE_FROM or _is_long(lines)):
        return False
    are_answers = partial(shapes.answers_in_colour, is_work=is_work, is_lecture=best(kinds) == "teaching")
    # A ticked box marks a choice as plainly as colour does.
    ticked = [ColouredLine(line, " ".join(re.findall("[☑☒⊠][^☐□]*", line))) for line in lines]
    return are_answers(ticked) or are_answers(await colours())
