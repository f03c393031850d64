"""Derives a yes or a no from the documents. A small model says yes to nearly everything, so it is never asked."""

import re
from collections.abc import Sequence

from deskmate.conversation.facts import figures, figures_backed_by, with_dates_in_words
from deskmate.conversation.negation import is_negative
from deskmate.knowledge.items import ITEM, kinds_of_work
from deskmate.knowledge.split import with_heading
from deskmate.messages import Source
from deskmate.models.calibration import Features, probability
from deskmate.models.encoders import Encoders, Inference
from deskmate.text import keywords, sentences

YES_FROM, NO_BELOW = 0.7, 0.25
_AUXILIARY = r"am|is|are|was|were|do|does|did|can|could|will|would|should|shall|must|may|has|have"
_YES_OR_NO = re.compile(rf"(?i)(?:(.*),\s*)??\b({_AUXILIARY}) (.+?)\W*")
_OPEN = re.compile(
    r"(?i)\b(or not|tell me|explain|describe|give me|list|summari[sz]e|clarify|outline"
    r"|you provide|help me|show me|do you know (when|where|what|how))\b"
    r"|^\W*(when|where|what|which|who|why|how)\b(?![^,]*,)|\b(and|or) (what|when|where|how|why)\b"
)
_CHOICE = re.compile(
    r"(?i)\b(online|remote\w*|virtual\w*|in.person|optional|mandatory|required|individual\w*|alone|open|closed"
    r"|\w+day|\d+\S*)( \w+)?,? or\b|\bor (just|only|is|are|do|does|can|will|should)\b"
)
_SUPPORTED_FROM = 0.5
_QUALIFIED = re.compile(r"(?i)\b(but|unless|except|only|if|more than|fewer than|less than|may include)\b")
_DEMANDS = re.compile(r"(?i)\b(required?|mandatory|compulsory|must|need|have to|necessary)\b")
_BINDS = re.compile(
    r"(?i)requi|mandat|compulsory|\b(must|need|have to|necessary|expect|should|shall|responsib|due|important"
    r"|you will|students? will)|\d ?%"
)
_ADVISES = re.compile(r"(?i)\b(recommended|optional|suggested|encouraged|references?)\b")
_PERSON = {"i": "you", "we": "you", "my": "your", "our": "your", "me": "you", "us": "you", "am": "are"}
_PRONOUN = re.compile(r"(?i)(I|we|you|there|it|they|he|she|students|this (course|class)|the (course|class)) ")
_VERB = re.compile(
    r"(?i)(?<= )(be|have|get|need|count|cover|take|use|include|affect|meet|require|allow|accept|provide|give|go)\b"
)
_PREDICATE = re.compile(
    r"(?i)(?<= )(\w{3,}ed|going|mandatory|optional|online|due|cumulative|necessary|available|compulsory|possible|free"
    r"|worth|part|held|taken|given|open|closed|an?|the|on|in|at)\b"
)


def claim_in(question: str) -> str | None:
    """What a yes would affirm. None if the question does not ask for a yes or a no, or if a no would be ambiguous."""
    *_, asked = sentences(question) or [""]
    parts = _YES_OR_NO.fullmatch(asked)
    if not parts or _OPEN.search(asked) or _CHOICE.search(asked) or is_negative(f"{parts[2]} {parts[3]}"):
        return None
    condition, auxiliary, rest = parts[1], parts[2].lower(), re.sub(r"\bany ", "", parts[3])
    subject = _PRONOUN.match(rest)
    verb = (_PREDICATE if auxiliary in ("is", "are", "was", "were") else _VERB).search(rest)
    at = subject.end() if subject else verb.start() if verb else len(rest.partition(" ")[0]) + 1
    claim = f"{rest[:at]}{'' if auxiliary in ('do', 'does') else f'{auxiliary} '}{rest[at:]}"
    claim = re.sub(
        r"\b\w+\b", lambda word: _PERSON.get(word[0].lower(), word[0]), f"{condition}, {claim}" if condition else claim
    )
    return f"{claim[0].upper()}{claim[1:]}."


async def verdict_features(
    claim: str, draft: str, is_checked: bool, quotes: Sequence[Source], encoders: Encoders
) -> Features:
    """`draft` is the model's first sentence that passed its check, or else its first. Even that says how it read."""
    topic = keywords(claim)
    lines = [line for quote in quotes for line in quote.text.split("\n")]
    closest = max(lines, key=lambda line: (len(topic & keywords(line)), len(line) > 30))
    whole = " ".join(line if line.endswith((".", ":")) else f"{line}." for line in lines)
    said = draft or closest
    features = {
        "is_checked": float(is_checked),
        "draft_negative": float(is_negative(said)),
        "line_negative": float(is_negative(closest)),
        "quote_negative": float(is_negative(whole)),
        "draft_coverage": len(topic & keywords(said)) / (len(topic) or 1),
        "quote_coverage": len(topic & keywords(whole)) / (len(topic) or 1),
        "lacks_figures": float(not figures(ITEM.sub(" ", claim)) <= figures_backed_by(whole)),
        "draft_qualifies": float(bool(_QUALIFIED.search(said)) and not _QUALIFIED.search(claim)),
        "only_advises": float(bool(_DEMANDS.search(claim) and _ADVISES.search(f"{said} {closest}"))),
    }
    for name, premise in (("draft", said), ("line", closest), ("quote", whole)):
        inference: Inference = await encoders.infer(with_dates_in_words(premise), with_dates_in_words(claim))
        features |= {f"{name}_entails": inference.entails, f"{name}_contradicts": inference.contradicts}
    return features


def word_for(features: Features, chance: float) -> str:
    """Whatever the chance, a yes needs a text that entails it without reserve, and a no needs one that denies it."""
    checked = {name: features["is_checked"] * features[f"draft_{name}"] for name in ("entails", "negative")}
    entailed = max(features["line_entails"], features["quote_entails"], checked["entails"])
    denied = max(features["line_contradicts"], features["quote_contradicts"], checked["negative"])
    has_reserve = any(features[name] for name in ("draft_negative", "draft_qualifies", "only_advises"))
    is_unbacked = features["lacks_figures"] and not features["is_checked"]
    if chance >= YES_FROM and entailed >= _SUPPORTED_FROM and not (has_reserve or is_unbacked):
        return "Yes."
    is_affirmed = checked["entails"] >= _SUPPORTED_FROM and not checked["negative"]
    return "No." if chance < NO_BELOW and denied >= _SUPPORTED_FROM and not is_affirmed else ""


async def verdict(question: str, draft: str, is_checked: bool, quotes: Sequence[Source], encoders: Encoders) -> str:
    """ "Yes.", "No." or nothing."""
    if not (claim := claim_in(question)):
        return ""
    features = await verdict_features(claim, draft, is_checked, quotes, encoders)
    word = word_for(features, probability("verdict", features))
    return "" if word == "Yes." and _is_beside_the_point(claim, draft if is_checked else "", quotes) else word


def _is_beside_the_point(claim: str, statement: str, quotes: Sequence[Source]) -> bool:
    """A final project is no final exam, and what merely happens is not thereby required."""
    text = "\n".join(with_heading(quote.heading, quote.text) for quote in quotes)
    asked, offered = kinds_of_work(claim), kinds_of_work(statement or text)
    return bool(asked and offered and asked.isdisjoint(offered)) or bool(
        _DEMANDS.search(claim) and not _BINDS.search(text)
    )
