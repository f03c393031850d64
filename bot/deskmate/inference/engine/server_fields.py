"""The fields of a chat request that servers with OpenAI's API disagree on, and what to send when one is refused."""

from collections import Counter
from typing import Any

from deskmate.inference.engine.protocol import Generation

# A model that thinks first keeps students waiting. Ollama and OpenAI read the first field, and others the second.
_THINKING_SWITCHES = ["reasoning_effort", "chat_template_kwargs"]


def _forms(generation: Generation) -> dict[str, list[dict[str, Any]]]:
    """For each field, the ways to send it, best first. OpenAI's reasoning models refuse the first of most."""
    return {
        "max_tokens": [{"max_tokens": generation.max_tokens}, {"max_completion_tokens": generation.max_tokens}],
        "reasoning_effort": [{"reasoning_effort": "none"}, {"reasoning_effort": "low"}, {}],
        "chat_template_kwargs": [{"chat_template_kwargs": {"enable_thinking": False}}, {}],
        "temperature": [{"temperature": generation.temperature}, {}],
        "seed": [{"seed": generation.seed}, {}],
        "logprobs": [{"logprobs": True, "top_logprobs": 10}, {}],
        "stream_options": [{"stream_options": {"include_usage": True}}, {}],
    }


class RequestFields:
    """The fields of one request. `refusals` counts how many forms of each field the server has refused."""

    def __init__(self, generation: Generation, refusals: Counter[str], *, weighs: bool, wants_usage: bool) -> None:
        is_wanted = {"logprobs": weighs, "stream_options": wants_usage}
        self._forms = {name: forms for name, forms in _forms(generation).items() if is_wanted.get(name, True)}
        self.refusals = refusals.copy()

    def body(self) -> dict[str, Any]:
        return {key: value for name, forms in self._forms.items() for key, value in forms[self.refusals[name]].items()}

    def give_way(self, error: Exception) -> bool:
        """Moves on to the next form of the field that the error names. Returns whether that is worth another try."""
        status = getattr(error, "status_code", None)
        changeable = [name for name, forms in self._forms.items() if self.refusals[name] + 1 < len(forms)]
        named = [name for name in changeable if name in str(getattr(error, "param", None) or error)]
        if status in (400, 422) and not named:
            named = [name for name in _THINKING_SWITCHES if name in changeable]
            named = named or [name for name in changeable if name == "stream_options"]
        # OpenAI answers 403 when a model has no probabilities to give.
        if status not in (400, 403, 422) or not named:
            return False
        self.refusals.update(named)
        return True
