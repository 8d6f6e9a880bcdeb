"""Connections to many servers at once.

`MultiSessionClient` is the public wrapper of a `Pool`. The pool has a `Server` for each entry of
the server list, and a `Server` has one `Session` at a time.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

import httpx2
from mcp import types

from mcp_router.common.errors import InputError, unknown_name
from mcp_router.common.validation import parse
from mcp_router.router.client.pool import Pool
from mcp_router.router.client.server import State
from mcp_router.servers.config import load, read_servers
from mcp_router.servers.options import DEFAULT_CALL_TIMEOUT, DEFAULT_START_TIMEOUT, Timeouts

_Status = Literal["idle", "starting", "ready", "unavailable"]
_STATUSES: dict[State, _Status] = {
    State.IDLE: "idle",
    State.STARTING: "starting",
    State.READY: "ready",
}


@dataclass(frozen=True)
class ServerStatus:
    """The current status of one server.

    Attributes:
        state: "starting", "ready", "unavailable" or "idle". An idle server's tools are known, but
            under `lazy` or `idle_timeout` the server does not run until a call needs it.
        error: Why the server is starting or unavailable, with secrets masked. Otherwise empty.
        tools: The tools that the server last listed. They are kept during an outage.
    """

    state: _Status
    error: str
    tools: tuple[types.Tool, ...] = field(repr=False)


class MultiSessionClient:
    """Connects to all its servers on entry, and keeps each connected until exit.

    One server's failure does not affect the others. Its status gives the cause, and it is retried.

    Args:
        servers: Each server's name and its entry, as in an `mcpServers` list.
        auth: Maps a server's name to an `httpx2.Auth`, such as the SDK's OAuth client. Other
            servers use the logins that `mcp-router login` has stored.
        start_timeout: Seconds that a server may take to start and list its tools.
        call_timeout: Seconds that a call may go without an answer or progress.
        lazy: Save each server's listing, and start a server with a saved listing only when needed.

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

    def __init__(
        self,
        servers: Mapping[str, Any],
        *,
        auth: Mapping[str, httpx2.Auth] | None = None,
        start_timeout: float = DEFAULT_START_TIMEOUT,
        call_timeout: float = DEFAULT_CALL_TIMEOUT,
        lazy: bool = False,
    ) -> None:
        timeouts = parse(Timeouts, {"start_timeout": start_timeout, "call_timeout": call_timeout})
        self._pool = Pool(read_servers(servers, Path.cwd()), timeouts, auth, lazy=lazy)
        _check_auth(auth, self._pool)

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
        """Create a client for the servers in an assistant's server list.

        Args:
            path: The server list.
            auth: As for the constructor.
            start_timeout: As for the constructor. None takes it from the `tool-router` section.
            call_timeout: As for the constructor. None takes it from the `tool-router` section.
            lazy: As for the constructor. None takes it from the `tool-router` section.

        Returns:
            A client that is not yet open.

        Raises:
            InputError: The file cannot be read, has no server list, or has a bad option.
        """
        flags = {"start_timeout": start_timeout, "call_timeout": call_timeout, "lazy": lazy}
        client = cls({})
        client._pool = Pool(auth=auth)
        client._pool.configure(load(path, flags))
        _check_auth(auth, client._pool)
        return client

    @property
    def servers(self) -> dict[str, ServerStatus]:
        """Each server's status, in the order of their names."""
        statuses = {}
        for name, server in self._pool.by_name.items():
            state = _STATUSES.get(server.state, "unavailable")
            statuses[name] = ServerStatus(state, server.error, server.tools)
        return statuses

    async def __aenter__(self) -> Self:
        await self._pool.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._pool.stop()


def pool_of(client: MultiSessionClient) -> Pool:
    """The client's pool, for use inside this package."""
    return client._pool


def _check_auth(auth: Mapping[str, httpx2.Auth] | None, pool: Pool) -> None:
    if unknown := set(auth or ()) - pool.by_name.keys():
        raise InputError(f"auth: {unknown_name(min(unknown), pool.by_name)}")
