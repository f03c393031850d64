"""Reads a Common Cartridge as Canvas exports it. Whatever is unpublished, hidden or locked there is staff-only here."""

import html
import io
import posixpath
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import lxml.etree
import lxml.html

from deskmate.plugin import DeskmateError, File
from deskmate_sync.web import MAX_FILE_BYTES, MAX_FILES, Readable

_PUBLISHED = ("active", "published", "available")
_PARSER = lxml.etree.XMLParser(resolve_entities=False, no_network=True)


@dataclass
class _Access:
    is_hidden: bool = False
    opens_at: datetime | None = None

    def note(self, fields: dict[str, str]) -> None:
        """The strictest of an item's, its folder's and its module's holds."""
        flags = ("hidden", "locked", "hide_from_students", "only_visible_to_overrides")
        self.is_hidden |= fields.get("workflow_state", "active") not in _PUBLISHED or any(
            fields.get(f) == "true" for f in flags
        )
        times = [_moment(fields[name]) for name in ("unlock_at", "delayed_post_at", "publish_at") if fields.get(name)]
        self.opens_at = max([*times, *filter(None, [self.opens_at])], default=None)


def in_cartridge(source: Path | io.BytesIO, is_readable: Readable) -> Iterator[File]:
    try:
        with zipfile.ZipFile(source) as archive:
            yield from _Cartridge(archive, is_readable).files()
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, lxml.etree.LxmlError) as error:
        raise DeskmateError("It is damaged, or not a Common Cartridge. Export the course again.") from error


class _Cartridge:
    def __init__(self, archive: zipfile.ZipFile, is_readable: Readable) -> None:
        self._archive, self._is_readable = archive, is_readable
        self._resources = {r.get("identifier"): r for r in self._xml("imsmanifest.xml").iter("{*}resource")}
        if len(self._resources) > 5 * MAX_FILES:
            raise DeskmateError(f"It has more than {5 * MAX_FILES:,} items. Export a part of the course.")
        self._marks: dict[str | None, list[dict[str, str]]] = {}
        self._folders: dict[str, dict[str, str]] = {}
        for module in self._settings("module_meta.xml", "module"):
            for item in module.iter("{*}item"):
                self._marks.setdefault(_fields(item).get("identifierref"), []).extend([_fields(module), _fields(item)])
        for file in self._settings("files_meta.xml", "file"):
            self._marks.setdefault(file.get("identifier"), []).append(_fields(file))
        for folder in self._settings("files_meta.xml", "folder"):
            self._folders[f"web_resources/{folder.get('path')}/"] = _fields(folder)

    def files(self) -> Iterator[File]:
        names: set[str] = set()
        for identifier, resource in self._resources.items():
            access = _Access(
                is_hidden=any(
                    "instructor" in str(e.text).lower()
                    for e in resource.iterfind(".//{*}intendedEndUserRole//{*}value")
                )
            )
            for fields in self._marks.get(identifier, ()):
                access.note(fields)
            if found := self._content(resource, access):
                (stem, suffix), data = posixpath.splitext(found[0]), found[1]
                name = next(n for n in (found[0], f"{stem} {identifier}{suffix}") if n.lower() not in names)
                names.add(name.lower())
                yield File(name, data, access.is_hidden, access.opens_at)

    def _content(self, resource: Any, access: _Access) -> tuple[str, bytes] | None:
        """Of a quiz, only its description and dates: its questions come with their answers."""
        needed = [self._resources.get(d.get("identifierref")) for d in resource.iterfind("{*}dependency")]
        paths = [
            self._path(f.get("href", "")) for r in (resource, *needed) if r is not None for f in r.iterfind("{*}file")
        ]
        kind, page = resource.get("type", ""), self._path(resource.get("href", ""))
        settings = [
            p for p in paths if p.endswith(("assignment_settings.xml", "assessment_meta.xml")) or "imsdt" in kind
        ]
        if settings and ("imsdt" in kind or "assessment" in kind or page.endswith(".html")):
            fields: dict[str, str] = {}
            for root in map(self._xml, settings):
                for part in (root, *root.iterfind("{*}assignment")):
                    access.note(_fields(part))
                    fields = _fields(part) | {name: text for name, text in fields.items() if text}
                access.is_hidden |= root.tag.endswith("quiz") and _fields(root).get("available") != "true"
            title = fields.get("title") or "Untitled"
            body = self._body(page) if page.endswith(".html") else fields.get("description") or fields.get("text", "")
            due = (
                f"<p>{html.escape(title)} is due on {_moment(fields['due_at']):%B %d, %Y at %H:%M} UTC.</p>"
                if fields.get("due_at")
                else ""
            )
            return (
                f"{title.replace('/', '-')}.html",
                f'<meta charset="utf-8"><h1>{html.escape(title)}</h1>{due}{body}'.encode(),
            )
        if not (self._is_readable(page) and (kind == "webcontent" or page.endswith("syllabus.html"))):
            return None
        for fields in (fields for folder, fields in self._folders.items() if page.startswith(folder)):
            access.note(fields)
        data = self._read(page)
        if page.startswith("wiki_content/") and data.strip():
            access.note(
                {meta.get("name"): meta.get("content") for meta in lxml.html.document_fromstring(data).iter("meta")}
            )
        return page.removeprefix("web_resources/").removeprefix("wiki_content/").removeprefix("course_settings/"), data

    def _path(self, href: str) -> str:
        return href if href in self._archive.NameToInfo else unquote(href)

    def _body(self, path: str) -> str:
        body = lxml.html.document_fromstring(self._read(path).decode("utf-8", "replace") + "<p>").body
        return str(lxml.html.tostring(body, encoding="unicode"))

    def _settings(self, name: str, tag: str) -> list[Any]:
        path = f"course_settings/{name}"
        return list(self._xml(path).iter(f"{{*}}{tag}")) if path in self._archive.NameToInfo else []

    def _xml(self, path: str) -> Any:
        return lxml.etree.fromstring(self._read(path), _PARSER)

    def _read(self, path: str) -> bytes:
        member = self._archive.getinfo(path)
        # zipfile bounds what it expands in one step only for deflate.
        if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(path)
        with self._archive.open(member) as file:
            return file.read(MAX_FILE_BYTES + 1)


def _fields(element: Any) -> dict[str, str]:
    return {lxml.etree.QName(child).localname: (child.text or "").strip() for child in element.iterfind("{*}*")}


def _moment(text: str) -> datetime:
    """Canvas writes UTC without saying so, and for files, milliseconds since 1970."""
    moment = datetime.fromtimestamp(int(text) / 1000, UTC) if text.isdigit() else datetime.fromisoformat(text)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
