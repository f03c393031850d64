"""Brings a student's wording closer to a syllabus's."""

import re

_FILLER = re.compile(r"(?i) (in|for|of|from|during|throughout) (this|the|our) (course|class|syllabus)(?= ?([?.,!]|$))")
_REWORDINGS = {
    r"\bhws?(?![a-z]) ?": "homework ",
    r"\bpsets?(?![a-z]) ?": "problem set ",
    r"\bprof\b": "professor",
    r"\bprereqs?\b": "prerequisites",
    r"\bthe final(?= ?([?.,!]|$)| (is|be|worth|count|cover|cumulative|take|start|on|in|at)\b)": "the final exam",
    r"^how much (?=(is|are|does|do|will) .{1,60} (worth|count|weigh))": "what percentage of the grade ",
}


def without_filler(question: str) -> str:
    """The words "in this course" say nothing, but draw the search to wherever a document talks about itself."""
    return _FILLER.sub("", question)


def in_documents_words(question: str) -> str:
    for theirs, ours in _REWORDINGS.items():
        question = re.sub(theirs, ours, question, flags=re.IGNORECASE)
    return question
