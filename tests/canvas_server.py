"""Loopback stand-ins for Canvas's REST API, its file store and an outbound proxy.

The replies follow the shapes in Canvas's API documentation, as an instructor gets them. They were not recorded from a
live Canvas.
"""

import json
import select
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlencode, urlsplit

TOKEN, STUDENTS_TOKEN = "7~" + "InstructorsToken" * 4, "7~" + "StudentsOwnToken" * 4
PAST, FUTURE, WRITTEN = "2020-01-01T00:00:00Z", "2099-01-20T05:00:00Z", "2026-09-01T12:00:00Z"
PAGE_SIZE = 3  # Canvas may give fewer than were asked for.


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((self.path, self.headers.get("Authorization")))
        status, headers, body = self.server.reply(self.path, self.headers)
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_CONNECT(self):
        """Acts as a proxy, but only to the one port of this machine that the test has named."""
        self.server.asked.append((self.path, self.headers.get("Proxy-Authorization")))
        with socket.create_connection(("127.0.0.1", self.server.target_port)) as far:
            self.send_response(200)
            self.end_headers()
            while data := (source := select.select([far, self.connection], [], [])[0][0]).recv(65536):
                (self.connection if source is far else far).sendall(data)

    def log_message(self, *_):
        pass


@contextmanager
def listening(reply=None, tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.reply, server.asked = reply, []
        server.url = f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Canvas:
    """Course 7. `faults` maps a part of an address to the replies that it gets before the right one."""

    def __init__(self):
        self.course = {"id": 7, "name": "Pottery", "workflow_state": "available", "time_zone": "America/New_York"}
        self.course |= {"default_view": "modules", "created_at": PAST}
        self.settings, self.syllabus, self.faults, self.contents, self.details = {}, None, {}, {}, {}
        self.lists = {name: [] for name in ("tabs", "modules", "pages", "assignments", "discussion_topics", "files")}
        self.lists["folders"] = [{"id": 1, "name": "course files", "parent_folder_id": None}]
        self._last_id = 100

    def _add(self, kind, fields):
        self._last_id += 1
        self.lists[kind].append(item := {"id": self._last_id, **fields})
        return item

    def folder(self, name, parent=1, **fields):
        return self._add("folders", {"name": name, "parent_folder_id": parent, "hidden": None, **fields})["id"]

    def file(self, name, text="Clay is wet.", folder=1, **fields):
        plain = {"locked": False, "hidden": False, "lock_at": None, "unlock_at": None, "locked_for_user": False}
        file = self._add("files", {"display_name": name, "folder_id": folder, **plain, **fields})
        file["url"] = f"{self.url}/files/{file['id']}/download?download_frd=1&verifier=SecretVerifier"
        self.write(file, text, WRITTEN)
        return file

    def write(self, file, text, at):
        self.contents[str(file["id"])] = text.encode()
        file |= {"size": len(text.encode()), "modified_at": at, "updated_at": at}

    def page(self, title, body="<p>Kilns are hot.</p>", details=None, **fields):
        url = title.lower().replace(" ", "-")
        page = self._add("pages", {"url": url, "title": title, "body": body, "published": True, **fields})
        page |= {"page_id": page.pop("id"), "updated_at": WRITTEN}
        self.details[url] = {"only_visible_to_overrides": False, "visible_to_everyone": True, **(details or {})}
        return page

    def assignment(self, name, overrides=(), **fields):
        plain = {"description": "<p>Throw it on the wheel.</p>", "due_at": "2027-03-13T04:59:00Z", "published": True}
        plain |= {"workflow_state": "published", "has_overrides": bool(overrides), "updated_at": WRITTEN}
        return self._add("assignments", {"name": name, "overrides": list(overrides), **plain, **fields})

    def announcement(self, title, message="<p>Bring a towel.</p>", **fields):
        plain = {"published": True, "posted_at": WRITTEN, "delayed_post_at": None, "is_section_specific": False}
        return self._add("discussion_topics", {"title": title, "message": message, **plain, **fields})

    def module(self, *items, overrides=(), **fields):
        plain = {"workflow_state": "active", "published": True, "unlock_at": None, "prerequisite_module_ids": []}
        module = self._add("modules", {"items": list(items), **plain, **fields})
        self.lists[f"modules/{module['id']}/items"] = list(items)
        self.lists[f"modules/{module['id']}/assignment_overrides"] = list(overrides)
        return module

    def reply(self, address, headers):
        if fault := next((replies for part, replies in self.faults.items() if part in address and replies), None):
            return fault.pop(0)
        path, query = urlsplit(address).path, parse_qs(urlsplit(address).query)
        token = headers.get("Authorization", "").removeprefix("Bearer ")
        if token not in (TOKEN, STUDENTS_TOKEN):
            errors = {"errors": [{"message": "Invalid access token."}]}
            return 401, {"WWW-Authenticate": 'Bearer realm="canvas-lms"'}, errors
        name, included = path.removeprefix("/api/v1/courses/7").strip("/"), query.get("include[]", [])
        match name.split("/"):
            case ["files", number, "download"]:
                return 302, {"Location": f"{self.store.url}/{number}"}, b""
            case [""]:
                return 200, {}, self.course | ({"syllabus_body": self.syllabus} if "syllabus_body" in included else {})
            case ["permissions"]:
                return 200, {}, dict.fromkeys(query["permissions[]"], token == TOKEN)
            case ["settings"]:
                return 200, {}, self.settings
            case ["pages", url, "date_details"]:
                return 200, {}, self.details[url]
        if name not in self.lists:
            return 404, {}, {"errors": [{"message": "The specified resource does not exist."}]}
        items = self.lists[name] if name != "discussion_topics" or query.get("only_announcements") == ["true"] else []
        number = int(query.get("page", [1])[0])
        links = {"current": number} | ({"next": number + 1} if len(items) > number * PAGE_SIZE else {})
        link = ",".join(
            f'<{self.url}{path}?{urlencode(query | {"page": n}, True)}>; rel="{r}"' for r, n in links.items()
        )
        return 200, {"Link": link}, [_as_listed(one, query) for one in items[(number - 1) * PAGE_SIZE :][:PAGE_SIZE]]


def _as_listed(item, query):
    listed = {
        k: v for k, v in item.items() if k not in ("body", "overrides", "items") or k in query.get("include[]", [])
    }
    if len(listed.get("items", ())) > PAGE_SIZE:
        del listed["items"]
    if item.get("overrides") and query.get("override_assignment_dates") != ["false"]:
        listed["due_at"] = item["overrides"][-1].get("due_at")
    return listed


def item(content, kind="File", **fields):
    """A module's entry for a file, a page or an assignment."""
    target = {"page_url": content["url"]} if kind == "Page" else {"content_id": content["id"]}
    return {"type": kind, "published": True, **target, **fields}


@contextmanager
def canvas_server(tls=None):
    canvas = Canvas()
    with (
        listening(canvas.reply, tls) as canvas.server,
        listening(lambda path, _: (200, {}, canvas.contents[path[1:]]), tls) as canvas.store,
    ):
        canvas.url = canvas.server.url
        canvas.address = f"{canvas.url}/courses/7"
        yield canvas
