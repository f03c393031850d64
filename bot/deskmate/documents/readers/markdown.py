"""Markdown, rendered to HTML and read as a student would see it: comments and struck-out text are not there."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.rules_block.table import escapedSplit
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from deskmate.documents.readers.captions import transcript_blocks
from deskmate.documents.readers.front_matter import parse_page
from deskmate.documents.readers.html import html_blocks
from deskmate.documents.readers.solutions import hide_solutions
from deskmate.plugin import Block, DeskmateError, decode
from deskmate.text import printable
from deskmate.text.maths import FORMULA

MAX_NESTING = 60
_TAGS = """
    a abbr article aside audio b big blockquote br button caption center cite code col colgroup dd del details div dl
    dt em figcaption figure font footer h1 h2 h3 h4 h5 h6 header hr i iframe img ins kbd li main mark nav noscript ol p
    pre q s samp script section small source span strike strong style sub summary sup svg table tbody td template tfoot
    th thead tr tt u ul var video wbr
"""
# So that <your name> survives.
_PLACEHOLDER = re.compile(rf"(?i)<(?!!--|/?(?:{'|'.join(_TAGS.split())})(?:[\s/>]|$))")
_LIQUID_COMMENT = re.compile(r"(?s)\{%-? ?comment ?-?%\}.*?(?:\{%-? ?endcomment ?-?%\}|\Z)")
_CODE_OR_COMMENT = re.compile(r"(?s)(```|~~~).*?(?:\1|\Z)|`[^`\n]*+`|(?P<comment><!--.*?(?:-->|\Z))")
_ATTRIBUTES = re.compile(r"\{: ?[.#][^{}]{1,200}\}")
_LABEL = re.compile(r"[A-Z][\w ]{1,30}: |[-*•] ")


def read_markdown(data: bytes) -> list[Block]:
    page = parse_page(printable(decode(data)))
    spoken = [] if re.search("[<~{|`]", page.body) else transcript_blocks(page.body)  # Markup may hide text.
    return hide_solutions(page.with_title(spoken or markdown_blocks(page.body)))


def markdown_blocks(text: str) -> list[Block]:
    parser = _parser()
    text = _CODE_OR_COMMENT.sub(_without_long_comment, _LIQUID_COMMENT.sub("", text))
    tokens = parser.parse(text)
    if (widened := _with_wide_tables(text, tokens)) != text:
        tokens = parser.parse(widened)
    # Past its limit, markdown-it drops the rest of the text.
    if any(token.level >= MAX_NESTING - 1 for token in tokens):
        raise DeskmateError(f"its lists and quotations nest more than {MAX_NESTING} deep; flatten them")
    for opening, token in pairwise(tokens):
        _take_classes(opening, token)
    for token in tokens:
        _prepare(token)
    return html_blocks(parser.renderer.render(tokens, parser.options, {}))


def _without_long_comment(found: re.Match[str]) -> str:
    """CommonMark prints a comment that starts in one paragraph and ends in another, which no author means."""
    comment = found["comment"] or ""
    return "" if comment.endswith("-->") and re.search(r"\n[ \t]*+\n", comment) else found[0]


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING}).enable(["table", "strikethrough"])
    parser.inline.ruler.before("escape", "maths", _maths)
    return parser


def _maths(state: StateInline, silent: bool) -> bool:
    """Keeps a formula as it is written for the HTML reader, or its underscores and stars would turn into emphasis."""
    formula = FORMULA.match(state.src, state.pos, state.posMax)
    if formula:
        state.pending += "" if silent else formula[0]
        state.pos = formula.end()
    return bool(formula)


def _take_classes(opening: Token, inline: Token) -> None:
    """Jekyll gives a paragraph its class with a line such as {: .solution}."""
    lines = [child for child in inline.children or [] if child.type == "text" and _ATTRIBUTES.fullmatch(child.content)]
    if lines:
        opening.attrs["class"] = " ".join(name for line in lines for name in re.findall(r"\.([\w-]+)", line.content))
    for line in lines:
        line.content = ""


def _prepare(token: Token) -> None:
    if token.type in ("html_block", "html_inline"):
        token.content = _PLACEHOLDER.sub("&lt;", token.content)
    children = token.children or []
    for index, child in enumerate(children):
        _prepare(child)
        if child.type == "softbreak" and _starts_anew(children[index + 1 : index + 3]):
            child.type = "hardbreak"


def _starts_anew(following: Sequence[Token]) -> bool:
    """People write "Office: …" and "Email: …" on lines of their own, and forget the two spaces."""
    first = next((token for token in following if token.type != "text" or token.content), None)
    return bool(first and (first.type == "strong_open" or _LABEL.match(first.content)))


def _with_wide_tables(text: str, tokens: list[Token]) -> str:
    """Adds empty heads where a row has more cells than the heads, since those cells would be dropped."""
    lines = text.split("\n")
    for start, end in (token.map for token in tokens if token.type == "table_open" and token.map):
        heads, *widths = _widths(lines[start:end])
        if (missing := min(max(widths) - heads, 20)) > 0:
            lines[start] = lines[start].rstrip().removesuffix("|") + "|" + " |" * missing
            lines[start + 1] = lines[start + 1].rstrip().removesuffix("|") + "|" + "-|" * missing
    return "\n".join(lines)


def _widths(rows: list[str]) -> Iterator[int]:
    return (len(escapedSplit(row.strip("> \t").removeprefix("|").removesuffix("|"))) for row in rows)
