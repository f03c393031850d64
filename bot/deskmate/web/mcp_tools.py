"""The MCP tools `search` and `ask`. The SDK is slow to import, so only the first request to /mcp imports this file."""

import logging
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Annotated

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field
from starlette.types import Receive, Scope, Send

from deskmate.courses.rules import rules_of
from deskmate.delivery.cards import notes_on
from deskmate.errors import DeskmateError
from deskmate.messages import AnswerSource, Outcome, source_json
from deskmate.services.api_access import KeyHolder
from deskmate.services.asking import final_of
from deskmate.web.pages import MAX_FORM_BYTES, SERVER_FAULT

log = logging.getLogger(__name__)

MOST_PASSAGES = 20


class CitedText(BaseModel):
    document: str
    location: str
    heading: str
    text: str
    superseded: bool = Field(description="A newer text has changed this one, so do not rely on it.")

    @classmethod
    def of(cls, source: AnswerSource) -> "CitedText":
        return cls.model_validate(source_json(source))


class SearchResult(BaseModel):
    note: str = Field(description="A refusal, staff's own answer or a warning. It outranks the passages: pass it on.")
    passages: list[CitedText]


class AskResult(BaseModel):
    outcome: Outcome
    answer: str = Field(description="It may be empty if the quotes are the answer.")
    quotes: list[CitedText]
    notes: list[str] = Field(description="Warnings, and staff's replies to earlier questions. Pass them on.")
    conversation: str = Field(description="Give this with the next question of the same conversation.")


def _server_for(holder: KeyHolder) -> MCPServer[None]:
    server = MCPServer[None](
        "deskmate",
        instructions=f"Answers from the documents of {holder.course}. Name the document and location of what you use.",
        version=version("deskmate"),
        log_level=None,
        subscriptions=False,
    )

    @server.tool(annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False))
    async def search(query: str, limit: Annotated[int, Field(ge=1, le=MOST_PASSAGES)] = 5) -> SearchResult:
        """Finds the passages of the course's documents that are closest to a query, best first."""
        with _as_tool_errors():
            found = await holder.search(query, limit)
        return SearchResult(note=found.note, passages=[CitedText.of(source) for source in found.passages])

    @server.tool(annotations=ToolAnnotations(destructive_hint=False, open_world_hint=False))
    async def ask(
        question: str,
        conversation: Annotated[
            str | None,
            # Only a long random name keeps apart the conversations of those who share a key.
            Field(pattern="^([0-9a-f]{32})?$", description="From the last result. Leave it out to start afresh."),
        ] = None,
    ) -> AskResult:
        """Answers a student's question from the course's documents, with quotes. Staff get what it cannot answer."""
        conversation = conversation or uuid.uuid4().hex
        with _as_tool_errors():
            answer = await final_of(holder.ask(question, conversation))
            notes = notes_on(answer, await holder.app.pool.run(rules_of, holder.course_id))
        quotes = [CitedText.of(quote) for quote in answer.quotes]
        return AskResult(
            outcome=answer.outcome, answer=answer.text, quotes=quotes, notes=notes, conversation=conversation
        )

    return server


@contextmanager
def _as_tool_errors() -> Iterator[None]:
    """The SDK would log any other error with its text, which may quote a student."""
    try:
        yield
    except DeskmateError as error:
        raise ToolError(str(error)) from None
    except Exception as error:
        log.warning("An MCP tool failed: %s", type(error).__name__)
        log.debug("Its traceback", exc_info=True)
        raise ToolError(SERVER_FAULT) from None


async def serve_request(holder: KeyHolder, scope: Scope, receive: Receive, send: Send) -> None:
    """Each request gets a server of its own. There are no sessions, so a client carries on after a restart."""
    server, public_url = _server_for(holder), holder.app.settings.public_url.rstrip("/")
    origins = [*filter(None, [public_url]), "http://localhost:*", "http://127.0.0.1:*"]
    server.streamable_http_app(
        stateless_http=True,
        json_response=True,
        json_cancel_on_disconnect=True,
        max_request_body_size=MAX_FORM_BYTES,
        # A proxy may send any Host. A page that rebinds its name to this server has no key, so it gains nothing.
        transport_security=TransportSecuritySettings(validate_host=False, allowed_origins=origins),
    )
    async with server.session_manager.run():
        await server.session_manager.handle_request(scope, receive, send)
