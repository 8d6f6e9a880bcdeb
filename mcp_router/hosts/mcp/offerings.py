"""The prompts and resources of many servers as those of one.

A prompt is named as a tool is. A resource keeps its URI, so that links and mentions in text stay
true. Only where that URI would lead to another server is it written `mcp-router:SERVER/URI`.
"""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote

from mcp import MCPError, types
from mcp.shared.uri_template import UriTemplate

from mcp_router.common.errors import did_you_mean, quoted
from mcp_router.common.names import exposed_name, spellings
from mcp_router.router import ToolRouter
from mcp_router.router.client.connection import Connection
from mcp_router.router.client.listing import Kind
from mcp_router.router.client.pool import Pool
from mcp_router.router.tool_router import servers_in_use

RESOURCE_NOT_FOUND = -32002

_QUALIFIED = "mcp-router:"
_LISTING_SECONDS = 5.0
_MOST_LINKS = 10_000


class Offerings:
    """Covers only the servers that the router's policy leaves open."""

    def __init__(self, router: ToolRouter, pool: Pool) -> None:
        self._router, self._pool = router, pool
        self._linked: dict[str, str] = {}
        """The server of each link that no listing accounts for, oldest first."""

    async def prompts(self) -> list[types.Prompt]:
        """Every prompt, under its exposed name."""
        return [
            prompt.model_copy(update={"name": exposed_name(server.name, prompt.name)})
            for server in await self._refreshed("prompts")
            for prompt in server.listing.prompts
        ]

    async def resources(self, kind: Kind, field: str) -> list[Any]:
        """Every resource, or every template. `field` holds an item's URI."""
        items: dict[str, Any] = {}
        for server in await self._refreshed(kind):
            for item in getattr(server.listing, kind):
                uri = getattr(item, field)
                uri = qualified(server.name, uri) if uri in items else uri
                items[uri] = item.model_copy(update={field: uri})
        return list(items.values())

    async def get_prompt(self, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        """A prompt from its server."""
        server, name = await self._find_prompt(params.name)
        result = await server.request(lambda client: client.get_prompt(name, params.arguments))
        await self.note_links(server.name, [message.content for message in result.messages])
        return result

    async def read(self, uri: str) -> types.ReadResourceResult:
        """A resource, from the first server that can read it of those that it may belong to."""
        *others, (last, bare) = await self.find_resource(uri)
        for server, _ in others:
            with suppress(MCPError):
                return await server.request(lambda client: client.read_resource(bare))
        result = await last.request(lambda client: client.read_resource(bare))
        for contents in result.contents:
            contents.uri = uri if contents.uri == bare else contents.uri
        return result

    async def complete(self, params: types.CompleteRequestParams) -> types.CompleteResult:
        """Completions for an argument of a prompt or a template."""
        ref = params.ref.model_copy()
        if isinstance(ref, types.PromptReference):
            server, ref.name = await self._find_prompt(ref.name)
        else:
            server, ref.uri = (await self.find_resource(ref.uri))[0]
        argument = params.argument.model_dump()
        known = params.context.arguments if params.context else None
        try:  # the oldest revision has completions, but no capability that says so
            return await server.request(lambda client: client.complete(ref, argument, known))
        except MCPError as error:
            if error.code != types.METHOD_NOT_FOUND:
                raise
        return types.CompleteResult(completion=types.Completion(values=[]))

    async def find_resource(self, uri: str) -> list[tuple[Connection, str]]:
        """The servers that a URI may belong to, likeliest first, each with its own URI for it."""
        servers = [s for s in await self._servers() if s.listing.capabilities.resources]
        if uri.startswith(_QUALIFIED):
            name, _, bare = uri.removeprefix(_QUALIFIED).partition("/")
            if named := [(server, bare) for server in servers if server.name == unquote(name)]:
                return named
        found = self._claiming(uri, servers) or _by_scheme(uri, servers)
        if not found and len(servers) != 1:
            raise MCPError(RESOURCE_NOT_FOUND, f"No server has {quoted(uri)}", {"uri": uri})
        return [(server, uri) for server in found or servers]

    async def note_links(self, server: str, blocks: Iterable[types.ContentBlock]) -> None:
        """See to it that each link in a server's result leads back to that server."""
        for link in (block for block in blocks if isinstance(block, types.ResourceLink)):
            claiming = self._claiming(link.uri, await self._servers())
            if not claiming:
                self._linked[link.uri] = server
                if len(self._linked) > _MOST_LINKS:
                    del self._linked[next(iter(self._linked))]
            elif claiming[0].name != server and _scheme(link.uri) not in ("http", "https"):
                link.uri = qualified(server, link.uri)

    async def _servers(self) -> list[Connection]:
        names = await servers_in_use(self._router)
        return [server for name, server in self._pool.connections.items() if name in names]

    async def _refreshed(self, kind: Kind) -> list[Connection]:
        """Many servers change these lists and tell no one."""
        servers = await self._servers()
        await asyncio.gather(*(server.refresh(kind, _LISTING_SECONDS) for server in servers))
        return servers

    async def _find_prompt(self, name: str) -> tuple[Connection, str]:
        known = {
            exposed_name(server.name, prompt.name): (server, prompt.name)
            for server in await self._servers()
            for prompt in server.listing.prompts
        }
        found = [key for key, (s, bare) in known.items() if name in spellings(s.name, bare)]
        if name in known or len(found) == 1:
            return known.get(name) or known[found[0]]
        if found:
            message = f"{len(found)} servers have that prompt. Use one of: {', '.join(found)}"
        else:
            message = f"There is no prompt {quoted(name)}.{did_you_mean(name, known)}"
        raise MCPError(types.INVALID_PARAMS, message)

    def _claiming(self, uri: str, servers: list[Connection]) -> list[Connection]:
        return (
            [server for server in servers if uri in _uris_of(server)][:1]
            or [server for server in servers if self._linked.get(uri) == server.name]
            or [
                server
                for server in servers
                if any(_fits(uri, each.uri_template) for each in server.listing.resource_templates)
            ]
        )


def qualified(server: str, uri: str) -> str:
    """The URI in the form that names its server."""
    return f"{_QUALIFIED}{quote(server, safe='')}/{uri}"


def _uris_of(server: Connection) -> Iterator[str]:
    yield from (resource.uri for resource in server.listing.resources)
    yield from (template.uri_template for template in server.listing.resource_templates)


def _scheme(uri: str) -> str:
    return uri.partition(":")[0].lower()


def _by_scheme(uri: str, servers: list[Connection]) -> list[Connection]:
    return [server for server in servers if _scheme(uri) in map(_scheme, _uris_of(server))]


def _fits(uri: str, template: str) -> bool:
    try:
        return UriTemplate.parse(template).match(uri) is not None
    except ValueError:
        return False
