"""The YAML at the top of a Markdown or Quarto page."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

import yaml

from deskmate.plugin import Block

_FRONT_MATTER = re.compile(
    r"\A\s*---[ \t]*\n(?=(?:(?:#.*)?\n){0,20}[\w-]+ ?:)((?s:.*?))\n(?:---|\.\.\.)[ \t]*(?:\n|\Z)"
)
_SHOWN = re.compile(
    r"subtitle|description|abstract|author|instructor|course|term|semester|points|.*(due|date|deadline).*"
)
_FIELD_CHARACTERS = 5000


@dataclass(frozen=True)
class MarkupFile:
    settings: str
    """The front matter as it is written."""
    fields: dict[str, str]
    body: str

    def with_title(self, blocks: list[Block]) -> list[Block]:
        """Puts what a site would print above the blocks. The other fields only steer the rendering."""
        title = [Block(self.fields["title"], heading_level=1)] if "title" in self.fields else []
        shown = [Block(f"{name}: {value}") for name, value in self.fields.items() if _SHOWN.fullmatch(name)]
        blocks = title + shown + blocks
        is_draft = self.fields.get("draft", "").lower() in ("true", "yes")
        if is_draft or self.fields.get("published", "").lower() in ("false", "no"):
            return [replace(block, staff_only=block.staff_only or "draft pages") for block in blocks]
        return blocks


def parse_page(text: str) -> MarkupFile:
    found = _FRONT_MATTER.match(text)
    if not found:
        return MarkupFile("", {}, text)
    fields = {}
    # One field at a time, so that a stray colon in the title does not lose "draft: true".
    for entry in re.split(r"\n(?=[\w-])", found[1]):
        name, _, written = entry[:_FIELD_CHARACTERS].partition(":")
        value = written
        with suppress(yaml.YAMLError, RecursionError):
            value = yaml.load(f"value:{written}", yaml.BaseLoader)["value"] if written[:1].isspace() else written
        if isinstance(value, str) and value.strip() and not value.strip().startswith("`r "):
            fields[name.strip().lower()[:60]] = " ".join(value.split())
    return MarkupFile(found[1], fields, text[found.end() :])
