"""The client on whose behalf a request is made, and the outcome of the request."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mcp import MCPError, types
from mcp.shared.dispatcher import ProgressFnT

Question = types.ElicitRequest | types.ListRootsRequest
Answer = types.ElicitResult | types.ListRootsResult


@dataclass(frozen=True)
class Caller:
    """The client behind one request. `Caller()` stands for a program that answers no questions."""

    capabilities: types.ClientCapabilities = field(default_factory=types.ClientCapabilities)
    channel: Callable[[Question], Awaitable[Answer]] | None = None
    """Sends a question to the client, and returns the client's answer."""
    identity: object = None
    """Equal for two requests only if they surely come from one client.

    Over HTTP, each request without a session therefore counts as a different client.
    """
    meta: Mapping[str, Any] = field(default_factory=dict)
    """The request's `_meta`, to be passed on."""
    resumption: Mapping[str, Any] | None = None
    """The parameters with which the client answers the server's last input-required result.

    It is None if the client cannot handle input-required results.
    """
    on_progress: ProgressFnT | None = None

    async def ask(self, question: Question) -> Answer:
        """Put a question to the client. Raises `MCPError` if the client gives no answer."""
        if self.channel is None or not self._has_declared(question):
            message = f"No client can be asked {question.method} here. If yours can, reconnect it"
            raise MCPError(types.INVALID_REQUEST, message)
        return await self.channel(question)

    def _has_declared(self, question: Question) -> bool:
        if isinstance(question, types.ListRootsRequest):
            return self.capabilities.roots is not None
        if (modes := self.capabilities.elicitation) is None:
            return False
        if question.params.mode == "url":
            return modes.url is not None
        # A client that predates elicitation modes declares `{}`, which means forms.
        return modes.form is not None or modes.url is None


class InputRequired(Exception):
    """Carries a server's input-required result to a client that can answer it directly."""

    def __init__(self, result: types.InputRequiredResult) -> None:
        self.result = result


class Outcome(NamedTuple):
    """The outcome of a tool call."""

    result: types.CallToolResult
    """The result for the model to read. Every failure becomes an error result."""
    server: str = ""
    """The name of the server that the call was routed to. It is empty if there was none."""
    error: types.ErrorData | None = None
    """The server's JSON-RPC error, if `result` was made from one."""
