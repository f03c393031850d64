"""Reads a Common Cartridge as Canvas exports it. Whatever is unpublished, hidden or locked there is staff-only here."""

import html
import json
import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from functools import partial
from typing import Any
from urllib.parse import unquote

import lxml.etree
import lxml.html

from deskmate.errors import DeskmateError

MANIFEST = "imsmanifest.xml"
MAX_ITEMS = 10_000
_PUBLISHED = ("active", "published", "available")
_PARSER = lxml.etree.XMLParser(resolve_entities=False, no_network=True)
_ASSIGNMENT = "assignment_settings.xml"
_BLOCK_TEXTS = ("title", "text", "content")


@dataclass
class Access:
    """Whether and when students may see an item."""

    is_hidden: bool = False
    opens_at: datetime | None = None
    closes_at: datetime | None = None

    def note(self, fields: dict[str, str], *, is_activity: bool = False) -> None:
        """Keeps the strictest of an item's, its folder's and its module's limits.

        A lock on an activity, such as an assignment or an announcement, only ends submissions or comments.
        """
        flags = ["hidden", "hide_from_students", "only_visible_to_overrides", *["locked"] * (not is_activity)]
        state = fields.get("workflow_state", "active")
        is_scheduled = state == "post_delayed" and fields.get("delayed_post_at")
        is_published = state in _PUBLISHED or is_scheduled or (is_activity and state == "locked")
        self.is_hidden |= not is_published or any(fields.get(flag) == "true" for flag in flags)
        times = [_moment(fields[name]) for name in ("unlock_at", "delayed_post_at", "publish_at") if fields.get(name)]
        self.opens_at = max([*times, *filter(None, [self.opens_at])], default=None)
        if fields.get("lock_at") and not is_activity:
            self.closes_at = min(filter(None, [_moment(fields["lock_at"]), self.closes_at]))
            self.is_hidden |= self.closes_at <= datetime.now(UTC)


@dataclass(frozen=True)
class Item:
    name: str
    read: Callable[[], bytes]
    access: Access = field(default_factory=Access)


def is_cartridge(paths: Collection[str], read: Callable[[str], bytes]) -> bool:
    """Whether the files are a course export. A manifest is not enough, since SCORM packages have one too."""
    is_canvas = any(path.startswith(("course_settings/", "wiki_content/")) for path in paths)
    return MANIFEST in paths and (is_canvas or b"imscc" in read(MANIFEST))


def cartridge_items(
    paths: Collection[str], read: Callable[[str], bytes], is_readable: Callable[[str], bool], zone: tzinfo | None
) -> list[Item]:
    """The documents of an export whose files have these `paths`. Deadlines are written out in the `zone`."""
    try:
        return list(_Cartridge(paths, read, is_readable, zone).items())
    except (KeyError, ValueError, RecursionError, lxml.etree.LxmlError) as error:
        raise DeskmateError("it is damaged, or not a Common Cartridge; export the course again") from error


