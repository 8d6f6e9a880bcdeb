"""Merging the resources of many servers into one list, and finding the server for a URI.

A resource keeps its URI, so that links and mentions in text stay valid. Only a URI that would lead
to another server is rewritten, as `mcp-router:SERVER/URI`.
"""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote

from mcp import MCPError, types
from mcp.shared.uri_template import UriTemplate

from mcp_router.common.errors import quoted
from mcp_router.router.client.caller import Caller
from mcp_router.router.client.listing import Kind
from mcp_router.router.client.server import Server
from mcp_router.router.dispatcher import Dispatcher

RESOURCE_NOT_FOUND = -32002

_QUALIFIED = "mcp-router:"
_MOST_LINKS = 10_000


class Resources:
    """Lists and reads the resources of the servers that the router's policy allows."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._linked: dict[str, str] = {}
        """The server of each URI that a result linked to and no server lists, oldest first."""

    async def listed(self, kind: Kind, field: str) -> list[Any]:
        """Every resource or every template. `field` names the attribute with an item's URI."""
        items: dict[str, Any] = {}
        for server in await open_servers(self._dispatcher, kind):
            for item in getattr(server.listing, kind):
                uri = getattr(item, field)
                if uri in items:
                    uri = qualified(server.name, uri)
                items[uri] = item.model_copy(update={field: uri})
        return list(items.values())

    async def read(self, uri: str, caller: Caller) -> types.ReadResourceResult:
        """Read a resource, trying each server that it may belong to until one succeeds."""
        candidates = await self.find(uri)
        last, own_uri = candidates[-1]
        for server, _ in candidates[:-1]:
            with suppress(MCPError):
                return await server.request(lambda client: client.read_resource(own_uri), caller)
        result = await last.request(lambda client: client.read_resource(own_uri), caller)
        for contents in result.contents:
            if contents.uri == own_uri:
                contents.uri = uri
        return result

    async def find(self, uri: str) -> list[tuple[Server, str]]:
        """The servers that a URI may belong to, likeliest first, each with its own URI for it."""
        allowed = await open_servers(self._dispatcher)
        servers = [server for server in allowed if server.listing.capabilities.resources]
        if uri.startswith(_QUALIFIED):
            name, _, own_uri = uri.removeprefix(_QUALIFIED).partition("/")
            named = [(server, own_uri) for server in servers if server.name == unquote(name)]
            if named:
                return named
        found = self._claiming(uri, servers) or _by_scheme(uri, servers)
        if not found and len(servers) != 1:
            raise MCPError(RESOURCE_NOT_FOUND, f"No server has {quoted(uri)}", {"uri": uri})
        return [(server, uri) for server in found or servers]

    async def note_links(self, server: str, blocks: Iterable[types.ContentBlock]) -> None:
        """Remember or rewrite each link in a server's result, so that it leads to that server."""
        for link in (block for block in blocks if isinstance(block, types.ResourceLink)):
            claiming = self._claiming(link.uri, await open_servers(self._dispatcher))
            if not claiming:
                self._linked[link.uri] = server
                if len(self._linked) > _MOST_LINKS:
                    del self._linked[next(iter(self._linked))]
            elif claiming[0].name != server and _scheme(link.uri) not in ("http", "https"):
                link.uri = qualified(server, link.uri)

    def _claiming(self, uri: str, servers: list[Server]) -> list[Server]:
        """The server that lists or has linked to a URI, or else those with a matching template."""
        for server in servers:
            if uri in _uris_of(server):
                return [server]
        for server in servers:
            if self._linked.get(uri) == server.name:
                return [server]
        return [server for server in servers if _fits_a_template(uri, server)]


async def open_servers(dispatcher: Dispatcher, refreshed: Kind | None = None) -> list[Server]:
    """The servers that the router's policy allows.

    `refreshed` names a kind of list to fetch again first, because many servers change their lists
    without a notification.
    """
    await dispatcher.pool.wait_for_start()
    servers = list(dispatcher.directory.open_servers().values())
    if refreshed:
        await asyncio.gather(*(server.refresh(refreshed) for server in servers))
    return servers


def qualified(server: str, uri: str) -> str:
    """The URI in the form that names its server."""
    return f"{_QUALIFIED}{quote(server, safe='')}/{uri}"


def _uris_of(server: Server) -> Iterator[str]:
    yield from (resource.uri for resource in server.listing.resources)
    yield from (template.uri_template for template in server.listing.resource_templates)


def _scheme(uri: str) -> str:
    return uri.partition(":")[0].lower()


def _by_scheme(uri: str, servers: list[Server]) -> list[Server]:
    return [server for server in servers if _scheme(uri) in map(_scheme, _uris_of(server))]


def _fits_a_template(uri: str, server: Server) -> bool:
    for template in server.listing.resource_templates:
        with suppress(ValueError):
            if UriTemplate.parse(template.uri_template).match(uri) is not None:
                return True
    return False
