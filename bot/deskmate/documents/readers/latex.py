"""LaTeX, read by pandoc as the students' copy prints. Solutions are for staff even if the file switches them on."""

import html
import json
import re
from collections.abc import Iterator
from typing import Any

from deskmate.documents.readers import latex_source as marks
from deskmate.documents.readers.html import LEFT_OUT_ATTRIBUTE, html_blocks
from deskmate.documents.readers.html_marks import STAFF_ATTRIBUTE
from deskmate.documents.readers.solutions import hide_solutions
from deskmate.plugin import Block, DeskmateError, decode, run_pandoc
from deskmate.text import printable, shorten
from deskmate.text.maths import readable_formula, tex_symbol
from deskmate.text.numbers import counter

_MOST_RUNS = 4
_OPTIONS = ("--math-method=mathjax", "--wrap=none", "--syntax-highlighting=none", "--quiet", "--log=/dev/stderr")
_COMMAND = re.compile(r"\\([a-zA-Z]+)(\*?\s*(?:\[.*?\])*\{[^}])?")
_LAYOUT = re.compile(
    r"(?:add(?:to|contents|v)|set(?:len|count|list|beamer|stretch)|renew|define|use(?:pack|theme|color|tikz)|fillwith).*"
    r"|\w*(?:[hv]space|skip|pagestyle|color|setup|indent|phantom|group|stretch|(?:top|mid|bottom|h)rule|(?:page|line)break)"
    r"|(?:lst|tikz|fv)set|(?:text|line)width|(?:normal|footnote|script|font)size|[hc]line|[lcr](?:head|foot)|fancy\w+"
    r"|end\w*head|ragged\w+|\w+(?:true|false|family|series|shape)|(?:new|clear)page|multi(?:row|column)|graphicspath"
    r"|geometry|index|pause|relax|par|tiny|small|[lL]arge|LARGE|[hH]uge|begin|end|documentclass|centering|vfill|rule"
    r"|pagenumbering|bibliographystyle|tableofcontents|selectfont|makeemptybox|newcounter|newlength|verbatiminput"
    r"|\w+VerbatimEnvironment|newtc\w+|newcolumntype"
)
"""Commands that print nothing, whatever their arguments are."""
_KNOWN = re.compile(
    r"[gex]?def|let|global|\w*(?:[cC]ommand|environment|Operator)|new(?:if|theorem|toggle)|if\w*|else|fi|item|caption"
    r"|(?:sub)*(?:section|paragraph|file)|part|chapter|frame(?:sub)?title|in(?:put|clude)|lstinputlisting|centerline"
)
"""Commands that pandoc follows, but also logs as skipped when they come straight after one that it does not know."""
_DROPPED = re.compile(r"(?s)\\begin\{(?!comment|tikzpicture|picture|filecontents)(\w+)\*?\}.+\\end\{\1")
"""How pandoc logs an environment whose content it could not parse."""
_FORMULA = re.compile(r'(?s)<span\s+class="math \w+">\\[(\[](.*?)\\[)\]]</span>')
_PIECE = re.compile(f"({marks.ITEM}+|<[^<>]*>|{marks.LIST}.\\d+{marks.LIST}|[{marks.EVERYONE}-{marks.LIST}])")


def read_latex(data: bytes) -> list[Block]:
    page, unread = _converted(marks.for_pandoc(printable(decode(data))))
    page = _FORMULA.sub(lambda formula: html.escape(readable_formula(html.unescape(formula[1]))), page)
    page = re.sub(r"</?(?:span|em|strong|u|mark)\b[^<>]*>", "", re.sub("<(?:img|embed) [^<>]*>", marks.UNREAD, page))
    page = re.sub(r"(?:<t[dh][^<>]*></t[dh]>\s*)++(?=</tr>)", "", page)  # Each table was given spare columns.
    return hide_solutions(
        [Block("", left_out=what) for what in unread] + html_blocks("".join(_unmarked(page)), has_maths=False)
    )