class _Cartridge:
    def __init__(
        self,
        paths: Collection[str],
        read: Callable[[str], bytes],
        is_readable: Callable[[str], bool],
        zone: tzinfo | None,
    ) -> None:
        self._paths, self._read, self._is_readable, self._zone = paths, read, is_readable, zone
        self._resources = {r.get("identifier"): r for r in self._xml(MANIFEST).iter("{*}resource")}
        if len(self._resources) > MAX_ITEMS:
            raise DeskmateError(f"it has more than {MAX_ITEMS:,} items; export a part of the course")
        self._add_unlisted_assignments()
        self._marks: dict[str | None, list[dict[str, str]]] = {}
        self._folders: dict[str, dict[str, str]] = {}
        for module in self._settings("module_meta.xml", "module"):
            for item in module.iter("{*}item"):
                self._marks.setdefault(_fields(item).get("identifierref"), []).extend([_fields(module), _fields(item)])
        for file in self._settings("files_meta.xml", "file"):
            self._marks.setdefault(file.get("identifier"), []).append(_fields(file))
        for folder in self._settings("files_meta.xml", "folder"):
            self._folders[f"web_resources/{folder.get('path')}/"] = _fields(folder)

    def _add_unlisted_assignments(self) -> None:
        """Adds the assignments that the manifest omits, since each one's folder has all its settings."""
        listed = {self._path(file.get("href", "")) for r in self._resources.values() for file in r.iterfind("{*}file")}
        for path in sorted(path for path in self._paths if path.endswith(f"/{_ASSIGNMENT}") and path not in listed):
            folder = posixpath.dirname(path)
            if pages := sorted(p for p in self._paths if posixpath.dirname(p) == folder and p.endswith(".html")):
                resource = self._resources.setdefault(folder, lxml.etree.Element("resource", href=pages[0]))
                lxml.etree.SubElement(resource, "file", href=path)

    def items(self) -> Iterator[Item]:
        names: set[str] = set()
        for identifier, resource in self._resources.items():
            access = Access(
                is_hidden=any(
                    "instructor" in str(e.text).lower()
                    for e in resource.iterfind(".//{*}intendedEndUserRole//{*}value")
                )
            )
            for fields in self._marks.get(identifier, ()):
                access.note(fields)
            if found := self._content(resource, access):
                (stem, suffix), read = posixpath.splitext(found[0]), found[1]
                name = next(n for n in (found[0], f"{stem} {identifier}{suffix}") if n.lower() not in names)
                names.add(name.lower())
                yield Item(name, read, access)

    def _content(self, resource: Any, access: Access) -> tuple[str, Callable[[], bytes]] | None:
        """A resource's name and a function that reads it. A quiz's questions are left out, as they hold the answers."""
        needed = [self._resources.get(d.get("identifierref")) for d in resource.iterfind("{*}dependency")]
        paths = [
            self._path(f.get("href", "")) for r in (resource, *needed) if r is not None for f in r.iterfind("{*}file")
        ]
        kind, page = resource.get("type", ""), self._path(resource.get("href", ""))
        settings = [p for p in paths if p.endswith((_ASSIGNMENT, "assessment_meta.xml")) or "imsdt" in kind]
        if settings and ("imsdt" in kind or "assessment" in kind or page.endswith(".html")):
            fields: dict[str, str] = {}
            for root in map(self._xml, settings):
                for part in (root, *root.iterfind("{*}assignment")):
                    access.note(_fields(part), is_activity=True)
                    fields = _fields(part) | {name: text for name, text in fields.items() if text}
                access.is_hidden |= root.tag.endswith("quiz") and _fields(root).get("available") != "true"
            title = fields.get("title") or "Untitled"
            body = self._body(page) if page.endswith(".html") else fields.get("description") or fields.get("text", "")
            due = ""
            if fields.get("due_at"):
                when = _moment(fields["due_at"]).astimezone(self._zone)
                due = f"<p>{html.escape(title)} is due on {when:%B} {when.day}, {when:%Y at %H:%M %Z}.</p>"
            return f"{title.replace('/', '-')}.html", partial(_page, title, due + body)
        if page.startswith("wiki_content/") and page.endswith(".json"):
            return self._block_page(page, access)
        if not (self._is_readable(page) and (kind == "webcontent" or page.endswith("syllabus.html"))):
            return None
        for fields in (fields for folder, fields in self._folders.items() if page.startswith(folder)):
            access.note(fields)
        if page not in self._paths:
            raise KeyError(page)
        if page.startswith("wiki_content/") and (data := self._read(page)).strip():
            access.note(
                {meta.get("name"): meta.get("content") for meta in lxml.html.document_fromstring(data).iter("meta")}
            )
        return re.sub("^(web_resources|wiki_content|course_settings)/", "", page), partial(self._read, page)

    def _block_page(self, path: str, access: Access) -> tuple[str, Callable[[], bytes]]:
        """A page of Canvas's block editor. One that does not say that it is published is taken to be unpublished."""
        page = json.loads(self._read(path))
        if not isinstance(page, dict) or not isinstance(meta := page.get("meta", {}), dict):
            raise ValueError(path)
        fields = {name: json.dumps(value).strip('"') for name, value in meta.items() if value is not None}
        access.note({"workflow_state": "unpublished"} | fields)
        name = posixpath.splitext(path.removeprefix("wiki_content/"))[0]
        texts = _texts_in([value for key, value in page.items() if key not in ("meta", "title")])
        return f"{name}.html", partial(_page, str(page.get("title") or name), "".join(f"<div>{t}</div>" for t in texts))

    def _path(self, href: str) -> str:
        return href if href in self._paths else unquote(href)

    def _body(self, path: str) -> str:
        body = lxml.html.document_fromstring(self._read(path).decode("utf-8", "replace") + "<p>").body
        return str(lxml.html.tostring(body, encoding="unicode"))

    def _settings(self, name: str, tag: str) -> list[Any]:
        path = f"course_settings/{name}"
        return list(self._xml(path).iter(f"{{*}}{tag}")) if path in self._paths else []

    def _xml(self, path: str) -> Any:
        return lxml.etree.fromstring(self._read(path), _PARSER)


def _page(title: str, body: str) -> bytes:
    return f'<meta charset="utf-8"><h1>{html.escape(title)}</h1>{body}'.encode()


def _texts_in(node: Any, key: str = "") -> Iterator[str]:
    """The block editor keeps a page's HTML in the properties of its blocks, which may be JSON within a string."""
    if isinstance(node, str) and key == "blocks":
        yield from _texts_in(json.loads(node))
    elif isinstance(node, str) and key in _BLOCK_TEXTS:
        yield node
    elif isinstance(node, dict) and node.get("hidden") is not True:
        yield from (text for name, child in node.items() for text in _texts_in(child, name))
    elif isinstance(node, list):
        yield from (text for child in node for text in _texts_in(child))


def _fields(element: Any) -> dict[str, str]:
    return {lxml.etree.QName(child).localname: (child.text or "").strip() for child in element.iterfind("{*}*")}


def _moment(text: str) -> datetime:
    """Parses a Canvas time, which is in UTC unless it has an offset. Files give milliseconds since 1970."""
    text = re.sub(r" (?=[+-]\d{4}$)| UTC$", "", text.strip())
    moment = datetime.fromtimestamp(int(text) / 1000, UTC) if text.isdigit() else datetime.fromisoformat(text)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
