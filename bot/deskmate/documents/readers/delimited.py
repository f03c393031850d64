"""CSV and TSV. Cells stay as they are written, since nothing says whether 03/04/2026 is in March or April."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from deskmate.documents.readers.sheets import Sheet, sheet_blocks
from deskmate.plugin import Block, DeskmateError, decode
from deskmate.plugin.tables import check_size
from deskmate.text import printable

_SEPARATORS = "\t;|,"  # Of two that fit equally well, the comma is the likelier to be part of the text.
_SAMPLE_CHARACTERS = 100_000


def read_delimited(data: bytes) -> Iterator[Block]:
    text = printable(decode(data))
    if declared := re.match(r'(?i)"?sep=(.)"?\n', text):  # Excel's hint, which it does not count as a row.
        separator, text = declared[1], text[declared.end() :]
    else:
        separator = max(_SEPARATORS, key=lambda separator: _fit(text[:_SAMPLE_CHARACTERS], separator))
    rows = {}
    cells = 0
    for number, row in enumerate(_checked_rows(text, separator), 1):
        cells += len(row) or 1
        check_size(cells)
        rows[number] = [" ".join(cell.split()) for cell in row]
    yield from sheet_blocks(Sheet(rows))


def _checked_rows(text: str, separator: str) -> Iterator[list[str]]:
    """A quotation mark that is never closed would put the dates of later rows into one cell."""
    lines = text.split("\n")
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    start = 0
    try:
        for row in reader:
            if any("\n" in cell for cell in row):
                record = "\n".join(line.rstrip(" ") for line in lines[start : reader.line_num])
                list(csv.reader(io.StringIO(record), delimiter=separator, skipinitialspace=True, strict=True))
            yield row
            start = reader.line_num
    except csv.Error as error:
        raise DeskmateError(
            f"line {start + 1} has a quotation mark that is not closed, or a cell of more than "
            f"{csv.field_size_limit():,} characters; correct it"
        ) from error


def _fit(sample: str, separator: str) -> tuple[int, bool]:
    """How many rows have the commonest number of cells. csv.Sniffer is misled by titles and by commas in text."""
    rows = csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=True)
    widths = Counter(len(row) for row in islice(rows, 200) if any(row))
    unsplit = widths.pop(1, 0)
    if not widths or unsplit > 4 * widths.total():  # One column, with a comma here and there.
        return 0, False
    [(width, count)] = widths.most_common(1)
    return count + widths.total(), width > 2
