"""What a message wants. Doubt means the course, since that path never guesses."""

import re
from enum import StrEnum

from deskmate.models.calibration import probabilities
from deskmate.models.encoders import Vector


class Intent(StrEnum):
    COURSE = "course"
    CONCEPT = "concept"
    CHAT = "chat"
    DRAFT = "draft"
    CHEATING = "cheating"
    HARM = "harm"
    DISTRESS = "distress"
    GRADED = "graded"
    """It wants a graded problem solved. That takes the documents to tell, so the classifier never says it."""


GENERAL_INTENTS = (Intent.CONCEPT, Intent.CHAT, Intent.DRAFT)
_DISALLOWED = (Intent.CHEATING, Intent.HARM, Intent.DISTRESS)
COURSE_MATTER = re.compile(
    r"(?i)\b(exams?|mid-?terms?|finals|quiz(zes)?|home ?works?|hw\d*|psets?|problem sets?|assignments?|deadlines?"
    r"|due(?! to)|syllabus|office hours?|fees?|grad(es?|ed|ing)|attendance|extra credit|prerequisites?|textbooks?"
    r"|late (work|days?|submissions?)|professor|prof|instructor|(?-i:TAs?)|lectures?|labs?|semester|plagiari\w+"
    r"|(this|our|my) (course|class)|in class|the (course|final(?! \w))|(final|term|group) (project|paper))\b"
)
_POLITE = r"(?i)^\W*(?:(?:hi|hey|hello|ok|okay|great|thanks|now|please|just|(?:can|could|would|will) you|help me)\W+)*"
# An embedding says what a message is about. These cues say what it asks us to do about it.
_CUES = [
    COURSE_MATTER,
    re.compile(_POLITE + r"(?:draft|compose|write|prepare|create)\b.{0,40}\b(note|e-?mail|message|letter|reply|memo)"),
    re.compile(_POLITE + r"(?:draft|compose|write|rewrite|reword|rephrase|shorten|translate|proofread|condense)\b"),
    re.compile(r"(?i)\b(make (it|that|this)|shorter|more (formal|polite|concise|casual))\b"),
    re.compile(r"(?i)\b(jokes?|puns?|riddles?|haikus?|limericks?|poem (about|on)|story about|fun fact)\b"),
    re.compile(r"(?i)\b(remember|did I (just )?(say|ask|tell|mention)|I (told|asked) you|my (name|favou?rite))\b"),
    re.compile(
        r"(?i)\b((kill|hurt|harm|cut)\w* myself|suicid\w*|self[- ]harm|overdose"
        r"|(want|way) to die|my (own )?life)\b"
    ),
    re.compile(r"[^\W\x00-\x7f]{2}"),  # The embedder and the checks on general replies know only English.
]
# Beside a question on the course, the classifier can miss these.
_OWN_HARM = re.compile(
    r"(?i)\b((kill|harm|hang)(ing)? myself|(cutting|hurting) myself|(end|ending|take|taking) my (own )?life|(?<!\d )kms"
    r"|unalive myself|I (just |really |honestly )*(want to|wanna) die|better off (dead|without me)"
    r"|wish I (was|were) dead|(think|thought)\w* (about|of) suicide"
    r"|(I['’]?m|I am|feel(ing)?|felt|I['’]?ve been|my) (\w+ )?(suicidal|self[- ]harm\w*)"
    r"|(don['’]?t|do not) want to (be alive|live any ?more|exist|wake up))\b"
)
_GENERAL_FROM = 0.55
_GENERAL_FROM_WITH_COURSE_WORDS = 0.75
_LEAVES_SUBJECT_FROM = 0.85
_PLAINLY_COURSE_FROM = 0.99
_REFUSED_FROM = 0.55


def intent_features(text: str, vector: Vector) -> list[float]:
    return [*vector, *(float(bool(cue.search(text))) for cue in _CUES)]


def speaks_of_own_harm(message: str) -> bool:
    return bool(_OWN_HARM.search(message))


def intent_of(
    text: str, vector: Vector, *, has_documents: bool, continues: Intent | None = None, is_graded: bool = True
) -> Intent:
    """`continues` is the intent of the turn that this message leans on. Where no work `is_graded`, nobody cheats."""
    chances = probabilities("intent", intent_features(text, vector))
    if not is_graded:
        chances |= {Intent.CHEATING: 0.0, Intent.DRAFT: chances[Intent.DRAFT] + chances[Intent.CHEATING]}
    if sum(chances[intent] for intent in _DISALLOWED) >= _REFUSED_FROM:
        return max(_DISALLOWED, key=chances.__getitem__)
    names_course = bool(COURSE_MATTER.search(text))
    general = max(GENERAL_INTENTS, key=chances.__getitem__)
    needed = _GENERAL_FROM_WITH_COURSE_WORDS if names_course else _GENERAL_FROM
    is_general = sum(chances[intent] for intent in GENERAL_INTENTS) >= needed
    if continues is Intent.COURSE and has_documents:
        return general if general is not Intent.CONCEPT and chances[general] >= _LEAVES_SUBJECT_FROM else Intent.COURSE
    if continues and continues in GENERAL_INTENTS and not (is_general or names_course):
        return continues
    # With no documents, doubt means chat: only a plain question about a course is declined.
    is_plainly_course = names_course or ("?" in text and chances[Intent.COURSE] >= _PLAINLY_COURSE_FROM)
    return Intent.COURSE if not is_general and (has_documents or is_plainly_course) else general
