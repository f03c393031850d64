"""Evaluates a message that is only arithmetic. Its syntax tree is walked, and no code is ever run."""

import ast
import operator
import re
from collections.abc import Callable
from decimal import Context, Decimal, DecimalException, localcontext

MAX_CHARACTERS = 200
_DIGITS = Context(prec=28, Emax=100, Emin=-100)
_NUMBER = r"\d+(?:\.\d+)?"
_AROUND = re.compile(
    r"^(?:(?:hi|hey|ok|so|please|pls|quick\w*|question|can you|could you|tell me|what['’]?s|what is|what does|what do"
    r"|how much is|calculate|compute|work out|evaluate|the)\b[ ,:]*)+"
    r"|(?:[\s,?=]|\.$|\b(?:please|pls|for me|equals?|come to|make|is what|thanks)\b)+$"
)
_IN_WORDS = [
    (r"(?<=\d),(?=\d{3}\b)", ""),
    (rf"({_NUMBER}) ?(?:out of|/) ?({_NUMBER}) (?:as a|in) percent(?:age)?", r"\1 / \2 * 100"),
    (r"multiplied by|times|[×·]|(?<=[\d )])x(?=[\d (])", "*"),
    (r"divided by|÷|\bover\b", "/"),
    (r"\bplus\b", "+"),
    (r"\bminus\b|[−–]", "-"),
    (r"(?:raised )?to the power of|\^", "**"),
    (r"\bsquared\b|²", "** 2"),
    (r"\bcubed\b|³", "** 3"),
    (rf"(?:square root of|sqrt of|sqrt |√) ?({_NUMBER})", r"sqrt(\1)"),
    (rf"({_NUMBER}) ?(?:%|percent) of\b", r"\1 / 100 *"),
    (r"(?<![\d.])0+(?=\d)", ""),
]
_OPERATORS: dict[type, Callable[..., Decimal]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}


def worked_out(message: str) -> str | None:
    if len(message) > MAX_CHARACTERS:
        return None
    sum_ = _AROUND.sub("", " ".join(message.lower().split()))
    if listed := re.fullmatch(rf"(?:average|mean) of ((?:{_NUMBER}(?:, |,? and | ))+{_NUMBER})", sum_):
        numbers = re.findall(_NUMBER, listed[1])
        sum_ = f"({' + '.join(numbers)}) / {len(numbers)}"
    for pattern, symbols in _IN_WORDS:
        sum_ = re.sub(pattern, symbols, sum_)
    is_date = re.fullmatch(r"\d+([/-])\d+\1\d+", sum_)
    if is_date or not re.fullmatch(r"(?:sqrt|[0-9.+\-*/() ])+", sum_):
        return None
    try:
        tree = ast.parse(sum_.strip(), mode="eval").body
        with localcontext(_DIGITS):
            value = _value(tree, sum_.strip())
    except (SyntaxError, ValueError):
        return None
    except DecimalException:
        return "That has no result, or one that is too large."
    if isinstance(tree, ast.Constant):
        return None
    # The sum is repeated as it was understood, so that a misreading shows.
    shown = value if value.as_tuple().exponent == 0 else Context(prec=12).plus(value)
    sign = "=" if shown == value and len(value.as_tuple().digits) < _DIGITS.prec else "≈"
    return f"{ast.unparse(tree).replace('**', '^').replace('*', '×')} {sign} {shown.normalize():f}"


def _value(node: ast.expr, source: str) -> Decimal:
    match node:
        case ast.Constant(value=int() | float()):
            return Decimal(source[node.col_offset : node.end_col_offset])
        case ast.BinOp(left, operation, right) if type(operation) in _OPERATORS:
            return _OPERATORS[type(operation)](_value(left, source), _value(right, source))
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand, source)
        case ast.Call(ast.Name("sqrt"), [argument]):
            return _value(argument, source).sqrt()
    raise ValueError
