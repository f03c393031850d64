"""LaTeX, as the students' copy prints. Solutions are for staff, whether or not the file has them switched on."""

import re
from dataclasses import dataclass, field, replace

from deskmate.documents.readers.latex.maths import formula, symbol
from deskmate.documents.readers.latex.tokens import MAX_NESTING, AudienceMark, Listing, Tokens, Verbatim, is_command
from deskmate.documents.readers.solutions import SOLUTIONS, hide_solutions
from deskmate.plugin import Block, DeskmateError, decode, table_rows
from deskmate.text import printable

_LEVELS = {"chapter": 2, "section": 3, "subsection": 4, "subsubsection": 5, "frametitle": 6, "paragraph": 7}
_ITEMS = {"item", "question", "titledquestion", "part", "subpart", "choice", "CorrectChoice", "correctchoice"}
_NUMBERED = {"enumerate": "{}.", "questions": "Question {}."}
_LETTERED = ("parts", "subparts", "choices", "oneparchoices")
_LISTS = {*_NUMBERED, *_LETTERED, "itemize", "description", "checkboxes", "compactitem"}
_TASKS = ("exercise", "problem", "question", "example", "task")
_TABLES = {"tabular": 1, "longtable": 1, "tblr": 1, "tabular*": 2, "tabularx": 2, "tabulary": 2}
_MATHS = re.compile(r"(?:equation|align|alignat|gather|multline|eqnarray|displaymath|math|flalign)\*?")
_MATHS_ENDS = {"$": "$", "$$": "$$", r"\(": r"\)", r"\[": r"\]"}
_BREAKS = {"par", "newpage", "clearpage", "bigskip", "medskip", "smallskip", "caption"}
_ACCENTS = {"'", '"', "`", "^", "~", "=", ".", "c", "v", "u", "H", "r", "k"}
_PUNCTUATION = {"---": "—", "--": "–", "``": "“", "''": "”", "`": "‘"}
_UNPRINTED = {
    1: """addvspace bibliography bibliographystyle cellcolor cline color documentclass geometry graphicspath hphantom
        hspace hypersetup include includegraphics index input label lstinputlisting lstset pagenumbering pagestyle
        phantom rowcolor sout st thispagestyle textcolor colorbox raisebox scalebox usepackage vphantom vspace xout
        foreignlanguage selectlanguage fillwithlines fillwithdottedlines makeemptybox setlist usetheme""",
    2: "addtocounter addtolength fontsize multirow resizebox rule setcounter setlength fcolorbox newtheorem",
    3: "addcontentsline definecolor",
}
_UNPRINTED_ARGUMENTS = {name: count for count, names in _UNPRINTED.items() for name in names.split()}
_FOR_STAFF = {"note": "speaker notes", "todo": "notes for staff"}


def read_latex(data: bytes) -> list[Block]:
    return hide_solutions(_Typesetter(printable(decode(data))).read())


class _EndOfHeading(str):
    """Follows the tokens of a heading."""


@dataclass
class _Table:
    audience: str
    rows: list[list[str | None]] = field(default_factory=lambda: [[]])
    span: int = 1
    rows_spanned: dict[tuple[int, int], int] = field(default_factory=dict)


