"""Turns a grid of cells into blocks."""

from collections.abc import Iterator, Mapping, Sequence

from deskmate.errors import DeskmateError
from deskmate.plugin.blocks import Block
from deskmate.plugin.table_heads import Cells, are_heads, head_lines
from deskmate.plugin.table_marks import UNPUBLISHED_ROWS, is_staff_title, marked_columns, marked_rows
from deskmate.plugin.wall_calendar import dated_rows, day_columns

MAX_CELLS = 1_000_000


def table_rows(
    rows: Sequence[Cells],
    *,
    has_heads: bool | int | None,
    locations: Sequence[str] = (),
    staff_rows: Mapping[int, str] | None = None,
    staff_columns: Mapping[int, str] | None = None,
    title: str = "",
) -> list[Block]:
    """One block a row. Each cell carries its column's head, so that a row can be quoted alone.

    `has_heads` may also be the number of rows that the heads take, or None to judge by the text. A cell is None where
    the one to its left reaches across. `locations` and `staff_rows` go by the index in `rows`.

    Rows and columns that are marked unpublished, private or as solutions become staff-only, like those that the caller
    names. The cells of such columns follow the table, in blocks of their own.

    A wall calendar gives a block for each event instead, with the month that its first row or the `title` names.
    """
    width = max(map(len, rows), default=0)
    check_size(len(rows) * width)
    grid = [[*row, *[""] * (width - len(row))] for row in rows]
    # A title that reaches across the table stands above the heads.
    top = next((index for index, row in enumerate(grid[:-1]) if not _is_banner(row)), 0)
    if has_heads is None or (top and has_heads <= top):
        has_heads = top + (head_lines(grid[top:]) if are_heads(grid[top:]) else 0)
    start = max(top, min(int(has_heads), len(grid) - 1))
    lines = [_spread(row) for row in grid[top:start]]
    heads = [" ".join(dict.fromkeys(filter(None, column))) for column in zip(*lines, strict=True)] or [""] * width
    withheld, switches, columns = _marks(grid[top:], lines)
    is_private = any(is_staff_title(row[0] or "") for row in grid[:top])
    columns |= staff_columns or {}

    body: list[tuple[int, Cells]] = list(enumerate(grid[start:]))
    if events := dated_rows(heads, grid[start:], " ".join(row[0] or "" for row in grid[:top]) + f" {title}"):
        days = day_columns(heads)
        body, heads = events, ["" if column in days else head for column, head in enumerate(heads)]

    blocks, private = [], []
    for index, row in (*enumerate(grid[:top]), *((start + index, row) for index, row in body)):
        location = locations[index] if locations else ""
        mark = (staff_rows or {}).get(index) or (UNPUBLISHED_ROWS if is_private or index - top in withheld else "")
        parts: dict[str, list[str]] = {}
        for column, cell in _labelled(row, heads):
            if column not in switches or _is_banner(row):
                parts.setdefault(columns.get(column, ""), []).append(cell)
        shown = parts.pop("", [])
        blocks.append(Block(" | ".join(shown), location, kind="row", staff_only=mark))
        # The first cells say which row a note or an answer belongs to.
        private += [
            Block(" | ".join(shown[:3] + cells), location, kind="row", staff_only=what) for what, cells in parts.items()
        ]
    return blocks + private


def check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise DeskmateError(f"a table in it has more than {MAX_CELLS:,} cells; delete unused rows and columns")


def _marks(grid: Sequence[Cells], lines: list[list[str]]) -> tuple[set[int], set[int], dict[int, str]]:
    """The withheld rows, the columns that only switch rows on or off, and the withheld columns."""
    cells = [[cell or "" for cell in row] for row in grid]
    if not lines and are_heads(grid):  # A reader that missed the heads must not publish what they withhold.
        lines = [_spread(grid[0])]
    body = cells[len(lines) :]
    withheld: set[int] = set()
    switches: set[int] = set()
    columns: dict[int, str] = {}
    for heads in lines or [[""] * len(row) for row in cells[:1]]:
        marked, switching = marked_rows(heads, body)
        withheld |= {len(lines) + index for index in marked}
        switches |= switching
        columns |= marked_columns(heads, body)
    return withheld, switches, columns


def _is_banner(row: Cells) -> bool:
    return len(row) > 1 and row[1] is None and all(cell is None for cell in row[1:])


def _spread(row: Cells) -> list[str]:
    heads: list[str] = []
    for cell in row:
        heads.append(heads[-1] if cell is None and heads else " ".join((cell or "").split()).rstrip(":"))
    return heads


def _labelled(row: Cells, heads: list[str]) -> Iterator[tuple[int, str]]:
    starts = [column for column, cell in enumerate(row) if cell is not None]
    for start, end in zip(starts, [*starts[1:], len(row)], strict=False):
        if cell := row[start]:
            head = "" if end - start == len(row) > 1 else " / ".join(dict.fromkeys(filter(None, heads[start:end])))
            yield start, f"{head}: {cell}" if head else cell
