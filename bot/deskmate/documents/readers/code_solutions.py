"""The comments with which graders and teachers mark solutions in code."""

import re
from collections.abc import Iterable, Iterator

from deskmate.plugin import DeskmateError

MAX_NESTING = 100
_COMMENT = r"""(?:[#%;*=!-]|//|/\*|<!--|\(\*|\{-|\"{3}|'{3})[\s#%;*=!/<>@{\[-]{0,80}"""
_REGION = r"(?:(?:sample |model )?solutions?|soln|answers?|hidden[ _-]tests?|mark[ _-]scheme|(?-i:PRIVATE|STRIP))"
_GAP = r"(?:[ :-]{1,2}|(?-i:_?(?=[A-Z]{2})))"  # Not the variable start_solution.
_BEGIN = re.compile(
    rf"(?i)(?:^|{_COMMENT})(?:(?:begin|start)(?: of)?{_GAP}{_REGION}|{_REGION}{_GAP}(?:begin|start)s?)"
    rf"(?![a-z])(?! (?!no prompt)[a-z]{{2,}} [a-z])|{_COMMENT}(?<=<)solution>"
)
_END = re.compile(
    rf"(?i)(?:^|{_COMMENT})(?:(?:end|stop)(?: of)?{_GAP}{_REGION}|{_REGION}{_GAP}(?:end|stop)s?)(?![a-z])|</solution>"
)
_TITLE = re.compile(
    rf"(?i){_COMMENT}(?:title )?(?:(?:exercise|problem|question) ?[\d.]+\W{{0,3}})?"
    r"(?:(?:sample |model |my |reference )?solutions?|answer key|hidden tests?|(?-i:HIDDEN))"
    r"(?: (?:to |for )?(?:exercise|problem|question|task|part|q)? ?\d[\w.]{0,5})?(?::.*|\W*)"
    r"|# ?%load .*sol.*"
)
_NEXT_TASK = re.compile(rf"(?i)\s*{_COMMENT}(?:exercise|problem|question|task) ?\d")
_THIS_LINE = re.compile(r"\S\s{0,80}(?:#|//|%) ?(?:SOLUTION(?: NO PROMPT)?|SEED|[Ss]olution)\s*$")
_IF_SOLUTION = re.compile(r"\s*#\s*if(n?)(?:def\s+|\s+(?:defined\W{1,2})?)\w{0,30}(?:SOLUTION|SOLN|ANSWER)")
_DIRECTIVE = re.compile(r"\s*#\s*(if|else|endif)")
_MARKER_CHARACTERS = 200


def solution_lines(lines: Iterable[str]) -> Iterator[bool]:
    """For each line, whether it belongs to a solution. A region that is never closed runs to the end."""
    open_regions, is_titled = 0, False
    branches: list[bool | None] = []  # For each open #if, whether this branch is the solution, or None for others.
    for whole in lines:
        line = " ".join(whole.split())
        if not branches and not is_titled and not re.search("(?i)sol|ans|hid|mark|priv|strip|secret|seed", line):
            yield open_regions > 0
            continue
        ending, line = line[-_MARKER_CHARACTERS:], line[:_MARKER_CHARACTERS]
        if condition := _IF_SOLUTION.match(line):
            branches.append(not condition[1])
        elif branches and (directive := _DIRECTIVE.match(line)):
            if directive[1] == "if":
                branches.append(None)
            elif directive[1] == "endif":
                branches.pop()
            elif branches[-1] is not None:
                branches[-1] = not branches[-1]
        if len(branches) > MAX_NESTING:
            raise DeskmateError(f"its #if directives nest more than {MAX_NESTING} deep; close them")
        begins, ends = region_marks(line)
        open_regions += begins
        is_titled = bool(_TITLE.fullmatch(line)) or (is_titled and not _NEXT_TASK.match(line))
        yield bool(open_regions or is_titled or True in branches or _THIS_LINE.search(ending))
        if ends:
            open_regions, is_titled = max(0, open_regions - 1), False


def region_marks(line: str) -> tuple[bool, bool]:
    """Whether the line begins a marked region, and whether it ends one."""
    line = line.strip()[:_MARKER_CHARACTERS]
    return bool(_BEGIN.search(line)), bool(_END.search(line))
