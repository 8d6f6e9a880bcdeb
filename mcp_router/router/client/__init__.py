"""Connections to many servers at once.

A `MultiSessionClient` has a `Server` for each entry, and a `Server` has one `Session` at a time.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

import anyio
import httpx2
from mcp import types
from mcp.shared.subscriptions import (
    PromptsListChanged,
    ResourcesListChanged,
    ServerEvent,
    ToolsListChanged,
)

from mcp_router.common.errors import InputError, unknown_name
from mcp_router.common.validation import parse
from mcp_router.router.client.caller import Caller
from mcp_router.router.client.saved import SavedListing
from mcp_router.router.client.server import Server, State
from mcp_router.router.client.timings import Timings
from mcp_router.servers.config import Config, load, read_servers
from mcp_router.servers.options import DEFAULT_CALL_TIMEOUT, DEFAULT_START_TIMEOUT, Timeouts

_Status = Literal["idle", "starting", "ready", "unavailable"]
_STATUSES: dict[State, _Status] = {
    State.IDLE: "idle",
    State.STARTING: "starting",
    State.READY: "ready",
}


@dataclass(frozen=True)
class ServerStatus:
    """One server now.

    Attributes:
        state: "starting", "ready" or "unavailable"; or "idle", for a server that is listed but
            that no call needs, under `lazy` or `idle_timeout`.
        error: Why it is starting or unavailable, without its secrets. Otherwise empty.
        tools: Its last listing, which outlasts an outage.
    """

    state: _Status
    error: str
    tools: tuple[types.Tool, ...] = field(repr=False)


class MultiSessionClient:
    """Connects to all its servers on entry, and keeps each connected until exit.

    A server that fails costs only itself: its status says why, and it is tried again.

    Args:
        servers: Each server's name and its entry, as in an `mcpServers` list.
        auth: A server's name and an `httpx2.Auth` for it, such as the SDK's OAuth client. The
            others use what `mcp-router login` has stored.
        start_timeout: Seconds that a server may take to start and list its tools.
        call_timeout: Seconds that a call may go without an answer or progress.
        lazy: Save each listing, and start a server that has one only when it is called.

    Raises:
        InputError: A timeout is not a positive number, or `auth` names an unknown server.

    Example:
        >>> import asyncio
        >>> async def state():
        ...     async with MultiSessionClient({"notes": {"command": "no-such-program"}}) as client:
        ...         return client.servers["notes"].state
        >>> asyncio.run(state())
        'unavailable'
    """

    timings = Timings()

    def __init__(
        self,
        servers: Mapping[str, Any],
        *,
        auth: Mapping[str, httpx2.Auth] | None = None,
        start_timeout: float = DEFAULT_START_TIMEOUT,
        call_timeout: float = DEFAULT_CALL_TIMEOUT,
        lazy: bool = False,
    ) -> None:
        specs, auth = read_servers(servers, Path.cwd()), auth or {}
        if strangers := auth.keys() - specs.keys():
            raise InputError(f"auth: {unknown_name(min(strangers), specs)}")
        given = {"start_timeout": start_timeout, "call_timeout": call_timeout}
        self._auth = auth
        self._is_lazy = self._saves_listings = lazy
        self._origin = Path.cwd()
        """The server list, or else the project's folder. Saved listings are kept apart by it."""
        self._default_caller: Caller | None = None
        self._running: dict[Server, tuple[asyncio.Task[None], anyio.CancelScope]] = {}
        self._retiring: set[asyncio.Task[None]] = set()
        self._state_changed = asyncio.Event()
        self._first_ready = math.inf

        # The rest is internal: for this package's router, gateway and commands.
        self.timeouts = parse(Timeouts, given)
        self.by_name = {
            name: Server(name, specs[name], auth.get(name), self) for name in sorted(specs)
        }
        self.version = 0
        """Grows whenever the servers, their tools or their instructions change."""
        self.on_change: list[Callable[[Server | None, list[ServerEvent]], None]] = []
        """Each is called when a server's state may have changed, with the lists that did."""
        self.on_announcement: list[Callable[[Server, object], Awaitable[None]]] = []
        """Each hears what a server announces, but for changes to its lists."""

    @classmethod
    def from_config(
        cls,
        path: str | PathLike[str],
        *,
        auth: Mapping[str, httpx2.Auth] | None = None,
        start_timeout: float | None = None,
        call_timeout: float | None = None,
        lazy: bool | None = None,
    ) -> Self:
        """A client of the servers in an assistant's list.

        Args:
            path: The server list.
            auth: As for the constructor.
            start_timeout: As for the constructor. None takes it from the `tool-router` section.
            call_timeout: Likewise.
            lazy: Likewise.

        Returns:
            A client that is not yet open.

        Raises:
            InputError: The file cannot be read, has no server list, or has a bad option.
        """
        flags = {"start_timeout": start_timeout, "call_timeout": call_timeout, "lazy": lazy}
        config = load(path, flags)
        client = cls(config.servers, auth=auth)
        client.configure(config)
        return client

    @property
    def servers(self) -> dict[str, ServerStatus]:
        """Each server's status, in the order of their names."""
        return {
            name: ServerStatus(
                _STATUSES.get(server.state, "unavailable"), server.error, server.tools
            )
            for name, server in self.by_name.items()
        }

    async def __aenter__(self) -> Self:
        self.start(Caller())
        try:
            await self.wait_for_start()
        except BaseException:
            await self.stop()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    def configure(self, config: Config) -> None:
        """Internal: put a config in force. Only a server whose entry has changed is restarted."""
        self.timeouts, self._origin = config.options, config.file
        self._is_lazy = config.options.lazy
        self._saves_listings = self._is_lazy or bool(config.activity_file)
        before, self.by_name = self.by_name, {}
        for name, spec in sorted(config.servers.items()):
            if name in before and before[name].spec.starts_as(spec):
                self.by_name[name] = before.pop(name)
                self.by_name[name].spec = spec
            else:
                self.by_name[name] = Server(name, spec, self._auth.get(name), self)
                if name in before:
                    self.by_name[name].watched.update(before[name].watched)
        if self._default_caller is None:
            self.version += 1
            return
        for server in before.values():
            task = asyncio.create_task(self._retire(server))
            self._retiring.add(task)
            task.add_done_callback(self._retiring.discard)
        self._start_the_rest(self._default_caller)
        self.server_changed(
            None, [ToolsListChanged(), PromptsListChanged(), ResourcesListChanged()]
        )

    def start(self, default_caller: Caller) -> None:
        """Internal: start connecting. The servers may ask what `default_caller` can answer."""
        if self._default_caller is not None:
            raise RuntimeError("the client is already open")
        self._default_caller, self._first_ready = default_caller, math.inf
        self._start_the_rest(default_caller)

    def is_starting(self, patience: float | None = None) -> bool:
        """Internal: whether `wait_for_start` would wait."""
        if not any(server.state is State.STARTING for server in self.by_name.values()):
            return False
        return anyio.current_time() < self._deadline(patience)

    async def wait_for_start(self, patience: float | None = None) -> None:
        """Internal: wait until no server is starting, or `patience` after the first is ready."""
        while self.is_starting(patience):
            with anyio.CancelScope(deadline=self._deadline(patience)):
                await self._state_changed.wait()

    async def stop(self) -> None:
        """Internal: close every connection, and end the child processes."""
        running, self._default_caller = list(self._running.values()), None
        for _, scope in running:
            scope.cancel()
        if running:
            with anyio.CancelScope(shield=True):
                await asyncio.wait([task for task, _ in running])
        for task in self._retiring:
            task.cancel()
        self._running = {}

    def server_changed(self, server: Server | None, events: list[ServerEvent]) -> None:
        """Internal: a server's state or lists have changed, or the servers themselves."""
        if server and server.state in (State.IDLE, State.READY):
            self._first_ready = min(self._first_ready, anyio.current_time())
        self._state_changed.set()
        self._state_changed = asyncio.Event()
        if ToolsListChanged() in events:
            self.version += 1
        for listener in self.on_change:
            listener(server, events)

    async def server_announced(self, server: Server, message: object) -> None:
        """Internal: a server has sent some other notification."""
        for listener in self.on_announcement:
            await listener(server, message)

    def _deadline(self, patience: float | None) -> float:
        return self._first_ready + (self.timings.straggler if patience is None else patience)

    def _start_the_rest(self, default_caller: Caller) -> None:
        async def run(server: Server, scope: anyio.CancelScope) -> None:
            with scope:  # unlike Task.cancel, it lets a shielded shutdown finish
                await server.run(default_caller)

        for server in self.by_name.values():
            if server in self._running:
                continue
            saved = None
            if self._saves_listings and not server.spec.problem:
                saved = SavedListing(server.name, server.spec, self._origin)
            server.open(saved, is_lazy=self._is_lazy)
            scope = anyio.CancelScope()
            self._running[server] = asyncio.create_task(run(server, scope)), scope

    async def _retire(self, server: Server) -> None:
        await server.finish_calls()
        task, scope = self._running[server]
        scope.cancel()
        await asyncio.wait([task])
        self._running.pop(server, None)
