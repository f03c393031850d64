r"""Rewrites LaTeX source so that pandoc loses nothing of it that matters.

pandoc drops the labels of items, misreads some tables, and does not know which parts are solutions. Those parts are
put between marks, which are characters that Unicode never assigns, and latex.py finds them again in pandoc's output.
"""

import re

from deskmate.documents.readers.solutions import SOLUTIONS
from deskmate.text.maths import BRACED

EVERYONE, SOLUTION, CONDITIONAL, SPOKEN, TODO, END, ITEM, END_LIST, BREAK, UNREAD, LIST = map(
    chr, range(0xFDD0, 0xFDDB)
)
AUDIENCES = {EVERYONE: "", SOLUTION: SOLUTIONS, CONDITIONAL: "conditional parts"}
AUDIENCES |= {SPOKEN: "speaker notes", TODO: "notes for staff"}
_OPTION = rf"\[(?:[^\]{{}}]|{BRACED}){{0,500}}+\]"
NOT_CODE = (
    r"(?P<verbatim>\\begin\{(?P<listing>[vV]erbatim\*?|lstlisting|minted|comment)\}(?s:.*?)(?:\\end\{(?P=listing)\}|\Z)"
    r"|\\(?:verb\*?|lstinline)(?P<mark>[^\w\s{\[*]).{0,500}?(?P=mark)|\\(?:url|href)\{[^{}\n]*\}|\\[%\\])"
    r"|(?P<comment>%.*(?:\n[ \t]*+(?!\n))?)"
)
DEFINITION = (
    r"\\(?P<definer>(?:new|renew|provide)command|DeclareRobustCommand|g?def)(?![a-zA-Z])\*?\s*\{?\s*"
    rf"\\(?P<defined>[a-zA-Z@]+)\s*\}}?(?P<signature>(?:\s*{_OPTION}|#\d)*)\s*(?P<body>{BRACED})"
)
_CONSTRUCT = re.compile(
    f"{NOT_CODE}|{DEFINITION}"
    r"|\\(?P<edge>begin|end)\s*\{(?P<environment>[\w*]+)\}"
    rf"(?:<[^<>\n]{{1,20}}>)?(?P<option> *{_OPTION})?"
    rf"(?P<arguments>(?: *\n? *{BRACED}(?:{_OPTION})?){{0,2}})"
    rf"|\\item(?![a-zA-Z])(?:<[^<>\n]{{1,20}}>)?(?:\s*(?P<label>{_OPTION}))?"
    rf"|\\(?:ifthenelse|iftoggle|ifbool|ifdef|ifdefempty|ifstrempty|IfFileExists)\s*(?P<test>{BRACED})"
    r"|(?P<dropped>\\cmidrule(?:\[\w+\])?(?:\(\w*\))?\{[^{}]*\}|\\let\s*\\if\w+\s*=?\s*\\if\w+)"
    r"|(?P<repeated_head>\\endfirsthead(?s:.{0,2000}?)\\endhead)"
    r"|\\input(?: +|\s*\\)(?P<file>[\w./-]+)"
    r"|\\newif\s*\\(?P<switch>\w+)|\\(?P<probe>ifdefined|ifx|ifnum)\s*\\(?P<probed>\w+)(?:\s*\\undefined)?"
    r"|\\(?P<command>[a-zA-Z@]+)(?:<[\d+,-]{1,20}>)?(?=(?P<braced>\s*[{\[])?)"
)
_SECRET_SWITCH = re.compile(r"(?i)sol|answer|ans$|key|instructor|teacher|staff|student")
_SECRET_NAME = re.compile(
    r"(?i)(?:my|sample|model|short|long)?(?:solutions?|soln?|sols|answers?|ans)(?:or[a-z]+|box|block|env|key|text)?\*?"
    r"|(?:instructor|teacher|staff|ta)(?:notes?|only)|markscheme"
)
_NEGATED = re.compile(r"(?i)^(?:if)?(?:no|hide|without)|student")
_HIDING = re.compile(
    rf"\\excludecomment\{{(\w+)|\\NewEnviron\{{(\w+)\}}(?:\[\d\])?(?={BRACED})(?!.*\\BODY)"
    r"|newenvironment\{(\w+)\}\s*\{[^{}]*\\(?:comment|setbox)"
)
_OWN_LISTING = re.compile(r"\\(?:lstnewenvironment|(?:Define|Custom)VerbatimEnvironment|newtcblisting)\s*\{(\w+)")
_STRUCTURE = re.compile(r"(?:sub)*section|chapter|paragraph|item|maketitle|title|author|date")
_LISTS = dict.fromkeys(("itemize", "description", "checkboxes", "compactitem"), "-") | {"questions": "Q"}
_LISTS |= dict.fromkeys(("parts", "subparts", "choices", "oneparchoices"), "a") | {"enumerate": "1"}
_TABLES = {"tabular": 1, "longtable": 1, "tblr": 1, "tabular*": 2, "tabularx": 2, "tabulary": 2}
_TASKS = ("exercise", "problem", "question", "example", "task")
_APART = "{} "  # pandoc drops a definition that comes straight after a command which it does not know.
PRELUDE = rf"""
\def\thetitle{{}}\def\theauthor{{}}\def\thedate{{}}\def\thesubtitle{{}}\def\today{{}}\def\and{{\par}}
\def\maketitle{{\part{{\thetitle}}\thesubtitle\par\theauthor\par\thedate\par}}\def\titlepage{{\maketitle}}
\newcommand\frame[2][]{{\par #2\par}}
\def\hfill{{\ }}\def\quad{{\ }}\def\qquad{{\ }}\def\st#1{{}}\def\xout#1{{}}\def\resizebox#1#2{{}}\def\scalebox#1{{}}
\def\raisebox#1{{}}\def\fcolorbox#1#2{{}}\def\thanks{{\footnote}}\def\dmbranches#1#2#3#4{{#1#3{END}#2#4{END}}}
\newcommand\footnote[2][]{{ (#2)}}\newcommand\cite[2][]{{ (#2)}}\newcommand\dmsolution[2][]{{{SOLUTION}#2{END}}}
\newcommand\note[2][]{{{SPOKEN}#2{END}}}\newcommand\todo[2][]{{{TODO}#2{END}}}
\newcommand\dmblank[1][]{{ \_\_\_\_ {SOLUTION}#1{END}\dmoption}}\newcommand\dmoption[1][]{{}}
\def\fillin{{\dmblank}}\def\answerline{{\dmblank}}\def\titledquestion#1{{{ITEM}#1 }}
""" + "".join(
    [rf"\newcommand\{name}[2][]{{{_APART}\gdef\the{name}{{#2}}}}" for name in ("title", "subtitle", "author", "date")]
    + [rf"\def\{name}{{{ITEM}}}" for name in ("question", "subpart", "choice", "CorrectChoice", "correctchoice")]
)


