"""All that a plugin may import.

A plugin is a module named in the entry-point group `deskmate`. Each of its hooks only hands a list to the host:

    deskmate_commands   Command         deskmate_readers    Reader
    deskmate_tools      Tool            deskmate_sources    Source
    deskmate_jobs       Job             deskmate_indexes    IndexKind
    deskmate_checks     Check           deskmate_adapters   Adapter
    deskmate_pages      ConsolePage
    deskmate_errata     a function of a Context and a quote, which gives a correction of it or None
    deskmate_erasures   a function of a Context and the id of a person who has been erased
    deskmate_settings   one pydantic model, whose frozen fields are the operator's alone
"""

import pluggy

from deskmate.errors import DeskmateError
from deskmate.plugin import canvas
from deskmate.plugin.blocks import Block
from deskmate.plugin.cartridge import cartridge_items, is_cartridge
from deskmate.plugin.chains import chat_model, retriever
from deskmate.plugin.context import Chat, Context, Document, File, Passage, Person, Reply, Statistics
from deskmate.plugin.equations import readable_equations, symbol_signs
from deskmate.plugin.offers import Adapter, Check, Command, IndexKind, Job, Metric, Reader, Source, Tool, Vectors
from deskmate.plugin.office import office_file, shown_picture
from deskmate.plugin.pages import ConsolePage, PageField, PageForm, PageRow, PageSection
from deskmate.plugin.programs import run_libreoffice, run_pandoc
from deskmate.plugin.tables import table_rows
from deskmate.text import decode
from deskmate.text.coursework import COURSEWORK
from deskmate.text.dates import (
    MONTH,
    MONTHS,
    WEEKDAY,
    WEEKDAYS,
    WrittenDate,
    dates_in,
    weekday_of,
    weeks_in,
    without_times,
)
from deskmate.text.numbers import CARDINALS, ORDINALS, counter
from deskmate.text.times import clock_in

__all__ = [
    "CARDINALS",
    "COURSEWORK",
    "MONTH",
    "MONTHS",
    "ORDINALS",
    "WEEKDAY",
    "WEEKDAYS",
    "Adapter",
    "Block",
    "Chat",
    "Check",
    "Command",
    "ConsolePage",
    "Context",
    "DeskmateError",
    "Document",
    "File",
    "IndexKind",
    "Job",
    "Metric",
    "PageField",
    "PageForm",
    "PageRow",
    "PageSection",
    "Passage",
    "Person",
    "Reader",
    "Reply",
    "Source",
    "Statistics",
    "Tool",
    "Vectors",
    "WrittenDate",
    "canvas",
    "cartridge_items",
    "chat_model",
    "clock_in",
    "counter",
    "dates_in",
    "decode",
    "hookimpl",
    "is_cartridge",
    "office_file",
    "read_as",
    "readable_equations",
    "retriever",
    "run_libreoffice",
    "run_pandoc",
    "shown_picture",
    "symbol_signs",
    "table_rows",
    "weekday_of",
    "weeks_in",
    "without_times",
]

hookimpl = pluggy.HookimplMarker("deskmate")


def read_as(suffix: str, data: bytes) -> list[Block]:
    """Lets a reader hand a part of its file, such as a picture, to the reader of that format."""
    from deskmate.documents.formats import readers_by_suffix

    reader = readers_by_suffix()[suffix]
    return list(reader.read(data, None) if reader.takes_zone else reader.read(data))
