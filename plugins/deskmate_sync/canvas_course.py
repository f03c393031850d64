"""Lists the documents of a course through Canvas's API, each with what students may see of it.

An instructor's token sees everything, so `deskmate.plugin.canvas` works that out from the fields.
"""

import hashlib
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import partial
from typing import Any
from urllib.parse import unquote
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from deskmate.plugin import Context, DeskmateError, File, canvas
from deskmate_sync.canvas_client import CanvasClient
from deskmate_sync.mirror import RemoteFile
from deskmate_sync.network import MAX_FILE_BYTES, MAX_FILES, TooLarge

Key = tuple[str, str]
"""An item's type as Canvas's modules name it, and its id. A page's id is the last part of its address."""
_LINK = re.compile(r"/(files|pages)/([^\s\"'/?#<>]+)")
_MOST_OVERRIDES = 100  # A page's overrides are read in one request, and Canvas gives no more in one.


@dataclass
class _Entry:
    key: Key
    name: str
    access: canvas.Access
    date: str | None
    page: bytes = b""
    """The document, unless it is a file that has to be downloaded."""
    file: canvas.Fields = field(default_factory=dict)


def course_documents(context: Context, address: str, token: str) -> list[File]:
    """Reads every list before it returns, so that no document is judged by a part of its limits."""
    try:
        return _CanvasCourse(context, address, CanvasClient(address, token, context.settings)).documents()
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise DeskmateError(
            "Canvas described the course in a way that I cannot read. Add an export instead."
        ) from error


def course_name(context: Context, address: str, token: str) -> str:
    """Raises DeskmateError unless the token is that of one of the course's staff."""
    return str(_course(CanvasClient(address, token, context.settings)).get("name") or address)


def _course(client: CanvasClient) -> canvas.Fields:
    # Canvas gives a student their own dates and their section's items as if they were everybody's.
    if client.one("permissions", permissions=["read_as_admin"]).get("read_as_admin") not in (True, "true"):
        raise DeskmateError("That is not the token of one of the course's instructors. Ask one of them for theirs.")
    return client.one(include=["syllabus_body", "term"])


