"""Reads a Common Cartridge as Canvas exports it. Whatever is unpublished, hidden or locked there is staff-only here."""

import html
import json
import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import partial
from typing import Any
from urllib.parse import unquote

import lxml.etree
import lxml.html

from deskmate.errors import DeskmateError
from deskmate.plugin.canvas import (
    Access,
    Fields,
    Kind,
    block_editor_html,
    due_paragraph,
    hide_unlinked,
    html_page,
    module_limits,
)

MANIFEST = "imsmanifest.xml"
MAX_ITEMS = 10_000
_PARSER = lxml.etree.XMLParser(resolve_entities=False, no_network=True)
_ASSIGNMENT = "assignment_settings.xml"
_TAB_FOLDERS = {"2": "wiki_content/", "11": "web_resources/"}  # By Canvas's numbers for Pages and Files in the menu.
_LINK = re.compile(r"\$(IMS[-_]CC[-_]FILEBASE|WIKI_REFERENCE)\$/([^\"?#<>]+)")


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
        return _Cartridge(paths, read, is_readable, zone).items()
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError, lxml.etree.LxmlError) as error:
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
        self._marks: dict[str | None, list[Fields]] = {}
        self._folders: dict[str, dict[str, str]] = {}
        for module in self._settings("module_meta.xml", "module"):
            for item, limits in module_limits(*_module_and_items(module)):
                self._marks.setdefault(item.get("identifierref"), []).extend(limits)
        self._listed = set(self._marks)  # Students find these without Files or Pages in the menu.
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

    def items(self) -> list[Item]:
        names, items = set[str](), dict[str, Item]()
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
                items[identifier] = Item(name, read, access)
        self._hide_unlinked(items)
        return list(items.values())

    def _hide_unlinked(self, items: dict[str, Item]) -> None:
        menus = self._settings("course_settings.xml", "tab_configuration")
        hidden = [str(tab["id"]) for menu in menus for tab in json.loads(menu.text or "[]") if tab.get("hidden")]
        folders = tuple(folder for tab, folder in _TAB_FOLDERS.items() if tab in hidden)
        paths = {self._path(self._resources[key].get("href", "")): key for key in items}

        def links_in(key: str) -> Iterator[str]:
            text = items[key].read().decode(errors="replace") if items[key].name.endswith(".html") else ""
            for base, target in _LINK.findall(unquote(html.unescape(text))):
                page = posixpath.basename(target)  # A link names a page by its identifier, or by its file.
                path = f"wiki_content/{page}.html" if base == "WIKI_REFERENCE" else f"web_resources/{target}"
                yield paths.get(path, page)

        unlisted = [key for path, key in paths.items() if path.startswith(folders) and key not in self._listed]
        hide_unlinked({key: item.access for key, item in items.items()}, unlisted, links_in)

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
            overrides: list[Fields] = []
            for root in map(self._xml, settings):
                overrides += [dict(one.attrib) for one in root.iter("{*}override")]
                activity: Kind = "announcement" if _fields(root).get("type") == "announcement" else "activity"
                for part in (root, *root.iterfind("{*}assignment")):
                    access.note(_fields(part), activity)
                    fields = _fields(part) | {name: text for name, text in fields.items() if text}
                access.is_hidden |= root.tag.endswith("quiz") and _fields(root).get("available") != "true"
            title = fields.get("title") or "Untitled"
            body = self._body(page) if page.endswith(".html") else fields.get("description") or fields.get("text", "")
            for override in overrides:
                access.note(override, "activity")
            due = due_paragraph(title, fields, overrides, self._zone)
            return f"{title.replace('/', '-')}.html", partial(html_page, title, due + body)
        if page.startswith("wiki_content/") and page.endswith(".json"):
            return self._block_page(page, access)
        if not (self._is_readable(page) and (kind == "webcontent" or page.endswith("syllabus.html"))):
            return None
        for fields in (fields for folder, fields in self._folders.items() if page.startswith(folder)):
            access.note(fields)
        if page not in self._paths:
            raise KeyError(page)
        if page.startswith("wiki_content/") and (data := self._read(page)).strip():
            metas = {meta.get("name"): meta.get("content") for meta in lxml.html.document_fromstring(data).iter("meta")}
            access.note(metas)
            if metas.get("front_page") == "true":
                self._listed.add(resource.get("identifier"))
        return re.sub("^(web_resources|wiki_content|course_settings)/", "", page), partial(self._read, page)

    def _block_page(self, path: str, access: Access) -> tuple[str, Callable[[], bytes]]:
        """A page of Canvas's block editor. One that does not say that it is published is taken to be unpublished."""
        page = json.loads(self._read(path))
        if not isinstance(page, dict) or not isinstance(meta := page.get("meta", {}), dict):
            raise ValueError(path)
        fields = {name: json.dumps(value).strip('"') for name, value in meta.items() if value is not None}
        access.note({"workflow_state": "unpublished"} | fields)
        name = posixpath.splitext(path.removeprefix("wiki_content/"))[0]
        body = block_editor_html([value for key, value in page.items() if key not in ("meta", "title")])
        return f"{name}.html", partial(html_page, str(page.get("title") or name), body)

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


def _module_and_items(module: Any) -> tuple[Fields, list[Fields]]:
    """A module and its items, with their prerequisites and requirements under the names that Canvas's API uses."""
    required = {_fields(one).get("identifierref") for one in module.iter("{*}completionRequirement")}
    items: list[Fields] = [
        {**_fields(item), "completion_requirement": item.get("identifier") in required}
        for item in module.iter("{*}item")
    ]
    return {**_fields(module), "prerequisite_module_ids": list(module.iter("{*}prerequisite"))}, items


def _fields(element: Any) -> dict[str, str]:
    return {lxml.etree.QName(child).localname: (child.text or "").strip() for child in element.iterfind("{*}*")}
