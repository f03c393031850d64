"""Spots documents that should not reach students unless staff say so."""

import re
from collections.abc import Sequence
from pathlib import PurePath

_WORK = r"hw|homework|exam|quiz|test|midterm|final|problem set|pset|assignment|lab"
_KEY = (
    rf"(answer|{_WORK}|\d+) keys?(?! (dates|terms|concepts|points))|mark(ing)? schemes?|(staff|instructors?|tas?) only"
    r"|answerkeys?|(instructors?|teachers?)( s)? (copy|version|edition)"
)
_SOLUTIONS = r"solutions?|решени[ея]|λ[υύ]σεις|soluci[oó]n(es)?|(muster)?l[oö]e?sung(en)?|corrig[eé]s?|soluzioni"
_ANSWERS = r"answers|ответы|απαντ[ηή]σεις|respuestas|gabarito|答案"
_SECRET_NAME = re.compile(
    rf"\b({_KEY}|{_SOLUTIONS}|solns?|sols?|solved|(?<!and )(?<!faq )(?<!и )({_ANSWERS})|({_WORK}|\d+) ans"
    r"|grade ?books?|confidential)\b"
)
_SECRET_FOLDER = re.compile(
    rf"(\w+ ){{0,2}}({_KEY}|{_SOLUTIONS}|solns?)( \d+)?|{_ANSWERS}|keys|staff|confidential|private|unpublished"
)
# "Solutions" alone is also a chapter of chemistry, so in a title it needs a piece of graded work beside it.
_SECRET_TITLE = re.compile(
    rf"\b({_KEY})$|^(confidential|answer key|(staff|instructors?|tas?) only)\b"
    rf"|\b({_WORK})\b.{{0,15}}\b(solutions?|(?<!and )answers)$|^({_SOLUTIONS}|{_ANSWERS})( (to|for|к|zu) .*)?$"
)
_CHEMISTRY = re.compile(r"(?i)\b(solutes?|solvents?|molarity|solubility|aqueous)\b")
_GRADED_WORK = re.compile(rf"\b({_WORK}|problems?|exercises?|worksheet)\b")
_FOR_STUDY = re.compile(r"\b(review|practice|sample|guide|faq|syllabus|lecture|slides|notes|tutorial|polic(y|ies))\b")
_UNRELEASED = re.compile(r"\b(exams?|midterms?|quiz(zes)?|tests?|final(?! (project|paper|version))|drafts?|wip)\b")
_SOLVED = re.compile(r"(?i)^\W*((model|correct|sample) )?(solution|answer|ans|sol)( to \w+)? ?[\d.]*\s*([:.]|$)")
_CLASS_LIST_NAME = re.compile(r"\b(grades|marks|scores|results|rosters?)\b")
_CLASS_LIST_TEXT = re.compile(r"(?im)\b(name|student|id|e-?mail)\s*[:,|;]|^[^\W\d]+,? [^\W\d]+\W+[\d.]+$")
_STUDENT_COLUMN = re.compile(
    r"(?i)(^|\| )((student|last|first|family)[ _]?(name|id|number|no\.?)|student|surname|sis user id|sid|net ?id"
    r"|matric\w*( no\.?| number)?|фио|студент): "
)
_NAMED_PERSON = re.compile(r"(^|\| )(?i:(full )?name): [A-Z][\w'’-]+,? [A-Z][\w'’-]+|\w@\w")
_WORK_AS_NAME = re.compile(rf"(?i)name: [^|]*\b({_WORK}|project|paper|essay|report|participation)")
_SCORE_COLUMN = re.compile(
    rf"(?i)(^|\| )[^|:]*(?<![a-z])({_WORK}|grade|score|mark|total|points|оценка|балл)[^|:]*: "
    r"(\d[\d.,/]*%?|(?-i:[A-F][+-]?))( \||$)"
)
_CLASS_SIZE = 3


def looks_secret(path: PurePath, lines: Sequence[str]) -> bool:
    """Judged by the file's name and folders, its title, and whether its lines are worked problems or grades."""
    name = _spaced(path.stem)
    titles = [_spaced(line) for line in lines[:3] if len(line) <= 80]
    opening = "\n".join(lines[:12])
    about = " ".join([name, *titles])
    is_graded = bool(_GRADED_WORK.search(about))
    is_chemistry = not is_graded and not re.search(r"key|answer", about) and _CHEMISTRY.search(opening)
    return bool(
        any(_SECRET_FOLDER.fullmatch(_spaced(folder)) for folder in path.parent.parts)
        or _SECRET_NAME.search(name)
        or (any(map(_SECRET_TITLE.search, titles)) and not is_chemistry)
        or (is_graded and not _FOR_STUDY.search(about) and _has_worked_answers(lines))
        or (_CLASS_LIST_NAME.search(name) and _CLASS_LIST_TEXT.search(opening))
        or sum(map(_is_someones_grade, lines)) >= _CLASS_SIZE
    )


def may_be_unreleased(name: str) -> bool:
    """An exam paper or a draft, by its name. Staff pass such files around in chat without meaning to publish them."""
    spaced = _spaced(name)
    return bool(_UNRELEASED.search(spaced)) and (
        "draft" in spaced or not _FOR_STUDY.search(_spaced(PurePath(name).name))
    )


def _has_worked_answers(lines: Sequence[str]) -> bool:
    """Not the blank "Answer: ____" of a sheet to fill in."""
    labelled = ((_SOLVED.match(line), line, below) for line, below in zip(lines, [*lines[1:], ""], strict=False))
    return any(
        re.search(r"[^\W_]", line[label.end() :] or re.sub(r"(?i)^(\W*\w{1,2}[.)]|problem|question).*", "", below))
        for label, line, below in labelled
        if label
    )


def _is_someones_grade(row: str) -> bool:
    is_person = _STUDENT_COLUMN.search(row) or (_NAMED_PERSON.search(row) and not _WORK_AS_NAME.search(row))
    return bool(is_person and _SCORE_COLUMN.search(row))


def _spaced(name: str) -> str:
    """The name "HW3_AnswerKey" becomes "hw 3 answer key"."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return " ".join(re.findall(r"[^\W\d_]+|\d+", parted)).lower()
