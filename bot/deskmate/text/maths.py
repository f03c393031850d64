"""Writes TeX's formulas as plain text, since no chat platform typesets them."""

import logging
import re
from functools import cache, lru_cache, reduce
from typing import Any

BRACED = reduce(lambda inner, _: rf"\{{(?:[^{{}}\\]++|\\[\s\S]|{inner})*+\}}", range(12), "(?!)")
"""A pattern for a group in braces, with up to 11 levels of groups inside it."""
FORMULA = re.compile(
    r"\$\$([^$]{1,5000})\$\$|(?<![\w$])\$(?!\s)([^$`\n]{1,500})(?<![\s(/-])\$(?=th\b|\W|$)|:math:`([^`]{1,500})`"
    r"|\\\(([\s\S]{1,500}?)\\\)|\\\[(?=[^\]]{0,99}[\\^=][^\]])([\s\S]{1,5000}?)\\\]"
    r"|\\begin\{(?:equation|align|gather|eqnarray|multline)\*?\}([\s\S]{1,5000}?)\\end\{(?:eq|align\b|gather\b|mu)[\w*]*\}"
)
"""A formula within prose. As in pandoc, a dollar sign beside a space or before a digit closes none."""
_MOST_CHARACTERS = 5000
_SIGNS = {"ne": "≠", "implies": "⟹", "iff": "⟺", "lVert": "‖", "rVert": "‖", "|": "‖", "lt": "<", "gt": ">"}
_SIGNS |= {"bmod": " mod ", "pmod": " mod ", "Box": "☐", "square": "☐", "neg": "¬", "land": "∧", "lor": "∨"}
_SIGNS |= {"lbrack": "[", "rbrack": "]"}
_LAYOUT = re.compile(
    r"\\(?:left|right|middle|[bB]igg?[lr]?|(?:display|text|script)style|(?:no)?limits|nonumber|notag|hline|rm|bf|it"
    r"|boldsymbol|bm|boxed|operatorname\*?|math(?:op|bin|rel|bf|it|sf|tt)|mbox|ensuremath|underbrace|overbrace)(?![a-zA-Z])\.?"
    rf"|\\(?:label|tag|(?:text)?color|[hv]?phantom|hspace|begin\{{(?:array|alignat\*?)\}}){BRACED}"
    r"|\\(?:begin|end)\{(?!\w*(?:matrix|cases))[\w*]+\}"
)
_REWRITES = {
    r"\\[dtc]frac": r"\\frac",
    rf"\\[dt]?binom\s*({BRACED}|\w)\s*({BRACED}|\w)": r"(\1 choose \2)",
    rf"\\sqrt\[([^\]]{{1,20}})\]({BRACED})": r"(\2)^{1/\1}",
    r"\\begin\{\w*(?:matrix|cases)\*?\}": "[",
    r"\\end\{\w*(?:matrix|cases)\*?\}": "]",
    r"\\\\(?:\[[\d.]+\w\w\])?": "; ",
    r"(?<!\\)&": " ",
    r"\^\{\\circ\}|\^\\circ\b": "°",
    r"([_^](?:\w|\{\w+\}))(?=[^\W_]|\\[a-zA-Z])": r"\1\\ ",  # Otherwise x^2y would read as x^(2y).
    r"(?<=\d)\s*(?=\\frac)": r"\\ ",  # Otherwise 1½ would read as 11/2.
    rf"(\\frac\s*(?:{BRACED}|\w)\s*(?:{BRACED}|\w))(?=[\w\\({{])": r"\1\\ ",
}


def with_readable_maths(text: str) -> str:
    return FORMULA.sub(lambda found: readable_formula(found[found.lastindex or 0]), text)


@lru_cache(maxsize=4096)
def readable_formula(source: str) -> str:
    """A command that has no sign is written by its name, since without it the formula would say something else."""
    if len(source) > _MOST_CHARACTERS:
        return " ".join(source.split())
    text = _LAYOUT.sub(" ", source)
    for pattern, replacement in _REWRITES.items():
        text = re.sub(pattern, replacement, text)
    text = re.sub(
        r"(\\(?!frac|hat|bar|vec|tilde|d?dot\b|sqrt|not\b|math)[a-zA-Z]+) (?=[\\=+-])",
        r"\1\\ ",
        _with_unknown_named(_with_scripts_grouped(text)),
    )
    return " ".join((tex_symbol(f"${text}$") or text).split()).strip("; ")


def tex_symbol(source: str) -> str:
    r"""The text of a command such as \checkmark. It is empty for a command that only sets a style."""
    try:
        return str(_converter().latex_to_text(source))
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError):  # The command lacked its arguments.
        return ""


def _with_scripts_grouped(source: str) -> str:
    """Puts long exponents and indices in brackets, since u^{n+1} would otherwise read as u^n+1."""
    long_script = rf"([_^])(?!\{{(?:\w|\\[a-zA-Z]+|\d+)\}})({BRACED})"
    return re.sub(long_script, lambda script: f"{script[1]}({_with_scripts_grouped(script[2])})", source)


def _with_unknown_named(source: str) -> str:
    def named(command: re.Match[str]) -> str:
        name, argument = command[1], _with_unknown_named(command[2] or "")
        if name != "overline" and _converter().latex_context.get_macro_spec(name):
            return f"\\{name}{argument}"
        return f" {name}({argument})" if argument else f" {name} "

    return re.sub(rf"\\([a-zA-Z]+)({BRACED})?", named, source)


@cache
def _converter() -> Any:
    from pylatexenc import latex2text

    logging.getLogger("pylatexenc").setLevel(logging.ERROR)  # It warns of each command that lacks its arguments.
    context = latex2text.get_default_latex_context_db()
    texts = _SIGNS | {"frac": _fraction}
    macros = [latex2text.MacroTextSpec(name, simplify_repl=text) for name, text in texts.items()]
    context.add_context_category("readable", macros=macros, prepend=True)
    return latex2text.LatexNodes2Text(
        context, strict_latex_spaces={"between-macro-and-chars": False, "between-latex-constructs": True}
    )


def _fraction(node: Any, l2tobj: Any) -> str:
    parts = (l2tobj.nodelist_to_text([part]).strip() for part in node.nodeargd.argnlist)
    return "/".join(part if re.fullmatch(r"[\d.]+|\w|[d∂]\s?\w", part) else f"({part})" for part in parts)
