"""Formats that are converted first, so that one reader judges all documents, decks or workbooks by the same rules."""

from functools import lru_cache

from deskmate.plugin import run_libreoffice

CONVERTED = {".odt": ".docx", ".rtf": ".docx", ".doc": ".docx", ".odp": ".pptx", ".ppt": ".pptx"}
CONVERTED |= {".ods": ".xlsx", ".xls": ".xlsx"}


@lru_cache(maxsize=1)  # The file is opened again to look at its colours.
def converted(suffix: str, data: bytes) -> bytes:
    from deskmate.documents.readers import odt, other_workbooks, rtf

    if CONVERTED[suffix] == ".docx":
        return odt.odt_as_docx(data) if suffix == ".odt" else rtf.as_docx(suffix, data)
    return other_workbooks.as_xlsx(data) if CONVERTED[suffix] == ".xlsx" else run_libreoffice(data, suffix, ".pptx")
