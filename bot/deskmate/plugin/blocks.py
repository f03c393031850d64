"""What a reader makes of a file."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Block:
    """A heading, paragraph, list item, table row or piece of code, in reading order."""

    text: str
    location: str = ""
    """Where the block is, as it is cited: "page 8". If empty, the heading above is cited instead."""
    heading_level: int = 0
    """1 for a top heading, more for those below it, 0 for other text."""
    kind: Literal["text", "item", "row", "code"] = "text"
    """Neighbouring items or rows can be quoted as one list or table. Code keeps its lines and indentation."""
    staff_only: str = ""
    """Empty if students may see the block. Otherwise its kind, in the plural: "speaker notes"."""
    left_out: str = ""
    """What the reader could not read here, worded to follow "could not read": "a picture", "handwriting".

    The block needs no text: `Block("", "page 3", left_out="a chart")`. Without a location it stands for the section
    that it is in. Staff are told when they add the file, and a quote from that page or section says so too.
    """
