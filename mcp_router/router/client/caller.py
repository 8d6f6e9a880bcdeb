"""The client on whose behalf a request is made, and what comes of the request."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mcp import MCPError, types
from mcp.shared.dispatcher import ProgressFnT

Question = types.ElicitRequest | types.ListRootsRequest
Answer = types.ElicitResult | types.ListRootsResult


@dataclass(frozen=True)
class Caller:
    """One request's client. The default stands for a program that answers no questions."""

    capabilities: types.ClientCapabilities = field(default_factory=types.ClientCapabilities)
    channel: Callable[[Question], Awaitable[Answer]] | None = None
    """Puts a question to the client."""
    identity: object = None
    """Equal for two requests only if they surely come from one client."""
    meta: Mapping[str, Any] = field(default_factory=dict)
    """The request's `_meta`, to be passed on."""
    resumption: Mapping[str, Any] | None = None
    """For a client that takes input-required results, what it brings back from the last one."""
    on_progress: ProgressFnT | None = None

    async def ask(self, question: Question) -> Answer:
        """The client's answer. Raises `MCPError` if it cannot or will not give one."""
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
        return modes.form is not None or modes.url is None  # `{}` is older than the modes


class InputRequired(Exception):
    """A server's input-required result, on its way to a client that can answer it as it is."""

    def __init__(self, result: types.InputRequiredResult) -> None:
        self.result = result


class Outcome(NamedTuple):
    """What came of a call to a tool."""

    result: types.CallToolResult
    """For a model to read, whatever went wrong."""
    server: str = ""
    """Where the call went, if it went anywhere."""
    error: types.ErrorData | None = None
    """The JSON-RPC error that an error result stands for."""
