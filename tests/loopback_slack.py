"""A Slack on 127.0.0.1: the Web API, files and Socket Mode, with its sizes, scopes, rates and resends."""

import asyncio
import json
import math
import re
import time
import uuid
from collections import defaultdict, deque
from contextlib import suppress

from aiohttp import WSMsgType, web
from slack_sdk.errors import SlackObjectFormationError
from slack_sdk.models.blocks import Block
from slack_sdk.models.views import View

from deskmate.chat.slack.setup import SCOPES

BOT_USER, BOT_TOKEN, APP_TOKEN = "UBOT", "xoxb-good", "xapp-good"
ACK_SECONDS, RESENDS = 3, 3
LISTED_REACTORS = 2  # A history may name fewer people than a reaction's count.
# The scope that a method needs, and its calls a minute. A tuple holds the scopes for a C, a G and a D channel.
HISTORY = ("channels:history", "groups:history", "im:history")
METHODS = {
    "auth.test": (None, 100),
    "apps.connections.open": (None, 100),
    "chat.postMessage": ("chat:write", None),
    "chat.update": ("chat:write", 50),
    "chat.delete": ("chat:write", 50),
    "chat.postEphemeral": ("chat:write", 100),
    "conversations.history": (HISTORY, 50),
    "conversations.replies": (HISTORY, 50),
    "conversations.info": (("channels:read", "groups:read", "im:read"), 50),
    "conversations.open": ("im:write", 50),
    "users.conversations": ("channels:read", 50),
    "users.info": ("users:read", 100),
    "views.open": (None, 100),
    "files.getUploadURLExternal": ("files:write", 100),
    "files.completeUploadExternal": ("files:write", 100),
    "files.delete": ("files:write", 50),
    "files.info": ("files:read", 100),
    "reactions.get": ("reactions:read", 50),
}


class Refused(Exception):
    pass


