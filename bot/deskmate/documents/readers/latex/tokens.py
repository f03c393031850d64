"""LaTeX source as tokens, with the author's own commands expanded and its conditions settled.

A deadline is often a command such as \\duedate, and a solution often hides behind one, so both have to be followed.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from deskmate.documents.readers.solutions import SOLUTIONS
from deskmate.plugin import DeskmateError

MAX_EXPANDED_TOKENS = 1_000_000
MAX_NESTING = 100
_TOKEN = re.compile(
    r"\\begin\{(?P<listing>[vV]erbatim\*?|lstlisting|minted|alltt|comment)\}"
    r"(?P<code>(?s:.*?))(?:\\end\{(?P=listing)\}|\Z)"
    r"|\\(?:verb\*?|lstinline)(?P<mark>[^\w\s{\[*])(?P<inline>.{0,500}?)(?P=mark)"
    r"|\\(?P<link>url|href)\{(?P<address>[^{}\n#][^{}\n]{0,2000})\}"
    r"|(?P<comment>%.*(?:\n[ \t]*+(?!\n))?)"
    r"|(?P<layout>\\(?:[vh]skip|kern|par(?:indent|skip)|itemsep|text(?:width|height)) ?=? ?-?[\d.]{1,9} ?[a-z]{2}"
    r"|(?<=[a-z}])<[\d+,]{1,9}-[\d,]{0,9}>|(?<=[a-z}])<\d>(?=[{ ]))"  # Lengths, and Beamer's overlays.
    r"|\\[a-zA-Z@]+|\\(?s:.)|\n\s*\n|\s+|#\d|\$\$|[^\\%{}\[\]$&~#*\s]+|(?s:.)"
)
_SECRET_SWITCH = re.compile(r"(?i)sol|answer|ans$|key|instructor|teacher|staff")
_SECRET_NAME = re.compile(
    r"(?i)(?:my|sample|model|short|long)?(?:solutions?|soln?|sols|answers?|ans)(?:or[a-z]+|box|block|env|key|text)?\*?"
    r"|(?:instructor|teacher|staff|ta)(?:notes?|only)|markscheme"
)
_NEGATED = re.compile(r"(?i)^(?:if)?(?:no|hide|without)|student")
_DEFINES = {r"\newcommand", r"\renewcommand", r"\providecommand", r"\DeclareRobustCommand", r"\def", r"\gdef"}
_TWO_BRANCHES = {r"\ifthenelse", r"\iftoggle", r"\ifbool", r"\ifdef", r"\ifdefempty", r"\ifstrempty", r"\IfFileExists"}
_CONDITIONAL = "conditional parts"


class Verbatim(str):
    """Text that is printed as it stands."""


class Listing(str):
    """Lines of code."""


class AudienceMark(str):
    """Starts a part that is for staff, saying what it is. An empty one ends that part."""


@dataclass(frozen=True)
class _Macro:
    arguments: int
    default: list[str] | None
    body: list[str]


class Tokens:
    def __init__(self, source: str) -> None:
        self._ahead = list(_scan(source))[::-1]
        self._macros: dict[str, _Macro] = {}
        self._switches: dict[str, bool] = {r"\iftrue": True, r"\iffalse": False}
        self._excluded: set[str] = set()
        self._branches: list[tuple[str, str]] = []  # For each open \if: whom this branch is for, and whom the \else.
        self._expanded = 0

    def take(self) -> str | None:
        while self._ahead:
            token = self._ahead.pop()
            if not is_command(token) or not self._expand(token):
                return token
        return None

    def push(self, tokens: list[str]) -> None:
        self._expanded += len(tokens) + 1
        if self._expanded > MAX_EXPANDED_TOKENS:
            raise DeskmateError(f"its commands expand past {MAX_EXPANDED_TOKENS:,} tokens; add the PDF instead")
        self._ahead += reversed(tokens)

    def skip(self, token: str) -> bool:
        """Passes over the token if it is next, spaces aside."""
        index = len(self._ahead) - 1
        while index >= max(0, len(self._ahead) - 3) and self._ahead[index] == " ":
            index -= 1
        if index < 0 or not _is(self._ahead[index], token):
            return False
        del self._ahead[index:]
        return True

    def is_next(self, token: str) -> bool:
        return bool(self._ahead) and _is(self._ahead[-1], token)

    def argument(self) -> list[str]:
        if self.skip("{"):
            return self._group("}")
        self.skip_space()
        token = self._ahead.pop() if self._ahead else ""
        if type(token) is str and len(token) > 1 and token[0].isalnum():  # As in \frac12.
            self._ahead.append(token[1:])
            return [token[0]]
        return [token]

    def option(self) -> list[str] | None:
        return self._group("]") if self.skip("[") else None

    def name(self) -> str:
        return "".join(self.argument()).strip()

    def skip_space(self) -> None:
        while self._ahead and self._ahead[-1] == " ":
            self._ahead.pop()

    def skip_environment(self, name: str) -> None:
        while self._ahead and not (_is(self._ahead.pop(), r"\end") and self.name() == name):
            pass

    def _group(self, closing: Literal["}", "]"]) -> list[str]:
        tokens: list[str] = []
        depth = 0
        while self._ahead:
            token = self._ahead.pop()
            if not depth and _is(token, closing):
                return tokens
            depth += _is(token, "{") - _is(token, "}")
            if depth > MAX_NESTING:
                raise DeskmateError(f"its braces nest more than {MAX_NESTING} deep; add the PDF instead")
            tokens.append(token)
        start = " ".join("".join(tokens[:12]).split())[:40]
        raise DeskmateError(f"the {closing} after “{start}” is missing; correct it, or add the PDF instead")

    def _expand(self, command: str) -> bool:
        """Whether the command was dealt with here."""
        if command in _DEFINES:
            self._define(command)
        elif command in (r"\newenvironment", r"\renewenvironment", r"\NewEnviron"):
            self._define_environment(command)
        elif command in (r"\NewDocumentCommand", r"\RenewDocumentCommand"):
            name, kinds = self.name(), re.sub(r"\{[^{}]*\}|[^moO]", "", self.name())
            self._macros[name] = _Macro(len(kinds), [] if kinds[:1] in ("o", "O") else None, self.argument())
        elif command == r"\let":
            self._let()
        elif command == r"\newif":
            self._switches[self.name()] = False
        elif command == r"\excludecomment":
            self._excluded.add(self.name())
        elif command in (r"\begin", r"\end"):
            return self._environment(command)
        elif _SECRET_NAME.fullmatch(command[1:]) and self._takes_argument(command):
            macro = self._macros.get(command)
            self.push([AudienceMark(SOLUTIONS), *self._arguments_text(macro), AudienceMark()])
        elif command in self._macros:
            self.push(self._applied(self._macros[command]))
        elif (setting := re.fullmatch(r"\\(\w+?)(true|false)", command)) and rf"\if{setting[1]}" in self._switches:
            self._switches[rf"\if{setting[1]}"] = setting[2] == "true"
        else:
            return self._condition(command)
        return True

    def _takes_argument(self, command: str) -> bool:
        if macro := self._macros.get(command):
            return macro.arguments > 0
        self.skip_space()
        return self.is_next("{")

    def _arguments_text(self, macro: _Macro | None) -> list[str]:
        """All that was given to a command for solutions, whatever its definition prints."""
        self.option()
        count = macro.arguments - (macro.default is not None) if macro else 1
        return [token for _ in range(count) for token in (*self.argument(), " ")]

    def _applied(self, macro: _Macro) -> list[str]:
        given = []
        if macro.default is not None:
            option = self.option()
            given.append(macro.default if option is None else option)
        given += [self.argument() for _ in range(macro.arguments - len(given))]
        values = {f"#{number}": value for number, value in enumerate(given, 1)}
        if sum(len(values.get(token, "#")) for token in macro.body) > MAX_EXPANDED_TOKENS:
            self._expanded = MAX_EXPANDED_TOKENS
            return []
        return [piece for token in macro.body for piece in values.get(token, [token])]

    def _signature(self) -> tuple[int, list[str] | None]:
        count = "".join(self.option() or []).strip()
        return int(count) if re.fullmatch("[0-9]", count) else 0, self.option()

    def _define(self, command: str) -> None:
        self.skip("*")
        name = self.name()
        arguments, default = (0, None) if command.endswith("def") else self._signature()
        while command.endswith("def") and self._ahead and self._ahead[-1] != "{":
            arguments += self._ahead.pop().startswith("#")
        body = self.argument()
        # Redefining one of LaTeX's own commands restyles it, by means that cannot be followed here.
        is_internal = any("@" in token and is_command(token) for token in body) or name in body
        is_structure = re.fullmatch(r"\\(?:(?:sub)*section|chapter|paragraph|item|maketitle)", name)
        if not (is_internal or is_structure) and not (command == r"\providecommand" and name in self._macros):
            self._macros[name] = _Macro(arguments, default, body)

    def _define_environment(self, command: str) -> None:
        self.skip("*")
        name, (arguments, default), opening = self.name(), self._signature(), self.argument()
        closing = [] if command == r"\NewEnviron" else self.argument()
        if r"\comment" in opening or r"\setbox" in opening or (command == r"\NewEnviron" and r"\BODY" not in opening):
            self._excluded.add(name)
        elif command == r"\NewEnviron":
            index = opening.index(r"\BODY")
            opening, closing = opening[:index], opening[index + 1 :]
        if command != r"\renewenvironment":
            self._macros[rf"\begin {name}"] = _Macro(arguments, default, opening)
            self._macros[rf"\end {name}"] = _Macro(0, None, closing)

    def _let(self) -> None:
        name = self.name()
        self.skip("=")
        other = self.name()
        if other in self._switches:
            self._switches[name] = self._switches[other]
        elif other in self._macros:
            self._macros[name] = self._macros[other]

    def _environment(self, command: str) -> bool:
        name = self.name()
        if _SECRET_NAME.fullmatch(name):
            if command == r"\begin":
                self.option()
            self.push(["\n\n", AudienceMark(SOLUTIONS if command == r"\begin" else "")])
        elif name in self._excluded:
            if command == r"\begin":
                self.skip_environment(name)
        elif macro := self._macros.get(f"{command} {name}"):
            self.push(self._applied(macro))
        else:
            self._ahead += ["}", name, "{"]
            return False
        return True

    def _condition(self, command: str) -> bool:
        if command in _TWO_BRANCHES:
            first, second = _audiences(self.name())
            self.push([*_addressed(first, self.argument()), *_addressed(second, self.argument())])
        elif self._is_if(command):
            is_test = command in (r"\ifdefined", r"\ifx", r"\ifnum")
            first, second = _audiences(self.name() if is_test else command)
            if first == _CONDITIONAL and command in self._switches:
                first = second = ""
                if not self._switches[command] and self._skip_branch() == r"\fi":
                    return True
            self._branches.append((first, second))
            if len(self._branches) > MAX_NESTING:
                raise DeskmateError(f"its conditions nest more than {MAX_NESTING} deep; add the PDF instead")
            self.push([AudienceMark(first)] if first else [])
        elif command in (r"\else", r"\fi") and self._branches:
            first, second = self._branches.pop()
            if command == r"\else" and not (first or second):
                self._skip_branch()
            elif command == r"\else":
                self._branches.append((second, ""))
                self.push([AudienceMark(second)] if second else [])
            self.push([AudienceMark()] if first else [])
        else:
            return False
        return True

    def _is_if(self, token: str) -> bool:
        if not is_command(token) or not token.startswith(r"\if") or token == r"\iff" or token in _TWO_BRANCHES:
            return False
        return token in self._switches or bool(_SECRET_SWITCH.search(token)) or self._ahead[-1:] != ["{"]

    def _skip_branch(self) -> str:
        depth = 0
        while self._ahead:
            token = self._ahead.pop()
            if not depth and (_is(token, r"\else") or _is(token, r"\fi")):
                return token
            depth += self._is_if(token) - _is(token, r"\fi")
        return r"\fi"


def is_command(token: str) -> bool:
    return type(token) is str and token.startswith("\\")


def _is(token: str, syntax: str) -> bool:
    return type(token) is str and token == syntax


def _audiences(condition: str) -> tuple[str, str]:
    """Whom the two branches are for. Where it is not known which one is printed, neither is for students."""
    name = re.sub(r"\\(?:boolean|equal|isundefined|not)\b|\W", "", condition)
    if not (_SECRET_SWITCH.search(name) or "student" in name.lower()):
        return _CONDITIONAL, _CONDITIONAL
    if re.search(r"\\(?:equal|isundefined|not)\b", condition):
        return SOLUTIONS, SOLUTIONS
    return ("", SOLUTIONS) if _NEGATED.search(name) else (SOLUTIONS, "")


def _addressed(what: str, tokens: list[str]) -> list[str]:
    return [AudienceMark(what), *tokens, AudienceMark()] if what else tokens


def _scan(source: str) -> Iterator[str]:
    for token in _TOKEN.finditer(source):
        if token["listing"]:
            if token["listing"] != "comment":
                yield Listing(re.sub(r"\A(?:\[[^\]]{0,500}\])?(?:\{\w+\})?", "", token["code"]).strip("\n"))
        elif token["mark"]:
            yield Verbatim(token["inline"])
        elif token["link"]:
            yield from (f"\\{token['link']}", "{", Verbatim(token["address"].replace("\\", "")), "}")
        elif token[0].isspace():
            yield "\n\n" if token[0].count("\n") > 1 else " "
        elif not (token["comment"] or token["layout"]):
            yield token[0]
