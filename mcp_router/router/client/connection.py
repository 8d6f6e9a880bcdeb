"""One server, kept connected."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

import anyio
import httpx2
from mcp import Client, MCPError, types
from mcp.client.subscriptions import SubscriptionLost
from mcp.shared.dispatcher import ProgressFnT
from mcp.shared.exceptions import ConnectionClosedError, RequestTimeoutError, SessionNotFoundError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from mcp_router.common.text import inert, shortened
from mcp_router.router.client.listing import list_all_tools, mending
from mcp_router.router.client.transports import open_transport
from mcp_router.router.config.options import Timeouts
from mcp_router.router.config.spec import ServerSpec
from mcp_router.router.results import failure

logger = logging.getLogger("mcp_router.router")

State = Literal["starting", "ready", "unavailable"]

_CLOSED = "the client is not open"
_FIRST_RETRY, _SLOWEST_RETRY = 0.5, 30.0
_RESUBSCRIBE_PAUSE = 5.0
_RELIST_PAUSE = 0.1  # a server may announce a change with every listing


class Connection:
    """`run` needs a task of its own: the SDK's contexts must close in the task that opened them."""

    def __init__(
        self,
        name: str,
        spec: ServerSpec,
        auth: httpx2.Auth | None,
        timeouts: Timeouts,
        on_change: Callable[[bool], None],
    ) -> None:
        """`on_change` is called when the state changes, and told whether the tools did."""
        self.name = name
        self.state: State = "unavailable"
        self.error = _CLOSED
        self.tools: tuple[types.Tool, ...] = ()
        """The last listing. It outlasts an outage, so that prompt caches do too."""
        self._spec, self._auth, self._timeouts, self._on_change = spec, auth, timeouts, on_change
        self._secrets = spec.secrets()
        self._client: Client | None = None
        self._stale = asyncio.Event()
        self._last_words = ""

    async def run(self) -> None:
        """Connect, and reconnect with backoff, until cancelled."""
        delay = _FIRST_RETRY
        try:
            while True:
                began = anyio.current_time()
                try:
                    await self._connect_once()
                except Exception as error:  # whatever one server does must not reach the others
                    self._went_down(self._explain(error))
                was_steady = anyio.current_time() - began > self._timeouts.start_timeout + delay
                delay = _FIRST_RETRY if was_steady else delay
                await anyio.sleep(delay)
                delay = min(2 * delay, _SLOWEST_RETRY)
        finally:
            self._client, self.state, self.error = None, "unavailable", _CLOSED

    async def call(
        self, tool: str, arguments: dict[str, Any], on_progress: ProgressFnT | None
    ) -> types.CallToolResult:
        """Call once. Whatever goes wrong comes back as an error result, and is never retried."""
        if (client := self._client) is None:
            return failure(f"Server {self.name!r} is unavailable: {self.error}. Nothing was sent.")
        timeout = self._timeouts.call_timeout
        try:
            return await client.call_tool(tool, arguments, timeout, on_progress)
        except (RequestTimeoutError, ConnectionClosedError, SessionNotFoundError) as error:
            self._stale.set()  # if it cannot list its tools either, it is reconnected
            is_late = isinstance(error, RequestTimeoutError)
            what = f"did not answer within {timeout:g} s" if is_late else "became unavailable"
            return failure(
                f"Server {self.name!r} {what} during the call. The call may or may not have "
                "taken effect, and was not repeated."
            )
        except Exception as error:  # a protocol error, or a result that the SDK cannot read
            return failure(f"Server {self.name!r} failed the call: {self._explain(error)}")

    async def _connect_once(self) -> None:
        """Hold one connection for as long as it lasts."""
        self._last_words = ""
        deadline = anyio.current_time() + self._timeouts.start_timeout
        with anyio.CancelScope(deadline=deadline) as scope:

            def on_close() -> None:
                if self._client is not None:
                    self._went_down("the connection closed")
                    scope.cancel()

            client = Client(
                open_transport(self._spec, self._auth, self._log, on_close),
                middleware=[mending(self._warn)],
                message_handler=self._on_message,
                validate_tool_results=False,  # results pass unchanged
            )
            async with client, anyio.create_task_group() as tasks:
                try:
                    tasks.start_soon(self._listen, client)
                    while True:
                        await self._list(client)
                        scope.deadline = float("inf")
                        await self._stale.wait()
                        await anyio.sleep(_RELIST_PAUSE)
                        scope.deadline = anyio.current_time() + self._timeouts.start_timeout
                finally:
                    if self._client is not None:  # stopping it can take seconds
                        self._client, self.state, self.error = None, "unavailable", "it is stopping"
        if anyio.current_time() >= scope.deadline:
            self._went_down(f"no answer within {self._timeouts.start_timeout:g} s")

    async def _list(self, client: Client) -> None:
        self._stale.clear()
        listed = await list_all_tools(client, self._warn)
        tools = tuple(tool for tool in listed if self._spec.offers(tool.name))
        changed = tools != self.tools
        self._client, self.tools, self.state, self.error = client, tools, "ready", ""
        self._last_words = ""
        self._on_change(changed)

    async def _listen(self, client: Client) -> None:
        """From revision 2026-07-28 on, changes are told only to those who subscribe."""
        tools = client.server_capabilities.tools
        while client.protocol_version in MODERN_PROTOCOL_VERSIONS and tools and tools.list_changed:
            with suppress(MCPError, SubscriptionLost):
                async with client.listen(tools_list_changed=True) as changes:
                    self._stale.set()  # nothing replays what changed before now
                    async for _ in changes:
                        self._stale.set()
            await anyio.sleep(_RESUBSCRIBE_PAUSE)

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._stale.set()

    def _went_down(self, why: str) -> None:
        if self._last_words:
            why += f" (it last wrote: {self._last_words})"
        if why != self.error:
            self._warn(f"unavailable: {why}")
        self._client, self.state, self.error = None, "unavailable", why
        self._on_change(False)

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, httpx2.HTTPStatusError):  # its message has the URL
            return f"HTTP {error.response.status_code}"
        if isinstance(error, ValidationError):  # its message has pieces of the reply
            return "its reply does not follow the protocol"
        return self._safe(str(error) or type(error).__name__)

    def _safe(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return inert(shortened(text, 1_000))

    def _log(self, line: str) -> None:
        if line := self._safe(line):
            self._last_words = shortened(line, 200)
            logger.info("%s: %s", inert(self.name), line)

    def _warn(self, message: str) -> None:
        logger.warning("%s: %s", inert(self.name), self._safe(message))
