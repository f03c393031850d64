"""Turns a grid of cells into blocks."""

from deskmate.plugin.blocks import Block


def table_rows(rows: list[list[str]], *, has_heads: bool) -> list[Block]:
    """One block a row. Each cell carries its column's head, so that a row can be quoted alone."""
    heads = dict(enumerate(rows[0])) if has_heads and len(rows) > 1 else {}
    return [
        Block(
            " | ".join(
                f"{heads[i].rstrip(':')}: {cell}" if heads.get(i) else cell for i, cell in enumerate(row) if cell
            ),
            kind="row",
        )
        for row in rows[1 if heads else 0 :]
    ]
