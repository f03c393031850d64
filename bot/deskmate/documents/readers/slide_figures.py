"""Reads the charts and the pasted pictures on slides."""

import io
import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any

from openpyxl.styles.numbers import is_date_format
from openpyxl.utils.datetime import from_excel
from PIL import Image
from pptx.oxml import parse_xml

from deskmate.documents.readers.cell_values import formatted
from deskmate.documents.readers.images import read_image
from deskmate.plugin import Block, DeskmateError, table_rows
from deskmate.plugin.office import shown_picture

MAX_READ_PICTURES = 15  # OCR takes a second or more for each.
_ICON, _LEGIBLE = 0.02, 0.06  # Of the slide's area.
_MAX_POINTS = 60  # A longer series is a curve, whose single values nobody reads off.
_PLAIN_SHARE = 0.7


def chart_blocks(part: Any) -> list[Block]:
    """A row for each category, from the values that the chart stores for display. Its workbook may hold more."""
    chart = parse_xml(part.blob)
    titles = ("".join(title.itertext("{*}t", "{*}v", with_tail=False)) for title in chart.iter("{*}title"))
    blocks, rows = [Block(title) for title in titles], dict[tuple[int, str], dict[int, str]]()
    all_series = chart.findall(".//{*}plotArea/*/{*}ser")
    names = [" ".join(_points(series, "tx").values()) for series in all_series]
    for number, series in enumerate(all_series):
        labels, values = _points(series, "cat", "xVal"), _points(series, "val", "yVal", shown_as=_shown_format(series))
        shows_shares = series.getparent().find(".//{*}dLbls/{*}showPercent[@val='1']") is not None
        if shows_shares and (total := sum(amounts := [float(v.text) for v in series.iterfind("{*}val//{*}v")])):
            values = {index: f"{amount / total:.0%}" for index, amount in zip(values, amounts, strict=True)}
        for index, value in values.items():
            rows.setdefault((index, labels.get(index, "")), {})[number] = value
    if not rows or len(rows) > _MAX_POINTS:
        return [*blocks, Block("", left_out="a chart")]
    grid = [[label, *(values.get(n, "") for n in range(len(names)))] for (_, label), values in rows.items()]
    # LibreOffice drops a chart's workbook, and with it a format that only the workbook's cells had.
    if chart.find("{*}externalData") is None and all(re.fullmatch(r"0(\.\d+)?|1|", v) for _, *row in grid for v in row):
        blocks.append(Block("", left_out="whether a chart's numbers are percentages"))
    return blocks + table_rows([["", *names], *grid], has_heads=True)


def _shown_format(series: Any) -> str:
    """The format of a series' labels, or percentages if its axis has them. It is empty if its cells' format holds."""
    plot, own = series.getparent(), "{*}numFmt[@sourceLinked='0']"
    for label in (*series.iterfind(f"{{*}}dLbls/{own}"), *plot.iterfind(f"{{*}}dLbls/{own}")):
        if label.get("formatCode") != "General":
            return str(label.get("formatCode"))
    # An axis from 0% to 100% says nothing of the values that are stacked on it.
    ids = [] if plot.find("{*}grouping[@val='percentStacked']") is not None else plot.findall("{*}axId")[1:2]
    axes = (plot.getparent().find(f"{{*}}valAx/{{*}}axId[@val='{int(one.get('val'))}']/../{own}") for one in ids)
    return "0.##%" if any(axis is not None and "%" in axis.get("formatCode") for axis in axes) else ""


def _points(series: Any, *tags: str, shown_as: str = "") -> dict[int, str]:
    points: dict[int, str] = {}
    for value in (value for tag in tags for value in series.iterfind(f"{{*}}{tag}//{{*}}v")):
        point, text = value.getparent(), value.text or ""
        if code := shown_as or point.get("formatCode") or point.getparent().findtext("{*}formatCode"):
            with suppress(ValueError, OverflowError):
                text = formatted(from_excel(float(text)) if is_date_format(code) else float(text), code)
        index = int(point.get("idx", 0))
        points[index] = f"{text} {points.get(index, '')}".strip()  # Categories may have several levels.
    return points


class PictureReader:
    """Reads a deck's screenshots by OCR, and reports its other pictures. Icons and logos are passed over."""

    def __init__(self, slides: list[Any], slide_area: int) -> None:
        self._printings = Counter(rel.target_ref for slide in slides for rel in slide.part.rels.values())
        self._slide_area, self._read = slide_area or 1, 0

    def blocks(self, shape: Any, blip: Any) -> list[Block]:
        share = (shape.width or 0) * (shape.height or 0) / self._slide_area
        relation = shape.part.rels.get(next((value for name, value in blip.items() if name.endswith("}embed")), ""))
        if share < _ICON or (relation and self._printings[relation.target_ref] > 3):
            return []
        found: list[Block] = []
        if share > _LEGIBLE and self._read < MAX_READ_PICTURES and not _is_covered(shape):
            # The picture may be a link, damaged, or in a format such as EMF.
            with suppress(DeskmateError, KeyError, OSError, ValueError, Image.DecompressionBombError):
                if _is_plain(picture := shown_picture(blip, shape.part)):
                    self._read += 1
                    found = [replace(block, heading_level=0) for block in read_image(picture)]
        return [block for block in found if block.text or block.left_out] or [Block("", left_out="a picture")]


def _is_covered(picture: Any) -> bool:
    """Whether a filled shape lies on the picture, perhaps to hide an answer in it."""
    return any(
        other.x is not None
        and picture.left - other.cx < other.x < picture.left + picture.width
        and picture.top - other.cy < other.y < picture.top + picture.height
        for other in picture.element.xpath(
            "following::p:sp[p:spPr/a:solidFill or (p:style and not(p:spPr/a:noFill))] | following::p:pic"
        )
    )


def _is_plain(picture: bytes) -> bool:
    """Whether a few shades fill most of a picture, as they do in a screenshot or a scan but not in a photo."""
    shades = Image.open(io.BytesIO(picture)).convert("L").point(lambda shade: shade // 8).histogram()
    return sum(sorted(shades)[-4:]) > _PLAIN_SHARE * sum(shades)
