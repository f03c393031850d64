"""The step that works out. The model may say what to compute, and the calculator computes it."""

import re
from collections import Counter
from collections.abc import Set

from deskmate.answering.case import Case
from deskmate.answering.plugin_hooks import PluginHooks, ToolResult
from deskmate.answering.prompts import Prompt
from deskmate.text.coursework import ITEM
from deskmate.text.facts import Fact, figures, figures_backed_by, without_dates

_SUM_TOKENS = 40
_EXPRESSION = re.compile(r"\(*\d[\d.\s()]*(?:[-+*/][\s(]*\d[\d.\s()]*)+")
_NUMBER = r"\d+(?:\.\d+)?"
_ADDEND = re.compile(rf"(?:^|(?<=[+(]))\s*({_NUMBER})\s*(?=$|[+)])")
_AMOUNTS = {"number", "%", "$", "€", "£"}
_UNITS = {1.0, 100.0}  # A sum may use these although no text gives them.


async def worked_out(
    case: Case, prompt: Prompt, reply: str, unbacked: Set[Fact], plugins: PluginHooks
) -> ToolResult | None:
    """The sum behind a number in the reply that no line gives.

    It counts only if it starts from figures of the passages or the question, and comes to that very number.
    """
    if not {fact.kind for fact in unbacked} <= _AMOUNTS:
        return None
    written = await case.text(prompt.followed_by(reply, "sum", _SUM_TOKENS))
    plain = re.sub(r"[%$€£,]", "", written).replace("×", "*").replace("÷", "/").replace("−", "-")
    if not (found := max(_EXPRESSION.findall(plain), key=len, default="").strip(". \n")):
        return None
    passages, question = (without_dates(ITEM.sub(" ", text)) for text in (prompt.passages, prompt.question))
    given = _values(figures_backed_by(f"{passages}\n{question}"))
    operands = _values(figures_backed_by(re.sub(r"[-+*/()]", " ", found)))
    if not operands <= given | {round(value / 100, 6) for value in given} | _UNITS:
        return None
    if _adds_too_often(found, passages, question):
        return None
    if not (result := await plugins.calculation(case.question, found)):
        return None
    if not (figure := re.search(r"[=≈] (-?[\d.]+)$", result.text)):
        return None
    exact, is_share = float(figure[1]), any(fact.kind == "%" for fact in unbacked)
    # The result may also stand in some line by chance, and then only the student's own figures were unbacked.
    claimed = _values(unbacked) - _values(figures_backed_by(prompt.question)) or _values(figures(reply)) & {exact}
    if is_share and round(100 * exact, 6) in claimed:  # It reckoned with 0.1 for 10%.
        return ToolResult(result.plugin, result.tool, f"{result.text} = {100 * exact:g}%")
    if not claimed or not claimed <= {round(exact, digits) for digits in range(3)} | {exact}:
        return None
    rounded = " ".join(f"≈ {value:g}" for value in claimed - {exact})
    return ToolResult(result.plugin, result.tool, f"{result.text} {rounded}".strip() + "%" * is_share)


def _adds_too_often(expression: str, passages: str, question: str) -> bool:
    """Whether it adds a figure more often than the texts state it, as in "30 + 20 + 30" for a midterm and a final.

    The figure's own line or the question may say how often it counts: "three quizzes of 10% each".
    """
    rows = [
        (row, [float(number) for number in re.findall(_NUMBER, row.replace(",", ""))])
        for row in (*passages.split("\n"), question)
    ]
    for addend, times in Counter(map(float, _ADDEND.findall(expression))).items():
        stated = sum(numbers.count(addend) for _, numbers in rows)
        beside = " ; ".join([question, *(row for row, numbers in rows if addend in numbers)])
        if times > max(stated, 1) and times not in _values(figures_backed_by(beside)):
            return True
    return False


def _values(facts: Set[Fact]) -> set[float]:
    return {float(fact.value) for fact in facts if fact.kind in _AMOUNTS and re.fullmatch(r"\d*\.?\d+", fact.value)}
