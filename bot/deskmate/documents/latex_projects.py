r"""Joins the files of a LaTeX project into one source, which can be stored and read again without them.

An \input can name any file on the server, so it is looked up only among the files that were added together.
"""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import PurePath

from deskmate.documents.holding.wording import hold_by_wording
from deskmate.documents.readers.latex_source import DEFINITION, NOT_CODE
from deskmate.errors import DeskmateError
from deskmate.text import decode

_INCLUSION = re.compile(
    rf"{NOT_CODE}|\\(?P<command>input|include|subfile|(?:sub)?import|usepackage|documentclass)(?:\[[^\]]*\])?"
    r"(?:(?<=import)\{(?P<folder>[^{}]*)\})?(?:\s*\{(?P<name>[^{}]+)\}| +(?P<bare>[\w./-]+))"
)
_MOST_INCLUSIONS = 50  # Of one file, so that files which include each other cannot fill the memory.

Files = Mapping[str, Callable[[], bytes]]


def joined_projects(files: Files) -> tuple[Files, set[str]]:
    """The whole source of each main file that includes others, and the paths of those others."""
    joined: dict[str, Callable[[], bytes]] = {}
    parts: set[str] = set()
    by_path = {os.path.abspath(path): path for path in files}  # noqa: PTH100 (A path may lead into a zip.)
    for main in (path for path in files if path.lower().endswith(".tex")):
        with suppress(DeskmateError, OSError):  # The file is then added alone, and its reader reports what it lacks.
            source, used = decode(files[main]()), list[str]()
            if re.search(r"(?m)^\s*\\documentclass(?!.*\{subfiles\})", source):
                source = _joined(source, (main,), files, by_path, used)
                joined |= {main: partial(str.encode, source)} if used else {}
                parts |= set(used)
    return joined, parts - set(joined)


def _joined(source: str, within: tuple[str, ...], files: Files, by_path: dict[str, str], used: list[str]) -> str:
    def text_of(name: str) -> str | None:
        places = (os.path.abspath(PurePath(one).parent / name) for one in (within[0], within[-1]))  # noqa: PTH100
        path = next(filter(None, map(by_path.get, places)), None)
        if not path or path in within or used.count(path) >= _MOST_INCLUSIONS:
            return None
        used.append(path)
        text = re.sub(r"(?s)\A.*\n\s*\\begin\{document\}|\n\s*\\end(?:\{document\}|input).*", "", decode(files[path]()))
        text = _joined(text, (*within, path), files, by_path, used) + "\n"
        # A part that would be held as a document of its own, such as solutions.tex, stays hidden within the whole.
        lines = [re.sub(r"\\\w+\*?|[{}]", "", line) for line in text.split("\n") if re.match(r"\s*[^%\s]", line)]
        return rf"\ifsolutions {text}\fi " if hold_by_wording(PurePath(name), lines) else text

    def included(found: re.Match[str]) -> str:
        if not found["command"]:
            return found[0]
        name = str(PurePath(found["folder"] or "", (found["name"] or found["bare"]).strip()))
        if suffix := {"usepackage": ".sty", "documentclass": ".cls"}.get(found["command"]):
            # A package is mostly layout that pandoc cannot follow, so only its commands are taken.
            packages = "".join(text_of(one.strip() + suffix) or "" for one in name.split(","))
            pieces = re.finditer(rf"{NOT_CODE}|{DEFINITION}", packages)
            return found[0] + "".join(piece[0] for piece in pieces if piece["defined"])
        return text_of(name.removesuffix(".tex") + ".tex") or found[0]

    return _INCLUSION.sub(included, source)
