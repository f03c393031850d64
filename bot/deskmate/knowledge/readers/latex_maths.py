"""Formulas and symbols as plain text."""

import re
from functools import cache, lru_cache
from typing import Any

from pylatexenc import latex2text

_FORMULA_CHARACTERS = 5000


@lru_cache(maxsize=4096)
def symbol(source: str) -> str:
    """A command such as \\ldots or \\"{o}. One that only sets a style gives nothing."""
    try:
        return str(_converter().latex_to_text(source))
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError):  # It wanted arguments.
        return ""


def formula(source: str) -> str:
    """Keeps the grouping that braces gave: u^{n+1} is not u^n+1. What cannot be converted stays as it is written."""
    source = re.sub(r"\\[dt]frac", r"\\frac", source.replace("&", " "))
    grouped = re.sub(r"([_^])\{((?:[^{}]|\{[^{}]*\}){2,200}+)\}", r"\1{(\2)}", source)
    grouped = (
        re.sub(r"(\\[a-zA-Z]+) ", r"\1{} ", grouped) if not re.search(r"\\(?:frac|sqrt|text\w*) ", source) else grouped
    )
    text = symbol(f"${grouped}$") if len(source) <= _FORMULA_CHARACTERS else ""
    return " ".join((text or source).split())


@cache
def _converter() -> Any:
    context = latex2text.get_default_latex_context_db()
    macros = [
        latex2text.MacroTextSpec("frac", simplify_repl=_fraction),
        latex2text.MacroTextSpec("today", ""),  # It would be the day on which the file is added.
        *(latex2text.MacroTextSpec(name, name) for name in ("LaTeX", "TeX", "min", "max", "det", "gcd", "mod")),
    ]
    context.add_context_category("readable", macros=macros, prepend=True)
    return latex2text.LatexNodes2Text(context, strict_latex_spaces=True)


def _fraction(node: Any, l2tobj: Any) -> str:
    parts = (l2tobj.nodelist_to_text([part]).strip() for part in node.nodeargd.argnlist)
    return "/".join(part if re.fullmatch(r"[\w.]+", part) else f"({part})" for part in parts)
