"""Formulas and symbols as plain text."""

import logging
import re
from functools import cache, lru_cache
from typing import Any

from pylatexenc import latex2text

_FORMULA_CHARACTERS = 5000
_NAMES = "LaTeX TeX min max det gcd mod Pr arg dim ker deg"
_SIGNS = {"ne": "≠", "implies": "⟹", "iff": "⟺", "lVert": "‖", "rVert": "‖", "bmod": "mod", "pmod": "mod "}
_SPACING = re.compile(r"\\(?:left|right|[bB]igg?[lr]?|displaystyle|limits|nonumber|notag)(?![a-zA-Z])\.?")


@lru_cache(maxsize=4096)
def symbol(source: str) -> str:
    r"""A command such as \ldots or \"{o}. One that only sets a style gives nothing."""
    try:
        return str(_converter().latex_to_text(source))
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError):  # It wanted arguments.
        return ""


def formula(source: str) -> str:
    """In Unicode, or as it is written if a command in it is unknown: without that one it would say something else."""
    source = re.sub(r"\\[dt]frac", r"\\frac", _SPACING.sub(" ", source))
    source = source if re.search("(?:matrix|cases)}", source) else source.replace("\\\\", "; ").replace("&", " ")
    known = _converter().latex_context.get_macro_spec
    names = set(re.findall(r"\\([a-zA-Z]+)", source)) - {"begin", "end"}
    is_lossy = "overline" in names or "{cases}" in source or not all(map(known, names))
    if is_lossy or len(source) > _FORMULA_CHARACTERS:
        return " ".join(source.split())
    # Without its braces, u^{n+1} would read as u^n+1.
    grouped = re.sub(r"([_^])\{((?:[^{}]|\{[^{}]*\}){2,200}+)\}", r"\1{(\2)}", source)
    return " ".join((symbol(f"${grouped}$") or source).split())


@cache
def _converter() -> Any:
    logging.getLogger("pylatexenc").setLevel(logging.ERROR)  # It warns of each command that lacks its arguments.
    context = latex2text.get_default_latex_context_db()
    # \today would be the day on which the file is added.
    texts = {name: name for name in _NAMES.split()} | _SIGNS | {"today": "", "frac": _fraction}
    macros = [latex2text.MacroTextSpec(name, simplify_repl=text) for name, text in texts.items()]
    context.add_context_category("readable", macros=macros, prepend=True)
    return latex2text.LatexNodes2Text(
        context, strict_latex_spaces={"between-macro-and-chars": False, "between-latex-constructs": True}
    )


def _fraction(node: Any, l2tobj: Any) -> str:
    parts = (l2tobj.nodelist_to_text([part]).strip() for part in node.nodeargd.argnlist)
    return "/".join(part if re.fullmatch(r"[\w.]+", part) else f"({part})" for part in parts)