class LoopbackSlack:
    """Channels are public if their id starts with C and private with G. D and a user's id is that user's DM."""

    def __init__(self):
        self.scopes = set(SCOPES)
        self.members = defaultdict(set)
        self.messages = []
        """Everyone's, as they now stand. The bot's keep in `versions` the blocks that they have had."""
        self.ephemerals, self.views, self.command_replies = [], [], []
        self.faults = []
        """For the next posts: "429", or "lost" to post and then drop the connection."""
        self.violations = []
        """What the bot did that Slack forbids: sizes, pings, and calls after it was told to wait."""
        self.throttled = self.cut_downloads = 0
        self.errors = {}
        """For each channel, the error that reading it gives. With "partial", its history wrongly ends at once."""
        self.calls = []
        self.is_response_url_expired = False
        self.socket = None
        self._acks, self._files, self._triggers, self._barred = {}, {}, {}, {}
        self._calls = defaultdict(deque)
        self._clock = 0

    async def __aenter__(self):
        app = web.Application(client_max_size=2**25)
        app.router.add_route("*", "/api/{method}", self._call)
        app.router.add_route("*", "/files/{id}", self._file)
        app.router.add_post("/respond", self._respond)
        app.router.add_get("/socket", self._connect)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self._address = f"127.0.0.1:{self._runner.addresses[0][1]}"
        self.variables = {
            "DESKMATE_SLACK_API_URL": f"http://{self._address}/api",
            "SLACK_BOT_TOKEN": BOT_TOKEN,
            "SLACK_APP_TOKEN": APP_TOKEN,
        }
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    # What people do

    async def say(self, text, channel="C1", user="U1", files=(), is_shared=False, **fields):
        """Sends the events that Slack does: a mention comes twice, and with Slack Connect a file is only an id."""
        self.members[channel].add(user)
        message = {"type": "message", "channel": channel, "user": user, "text": text, "ts": self._now(), **fields}
        if files:
            message |= {"subtype": "file_share", "files": [self._store(*file) for file in files]}
        if is_shared:
            message["files"] = [{"id": file["id"], "file_access": "check_file_info"} for file in message["files"]]
        self.messages.append(message)
        await self.announce(message)
        return message

    async def announce(self, message):
        kind = {"C": "channel", "G": "group", "D": "im"}[message["channel"][0]]
        events = [{**message, "channel_type": kind}]
        if f"<@{BOT_USER}>" in message["text"] and kind != "im":
            events.append({**message, "type": "app_mention"})
        await asyncio.gather(*map(self.event, events))

    async def edit(self, message, text):
        before = dict(message)
        message |= {"text": text, "edited": {"user": message["user"], "ts": self._now()}}
        await self._changed(message, subtype="message_changed", message=message, previous_message=before)

    async def delete(self, message):
        self.messages.remove(message)
        if any(other.get("thread_ts") == message["ts"] for other in self.messages):
            tombstone = {"subtype": "tombstone", "text": "This message was deleted.", "ts": message["ts"]}
            self.messages.append(tombstone | {"channel": message["channel"], "user": "USLACKBOT"})
            await self._changed(message, subtype="message_changed", message=tombstone, previous_message=message)
        else:
            await self._changed(message, subtype="message_deleted", deleted_ts=message["ts"])

    async def event(self, event):
        """Whether it was acknowledged. While no socket is open, it is lost."""
        callback = {"type": "event_callback", "team_id": "T1", "event_id": uuid.uuid4().hex, "event": event}
        for attempt in range(1 + RESENDS):
            with suppress(TimeoutError, ConnectionError):
                if self.socket is None or self.socket.closed:
                    return False
                await self._envelope("events_api", callback, retry_attempt=attempt)
                return True
        return False

    async def click(self, post, label, user="U1"):
        [action] = [action for name, action in buttons_of(post).items() if name == label]
        trigger = uuid.uuid4().hex
        self._triggers[trigger] = time.monotonic()
        where = {"team": {"id": "T1"}, "user": {"id": user}, "channel": {"id": post["channel"]}, "trigger_id": trigger}
        await self._envelope("interactive", {"type": "block_actions", **where, "message": post, "actions": [action]})

    async def submit(self, view, text, user="U1"):
        [field] = view["blocks"]
        state = {"values": {field["block_id"]: {field["element"]["action_id"]: {"value": text or None}}}}
        payload = {"type": "view_submission", "team": {"id": "T1"}, "user": {"id": user}}
        shown = (await self._envelope("interactive", {**payload, "view": {**view, "state": state}}))["view"]
        View(**shown).to_dict()
        return "\n".join(block["text"]["text"] for block in shown["blocks"])

    async def command(self, text, channel="C1", user="U1"):
        payload = {"command": "/deskmate", "text": text, "user_id": user, "channel_id": channel, "team_id": "T1"}
        self._late = asyncio.get_running_loop().create_future()
        reply = await self._envelope("slash_commands", {**payload, "response_url": f"http://{self._address}/respond"})
        reply = await asyncio.wait_for(self._late, 120) if text_of(reply) == "Working on it…" else reply
        self._check(reply)
        self.command_replies.append(reply)
        return text_of(reply)

    async def _respond(self, request):
        self._late.set_result({} if self.is_response_url_expired else await request.json())
        return web.Response(text="expired_url", status=404) if self.is_response_url_expired else web.Response(text="ok")

    async def react(self, post, reaction, user="U1", kind="reaction_added"):
        users = {one["name"]: one["users"] for one in post.get("reactions", [])}
        users[reaction] = [other for other in users.get(reaction, []) if other != user] + [user] * ("added" in kind)
        post["reactions"] = [{"name": name, "users": ids, "count": len(ids)} for name, ids in users.items() if ids]
        item = {"type": "message", "channel": post["channel"], "ts": post["ts"]}
        return await self.event({"type": kind, "user": user, "reaction": reaction, "item": item})

    async def refresh_socket(self, warning_seconds=10):
        """Slack does this every few hours. It warns first, and closes the socket even if no other has been opened."""
        old = self.socket
        await old.send_json({"type": "disconnect", "reason": "warning"})
        with suppress(TimeoutError):
            async with asyncio.timeout(warning_seconds):
                while self.socket is old:
                    await asyncio.sleep(0.05)
                await asyncio.sleep(0.5)
        with suppress(ConnectionError):
            await old.send_json({"type": "disconnect", "reason": "refresh_requested"})
        await old.close()

    async def drop_socket(self):
        if self.socket is not None:
            await self.socket.close()

    @property
    def posts(self):
        return [message for message in self.messages if message["user"] == BOT_USER]

    def finished(self):
        return [post for post in self.posts if "👍" in buttons_of(post)]

    # Socket Mode

    def _now(self):
        self._clock = max(self._clock + 1e-5, time.time())
        return f"{self._clock:.6f}"

    async def _changed(self, original, **fields):
        await self.event({"type": "message", "channel": original["channel"], "ts": self._now(), **fields})

    async def _envelope(self, kind, payload, **fields):
        key = uuid.uuid4().hex
        self._acks[key] = asyncio.get_running_loop().create_future()
        await self.socket.send_json({"envelope_id": key, "type": kind, "payload": payload, **fields})
        # A click is never sent again, so on a busy machine it is given longer than Slack would.
        return await asyncio.wait_for(self._acks[key], ACK_SECONDS if kind == "events_api" else 30)

    async def _connect(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello"})
        self.socket = socket
        async for frame in socket:
            if frame.type == WSMsgType.TEXT and not (ack := self._acks[frame.json()["envelope_id"]]).done():
                ack.set_result(frame.json().get("payload"))
        return socket

    # Files

    def _store(self, name, data, media_type="application/octet-stream"):
        file_id = f"F{uuid.uuid4().hex[:8]}"
        address = f"http://{self._address}/files/{file_id}"
        about = {
            "id": file_id,
            "name": name,
            "size": len(data),
            "mimetype": media_type,
            "url_private_download": address,
        }
        self._files[file_id] = {"name": name, "data": data, "about": about}
        return about

    async def _file(self, request):
        file = self._files[request.match_info["id"]]
        if request.method == "POST":
            file["data"] = await request.read()
            return web.Response(text="OK")
        if request.headers.get("Authorization") != f"Bearer {BOT_TOKEN}" or "files:read" not in self.scopes:
            return web.Response(text="<html>Sign in to Slack</html>", content_type="text/html")
        if self.cut_downloads:
            self.cut_downloads -= 1
            await (response := web.StreamResponse(headers={"Content-Length": str(len(file["data"]))})).prepare(request)
            await response.write(file["data"][: len(file["data"]) // 2])
            request.transport.close()
            return response
        return web.Response(body=file["data"], content_type="application/force-download")

    # The Web API

    async def _call(self, request):
        method = request.match_info["method"]
        body = await request.json() if request.content_type == "application/json" else await request.post()
        arguments = {**request.query, **body}
        fault = None
        self.calls.append(method)
        try:
            self._authorize(method, request.headers.get("Authorization"), arguments.get("channel", "C"))
            fault = self.faults.pop(0) if self.faults and method == "chat.postMessage" else None
            if wait := self._throttle(method, arguments, anyway=fault == "429"):
                refusal = {"ok": False, "error": "ratelimited"}
                return web.json_response(refusal, status=429, headers={"Retry-After": str(wait)})
            self._check(arguments)
            result = {"ok": True, **(getattr(self, f"_{method.replace('.', '_')}")(**arguments) or {})}
        except Refused as error:
            result = {"ok": False, "error": str(error)}
        if fault == "lost" and request.transport:
            request.transport.close()
        return web.json_response(result, headers={"X-OAuth-Scopes": ",".join(sorted(self.scopes))})

    def _authorize(self, method, authorization, channel):
        if authorization != f"Bearer {APP_TOKEN if method == 'apps.connections.open' else BOT_TOKEN}":
            raise Refused("invalid_auth")
        if method not in METHODS:
            raise Refused("unknown_method")
        scope = METHODS[method][0]
        if scope and (scope["CGD".index(channel[0])] if isinstance(scope, tuple) else scope) not in self.scopes:
            raise Refused("missing_scope")

    def _throttle(self, method, arguments, anyway):
        """How many seconds the caller must wait, if any."""
        a_minute, now = METHODS[method][1], time.monotonic()
        key, count, seconds = (method, a_minute, 60) if a_minute else (arguments["channel"], 2, 1.5)
        calls, (barred_at, barred_until) = self._calls[key], self._barred.get(key, (0, 0))
        while calls and calls[0] <= now - seconds:
            calls.popleft()
        if barred_at + 1 < now < barred_until - 0.1 and self._barred_socket is self.socket:
            self.violations.append(f"{method} was called again before its Retry-After")
        if not anyway and len(calls) < count:
            calls.append(now)
            return 0
        wait = 2 if anyway else math.ceil(calls[0] + seconds - now)
        self.throttled += not anyway
        self._barred[key], self._barred_socket = (now, now + wait), self.socket
        return wait

    def _check(self, message):
        if error := refusal(message):
            self.violations.append(error)
            raise Refused(error)
        if re.search(r"<[!@]|@(channel|here|everyone)\b", json.dumps(message)):
            self.violations.append(f"a ping in {text_of(message)}")

    def _find(self, channel, ts):
        found = [post for post in self.posts if (post["channel"], post["ts"]) == (channel, ts)]
        if not found:
            raise Refused("message_not_found")
        return found[0]

    def _auth_test(self, **_):
        return {"user_id": BOT_USER, "bot_id": "B1", "team_id": "T1", "team": "Test", "url": "https://test.invalid/"}

    def _apps_connections_open(self, **_):
        return {"url": f"ws://{self._address}/socket"}

    def _chat_postMessage(self, **post):
        self.messages.append({**post, "ts": self._now(), "user": BOT_USER, "versions": [post.get("blocks")]})
        return {"ts": self.messages[-1]["ts"]}

    def _chat_update(self, channel, ts, **changes):
        post = self._find(channel, ts)
        post.update(changes, versions=[*post["versions"], changes["blocks"]])

    def _chat_delete(self, channel, ts):
        self.messages.remove(self._find(channel, ts))

    def _chat_postEphemeral(self, **post):
        self.ephemerals.append(post)

    def _views_open(self, trigger_id, view):
        if trigger_id not in self._triggers:
            raise Refused("invalid_trigger_id")
        del self._triggers[trigger_id]
        View(**view).to_dict()
        self.views.append(view)

    def _readable(self, channel):
        if self.errors.get(channel, "partial") != "partial":
            raise Refused(self.errors[channel])
        there = sorted((m for m in self.messages if m["channel"] == channel), key=lambda message: float(message["ts"]))
        return [
            message | {"reactions": [one | {"users": one["users"][:LISTED_REACTORS]} for one in message["reactions"]]}
            if message.get("reactions")
            else message
            for message in there
        ]

    def _conversations_history(self, channel, oldest="0", latest="inf", inclusive=None, **paging):
        there = [] if self.errors.get(channel) == "partial" else self._readable(channel)
        threads = {}
        for reply in there:
            thread = threads.setdefault(reply.get("thread_ts"), {"reply_users": []})
            thread.update(latest_reply=reply["ts"], reply_users=[*{*thread["reply_users"], reply.get("user")}])
        firsts = [
            message | threads.get(message["ts"], {})
            for message in there
            if not message.get("thread_ts")
            and (
                float(oldest) < float(message["ts"]) < float(latest)
                or (inclusive and message["ts"] in (oldest, latest))
            )
        ]
        return _page("messages", firsts[::-1], **paging)

    def _conversations_replies(self, channel, ts, oldest="0", **paging):
        """The message itself always comes first, even if it is a reply or is older than `oldest`."""
        there = self._readable(channel)
        if not (first := [message for message in there if message["ts"] == ts]):
            raise Refused("thread_not_found")
        replies = [m for m in there if m.get("thread_ts") == ts and float(m["ts"]) > float(oldest)]
        return _page("messages", first + replies, **paging)

    def _reactions_get(self, channel, timestamp, full):
        return {"message": self._find(channel, timestamp)}

    def _files_info(self, file):
        if file not in self._files:
            raise Refused("file_not_found")
        return {"file": self._files[file]["about"]}

    def _conversations_info(self, channel):
        about = {"id": channel, "name": channel[1:].lower(), "is_private": channel[0] == "G"}
        return {"channel": {**about, "is_member": channel in self.members}}

    def _conversations_open(self, users):
        return {"channel": {"id": f"D{users}"}}

    def _users_conversations(self, types, exclude_archived, user=None, **paging):
        theirs = [channel for channel, people in self.members.items() if user is None or user in people]
        return _page(
            "channels", [{"id": channel} for channel in theirs if channel[0] != "D" or "im" in types], **paging
        )

    def _users_info(self, user):
        return {"user": {"id": user, "name": user.removeprefix("U").lower()}}

    def _files_getUploadURLExternal(self, filename, **_):
        file = self._store(filename, b"")
        return {"file_id": file["id"], "upload_url": file["url_private_download"]}

    def _files_completeUploadExternal(self, files, channel_id, initial_comment, thread_ts=None):
        shared = [{"id": file["id"], "name": self._files[file["id"]]["name"]} for file in json.loads(files)]
        self._chat_postMessage(channel=channel_id, thread_ts=thread_ts, text=initial_comment, files=shared)
        return {"files": shared}

    def _files_delete(self, file):
        self.messages = [
            message for message in self.messages if file not in (f["id"] for f in message.get("files", ()))
        ]

    def picture_in(self, post):
        return b"".join(self._files[file["id"]]["data"] for file in post.get("files", ()))


def _page(name, entries, limit, cursor="0"):
    end = int(cursor) + min(int(limit), 100)
    return {name: entries[int(cursor) : end], "response_metadata": {"next_cursor": str(end) * (end < len(entries))}}


def text_of(node):
    """As a reader sees it, without the buttons."""
    if isinstance(node, dict) and node.get("type") not in ("actions", "context_actions"):
        if node.get("type", "").startswith("rich_text_"):
            return "".join(run.get("text") or run["url"] for run in node["elements"])
        inner = node.get("blocks") or node.get("elements") or node.get("text", "")
        return inner if isinstance(inner, str) else text_of(inner)
    return "\n".join(filter(None, map(text_of, node))) if isinstance(node, list) else ""


def links_of(node):
    """The text and the target of all that can be clicked in rich text, where Slack leaves a bare address as text."""
    if isinstance(node, list):
        return [link for inner in node for link in links_of(inner)]
    if node.get("type") == "link":
        return [(node.get("text", node["url"]), node["url"])]
    return links_of(node.get("blocks") or node.get("elements") or [])


def buttons_of(post):
    """The action that each sends, by its label."""
    buttons = {}
    for block in post.get("blocks", ()):
        for element in block["elements"] if block["type"] in ("actions", "context_actions") else ():
            for button in (element.get("positive_button", element), element.get("negative_button", element)):
                action = {"type": element["type"], "action_id": element["action_id"], "value": button.get("value")}
                buttons[button["text"]["text"]] = action
    return buttons


def refusal(message):
    blocks = message.get("blocks", [])
    try:
        for block in Block.parse_all(json.loads(json.dumps(blocks))):
            block.to_dict()  # The SDK's own validation of sizes and kinds.
    except SlackObjectFormationError:
        return "invalid_blocks"
    if len(message.get("text", "").encode()) > 4000:
        return "msg_too_long"
    if len(blocks) > 50 or sum(len(block["text"]) for block in blocks if block["type"] == "markdown") > 12_000:
        return "invalid_blocks"
    return "msg_blocks_too_long" if len(text_of(blocks)) > 13_000 else None