def _converted(source: str) -> tuple[str, list[str]]:
    """The source as HTML, and what is left out of it, such as a file that it includes but lacks.

    pandoc drops a command that it does not know together with its arguments. Such commands are therefore defined, so
    that their arguments print, and pandoc is run again.
    """
    defined: dict[str, str] = {}
    for _ in range(_MOST_RUNS):
        prelude = "".join(rf"\newcommand\{name}[1][]{{{text}}}" for name, text in defined.items())
        page, log = _run(prelude + marks.PRELUDE.replace("\n", ""), source)
        missing = [entry["path"] for entry in log if entry["type"] == "CouldNotLoadIncludeFile"]
        missing = [name for name in missing if not name.endswith(".sty")]
        skipped = (_COMMAND.match(entry["contents"]) for entry in log if entry["type"] == "SkippedContent")
        in_formulas = set(re.findall(r"\\([a-zA-Z]+)", "".join(_FORMULA.findall(page))))
        # A command without arguments may stand for a date that a missing file defines.
        gap = f"[…]{marks.UNREAD}" if missing else ""
        unknown = {
            name: "" if has_text else tex_symbol(f"\\{name}") or gap
            for name, has_text in (found.groups() for found in skipped if found)
            if name not in {*defined, *in_formulas} and not (_LAYOUT.fullmatch(name) or _KNOWN.fullmatch(name))
        }
        if not unknown:
            break
        defined |= unknown
    unread = [f"the file {name}, which was not added with it" for name in missing]
    dropped = (_DROPPED.match(entry["contents"]) for entry in log if entry["type"] == "SkippedContent")
    return page, list(dict.fromkeys(unread + [f"the environment {found[1]}" for found in dropped if found]))


def _run(prelude: str, source: str) -> tuple[str, Any]:
    """pandoc's HTML and its log. A fault is named by its text, since rewriting has renumbered the lines."""
    try:
        result = run_pandoc((prelude + source).encode(), "latex", "html", *_OPTIONS)
    except DeskmateError as error:
        if not (place := re.search(r"\(line (\d+), column", str(error))):
            raise
        lines = re.sub(f"[{marks.EVERYONE}-{marks.LIST}]", "", source).split("\n")
        line = "".join(lines[int(place[1]) - 1 : int(place[1])]).strip()
        if not line or line.startswith(("%", r"\end{document}")):
            cause = r"a {, $, \if or \begin in it is still open at its end; close it"
        else:
            cause = f"its LaTeX cannot be followed at “{shorten(line, 80)}”; correct that line or what it closes"
        raise DeskmateError(f"{cause}, or add its PDF instead") from error
    return result.stdout.decode(), json.loads(result.stderr)


def _unmarked(page: str) -> Iterator[str]:
    """Turns the marks in pandoc's HTML into list items, and into elements that only staff see."""
    audiences: list[str] = []
    lists: list[tuple[str, int]] = []
    for piece in filter(None, _PIECE.split(page)):
        what = next(filter(None, audiences), "")
        if piece in marks.AUDIENCES:
            audiences.append(marks.AUDIENCES[piece])
        elif piece == marks.END:
            if not audiences:  # The start was lost, so a solution may have been taken for ordinary text.
                raise DeskmateError("it is not clear where a solution or a condition in it starts; add a PDF instead")
            audiences.pop()
        elif piece.startswith(marks.LIST):
            is_inner = piece[1] == "1" and any(style == "1" for style, _ in lists)
            lists.append(("a" if is_inner else piece[1], int(piece[2:-1])))
        elif piece == marks.END_LIST:
            del lists[-1:]
        elif piece.endswith(marks.ITEM):
            label = ""
            if lists and lists[-1][0] != "-" and piece.count(marks.ITEM) == 1:
                style, number = lists.pop()
                lists.append((style, number + 1))
                label = {"1": "{}. ", "Q": "Question {}. "}.get(style, "({}) ").format(counter(number, style))
            yield "</li><li>" + label * (not what)
        elif piece == marks.UNREAD:
            yield f'<span {LEFT_OUT_ATTRIBUTE}="a picture or a command"></span>' * (not what)
        elif piece in ("</p>", marks.BREAK):
            yield "</li><hr>"
        else:
            is_secret = what and piece.strip() and not piece.startswith("<")
            yield f'<span {STAFF_ATTRIBUTE}="{what}">{piece}</span>' if is_secret else piece
