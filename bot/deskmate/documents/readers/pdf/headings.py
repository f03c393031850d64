"""Tells headings by their type, and ranks them."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from deskmate.documents.readers.pdf.page import BULLET, NUMBERING, Page, Style, Word, is_bold, usual_style
from deskmate.documents.readers.pdf.paragraphs import Paragraph
from deskmate.text.times import AM_PM

_MAX_CHARACTERS = 80
_MAX_RUN_IN_WORDS = 9
_SECTION_NUMBER = re.compile(r"\d{1,2}((\.\d{1,2})*)\.?\s")
_FACT = re.compile(rf"\d\s?%|\d:\d\d|\d\s?{AM_PM}|@|://|www\.|[=<>]|\d (points|pts)\b")
_ASIDE = re.compile(r"(?i)(please )?(note|nb|n\.b|important|warning|remark|example|hint|tip|reminder)\W*")


class Rank(NamedTuple):
    """Greater for a heading that stands above another."""

    size: float
    shallowness: int = 0
    capitals: bool = False
    bold: bool = False
    marked: bool = False


@dataclass(frozen=True)
class Heading:
    rank: Rank
    length: int
    """How many of the paragraph's words it takes: fewer than all, if it is run in."""


def is_slide(page: Page) -> bool:
    return page.width > 1.2 * page.height and usual_style(page.words).size > page.height / 42


def slide_title(paragraphs: list[Paragraph], page: Page) -> Paragraph | None:
    brief = [p for p in paragraphs if len(p.text) <= 120 and re.search(r"[^\W\d]{2}", p.text)]
    brief = [p for p in brief if not BULLET.match(p.text)]
    high = [p for p in brief if p.lines[0].baseline < 0.3 * page.height]
    title = max(high or brief, key=lambda p: (p.style.size, -p.lines[0].baseline), default=None)
    if title is None:
        return None
    others = [p.style.size for p in paragraphs if p is not title]
    rest = usual_style(word for p in paragraphs if p is not title for word in p.words)
    stands_out = title.style.size > rest.size or (title.style.bold and not rest.bold)
    stands_out |= title is paragraphs[0] and title.style.size == rest.size and len(title.words) <= 4
    return title if stands_out and (high or title.style.size > max(others, default=0)) else None


def heading_of(paragraph: Paragraph, following: Paragraph | None, body: Style) -> Heading | None:
    words = paragraph.words
    if _stands_alone(paragraph, following, body):
        return Heading(_rank(words, body), len(words))
    length = _run_in_length(paragraph, body)
    if not length:
        return None
    rank = _rank(words[:length], body)
    # It ranks with the headings in the same type that have a line of their own, and so ends their section.
    is_listed = bool(NUMBERING.match(paragraph.text) or BULLET.match(paragraph.text))
    return Heading(rank._replace(shallowness=min(rank.shallowness, -is_listed)), length)


def _lettered(words: list[Word]) -> list[Word]:
    return [word for word in words if any(map(str.isalpha, word.text)) and not NUMBERING.fullmatch(word.text)]


def _is_larger(style: Style, body: Style) -> bool:
    return style.size >= max(body.size * 1.12, body.size + 1.5)


def _is_name(text: str) -> bool:
    start = text[numbering.end() :].lstrip() if (numbering := NUMBERING.match(text)) else text
    has_word = re.search(r"[^\W\d]{3}|[\u3040-\u9fff]{2}", text)
    return bool(has_word and start[:1].isalnum() and not re.match(r"[a-zа-яα-ω]+\b", start))


def _is_title_case(words: list[Word]) -> bool:
    return all(word.text[0].isupper() or len(word.text) <= 4 for word in _lettered(words))


def _stands_alone(paragraph: Paragraph, following: Paragraph | None, body: Style) -> bool:
    text, words = paragraph.text, _lettered(paragraph.words)
    if not words or BULLET.match(text) or not _is_name(text.lstrip('“"[(*')) or text.endswith((",", ";")):
        return False
    if len(paragraph.lines[0].phrases) > 2:
        return False
    is_sentence = text.endswith((".", "!")) and (len(words) > 4 or not _is_title_case(words))
    if all(_is_larger(word.style, body) for word in words):
        return len(text) <= 1.6 * _MAX_CHARACTERS and not is_sentence and not re.search(r"@|://|\d:\d\d", text)
    if len(text) > _MAX_CHARACTERS or is_sentence or _FACT.search(text) or text[0] in "(*[" or _ASIDE.fullmatch(text):
        return False
    if paragraph.style.size < 0.85 * body.size or re.search(r"(?i)\b(due|no class)\b.*\d|\d.*\b(due|no class)\b", text):
        return False
    if (is_bold(words) and not body.bold) or all(word.style.underlined for word in words):
        return True
    if not paragraph.is_spaced or len(paragraph.lines[0].phrases) > 1 or re.search(r":\s", text):
        return False
    if text.isupper() and not re.search(r"\d", NUMBERING.sub("", text, count=1)):
        return len(text) > 4
    # Fainter signs count only above a real paragraph or a list.
    opens_text = following and (len(following.text) > _MAX_CHARACTERS or BULLET.match(following.text))
    if not opens_text or len(words) > 6 or text.endswith("."):
        return False
    if all(word.style.italic > body.italic or word.style.coloured > body.coloured for word in words):
        return True
    return not re.search(r"[\d,]", text) and text[0].isupper() and (_is_title_case(words) or len(words) <= 2)


def _run_in_length(paragraph: Paragraph, body: Style) -> int:
    words = paragraph.words
    # A bullet's label belongs to its list, unless the bullets are the document's sections.
    if BULLET.match(paragraph.text) and not (paragraph.text[0] in "❒❑" and len(words) > 1):
        return 0
    start = int(bool(NUMBERING.fullmatch(words[0].text) or BULLET.fullmatch(words[0].text)))
    if start >= len(words):
        return 0
    lead = words[start].style
    is_marked = lead.bold > body.bold or lead.underlined or _is_larger(lead, body)
    end = start
    while end < min(len(words), start + _MAX_RUN_IN_WORDS + 1) and words[end].style == lead:
        end += 1
        if words[end - 1].text.endswith(":"):
            break
    if end == len(words) or end > start + _MAX_RUN_IN_WORDS:
        return 0
    label, following = " ".join(word.text for word in words[start:end]), words[end]
    if not _is_name(label) or _ASIDE.fullmatch(label) or _FACT.search(label) or "," in label[-1:]:
        return 0
    if following.text in (":", "-", "–", "—"):
        return end + 1 if is_marked and end + 1 < len(words) else 0
    if label.endswith(":"):
        is_plain_label = paragraph.is_spaced and len(paragraph.text) > 150 and end - start <= 4 and not start
        return end if is_marked or is_plain_label else 0
    opens_sentence = following.text[0].isupper() and following.style != lead
    is_set_off = following.left - words[end - 1].right > lead.size or following.baseline > words[end - 1].baseline + 4
    is_brief = end - start <= 4 or _is_title_case(words[start:end]) or label.endswith("?")
    return end if is_marked and opens_sentence and is_brief and (label[-1] in ".?–—" or is_set_off) else 0


def _rank(words: list[Word], body: Style) -> Rank:
    style = usual_style(_lettered(words) or words)
    text = " ".join(word.text for word in words)
    number = _SECTION_NUMBER.match(text)
    size = round(style.size) if style.size > body.size else round(body.size)
    is_capitals = text.isupper() and len(text) > 5
    return Rank(
        size, -number[1].count(".") if number else 0, is_capitals, style.bold, style.underlined or style.coloured
    )