def for_pandoc(source: str) -> str:
    source = re.sub(f"[{EVERYONE}-{LIST}]", "", source)
    # pandoc would parse the code in a listing of the document's own as LaTeX.
    for name in set(_OWN_LISTING.findall(source)) - {"".join(names) for names in _HIDING.findall(source)}:
        is_secret = re.search("(?i)^sol|solution|answer", name) or _SECRET_NAME.fullmatch(name)
        start, end = (SOLUTION, END) if is_secret else ("", "")
        source = source.replace(rf"\begin{{{name}}}", rf"{start}\begin{{lstlisting}}")
        source = source.replace(rf"\end{{{name}}}", rf"\end{{lstlisting}}{end}")
    if "{questions}" in source:  # In an exam, \part is an item and an option gives its points.
        source = re.sub(r"(\\(?:question|part|subpart))\s*\[([^\]]{1,20})\]", r"\1 (\2 points) ", source)
        source = re.sub(r"\\part(?![a-zA-Z])", r"\\subpart", source)
    return _Rewriter(source).rewrite(source)


class _Rewriter:
    def __init__(self, source: str) -> None:
        self._hidden = {"".join(names) for names in _HIDING.findall(source)}
        self._own = set(re.findall(r"\\(?:newenvironment\*?|NewEnviron)\s*\{(\w+)", source))
        self._switches = {"iftrue", "iffalse"}  # pandoc settles these itself.
        self._branches: list[tuple[str, str]] = []  # For each open \if, the marks that start it and its \else.
        self._constants: set[str] = set()
        self._list = ""

    def rewrite(self, source: str) -> str:
        return _CONSTRUCT.sub(self._construct, source)

    def _construct(self, found: re.Match[str]) -> str:
        if found["verbatim"] or found["comment"] or found["dropped"] or found["repeated_head"]:
            return found["verbatim"] or found["comment"] or ""
        if found["file"]:
            return rf"\input{{{found['file']}}}"
        if found["defined"]:
            return self._definition(found)
        if found["environment"]:
            return self._environment(found)
        if found["test"]:
            return r"\dmbranches{{{}}}{{{}}}".format(*_audiences(found["test"]))
        if switch := found["switch"]:
            self._switches |= set() if _SECRET_SWITCH.search(switch) else {switch}
            return found[0] if switch in self._switches else ""
        if found["probe"] or found["command"]:
            return self._command(found["probe"] or found["command"], found)
        if (label := found["label"]) is None:
            return f"{ITEM}"
        is_term = self._list == "description" and not label.rstrip("]} ").endswith((":", "."))
        return f"{ITEM * 2}{{{self.rewrite(label[1:-1])}}}{':' * is_term} "

    def _definition(self, found: re.Match[str]) -> str:
        name, signature, body = found["defined"], found["signature"], self.rewrite(found["body"])
        # Redefining one of LaTeX's own commands restyles it, by means that pandoc cannot follow.
        if _STRUCTURE.fullmatch(name) or re.search(rf"\\[a-zA-Z]*@|\\{name}(?![a-zA-Z])", body):
            return ""
        if _SECRET_NAME.fullmatch(name):
            self._constants.add(name)
            count = int(max(re.findall(r"(?:^\s*\[|#)(\d)", signature), default=0))
            body = f"{{{SOLUTION}{' '.join(f'#{n + 1}' for n in range(count))}{END}}}" if count else body
        elif any(first == SOLUTION for first, _ in self._branches):
            body = f"{{{SOLUTION}{body}{END}}}"
        definer = found["definer"] if found["definer"].endswith(("def", "providecommand")) else "renewcommand"
        return rf"{_APART}\{definer}\{name}{signature}{body}"

    def _command(self, name: str, found: re.Match[str]) -> str:
        if name in ("else", "fi") and self._branches:
            first, second = self._branches.pop()
            self._branches += [(second, first)] if name == "else" else []
            return (END + second * (name == "else")) if first else found[0]
        if name in self._switches:
            self._branches.append(("", ""))
        elif name.startswith("if") and name != "iff" and (not found["braced"] or _SECRET_SWITCH.search(name)):
            self._branches.append(_audiences(found["probed"] or name))
            return self._branches[-1][0]
        elif _SECRET_NAME.fullmatch(name) and found["braced"] and name not in self._constants:
            return r"\dmsolution"
        elif name.endswith(("true", "false", "newenvironment")) or name == "let":
            return f"{_APART}\\{name}"
        return found[0] if found["probe"] else f"\\{name}"

    def _environment(self, found: re.Match[str]) -> str:
        name, begins = found["environment"], found["edge"] == "begin"
        option, rest = self.rewrite(found["option"] or "").strip(), self.rewrite(found["arguments"])
        groups = re.findall(BRACED, rest)
        if _SECRET_NAME.fullmatch(name):
            return f"{BREAK}{SOLUTION}{rest}" if begins else f"{END}{BREAK}{option}{rest}"
        if name in self._hidden:
            return rf"\iffalse {rest}" if begins else rf"\fi {option}{rest}"
        if name in self._own:
            return rf"\{found['edge']}{{{name}}}{option}{rest}"
        if name in _LISTS:
            self._list = name if begins else ""
            style = re.search(r"\\([aA])lph|\\(r)oman|^\[\(?([aAi1])[.)]*\]", option)
            counter = "".join(style.groups("")).replace("r", "i") if style else _LISTS[name]
            start = re.search(r"start=(\d{1,4})", option)
            return (
                f"{LIST}{counter}{start[1] if start else 1}{LIST}{rest}"
                if begins
                else f"{END_LIST}{BREAK}{option}{rest}"
            )
        if name in _TABLES:  # pandoc fails on column types that it does not know, and needs none.
            return (
                rf"\begin{{tabular}}{{{'l' * 40}}}{''.join(groups[_TABLES[name] :])}"
                if begins
                else rf"\end{{tabular}}{rest}"
            )
        if name in ("frame", "block", "alertblock", "exampleblock", "multicols", "column", "spacing"):
            title = (r"\subsubsection" if name == "frame" else r"\paragraph") * (name.endswith(("frame", "block")))
            return f"{BREAK}{title + rest if title and rest else ''.join(groups[1:])}" if begins else f"{BREAK}{rest}"
        if name.rstrip("*") in _TASKS or name == "proof":
            title = (
                option[1:-1]
                if name == "proof" and option
                else name.rstrip("*").title() + f" ({option[1:-1]})" * bool(option)
            )
            return rf"\paragraph{{{title}}}{rest}" if begins else f"{BREAK}{rest}"
        if name in ("theorem", "lemma", "definition", "note"):
            return f"{BREAK}{name.title()}{f' ({option[1:-1]})' * bool(option)}. {rest}" if begins else BREAK + rest
        drawing = UNREAD * (begins and name in ("tikzpicture", "picture"))
        return rf"{drawing}\{found['edge']}{{{name}}}{option}{rest}"


def _audiences(condition: str) -> tuple[str, str]:
    """Whom the two branches are for. Where it is not known which one is printed, neither is for students."""
    name = re.sub(r"\\(?:boolean|equal|isundefined|not)\b|\W", "", condition)
    if not _SECRET_SWITCH.search(name):
        return CONDITIONAL, CONDITIONAL
    if re.search(r"\\(?:equal|isundefined|not)\b", condition):
        return SOLUTION, SOLUTION
    return (EVERYONE, SOLUTION) if _NEGATED.search(name) else (SOLUTION, EVERYONE)
