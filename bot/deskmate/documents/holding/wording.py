"""What a file's name, folders, title and labels say outright about what it is."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from deskmate.documents.holding.holds import Hold
from deskmate.text.coursework import GRADED_WORK, HOMEWORK

_WORK = f"{GRADED_WORK}|test|final"
# "Key" is a noun only where no other noun follows it: "hw2 key v2" is one, and "2 key equations" is not.
_KEY = (
    rf"answer ?keys?|({_WORK}|\d+) keys?(?=( (\d+|\w{{1,2}}|\w+ed|final|new|fall|spring|version))*$)"
    r"|mark(ing)? schemes?|(staff|instructors?|tas?) only|(instructors?|teachers?)( s)? (copy|version|edition)"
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
_NAMES_WORK = re.compile(rf"\b({_WORK}|problems?|exercises?|worksheet)\b")
_FOR_STUDY = re.compile(r"\b(review|practice|sample|guide|faq|syllabus|lecture|slides|notes|tutorial|polic(y|ies))\b")
_DRAFT = re.compile(r"^(draft|wip)\b|\b(draft|wip)( v)?( \d+)*$")
_EXAM = (
    r"exams?|examinations?|mid ?terms?|quiz(zes)?|prelims?|examen(es|s)?|exame|esame|\w*klausur(en)?|\w*prüfung(en)?"
    r"|tentamen|parcial|partiel|épreuve|prova|egzamin|kolokwium|sınavı?|экзамен\w*|контрольная|εξέταση|\w*(考试|试卷|試験|시험)\w*"
)
# These words have other meanings too, so they count only at the end of a name or before a number or a version.
_NAMES_EXAM = re.compile(rf"\b({_EXAM})\b|\b(tests?|finals?|mt)( (\d+|[a-d]|v|version|form|fall|spring)\b|$)")
_EXAM_FOLDER = re.compile(rf"(\w+ ){{0,2}}({_EXAM}|tests|finals)( \w+){{0,2}}")
_PRACTICE = r"practi[cs]e|sample|mock|review|revision|prep|preparation|past|faq"
_ANY_EXAM = rf"{_EXAM}|tests?|finals?|mt"
# The two words must stand together, because "Quiz 3: Sample spaces" is a real quiz.
_STUDY_AID = re.compile(
    rf"\b({_PRACTICE})( (questions|problems|sheet|session))?( for)?( the)? ({_ANY_EXAM})\b|\bstudy guide\b"
    rf"|\b({_ANY_EXAM})( \d+| i+)? ({_PRACTICE})( (questions|problems|sheet|session|slides|notes|\d+))*$"
    r"|\b(probe|übungs|muster)klausur|\bsimulacro\b|\bexamen blanc\b"
)
_COURSEWORK = re.compile(rf"^(\w+ (\d+ )?)?({HOMEWORK}|lab|project|lecture|chapter)\b")
_SOLVED = re.compile(r"(?i)^\W*((model|correct|sample) )?(solution|answer|ans|sol)( to \w+)? ?[\d.]*\s*([:.]|$)")
_CLASS_LIST_NAME = re.compile(r"\b(grades|marks|scores|results|rosters?)\b")
_CLASS_LIST_TEXT = re.compile(r"(?im)^(name|student|id)\s*[,;]")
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


def hold_by_wording(path: PurePath, lines: Sequence[str]) -> Hold | None:
    name = _spaced(path.stem)
    titles = [_spaced(title) for title in titles_of(lines)]
    opening = "\n".join(lines[:12])
    about = " ".join([name, *titles])
    is_graded = bool(_NAMES_WORK.search(about))
    is_chemistry = not is_graded and not re.search(r"key|answer|only|confid", about) and _CHEMISTRY.search(opening)
    if sum(map(_is_someones_grade, lines)) >= _CLASS_SIZE or (
        _CLASS_LIST_NAME.search(name) and _CLASS_LIST_TEXT.search(opening)
    ):
        return Hold.STUDENTS
    if (
        any(_SECRET_FOLDER.fullmatch(_spaced(folder)) for folder in path.parent.parts)
        or ((_SECRET_NAME.search(name) or any(map(_SECRET_TITLE.search, titles))) and not is_chemistry)
        or (is_graded and not _FOR_STUDY.search(about) and _has_worked_answers(lines))
    ):
        return Hold.SOLUTIONS
    return Hold.INTERNAL if _DRAFT.search(name) else None


def titles_of(lines: Sequence[str]) -> list[str]:
    """The first lines, where they are short and are neither sentences nor rows of a table."""
    short = [line for line in lines[:3] if len(line) <= 80 and " | " not in line]
    return [line for line in short if not (line.endswith((".", "?")) and line.count(" ") > 4)]


def legends_of(lines: Sequence[str]) -> list[str]:
    """The short sentences at the top and the foot of a sheet, where it would say how its answers are marked."""
    sentences = (part for line in dict.fromkeys([*lines[:5], *lines[-1:]]) for part in re.split(r"(?<=[.!])\s", line))
    return [sentence for sentence in sentences if 10 < len(sentence) < 100 and "?" not in sentence][:10]


def names_exam(title: str) -> bool:
    return bool(_NAMES_EXAM.search(_spaced(title)))


def names_only_exam(title: str) -> bool:
    """True of "Final Exam 2", and not of "exam info"."""
    return all(word.isdigit() or names_exam(word) for word in _spaced(title).split())


def is_exam_folder(folder: str) -> bool:
    return bool(_EXAM_FOLDER.fullmatch(_spaced(folder))) and not is_for_study(folder)


def is_for_study(title: str) -> bool:
    """Whether it names a practice exam, a review or a study guide."""
    return bool(_STUDY_AID.search(_spaced(re.sub(r"\(.*\)$", "", title))))


def names_graded_work(title: str) -> bool:
    return bool(_NAMES_WORK.search(_spaced(title))) and "faq" not in title.lower()


def names_coursework(title: str) -> bool:
    return bool(_COURSEWORK.match(_spaced(title)))


def _has_worked_answers(lines: Sequence[str]) -> bool:
    """Whether a "Solution:" or "Answer:" is followed by text, unlike the blank "Answer: ____" of a sheet."""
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