class _Typesetter:
    def __init__(self, source: str) -> None:
        self._tokens = Tokens(source)
        self._blocks: list[Block] = []
        self._pieces: dict[str, list[str]] = {}  # Of the paragraph or cell, by whom they are for.
        self._style = Block("")
        self._audiences = [""]
        self._lists: list[tuple[str, int]] = []
        self._tables: list[_Table] = []
        self._title: dict[str, list[str]] = {}

    def read(self) -> list[Block]:
        while (token := self._tokens.take()) is not None:
            if is_command(token) and token == r"\end":
                if (name := self._tokens.name()) == "document":
                    break
                self._end(name)
            else:
                self._set(token)
        while self._tables:
            self._end("tabular")
        self._flush()
        return self._blocks

    def _set(self, token: str) -> None:
        if isinstance(token, AudienceMark):
            self._address(token)
        elif isinstance(token, Listing):
            self._flush()
            self._blocks.append(Block(str(token), kind="code", staff_only=self._audiences[-1]))
        elif isinstance(token, Verbatim):
            self._write(token)
        elif isinstance(token, _EndOfHeading) or token == "\n\n":
            self._flush()
        elif token in _MATHS_ENDS:
            self._formula(_MATHS_ENDS[token])
        elif is_command(token):
            self._command(token[1:])
        elif token == "&" and self._tables:
            self._end_cell()
        elif token not in ("{", "}"):
            self._write(" " if token in ("~", "&") else re.sub("---?|``?|''", lambda m: _PUNCTUATION[m[0]], token))

    def _address(self, audience: str) -> None:
        if audience:
            self._audiences.append(str(audience))
        elif len(self._audiences) > 1:
            self._audiences.pop()

    def _write(self, text: str) -> None:
        self._pieces.setdefault(self._audiences[-1], []).append(text)

    def _written(self) -> dict[str, str]:
        pieces, self._pieces = self._pieces, {}
        lines = {what: "".join(parts).split("\n") for what, parts in pieces.items()}
        return {what: "\n".join(" ".join(row.split()) for row in rows if row.strip()) for what, rows in lines.items()}

    def _flush(self) -> None:
        if self._tables:
            self._write(" ")
            return
        blocks = [replace(self._style, text=text, staff_only=what) for what, text in self._written().items() if text]
        self._blocks += blocks
        self._style = Block("")

    def _heading(self, level: int, title: list[str]) -> None:
        self._flush()
        self._style = Block("", heading_level=0 if self._tables else level)
        self._tokens.push([*title, _EndOfHeading()])

    def _command(self, name: str) -> None:
        tokens = self._tokens
        if name == "begin":
            self._begin(tokens.name())
        elif name in _LEVELS or (name == "part" and not self._lists):
            tokens.skip("*")
            tokens.option()
            self._heading(_LEVELS.get(name, 1), tokens.argument())
        elif name in _ITEMS:
            self._item(name)
        elif name in ("\\", "tabularnewline", "newline", "linebreak"):
            tokens.skip("*")
            option = tokens.option()
            if option and not re.match(r"[-\d.\\]", option[0]):
                tokens.push(["[", *option, "]"])
            if self._tables and name in ("\\", "tabularnewline"):
                self._end_cell()
                self._tables[-1].rows.append([])
            else:
                self._write("\n")
        elif name in _BREAKS:
            self._flush()
        elif name in ("title", "subtitle", "author", "date"):
            tokens.option()
            self._title[name] = tokens.argument()
        elif name in ("maketitle", "titlepage"):
            title = self._title.pop("title", [])
            tokens.push([token for part in self._title.values() for token in (*part, "\n\n")])
            self._heading(1, title)
        elif name in ("multicolumn", "multirow", "cmidrule", "endfirsthead") and self._tables:
            self._table_command(name)
        elif name in _UNPRINTED_ARGUMENTS:
            tokens.skip("*")
            for _ in range(_UNPRINTED_ARGUMENTS[name]):
                tokens.option()
                tokens.argument()
        else:
            self._inline(name)

    def _inline(self, name: str) -> None:
        tokens = self._tokens
        if name == "href":
            address = tokens.name().removeprefix("mailto:")
            text = tokens.argument()
            tokens.push(text if "".join(text) == address else [*text, Verbatim(f" ({address})")])
        elif name in ("footnote", "thanks", "cite", "ref", "eqref"):
            tokens.option()
            tokens.push([" ", "(", *tokens.argument(), ")"])
        elif name in ("fillin", "answerline"):
            tokens.push([Verbatim(" ____ "), AudienceMark(SOLUTIONS), *(tokens.option() or []), AudienceMark()])
            tokens.option()
        elif name in _FOR_STAFF:
            tokens.option()
            tokens.push([AudienceMark(_FOR_STAFF[name]), *tokens.argument(), AudienceMark()])
        elif name == "textsuperscript":
            raised = tokens.argument()
            tokens.push(raised if "".join(raised) in ("st", "nd", "rd", "th") else ["^", *raised])
        elif name in _ACCENTS:
            self._write(symbol(f"\\{name}{{{tokens.name()}}}"))
        elif name in ("hfill", "quad", "qquad", "and", " ", "\n", ",", ";"):
            self._write(" ")
        elif name in ("makebox", "framebox", "parbox"):
            tokens.option()
            tokens.argument() if name == "parbox" else tokens.option()
        elif name.isalpha() and tokens.is_next("{"):
            tokens.skip("{")
            # Only a symbol prints something of its own. The argument of any other command follows as text.
            self._write(symbol(f"\\{name}{{}}") if tokens.skip("}") else "")
        else:
            sign = symbol(f"\\{name}")
            self._write(sign if name == "%" or "%" not in sign else "")  # Else it is a template for arguments.

    def _item(self, name: str) -> None:
        self._flush()
        self._style = Block("", kind="item")
        title = self._tokens.argument() if name == "titledquestion" else []
        label = self._tokens.option()
        kind, count = self._lists.pop() if self._lists else ("itemize", 0)
        if name == "item" and label is not None:
            is_term = kind == "description" and not "".join(label).rstrip("} ").endswith((":", "."))
            self._tokens.push([*label, ": " if is_term else " "])
        else:
            count += 1
            is_lettered = kind in _LETTERED or (kind == "enumerate" and any(k == kind for k, _ in self._lists))
            number = f"({chr(96 + count)})" if is_lettered and count <= 26 else _NUMBERED.get(kind, "").format(count)
            points = ["(", *label, " points)"] if label else []
            self._tokens.push([Verbatim(f"{number} "), *title, " ", *points, " "])
        self._lists.append((kind, count))

    def _begin(self, name: str) -> None:
        tokens = self._tokens
        if _MATHS.fullmatch(name):
            self._formula(r"\end", name)
            return
        self._flush()
        if name == "document":
            self._blocks = []  # What the preamble seemed to print were settings.
        elif name in ("tikzpicture", "picture", "filecontents", "filecontents*"):
            tokens.skip_environment(name)
        elif name in _TABLES:
            for _ in range(_TABLES[name]):
                tokens.option()
                tokens.argument()
            self._tables.append(_Table(self._audiences[-1]))
        elif name in _LISTS:
            tokens.option()
            self._lists.append((name, 0))
        elif name in ("frame", "block", "alertblock", "exampleblock"):
            tokens.option()
            if tokens.skip("{"):
                tokens.push(["{"])
                self._heading(_LEVELS["frametitle"] + (name != "frame"), tokens.argument())
        elif name in ("minipage", "multicols", "column", "subfigure", "spacing", "thebibliography"):
            tokens.option()
            tokens.argument()
        elif name.rstrip("*") in (*_TASKS, "theorem", "lemma", "definition", "proof"):
            title = tokens.option()
            label = [name.rstrip("*").title(), *([" (", *title, ")"] if title else [])]
            if name.rstrip("*") in _TASKS:
                self._heading(_LEVELS["paragraph"], label)
            else:
                tokens.push([*(title if name == "proof" and title else label), ". "])
        else:
            tokens.option()
        if len(self._lists) + len(self._tables) > MAX_NESTING:
            raise DeskmateError(f"its lists and tables nest more than {MAX_NESTING} deep; add the PDF instead")

    def _end(self, name: str) -> None:
        if name in _TABLES and self._tables:
            self._end_table()
        elif name in _LISTS and self._lists:
            self._lists.pop()
        self._flush()

    def _formula(self, closing: str, environment: str = "") -> None:
        source: list[str] = []
        while (token := self._tokens.take()) not in (None, "\n\n"):
            if token == r"\end" and closing == token:
                if (name := self._tokens.name()) == environment:
                    break
                source.append(f"\\end{{{name}}}")
            elif token in (closing, "$$"):
                self._tokens.push(["$"] if token != closing else [])
                break
            elif isinstance(token, AudienceMark):
                self._write(formula("".join(source)) if source else "")
                self._address(token)
                source = []
            elif token in (r"\label", r"\phantom", r"\sout"):
                self._tokens.argument()
            else:
                # Expansion may put a letter right behind a command.
                is_joined = source and token[:1].isalpha() and re.fullmatch(r"\\[a-zA-Z]+", source[-1])
                source.append(f" {token}" if is_joined else token)
        text = formula("".join(source)) if source else ""
        self._write(text if closing in ("$", r"\)") else f" {text} ")
        if token == "\n\n":
            self._flush()

    def _table_command(self, name: str) -> None:
        tokens, table = self._tokens, self._tables[-1]
        if name == "endfirsthead":  # The heads follow again, for later pages.
            while tokens.take() not in (None, r"\endhead"):
                pass
            return
        tokens.option()
        first = tokens.name()
        if name == "cmidrule":
            while first and not re.search(r"\d", first):  # Its trimming, as in \cmidrule(lr){2-3}.
                first = tokens.name()
            return
        count = min(int(first), 100) if re.fullmatch("[0-9]{1,4}", first) else 1
        tokens.argument()
        if name == "multicolumn":
            table.span = count
        else:
            table.rows_spanned[len(table.rows) - 1, len(table.rows[-1])] = count

    def _end_cell(self) -> None:
        table, written = self._tables[-1], self._written()
        row, column = len(table.rows) - 1, len(table.rows[-1])
        text = written.pop(table.audience, "").replace("\n", "; ")
        self._blocks += [Block(other, staff_only=what) for what, other in written.items() if other]
        if not text and (left := table.rows_spanned.get((row - 1, column), 0)) > 1:
            text = table.rows[row - 1][column] or ""
            table.rows_spanned[row, column] = left - 1
        table.rows[-1] += [text, *[None] * (table.span - 1)]
        table.span = 1

    def _end_table(self) -> None:
        self._end_cell()
        table = self._tables.pop()
        rows = [row for row in table.rows if any(row)]
        if self._tables:  # Such a table only breaks the lines of a cell.
            self._write(" ".join(cell for row in rows for cell in row if cell))
            return
        blocks = table_rows(rows, has_heads=None)
        self._blocks += [replace(block, staff_only=table.audience or block.staff_only) for block in blocks]
