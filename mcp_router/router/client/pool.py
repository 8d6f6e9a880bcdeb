"""The servers of one client: starting them together, replacing them, and stopping them."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Self

import anyio
import httpx2
from mcp.shared.subscriptions import (
    PromptsListChanged,
    ResourcesListChanged,
    ServerEvent,
    ToolsListChanged,
)

from mcp_router.router.client.caller import Caller
from mcp_router.router.client.saved import SavedListing
from mcp_router.router.client.server import Server, State
from mcp_router.router.client.timings import Timings
from mcp_router.servers.config import Config
from mcp_router.servers.options import Timeouts
from mcp_router.servers.spec import ServerSpec


class Pool:
    """The implementation of `MultiSessionClient`. The gateway and the commands use it directly."""

    timings = Timings()

    def __init__(
        self,
        specs: Mapping[str, ServerSpec] | None = None,
        timeouts: Timeouts | None = None,
        auth: Mapping[str, httpx2.Auth] | None = None,
        *,
        lazy: bool = False,
    ) -> None:
        self.timeouts = timeouts or Timeouts()
        self.by_name: dict[str, Server] = {}
        self.version = 0
        """Grows whenever the servers, their tools or their instructions change."""
        self.on_change: list[Callable[[Server | None, list[ServerEvent]], None]] = []
        """Listeners for a possible change in a server's state. See `server_changed`."""
        self.on_announcement: list[Callable[[Server, object], Awaitable[None]]] = []
        """Listeners for a server's notifications, other than changes to its lists."""
        self._auth = auth or {}
        self._is_lazy = self._saves_listings = lazy
        self._origin = Path.cwd()
        """The server list's file, or else the working folder. It is part of a saved listing's key.
        """
        self._default_caller: Caller | None = None
        """Answers the questions that belong to no call. It is None while the pool is closed."""
        self._running: dict[Server, tuple[asyncio.Task[None], anyio.CancelScope]] = {}
        self._retiring: set[asyncio.Task[None]] = set()
        self._state_changed = asyncio.Event()
        self._first_ready = math.inf
        """The time at which the first server became ready or idle."""
        self._replace_servers(specs or {})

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
        """Apply a config. Only servers whose entries changed restart, after their calls finish."""
        self.timeouts = config.options
        self._origin = config.file
        self._is_lazy = config.options.lazy
        self._saves_listings = self._is_lazy or bool(config.activity_file)
        replaced = self._replace_servers(config.servers)
        if self._default_caller is None:
            self.version += 1
            return
        for server in replaced:
            task = asyncio.create_task(self._retire(server))
            self._retiring.add(task)
            task.add_done_callback(self._retiring.discard)
        self._start_new_servers(self._default_caller)
        self.server_changed(
            None, [ToolsListChanged(), PromptsListChanged(), ResourcesListChanged()]
        )

    def start(self, default_caller: Caller) -> None:
        """Start connecting. The servers may ask whatever `default_caller` can answer."""
        if self._default_caller is not None:
            raise RuntimeError("the client is already open")
        self._default_caller = default_caller
        self._first_ready = math.inf
        self._start_new_servers(default_caller)

    def is_starting(self, patience: float | None = None) -> bool:
        """Whether `wait_for_start` would wait."""
        if not any(server.state is State.STARTING for server in self.by_name.values()):
            return False
        return anyio.current_time() < self._deadline(patience)

    async def wait_for_start(self, patience: float | None = None) -> None:
        """Wait until no server is starting, or for `patience` seconds after the first is ready.

        `patience` defaults to `Timings.straggler`. A server that takes longer joins when it is
        ready.
        """
        while self.is_starting(patience):
            with anyio.CancelScope(deadline=self._deadline(patience)):
                await self._state_changed.wait()

    async def stop(self) -> None:
        """Close every connection, and end the child processes."""
        running = list(self._running.values())
        self._default_caller = None
        for _, scope in running:
            scope.cancel()
        if running:
            with anyio.CancelScope(shield=True):
                await asyncio.wait([task for task, _ in running])
        for task in self._retiring:
            task.cancel()
        self._running = {}

    def server_changed(self, server: Server | None, events: list[ServerEvent]) -> None:
        """Tell the listeners that a server's state or lists may have changed.

        `server` is None if the set of servers has changed. `events` names the changed lists.
        """
        if server and server.state in (State.IDLE, State.READY):
            self._first_ready = min(self._first_ready, anyio.current_time())
        self._state_changed.set()
        self._state_changed = asyncio.Event()
        if ToolsListChanged() in events:
            self.version += 1
        for listener in self.on_change:
            listener(server, events)

    async def server_announced(self, server: Server, message: object) -> None:
        """Pass a server's notification, other than a list change, on to the listeners."""
        for listener in self.on_announcement:
            await listener(server, message)

    def _replace_servers(self, specs: Mapping[str, ServerSpec]) -> list[Server]:
        """Make `by_name` match the specs, and return the servers that are no longer in it."""
        before = self.by_name
        self.by_name = {}
        for name, spec in sorted(specs.items()):
            if name in before and before[name].spec.starts_as(spec):
                self.by_name[name] = before.pop(name)
                self.by_name[name].spec = spec
            else:
                self.by_name[name] = Server(name, spec, self._auth.get(name), self)
                if name in before:
                    self.by_name[name].watched.update(before[name].watched)
        return list(before.values())

    def _deadline(self, patience: float | None) -> float:
        return self._first_ready + (self.timings.straggler if patience is None else patience)

    def _start_new_servers(self, default_caller: Caller) -> None:
        async def run(server: Server, scope: anyio.CancelScope) -> None:
            with scope:  # unlike Task.cancel, a cancel scope lets a shielded shutdown finish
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
