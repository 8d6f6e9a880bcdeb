"""What a model is shown of many servers, and how its calls reach them."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from typing import Any

from mcp import types
from mcp.shared.dispatcher import ProgressFnT

from mcp_router.common.arguments import as_object, check_foreign_arguments, check_json
from mcp_router.common.errors import InputError, located, unknown_name
from mcp_router.common.text import shortened, to_json
from mcp_router.common.validation import parse
from mcp_router.router import meta
from mcp_router.router.client import MultiSessionClient, pool_of
from mcp_router.router.config.options import (
    DEFAULT_BUDGET_TOKENS,
    DEFAULT_MAX_TOOLS,
    Routing,
    Strategy,
)
from mcp_router.router.directory import Directory, Entry
from mcp_router.router.embedder import AnyEmbedFn
from mcp_router.router.results import failure, success
from mcp_router.router.schemas import trimmed
from mcp_router.router.search import Searcher, search_regex

logger = logging.getLogger("mcp_router.router")

_WITHOUT_SCHEMAS = {
    "input_schema": {"type": "object", "additionalProperties": True},
    "output_schema": None,
}


class ToolRouter:
    """Exposes a client's tools under one of three strategies.

    `all` lists every tool, `search` lists four meta-tools, and `groups` lists the active groups.
    A tool that is excluded, or in no active group, cannot be found, described or called.
    """

    def __init__(
        self,
        client: MultiSessionClient,
        *,
        strategy: Strategy = "all",
        max_tools: int = DEFAULT_MAX_TOOLS,
        budget_tokens: int = DEFAULT_BUDGET_TOKENS,
        groups: Mapping[str, Sequence[str]] | None = None,
        active_groups: Sequence[str] = (),
        compact_schemas: bool = False,
        embed_fn: AnyEmbedFn | None = None,
        exclude_tools: Sequence[str] = (),
    ) -> None:
        self._pool = pool_of(client)
        self._searcher = Searcher(embed_fn)
        self._configure(
            strategy=strategy,
            max_tools=max_tools,
            budget_tokens=budget_tokens,
            groups=groups,
            active_groups=active_groups,
            compact_schemas=compact_schemas,
            exclude_tools=exclude_tools,
        )
        self._meta_tools = meta.meta_tools(list(self._pool.connections))
        if strategy != "search":
            needed = [meta.GET_SCHEMA] if self._routing.compact_schemas else []
            self._meta_tools = {name: self._meta_tools[name] for name in needed}

    @property
    def active_groups(self) -> Sequence[str]:
        """The groups that can be used; empty means all. Assign to it to change them."""
        return self._routing.active_groups

    @active_groups.setter
    def active_groups(self, names: Sequence[str]) -> None:
        self._configure(**{**dict(self._routing), "active_groups": names})

    async def list_tools(self) -> list[types.Tool]:
        """The tools to show a model, in a stable order."""
        routing = self._routing
        if routing.strategy == "search":
            return list(self._meta_tools.values())
        entries = list((await self._directory()).entries.values())
        if routing.strategy == "groups" and (cut := entries[routing.max_tools :]):
            names = shortened(", ".join(entry.name for entry in cut), 500)
            logger.warning(
                "max_tools=%d leaves out %d tools: %s", routing.max_tools, len(cut), names
            )
            entries = entries[: routing.max_tools]
        changes = _WITHOUT_SCHEMAS if routing.compact_schemas else {}
        tools = [entry.tool.model_copy(update={"name": entry.name, **changes}) for entry in entries]
        return [*tools, *self._meta_tools.values()]

    async def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any] | str | None = None,
        *,
        progress_callback: ProgressFnT | None = None,
    ) -> types.CallToolResult:
        """A server's result, unchanged. Any fault comes back as an error result for the model."""
        directory = await self._directory()
        try:
            if name not in self._meta_tools:
                return await self._execute(
                    self._find(directory, name), arguments, progress_callback
                )
            with located(name):
                given = meta.read_meta_arguments(self._meta_tools[name], arguments)
            server = self._server(given.get("server"))
            if name in (meta.SEARCH, meta.SEARCH_REGEX):
                return success(await self._search(directory, given, server))
            entry = self._find(directory, given["tool_name"], server)
            if name == meta.GET_SCHEMA:
                return success(entry.definition())
            return await self._execute(entry, given.get("args"), progress_callback)
        except InputError as error:
            return failure(str(error))

    def _configure(self, **options: Any) -> None:
        routing = parse(Routing, options)
        known = routing.groups or self._pool.connections
        for name in routing.active_groups:
            if name not in known:
                raise InputError(f"active_groups: {unknown_name(name, known)}")
        self._routing = routing
        self._latest: tuple[int, Directory] | None = None

    async def _directory(self) -> Directory:
        await self._pool.wait_for_start()
        if self._latest is None or self._latest[0] != self._pool.version:
            listings = {name: server.tools for name, server in self._pool.connections.items()}
            self._latest = self._pool.version, Directory(listings, self._routing)
        return self._latest[1]

    def _server(self, name: str | None) -> str | None:
        if name and name not in self._pool.connections:
            raise InputError(f"server: {unknown_name(name, self._pool.connections)}")
        return name or None

    def _find(self, directory: Directory, name: str, server: str | None = None) -> Entry:
        try:
            return directory.find(name, server)
        except InputError as error:  # the tool may be on a server that never got to list it
            problems = self._pool.problems().items()
            outages = "".join(f"\nServer {down!r} is unavailable: {why}" for down, why in problems)
            raise InputError(f"{error}{outages}") from None

    async def _search(
        self, directory: Directory, given: dict[str, Any], server: str | None
    ) -> dict[str, Any]:
        most = min(int(given.get("limit", self._routing.max_tools)), self._routing.max_tools)
        if "pattern" in given:
            found = await asyncio.to_thread(search_regex, directory, given["pattern"], server, most)
        else:
            budget = self._routing.budget_tokens
            found = await self._searcher.search(directory, given["query"], server, most, budget)
        problems = self._pool.problems()
        return found | ({"unavailable": problems} if problems else {})

    async def _execute(
        self, entry: Entry, arguments: object, on_progress: ProgressFnT | None
    ) -> types.CallToolResult:
        try:
            members = as_object(arguments)
            check_json(members)
            check_foreign_arguments(members, entry.tool.input_schema)
        except InputError as error:
            schema = to_json(trimmed(entry.tool.input_schema))
            raise InputError(
                f"{entry.name} was not called. {error}\nIts schema: {schema}"
            ) from None
        return await self._pool.connections[entry.server].call(
            entry.tool.name, members, on_progress
        )
