"""Reduces a question to the terms that bear its meaning, and recognizes a question that has the same terms.

This needs no model, and works on hashes, so it also finds staff's answer to a question that has since been erased.
same_question.py recognizes the paraphrases that use other words.
"""

import hashlib
import re
import tomllib
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files

from deskmate.search.query_expansion import without_filler
from deskmate.text import stem, words
from deskmate.text.coursework import ITEM, items

_TOKEN = re.compile(
    r"[^\s?]*[|=<>^*][^\s?]*|\w+\([^()]*\)|\d+(?:[.:/]\d+)*(?:%|[a-h]\b)?|[^\W\d_]+[+#]*|(?<= )[-+/](?= ?\d| )"
)
_LETTER = re.compile(r"(?<=\w )(?:([B-HJ-Z]|A(?=\W*$| \w))\b([+-](?!\w))?)")
_RIVAL_NOUNS = {"assignment": re.compile(r"(?i)assignment"), "pset": re.compile(r"(?i)p-?set|problem ?set")}
_DUTIES = {frozenset({"MAY"}), frozenset({"MUST"})}
_DIRECTED = frozenset({"than", "instead", "before", "after", "replace", "switch", "convert", "prerequisite", "without"})
_ROLES = frozenset({"from", "to", "for", "of", "by", "with", "in", "on", "into"})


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


def have_same_terms(one: str, other: str) -> bool:
    return has_fingerprint(one, fingerprint(other))


def has_fingerprint(question: str, other: Fingerprint) -> bool:
    """Whether this is the same question as the one from which the fingerprint was taken."""
    if not (ours := _terms(question)) or _hashed("", question) != other.digest:
        return False
    # A term that is not among these stays a hash, which is all that is needed of a term that only the other has.
    known = {*(term for term, _ in ours), *_ROLES, "", "MAY", "MUST", *_RIVAL_NOUNS, " ".join(_RIVAL_NOUNS)}
    plain = {_hashed(part, question)[:8]: part for part in known}
    their_nouns, *parts = [plain.get(part, part) for part in other.outline]
    theirs = list(zip(parts[::2], parts[1::2], strict=True))
    both = [{term for term, _ in terms} for terms in (ours, theirs)]
    # "Who can" is not "who has to", though either may go without saying.
    differs_in_duty = {"WHO", "WHEN"} & both[0] and {frozenset(t & {"MAY", "MUST"}) for t in both} == _DUTIES
    # Where only a yes or a no is wanted, "Can I record it?" is not "Is it recorded?".
    asked = [{term for term in terms if term.isupper()} for terms in both]
    differs_in_mood = asked[0] <= {"MAY"} and ("MAY" in asked[0]) != ("MAY" in asked[1])
    are_rivals = any(a != b for a in _rival_nouns(question).split() for b in their_nouns.split())
    return not (differs_in_duty or differs_in_mood or are_rivals or _swaps_roles(ours, theirs))


def differ_in_roles(one: str, other: str) -> bool:
    """Whether the terms that two questions share play other parts in them, or they name rival kinds of homework."""
    are_rivals = any(a != b for a in _rival_nouns(one).split() for b in _rival_nouns(other).split())
    return are_rivals or _swaps_roles(_terms(one), _terms(other))


def essential_terms(question: str) -> dict[str, str]:
    """Each term, with the question's own word for it where it has one. What is asked for is in capitals."""
    synonyms = _vocabulary()[1]
    spelt = {synonyms.get(stem(word), stem(word)): word for word in words(question)}
    return {term: spelt.get(term, term) for term in sorted(_essence([term for term, _ in _terms(question)]))}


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
    lists = tomllib.loads(files("deskmate.answering").joinpath("paraphrases.toml").read_text("utf-8"))

    def term(word: str) -> str:
        return word if word.isupper() else stem(word)

    groups = [group.split() for group in lists["synonyms"]]
    return (
        [(re.compile(rf"(?<![\w'])(?:{pattern})(?![\w'])"), replacement) for pattern, replacement in lists["phrases"]],
        {stem(word): term(group[0]) for group in groups for word in group},
        set(lists["fillers"].split()),
        [
            ({*map(term, present.split())}, term(word))
            for present, implied in lists["implied"]
            for word in implied.split()
        ],
    )
