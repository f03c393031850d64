"""Which reader takes which file."""

from collections.abc import Iterable
from functools import cache, partial
from importlib import import_module
from pathlib import PurePath

from deskmate.documents.readers.captions import transcript_blocks
from deskmate.documents.readers.converted import CONVERTED, converted
from deskmate.documents.readers.solutions import hide_solutions
from deskmate.errors import DeskmateError
from deskmate.plugin import Block, Reader, read_as
from deskmate.plugins.loading import installed_plugins

MAX_FILE_BYTES = 100 * 2**20
_BUILT_IN = {
    "pdf.reader.read_pdf": ".pdf",
    "images.read_image": ".png .jpg .jpeg .tif .tiff .webp .bmp .gif",
    "slides.read_slides": ".pptx",
    "workbook.read_workbook": ".xlsx .xlsm",
    "delimited.read_delimited": ".csv .tsv",
    "epub.read_epub": ".epub",
    "html.read_html": ".html .htm",
    "markdown.read_markdown": ".md .markdown",
    "quarto.read_quarto": ".qmd .rmd",
    "notebook.read_notebook": ".ipynb",
    "latex.read_latex": ".tex",
    "captions.read_captions": ".srt .vtt",
    "code.read_code": ".py .r .jl .m .c .h .cc .cpp .hpp .cs .java .kt .scala .js .jsx .ts .tsx .go .rs .rb .php "
    ".swift .hs .ml .rkt .scm .sql .sh .asm .s .v .css .yml .yaml",
    "plain.read_plain": ".txt .text .rst",
}


@cache
def readers_by_suffix() -> dict[str, Reader]:
    readers = [Reader(tuple(suffixes.split()), partial(_read, name)) for name, suffixes in _BUILT_IN.items()]
    readers += [Reader((suffix,), partial(_read_converted, suffix)) for suffix in CONVERTED]
    readers += [
        Reader(reader.suffixes, partial(_read_by_plugin, reader), reader.takes_zone)
        for plugin in installed_plugins()
        for reader in plugin.offers("readers")
    ]
    return {suffix: reader for reader in readers for suffix in reader.suffixes}


def _read(name: str, data: bytes) -> Iterable[Block]:
    # Imported only here, in the child process: together these libraries take seconds to load.
    module, function = name.rsplit(".", 1)
    blocks: Iterable[Block] = getattr(import_module(f"deskmate.documents.readers.{module}"), function)(data)
    return blocks


def _read_converted(suffix: str, data: bytes) -> Iterable[Block]:
    return read_as(CONVERTED[suffix], converted(suffix, data))


def _read_by_plugin(reader: Reader, *arguments: object) -> Iterable[Block]:
    """Runs a plugin's reader, then hides solutions and joins a pasted transcript, so that no plugin has to."""
    blocks = hide_solutions(reader.read(*arguments))
    is_plain = not any(block.staff_only or block.left_out or block.location or block.kind == "row" for block in blocks)
    return (is_plain and transcript_blocks("\n".join(block.text for block in blocks))) or blocks


def is_supported(name: str) -> bool:
    return PurePath(name).suffix.lower() in readers_by_suffix()


def check_readable(name: str, size: int) -> None:
    """Refuses a file for its format or size, without opening it."""
    if not is_supported(name):
        raise DeskmateError("its format is not supported; save it as PDF, DOCX, PPTX, XLSX, HTML or text")
    check_size(size)


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise DeskmateError(f"it is larger than {MAX_FILE_BYTES >> 20} MB; split or compress it")
