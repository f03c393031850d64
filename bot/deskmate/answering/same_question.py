"""Whether two questions are the same, so that one answer is right for both.

Encoders put "Is it due before class?" next to "Is it due after class?", so they only find candidates. Here each
word that bears meaning must have its match in the other question. A paraphrase that is missed costs staff a minute; a
near miss that is let through gives a wrong answer in their name.
"""

import hashlib
import re
import tomllib
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files

from deskmate.answering.follow_up import leans_on_thread
from deskmate.search.query_expansion import without_filler
from deskmate.text import stem
from deskmate.text.coursework import HOMEWORK, ITEM, items
from deskmate.text.dates import WEEKDAY_IN_PROSE
from deskmate.text.facts import figures_by_sort

MAX_CHARACTERS = 300
_TOKEN = re.compile(
    r"[^\s?]*[|=<>^*][^\s?]*|\w+\([^()]*\)|\d+(?:[.:/]\d+)*(?:%|[a-h]\b)?|[^\W\d_]+[+#]*|(?<= )[-+/](?= ?\d| )"
)
_LETTER = re.compile(r"(?<=\w )(?:([B-HJ-Z]|A(?=\W*$| \w))\b([+-](?!\w))?)")
_MOVING_TIME = re.compile(
    r"(?i)\b(today|tonight|tomorrow|tmrw?|yesterday|(this|next|last|coming) "
    r"(week(end)?|month|morning|afternoon|evening|night|time|\w+day|class|lecture|lab|quiz|homework|assignment|exam))\b"
)
_WEEKDAY = re.compile(rf"(?i){WEEKDAY_IN_PROSE}\b")
_PRESENT = re.compile(r"(?i)\b(now|rn|atm|currently|yet|still)\b")
# "The homework" or "problem 2" without a number for the work means whichever one is current.
_WHICHEVER_IS_ON = re.compile(
    r"(?i)\b(question|problem|exercise|part|q) ?#?\d|\bthe (deadline|due date)\W*$"
    rf"|\b(the|our|my) ({HOMEWORK}|quiz|lab( report)?|reading|worksheet|exam|test)\b"
)
_RIVAL_NOUNS = {"assignment": re.compile(r"(?i)assignment"), "pset": re.compile(r"(?i)p-?set|problem ?set")}
_DUTIES = {frozenset({"MAY"}), frozenset({"MUST"})}
_DIRECTED = frozenset({"than", "instead", "before", "after", "replace", "switch", "convert", "prerequisite", "without"})
_ROLES = frozenset({"from", "to", "for", "of", "by", "with", "in", "on", "into"})


def stands_alone(question: str) -> bool:
    """Whether it means the same wherever it is asked, and is short enough to be compared."""
    return len(question) <= MAX_CHARACTERS and not leans_on_thread(question)


def names_a_moving_day(text: str) -> bool:
    return bool(_MOVING_TIME.search(text) or (_WEEKDAY.search(text) and "date" not in figures_by_sort(text)))


def is_about_now(question: str) -> bool:
    """Whether it means something else on another day."""
    is_vague = _WHICHEVER_IS_ON.search(question) and not names_its_work(question)
    return bool(is_vague or _PRESENT.search(question)) or names_a_moving_day(question)


def names_its_work(question: str) -> bool:
    return bool(items(question) or re.search(r"(?i)\b(final|mid-?term)", question))


@dataclass(frozen=True)
class Fingerprint:
    """Enough of a question to recognize it when it is asked again, and none of its words.

    Each word is hashed together with all the words that bear meaning, so only somebody who has the whole question
    can tell what a hash stands for. A change to `_terms` or the vocabulary changes the hashes of the questions that it
    affects, and a stored fingerprint of such a question then matches nothing.
    """

    digest: str
    """The same for all questions that can be the same."""
    outline: list[str]
    """The rival nouns, and then each term with its preposition, in order."""


def fingerprint(question: str) -> Fingerprint:
    terms = _terms(question)
    parts = [_rival_nouns(question), *(part for pair in terms for part in pair)]
    return Fingerprint(_hashed("", question), [_hashed(part, question)[:8] for part in parts])


def same_question(one: str, other: str) -> bool:
    return stands_alone(other) and has_fingerprint(one, fingerprint(other))


