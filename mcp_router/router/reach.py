"""A router's policy, held against its servers as they come, go and change."""

import logging
from collections.abc import Iterator

from mcp_router.common.errors import InputError, quoted, unknown_name
from mcp_router.common.names import matches, spellings
from mcp_router.core.overrides import Overrides, overridden
from mcp_router.core.profile import ToolProfile, profiles
from mcp_router.router.client.pool import Pool
from mcp_router.router.config.options import Routing
from mcp_router.router.directory import Directory, Entry, Listings, is_allowed

logger = logging.getLogger("mcp_router.router")


class Reach:
    """What a model can reach right now. Nothing here waits for a server."""

    def __init__(self, pool: Pool, routing: Routing, overrides: Overrides) -> None:
        self._pool, self._overrides = pool, overrides
        self._warned: set[str] = set()
        self._checked_version: int | None = None
        self.apply(routing)

    def apply(self, routing: Routing) -> None:
        """Put a policy in force. An unknown group raises an `InputError`, and changes nothing."""
        known = routing.groups or self._pool.connections
        for name in routing.active_groups:
            if name not in known:
                raise InputError(f"active_groups: {unknown_name(name, known)}")
        self.routing = routing
        self._latest: tuple[int, Directory] | None = None

    def directory(self) -> Directory:
        """The allowed tools. It is the same object until they change."""
        version, servers = self._pool.version, self._pool.connections
        if self._latest is None or self._latest[0] != version:
            offered = {name: server.tools for name, server in servers.items()}
            self._latest = version, Directory(offered, self.routing, self._overrides)
        if self._checked_version != version and all(
            server.state != "starting" for server in servers.values()
        ):
            self._checked_version = version
            listed = {name: server.listing.tools for name, server in servers.items()}
            if any(listed.values()):
                for warning in _idle_patterns(listed, self.routing, self._overrides):
                    self.warn(warning)
        return self._latest[1]

    def find(self, name: str, server: str | None = None) -> Entry:
        """As `Directory.find`. The error names the servers that are down, which may have it."""
        try:
            return self.directory().find(name, server)
        except InputError as error:
            problems = self.outages().items()
            outages = "".join(f"\nServer {down!r} is unavailable: {why}" for down, why in problems)
            raise InputError(f"{error}{outages}") from None

    def tools_by_server(self) -> dict[str, list[ToolProfile]]:
        """Each server that policy leaves open, with its allowed tools."""
        tools: dict[str, list[ToolProfile]] = {name: [] for name in self._pool.connections}
        for entry in self.directory().entries.values():
            tools[entry.server].append(entry.profile)
        return {
            name: tools[name]
            for name, server in self._pool.connections.items()
            # One that lists no tools is judged by the patterns that would match any tool of its.
            if tools[name] or (not server.listing.tools and is_allowed(name, "", self.routing))
        }

    def instructions(self) -> dict[str, str]:
        """What the servers say of themselves."""
        servers = self._pool.connections.items()
        return {name: server.instructions for name, server in servers if server.instructions}

    def outages(self) -> dict[str, str]:
        """Why each server that cannot be called cannot."""
        return self._pool.problems()

    def warn(self, message: str) -> None:
        """Log a warning, unless it has been logged before."""
        if message not in self._warned:
            self._warned.add(message)
            logger.warning("%s", message)


def _idle_patterns(listings: Listings, routing: Routing, overrides: Overrides) -> Iterator[str]:
    """A warning for each pattern that matches no tool, which is most likely a slip."""
    tools = [(server, tool.name) for server, listed in listings.items() for tool in listed]
    options = {"exclude_tools": routing.exclude_tools, "pinned": routing.pinned}
    options |= {f"groups: {quoted(name)}": group for name, group in routing.groups.items()}
    idle = [
        (option, pattern)
        for option, patterns in options.items()
        for pattern in patterns
        if not any(matches(spellings(server, tool), [pattern]) for server, tool in tools)
    ]
    if overrides:
        named = profiles({"server": server, "name": tool} for server, tool in tools)
        idle += [("overrides", pattern) for pattern in overridden(named, overrides)[1]]
    for option, pattern in idle:
        yield f"{option}: {quoted(pattern)} matches no tool"
