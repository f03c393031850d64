"""The Slack app's manifest, and the check of its tokens and scopes."""

import json
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from dataclasses import dataclass
from urllib.parse import urlencode

import aiohttp
from slack_sdk.errors import SlackApiError

from deskmate.chat.proxy import NETWORK_ADVICE
from deskmate.chat.slack.client import PacedClient, refusal_in
from deskmate.errors import DeskmateError, first_line

COMMAND = "/deskmate"
SCOPES = {
    "app_mentions:read": "hear mentions",
    "channels:history": "hear public channels",
    "groups:history": "hear private channels",
    "im:history": "hear direct messages",
    "chat:write": "post",
    "commands": f"take {COMMAND}",
    "channels:read": "tell who is in a public channel",
    "groups:read": "tell who is in a private channel",
    "im:read": "find the direct messages that it missed",
    "im:write": "write to the instructor",
    "files:read": "read uploads and screenshots",
    "files:write": "show a page as a picture",
    "reactions:read": "take emoji as ratings",
    "users:read": "name people",
}
MANIFEST = {
    "display_information": {"name": "deskmate", "description": "A bot that answers from your documents"},
    "features": {
        "bot_user": {"display_name": "deskmate"},
        "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
        "slash_commands": [
            {"command": COMMAND, "description": "Set up and run the bot", "usage_hint": "help", "should_escape": True}
        ],
    },
    "oauth_config": {"scopes": {"bot": list(SCOPES)}},
    "settings": {
        "socket_mode_enabled": True,
        "interactivity": {"is_enabled": True},
        "event_subscriptions": {
            "bot_events": [
                *("app_mention", "message.channels", "message.groups", "message.im"),
                *("reaction_added", "reaction_removed"),
            ]
        },
    },
}
CREATION_LINK = "https://api.slack.com/apps?" + urlencode(
    {"new_app": 1, "manifest_json": json.dumps(MANIFEST, separators=(",", ":"))}
)


@dataclass(frozen=True)
class SlackInstallation:
    bot_user: str
    workspace: str
    workspace_url: str
    socket_url: str
    missing_scopes: list[str]

    @property
    def shortfall(self) -> str:
        lacking = "; ".join(f"{scope}, to {SCOPES[scope]}" for scope in self.missing_scopes)
        return (
            f"The Slack app lacks these scopes: {lacking}. Paste what `deskmate connect slack --manifest` prints "
            "into its App Manifest page, and reinstall it under Install App."
        )


async def check_tokens(bot_token: str, app_token: str, api_url: str) -> SlackInstallation:
    """Checks both tokens and the scopes. Slack does not report an app's events, so those cannot be checked."""
    async with aclosing(PacedClient(bot_token, api_url)) as client:
        with _checking("SLACK_BOT_TOKEN", "the Bot User OAuth Token (xoxb-…) from the app's OAuth & Permissions page"):
            identity = await client.auth_test()
        # The socket client would retry a bad token for ever, so it is checked here.
        with _checking("SLACK_APP_TOKEN", "an app-level token (xapp-…) with connections:write from Basic Information"):
            socket_url = (await client.apps_connections_open(app_token=app_token))["url"]
    granted = identity.headers.get("x-oauth-scopes")
    missing = [scope for scope in SCOPES if granted is not None and scope not in granted.replace(" ", "").split(",")]
    return SlackInstallation(
        identity["user_id"], identity.get("team", ""), identity.get("url", ""), socket_url, missing
    )


@contextmanager
def _checking(setting: str, right_token: str) -> Iterator[None]:
    try:
        yield
    except (SlackApiError, aiohttp.ClientError, TimeoutError) as error:
        if isinstance(error, SlackApiError) and (code := refusal_in(error)):
            raise DeskmateError(f"Slack refused {setting} ({code}). Set it to {right_token}.") from error
        raise DeskmateError(f"Cannot reach Slack: {first_line(error)}. {NETWORK_ADVICE}") from error
