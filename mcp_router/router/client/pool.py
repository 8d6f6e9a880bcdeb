"""The connections of one client, each running in a task of its own."""

import asyncio
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import anyio
import httpx2
from mcp.shared.subscriptions import ServerEvent, ToolsListChanged

from mcp_router.router.client.caller import Caller
from mcp_router.router.client.connection import Connection
from mcp_router.router.config.options import Timeouts
from mcp_router.router.config.spec import ServerSpec

# Once a server is ready, the rest have this long before work begins. They join when they can.
_STRAGGLER_SECONDS = 5.0


class Pool:
    """Starts and stops the connections, and gathers their news."""

    def __init__(
        self,
        specs: Mapping[str, ServerSpec],
        auth: Mapping[str, httpx2.Auth],
        timeouts: Timeouts,
        lazy: bool,
    ) -> None:
        self.connections = {
            name: Connection(name, specs[name], auth.get(name), timeouts, self._changed)
            for name in sorted(specs)
        }
        self.origin = Path.cwd()
        """The server list, or else the project's folder. Saved listings are kept apart by it."""
        self.version = 0
        """Grows whenever a server's tools or instructions change."""
        self.on_list_changed: Callable[[ServerEvent], None] = lambda event: None
        self._is_lazy = lazy
        self._running: dict[asyncio.Task[None], anyio.CancelScope] = {}
        self._state_changed = asyncio.Event()
        self._first_ready = math.inf

    def start(self, audience: Caller | None = None) -> None:
        """Start connecting. The servers are told that they can ask what `audience` answers."""
        if self._running:
            raise RuntimeError("the client is already open")

        async def run(connection: Connection, scope: anyio.CancelScope) -> None:
            with scope:  # unlike Task.cancel, it lets a shielded shutdown finish
                await connection.supervisor.run(audience or Caller())

        self._first_ready = math.inf
        for connection in self.connections.values():
            connection.prepare(self.origin if self._is_lazy else None)
            scope = anyio.CancelScope()
            self._running[asyncio.create_task(run(connection, scope))] = scope

    async def wait_for_start(self, patience: float = _STRAGGLER_SECONDS) -> None:
        """Wait until no server is starting, or for `patience` seconds after the first is ready."""
        while any(connection.state == "starting" for connection in self.connections.values()):
            if anyio.current_time() >= self._first_ready + patience:
                return
            with anyio.CancelScope(deadline=self._first_ready + patience):
                await self._state_changed.wait()

    async def stop(self) -> None:
        """Close every connection, and end the child processes."""
        for scope in self._running.values():
            scope.cancel()
        if self._running:
            with anyio.CancelScope(shield=True):
                await asyncio.wait(self._running)
        self._running = {}
        self._changed()

    def problems(self) -> dict[str, str]:
        """Why each server that cannot be called cannot."""
        return {name: c.error for name, c in self.connections.items() if c.error}

    def _changed(self, events: Sequence[ServerEvent] = ()) -> None:
        if any(not connection.error for connection in self.connections.values()):
            self._first_ready = min(self._first_ready, anyio.current_time())
        self._state_changed.set()
        self._state_changed = asyncio.Event()
        self.version += ToolsListChanged() in events
        for event in events:
            self.on_list_changed(event)