class _CanvasCourse:
    def __init__(self, context: Context, address: str, client: CanvasClient) -> None:
        self._context, self._address, self._client = context, address, client
        self._course = _course(client)
        self._course_limits = self._limits_of_course()
        self._hidden_tabs = {tab["id"] for tab in client.listed("tabs") if tab.get("hidden")}
        self._hidden_tabs.discard(self._course.get("default_view"))  # The home page shows it all the same.
        self._module_limits = self._limits_by_modules()
        self._listed = set[Key]() if "modules" in self._hidden_tabs else set(self._module_limits)
        """The items that students find even if Files and Pages are not in the course's menu."""

    def documents(self) -> list[File]:
        kinds = self._syllabus, self._pages, self._assignments, self._announcements, self._files
        entries = {entry.key: entry for kind in kinds for entry in kind()}
        if len(entries) > MAX_FILES:
            raise DeskmateError(f"It has more than {MAX_FILES:,} documents. Add an export of a part of it.")
        tabs = {"File": "files", "Page": "pages"}
        canvas.hide_unlinked(
            {key: entry.access for key, entry in entries.items()},
            [key for key in entries if tabs.get(key[0]) in self._hidden_tabs and key not in self._listed],
            lambda key: _links_in(entries[key].page),
        )
        documents: dict[str, File] = {}
        for entry in entries.values():
            stem, suffix = posixpath.splitext(name := " ".join(entry.name.split()))
            while name.lower() in documents:
                stem += f" ({entry.key[1]})"
                name = stem + suffix
            documents[name.lower()] = self._document(name, entry)
        return list(documents.values())

    def _document(self, name: str, entry: _Entry) -> File:
        limits = entry.access.is_hidden, entry.access.opens_at, entry.access.closes_at
        date = canvas.moment(entry.date) if entry.date else None
        if not (file := entry.file):
            return File(name, entry.page, *limits, date, "announcements" if entry.key[0] == "Announcement" else None)
        version = f"{file['id']} {file['size']} {entry.date}"
        return RemoteFile(name, b"", *limits, date, version=version, download=partial(self._download, file))

    def _download(self, file: canvas.Fields) -> bytes:
        if (file["size"] or 0) > MAX_FILE_BYTES:
            raise TooLarge(MAX_FILE_BYTES)
        data = self._client.download(file.get("url") or "")
        if len(data) != file["size"]:  # A sign-in page, for example, comes with the status 200 too.
            raise DeskmateError("What came is not the file that Canvas lists. Try again later.")
        return data

    def _limits_of_course(self) -> canvas.Fields:
        """Students see nothing of an unpublished course, and a course can be closed to them outside its dates."""
        course, settings = self._course, self._client.one("settings")
        dates = course if course.get("restrict_enrollments_to_course_dates") else course.get("term") or {}
        return {
            "workflow_state": course["workflow_state"],
            "unlock_at": settings.get("restrict_student_future_view") and dates.get("start_at"),
            "lock_at": settings.get("restrict_student_past_view") and dates.get("end_at"),
        }

    def _limits_by_modules(self) -> dict[Key, list[canvas.Fields]]:
        limits: dict[Key, list[canvas.Fields]] = defaultdict(list)
        for module in self._client.listed("modules", include=["items"]):
            path = f"modules/{module['id']}"
            # Canvas leaves out the items of a long module.
            items = module["items"] if module.get("items") is not None else self._client.listed(f"{path}/items")
            module["only_visible_to_overrides"] = bool(
                self._client.listed(f"{path}/assignment_overrides", may_lack=True)
            )
            for item, fields in canvas.module_limits(module, items):
                limits[item["type"], str(item.get("page_url") or item.get("content_id"))] += fields
        return dict(limits)

    def _access(self, keys: Iterable[Key], own: Iterable[canvas.Fields], kind: canvas.Kind) -> canvas.Access:
        access = canvas.Access()
        for fields in (self._course_limits, *(one for key in keys for one in self._module_limits.get(key, ()))):
            access.note(fields)
        for fields in own:
            access.note(fields, kind)
        return access

    def _syllabus(self) -> Iterator[_Entry]:
        if body := self._course.get("syllabus_body"):
            page = canvas.html_page("Syllabus", body)
            access = self._access([], [{"hidden": "syllabus" in self._hidden_tabs}], "content")
            yield _Entry(("Syllabus", ""), "Syllabus.html", access, self._date_of_syllabus(page), page)

    def _date_of_syllabus(self, page: bytes) -> str | None:
        """Canvas does not date the syllabus. It counts as old as the course until it is seen to change."""
        key, digest = f"syllabus {self._address}", hashlib.sha256(page).hexdigest()
        seen, date = self._context.storage.get(key, [digest, self._course.get("created_at")])
        self._context.storage[key] = [digest, date := date if seen == digest else self._context.now().isoformat()]
        return str(date) if date else None

    def _pages(self) -> Iterator[_Entry]:
        for page in _by_id(self._client.listed("pages", include=["body"]), "page_id"):
            key, path = ("Page", page["url"]), f"pages/{page['url']}"
            if "body" not in page and "block_editor_attributes" not in page:  # An older Canvas lists no bodies.
                page = self._client.one(path)
            # Only this endpoint tells to whom a page is assigned, and from when.
            dates = self._client.one(f"{path}/date_details", may_lack=True, per_page=_MOST_OVERRIDES)
            overrides = dates.get("overrides") or []
            doubts = {"published": page["published"], "hidden": len(overrides) >= _MOST_OVERRIDES}
            if page.get("front_page") and self._course.get("default_view") == "wiki":
                self._listed.add(key)
            body = page.get("body") or canvas.block_editor_html(page.get("block_editor_attributes"))
            access = self._access([key], [page, dates, *overrides, doubts], "content")
            yield _written(key, "Pages", page["title"], body, access, page.get("updated_at"))

    def _assignments(self) -> Iterator[_Entry]:
        # By default Canvas puts the dates of an override in place of the assignment's own.
        for work in _by_id(self._client.listed("assignments", include=["overrides"], override_assignment_dates=False)):
            topic, overrides = work.get("discussion_topic") or {}, work.get("overrides") or []
            key = "Assignment", str(work["id"])
            keys = [key, ("Quiz", str(work.get("quiz_id"))), ("Discussion", str(topic.get("id")))]
            doubts = {"published": work["published"], "hidden": work.get("has_overrides") and not overrides}
            access = self._access(keys, [work, topic, *overrides, doubts], "activity")
            body = canvas.due_paragraph(work["name"], work, overrides, self._zone()) + (work.get("description") or "")
            yield _written(key, "Assignments", work["name"], body, access, work.get("updated_at"))

    def _zone(self) -> tzinfo:
        if not self._context.is_zone_set:
            with suppress(ZoneInfoNotFoundError, ValueError, OSError):
                return ZoneInfo(self._course.get("time_zone") or "")
        return self._context.zone

    def _announcements(self) -> Iterator[_Entry]:
        # The endpoint named announcements gives only those of a range of dates.
        for post in _by_id(self._client.listed("discussion_topics", only_announcements=True)):
            key, menu = ("Announcement", str(post["id"])), {"hidden": "announcements" in self._hidden_tabs}
            access = self._access([("Discussion", key[1])], [post, menu], "announcement")
            date = max(filter(None, map(post.get, ("posted_at", "delayed_post_at"))), key=canvas.moment, default=None)
            yield _written(key, "Announcements", post["title"], post.get("message") or "", access, date)

    def _files(self) -> Iterator[_Entry]:
        folders = {folder["id"]: folder for folder in self._client.listed("folders")}
        for file in _by_id(self._client.listed("files")):
            if self._context.can_read(file["display_name"]):
                key, above = ("File", str(file["id"])), _folders_above(file, folders)
                names = [folder.get("name", "") for folder in reversed(above[:-1])]
                name = "/".join(["Files", *names, file["display_name"]])
                access = self._access([key], [file, *above], "content")
                yield _Entry(key, name, access, file.get("modified_at") or file["updated_at"], file=file)


def _written(key: Key, folder: str, title: str | None, body: str, access: canvas.Access, date: str | None) -> _Entry:
    title = title or "Untitled"
    return _Entry(key, f"{folder}/{title.replace('/', '-')}.html", access, date, canvas.html_page(title, body))


def _by_id(items: list[dict[str, Any]], name: str = "id") -> list[dict[str, Any]]:
    """Oldest first, so that of two items with one title the same one always keeps the plain name."""
    return sorted(items, key=lambda item: int(item[name]))


def _folders_above(file: canvas.Fields, folders: dict[Any, dict[str, Any]]) -> list[canvas.Fields]:
    """From the file's own folder up to the course's. A folder that Canvas did not list counts as hidden."""
    above, parent = list[canvas.Fields](), file["folder_id"]
    while parent is not None and len(above) <= len(folders):
        above.append(folder := folders.get(parent, {"hidden": True}))
        parent = folder.get("parent_folder_id")
    return above


def _links_in(page: bytes) -> list[Key]:
    return [("File" if kind == "files" else "Page", unquote(target)) for kind, target in _LINK.findall(page.decode())]
