"""Connections to many servers at once."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from os.path import expanduser
from pathlib import Path
from typing import Any, Self

import httpx2
from mcp import types

from mcp_router.common.errors import InputError, unknown_name
from mcp_router.common.validation import parse
from mcp_router.files.reader import read_document
from mcp_router.router.client.pool import Pool
from mcp_router.router.client.supervisor import State
from mcp_router.router.config.options import (
    DEFAULT_CALL_TIMEOUT,
    DEFAULT_START_TIMEOUT,
    Timeouts,
    read_options,
)
from mcp_router.router.config.server_list import read_server_list, read_servers


@dataclass(frozen=True)
class ServerStatus:
    """One server now.

    Attributes:
        state: "starting", "ready" or "unavailable"; or, for a lazy client's server that no call
            has needed yet, "idle".
        error: Why it is starting or unavailable, without its secrets. Otherwise empty.
        tools: Its last listing, which outlasts an outage.
    """

    state: State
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
        timeouts = parse(Timeouts, {"start_timeout": start_timeout, "call_timeout": call_timeout})
        self._pool = Pool(specs, auth, timeouts, lazy)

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
        file = Path(expanduser(path))
        document = read_document(file)
        options = read_options(document, file)
        client = cls(
            read_server_list(document, file),
            auth=auth,
            start_timeout=options.start_timeout if start_timeout is None else start_timeout,
            call_timeout=options.call_timeout if call_timeout is None else call_timeout,
            lazy=options.lazy if lazy is None else lazy,
        )
        client._pool.origin = file.absolute()
        return client

    @property
    def servers(self) -> dict[str, ServerStatus]:
        """Each server's status, in the order of their names."""
        connections = self._pool.connections.items()
        return {name: ServerStatus(c.state, c.error, c.tools) for name, c in connections}

    async def __aenter__(self) -> Self:
        self._pool.start()
        try:
            await self._pool.wait_for_start()
        except BaseException:
            await self._pool.stop()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._pool.stop()


def pool_of(client: MultiSessionClient) -> Pool:
    """The client's connections, for the rest of this package. They are no part of its API."""
    return client._pool
