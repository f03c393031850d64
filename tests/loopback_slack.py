"""A Slack on 127.0.0.1: the Web API and Socket Mode, with the limits that the real one enforces."""

import asyncio
import itertools
import json
import uuid

from aiohttp import WSMsgType, web
from slack_sdk.models.blocks import Block

BOT_USER, BOT_TOKEN, APP_TOKEN = "UBOT", "xoxb-good", "xapp-good"


class LoopbackSlack:
    def __init__(self):
        self.posts = []
        """The bot's messages as they now stand. `versions` holds the blocks that each has had."""
        self.faults = []
        """For the next posts: "429", or "lost" to post and then drop the connection."""
        self.socket = None
        self._acks = {}
        self._clock = itertools.count(1)

    async def __aenter__(self):
        app = web.Application()
        app.add_routes([web.route("*", "/api/{method}", self._call), web.get("/socket", self._connect)])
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

    async def say(self, text, channel="C1", user="U1", **fields):
        """Sends the events that Slack does: a mention in a channel comes twice."""
        kind = "im" if channel.startswith("D") else "channel"
        event = {"type": "message", "channel": channel, "user": user, "text": text, "ts": self._now(), **fields}
        await self.event({**event, "channel_type": kind})
        if f"<@{BOT_USER}>" in text and kind != "im":
            await self.event({**event, "type": "app_mention"})
        return event

    async def event(self, event):
        callback = {"type": "event_callback", "team_id": "T1", "event_id": uuid.uuid4().hex, "event": event}
        await self._envelope("events_api", callback)

    async def click(self, post, button, user="U1"):
        [buttons] = post["blocks"][-1]["elements"]
        action = {"type": buttons["type"], "action_id": buttons["action_id"], "value": buttons[button]["value"]}
        where = {"team": {"id": "T1"}, "user": {"id": user}, "channel": {"id": post["channel"]}}
        await self._envelope("interactive", {"type": "block_actions", **where, "message": post, "actions": [action]})

    async def react(self, post, reaction, user="U1", kind="reaction_added"):
        item = {"type": "message", "channel": post["channel"], "ts": post["ts"]}
        await self.event({"type": kind, "user": user, "reaction": reaction, "item": item})

    def finished(self):
        return [post for post in self.posts if post["blocks"][-1]["type"] == "context_actions"]

    def _now(self):
        return f"1700000000.{next(self._clock):06}"

    async def _envelope(self, kind, payload):
        """Fails unless the bot acknowledges it."""
        key = uuid.uuid4().hex
        self._acks[key] = asyncio.Event()
        await self.socket.send_json({"envelope_id": key, "type": kind, "payload": payload})
        await asyncio.wait_for(self._acks[key].wait(), 20)

    async def _connect(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello"})
        self.socket = socket
        async for frame in socket:
            if frame.type == WSMsgType.TEXT:
                self._acks[frame.json()["envelope_id"]].set()
        return socket

    async def _call(self, request):
        method = request.match_info["method"]
        body = await request.json() if request.content_type == "application/json" else await request.post()
        arguments = {**request.query, **body}
        token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
        if request.headers.get("Authorization") != f"Bearer {token}":
            return web.json_response({"ok": False, "error": "invalid_auth"})
        fault = self.faults.pop(0) if self.faults and method == "chat.postMessage" else None
        if fault == "429":
            return web.json_response({"ok": False, "error": "ratelimited"}, status=429, headers={"Retry-After": "1"})
        result = self._answer(method, arguments)
        if fault == "lost":
            request.transport.close()
        return web.json_response({"ok": "error" not in result, **result})

    def _answer(self, method, arguments):
        if error := refusal(arguments):
            return {"error": error}
        match method:
            case "auth.test":
                return {"user_id": BOT_USER, "bot_id": "B1", "team_id": "T1"}
            case "apps.connections.open":
                return {"url": f"ws://{self._address}/socket"}
            case "chat.postMessage":
                self.posts.append({**arguments, "ts": self._now(), "user": BOT_USER, "versions": [arguments["blocks"]]})
                return {"ts": self.posts[-1]["ts"]}
            case "chat.update":
                [post] = [p for p in self.posts if (p["channel"], p["ts"]) == (arguments["channel"], arguments["ts"])]
                post.update(arguments, versions=[*post["versions"], arguments["blocks"]])
                return {}
            case "conversations.replies" | "conversations.history":
                place = arguments["channel"], arguments.get("ts")
                there = (post for post in self.posts if (post["channel"], post.get("thread_ts")) == place)
                return {"messages": [post for post in there if post["ts"] > arguments["oldest"]]}
        return {"error": "unknown_method"}


def refusal(message):
    blocks = message.get("blocks", [])
    for block in Block.parse_all(json.loads(json.dumps(blocks))):
        block.to_dict()  # The SDK's own validation of sizes and kinds.
    if len(message.get("text", "")) > 4000:
        return "msg_too_long"
    if len(blocks) > 50 or sum(len(block["text"]) for block in blocks if block["type"] == "markdown") > 12_000:
        return "invalid_blocks"
    return None
