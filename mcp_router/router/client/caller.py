"""The client on whose behalf a request is made.

The gateway sets `CALLER` for each request that it serves, and the connection reads it. So what
only the two ends care about passes the `ToolRouter` between them untouched.
"""

from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from mcp import MCPError, types

Question = types.ElicitRequest | types.ListRootsRequest
Answer = types.ElicitResult | types.ListRootsResult


@dataclass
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

    server: str = field(default="", init=False)
    """Filled in by the connection: where the request went."""
    error: types.ErrorData | None = field(default=None, init=False)
    """Filled in by the connection: the JSON-RPC error behind a tool's error result."""

    async def ask(self, question: Question) -> Answer:
        """The client's answer. Raises `MCPError` if it cannot or will not give one."""
        if self.channel is None or not self._has_declared(question):
            raise MCPError(types.INVALID_REQUEST, f"No client can be asked {question.method} here")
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


CALLER: ContextVar[Caller | None] = ContextVar("caller", default=None)
