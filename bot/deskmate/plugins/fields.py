"""Describes the settings that a plugin lets staff change, so that they can be shown, edited and logged."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, Literal, get_args, get_origin

from pydantic import Secret, SecretBytes, SecretStr
from pydantic.fields import FieldInfo

from deskmate.plugins.loading import Plugin

MASK = "********"
"""What is shown in place of a secret that has been set."""
_YES_OR_NO = {"true": "Yes", "false": "No"}
_SECRET_TYPES = Secret, SecretBytes, SecretStr
_SECRET_WORDS = {"apikey", "credentials", "key", "passphrase", "password", "secret", "token", "webhook"}


@dataclass(frozen=True)
class PluginField:
    name: str
    label: str
    description: str
    choices: dict[str, str]
    """The label of each value that it can have. Empty if the value is typed."""
    is_secret: bool
    default: Any
    """The operator's value, or else the plugin's."""

    def shown(self, chosen: Mapping[str, Any]) -> str:
        """The value in effect, as text. `chosen` holds the values that the course's staff have set."""
        value = chosen.get(self.name, self.default)
        if self.is_secret:
            return MASK if value else ""
        if self.choices == _YES_OR_NO:
            return str(str(value).lower() in ("1", "on", "t", "true", "y", "yes")).lower()
        return "" if value is None else str(value.value if isinstance(value, Enum) else value)


def staff_fields(plugin: Plugin, operators: Mapping[str, Any]) -> dict[str, PluginField]:
    """The plugin's settings that staff may change, given the operator's values. Frozen ones are left out."""
    fields = {name: about for model in plugin.offers("settings") for name, about in model.model_fields.items()}
    return {name: _described(name, about, operators) for name, about in fields.items() if not about.frozen}


def _described(name: str, about: FieldInfo, operators: Mapping[str, Any]) -> PluginField:
    types = [get_origin(one) or one for one in (about.annotation, *get_args(about.annotation))]
    # The name counts too, because many authors declare a token as a plain str.
    is_secret = any(one in _SECRET_TYPES for one in types) or not _SECRET_WORDS.isdisjoint(name.lower().split("_"))
    default = None if about.is_required() else about.get_default(call_default_factory=True)
    label, choices = about.title or name.replace("_", " ").capitalize(), _choices(about.annotation)
    return PluginField(
        name, label, about.description or "", choices, is_secret and not choices, operators.get(name, default)
    )


def _choices(kind: Any) -> dict[str, str]:
    if kind is bool:
        return _YES_OR_NO
    values = get_args(kind) if get_origin(kind) is Literal else ()
    if isinstance(kind, type) and issubclass(kind, Enum):
        values = tuple(member.value for member in kind)
    return {value: value for value in values} if all(isinstance(value, str) for value in values) else {}
