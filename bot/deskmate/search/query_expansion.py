"""Rewrites and expands a question with the words that a syllabus would use."""

import re

from deskmate.text import keywords

_FILLER = re.compile(r"(?i) (in|for|of|from|during|throughout) (this|the|our) (course|class|syllabus)(?= ?([?.,!]|$))")
_REWORDINGS = {
    r"\bhws?(?![a-z]) ?": "homework ",
    r"\bpsets?(?![a-z]) ?": "problem set ",
    r"\b(home|text|mid|pre)[ -](?=work|book|term|req)": r"\1",
    r"\bprof\b": "professor",
    r"\bprereqs?\b": "prerequisites",
    r"\bthe final(?= ?([?.,!]|$)| (is|be|worth|count|cover|cumulative|take|start|on|in|at)\b)": "the final exam",
    r"^how much (?=(is|are|does|do|will) .{1,60} (worth|count|weigh))": "what percentage of the grade ",
}
_RELATED = [
    keywords(group)
    for group in (
        "instructor professor teacher lecturer",
        "textbook text book ebook edition",
        "miss absent absence attendance attend skip",
        "sick ill illness unwell medical",
        "exam test midterm examination",
        "homework assignment hw",
        "cost fee price purchase buy pay",
        "room location classroom hall building held",
        "meet lecture time",
        "credits cr units",
        "prerequisite prereq requisite prior background",
        "contact email reach",
        "website site online moodle canvas blackboard",
        "topics objectives goals learn outcomes description cover",
        "cheat dishonesty plagiarism honesty integrity",
        "group team partner collaborate together",
        "submit submission upload turn",
        "late extension overdue penalty",
        "disability accommodation accessibility",
        "lab laboratory",
        "required mandatory optional compulsory",
        "ai chatgpt gpt artificial",
    )
]


def without_filler(question: str) -> str:
    """Drops "in this course" and the like, which would match wherever a document talks about itself."""
    return _FILLER.sub("", question)


def in_documents_words(question: str) -> str:
    for theirs, ours in _REWORDINGS.items():
        question = re.sub(theirs, ours, question, flags=re.IGNORECASE)
    return question


def related_words(question: str) -> set[str]:
    """The stems of synonyms and related words for the question's own words."""
    asked = keywords(question)
    return {word for group in _RELATED if group & asked for word in group} - asked