def has_fingerprint(question: str, other: Fingerprint) -> bool:
    """Whether this is the same question as the one from which the fingerprint was taken."""
    if not (stands_alone(question) and (ours := _terms(question))) or _hashed("", question) != other.digest:
        return False
    # A term that is not among these stays a hash, which is all that is needed of a term that only the other has.
    known = {*(term for term, _ in ours), *_ROLES, "", "MAY", "MUST", *_RIVAL_NOUNS, " ".join(_RIVAL_NOUNS)}
    plain = {_hashed(part, question)[:8]: part for part in known}
    their_nouns, *parts = [plain.get(part, part) for part in other.outline]
    theirs = list(zip(parts[::2], parts[1::2], strict=True))
    both = [{term for term, _ in terms} for terms in (ours, theirs)]
    # "Who can" is not "who has to", though either may go without saying.
    differs_in_duty = {"WHO", "WHEN"} & both[0] and {frozenset(t & {"MAY", "MUST"}) for t in both} == _DUTIES
    are_rivals = any(a != b for a in _rival_nouns(question).split() for b in their_nouns.split())
    return not (differs_in_duty or are_rivals or _swaps_roles(ours, theirs))


def _rival_nouns(question: str) -> str:
    return " ".join(noun for noun, pattern in _RIVAL_NOUNS.items() if pattern.search(question))


def _hashed(part: str, question: str) -> str:
    essence = sorted(_essence([term for term, _ in _terms(question)]))
    return hashlib.sha256("\n".join([part, *essence]).encode(errors="replace")).hexdigest()


def _essence(terms: list[str]) -> set[str]:
    """Without what the other terms imply: "When is it due?" asks no more than "deadline?"."""
    found = set(terms)
    return found - {implied for present, implied in _vocabulary()[3] if present <= found}


def _swaps_roles(ours: list[tuple[str, str]], theirs: list[tuple[str, str]]) -> bool:
    """As in "Can the final replace the midterm?" and its reverse."""
    first, second = ([*dict.fromkeys(term for term, _ in terms if not term.isupper())] for terms in (ours, theirs))
    first, second = [term for term in first if term in second], [term for term in second if term in first]
    moved = [pair for pair in zip(first, second, strict=True) if pair[0] != pair[1]]
    roles, their_roles = dict(ours), dict(theirs)
    is_crossed = any(
        roles[a] != roles[b] and (roles[a], roles[b]) == (their_roles[b], their_roles[a]) for a in first for b in first
    )
    is_across_a_word = len(moved) == 2 and abs(first.index(moved[0][0]) - first.index(moved[1][0])) > 1
    is_same_frame = [role for _, role in ours] == [role for _, role in theirs]
    numbers = [[term for term in terms if re.search(r"\d|^letter.x", term)] for terms in (first, second)]
    is_directed = not {*map(stem, _DIRECTED)}.isdisjoint(first)
    return is_crossed or numbers[0] != numbers[1] or bool(moved and is_directed) or (is_across_a_word and is_same_frame)


@lru_cache(maxsize=4096)
def _terms(question: str) -> list[tuple[str, str]]:
    """In order, each with the preposition before it. What is asked for is in capitals."""
    phrases, synonyms, fillers, _ = _vocabulary()
    text = _LETTER.sub(_named_letter, without_filler(question).replace("’", "'")).lower()
    text = ITEM.sub(lambda item: " ".join(f"{kind} {number}" for kind, number in sorted(items(item[0]))), text)
    for pattern, replacement in phrases:
        text = pattern.sub(f" {replacement} ", " ".join(text.split()))
    terms: list[tuple[str, str]] = []
    role = ""
    for token in _TOKEN.findall(text):
        term = token if token.isupper() else synonyms.get(stem(token), stem(token))
        if token[0].isdigit() and terms and not terms[-1][0].isupper() and not role:
            terms.append((f"{terms[-1][0]} {token}", terms[-1][1]))  # A number belongs to the word before it.
        elif token in _ROLES:
            role = token
        elif token not in fillers:
            terms.append((term, role))
            role = ""
    return terms


def _named_letter(letter: re.Match[str]) -> str:
    """A grade or a section, which would otherwise pass for an article."""
    sign = {"+": "plus", "-": "minus", None: ""}[letter[2]]
    return letter[0] if letter.string[letter.end() :].startswith(("+", "#")) else f"letter{letter[1]}x{sign}"


Vocabulary = tuple[list[tuple[re.Pattern[str], str]], dict[str, str], set[str], list[tuple[set[str], str]]]


@cache
def _vocabulary() -> Vocabulary:
    words = tomllib.loads(files("deskmate.answering").joinpath("paraphrases.toml").read_text("utf-8"))

    def term(word: str) -> str:
        return word if word.isupper() else stem(word)

    groups = [group.split() for group in words["synonyms"]]
    return (
        [(re.compile(rf"(?<![\w'])(?:{pattern})(?![\w'])"), replacement) for pattern, replacement in words["phrases"]],
        {stem(word): term(group[0]) for group in groups for word in group},
        set(words["fillers"].split()),
        [
            ({*map(term, present.split())}, term(word))
            for present, implied in words["implied"]
            for word in implied.split()
        ],
    )
