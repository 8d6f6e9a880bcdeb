"""What a model is shown of many servers, and how its calls reach them."""

import logging
import sys
import time
from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from typing import Any

from mcp import types
from mcp.shared.dispatcher import ProgressFnT

from mcp_router.common.errors import InputError, located, quoted, unknown_name
from mcp_router.common.text import shortened
from mcp_router.common.validation import parse
from mcp_router.core import request
from mcp_router.files.config import Section
from mcp_router.files.settings import read_settings
from mcp_router.router import meta
from mcp_router.router.client import MultiSessionClient, pool_of
from mcp_router.router.config.options import (
    DEFAULT_BUDGET_TOKENS,
    DEFAULT_MAX_TOOLS,
    Routing,
    Strategy,
)
from mcp_router.router.directory import Entry
from mcp_router.router.embedder import AnyEmbedFn
from mcp_router.router.execution import check_executor, execute
from mcp_router.router.overview import listing_instructions, search_instructions
from mcp_router.router.reach import Reach
from mcp_router.router.results import failure, success
from mcp_router.router.search import Searcher
from mcp_router.router.usage import UsageLog

logger = logging.getLogger("mcp_router.router")

_WITHOUT_SCHEMAS = {
    "input_schema": {"type": "object", "additionalProperties": True},
    "output_schema": None,
}


class ToolRouter:
    """Shows a model the tools of a client's servers, and carries its calls to them.

    A tool that is excluded, in no active group or disabled by an override cannot be found,
    described or called. A pattern is a name or a glob, ignores case, and is tried on `tool`,
    `server/tool` and `server__tool`.

    Args:
        client: The servers.
        strategy: `all` lists every tool, `search` lists meta-tools that find and call them, and
            `groups` lists the tools of the active groups.
        max_tools: The most tools in a search's reply, or listed by `groups`.
        budget_tokens: What a search's whole reply may cost.
        groups: A group's name to its patterns. Without any, each server is a group.
        active_groups: The groups that can be used. Empty means all.
        compact_schemas: List tools without their schemas, and a meta-tool that gets one.
        embed_fn: Maps a list of texts to their vectors, for the search. It may be async.
        exclude_tools: Patterns of the tools to hide.
        pinned: Patterns of the tools that are always listed, and that no executor will call.
        read_only_executor: Under `search`, add a read-only meta-tool for read-only tools.
        check_arguments: Refuse arguments that are certainly wrong without asking the server.
        aliases: A query's word to words that mean the same.
        min_relevance: The relevance, from 0 to 1, under which a tool does not fit.
        extra_stopwords: Words of a query to ignore.
        overrides: A tool's id or a glob to the fields that you set, or a file of those.
        phrasebook: Whether the packaged examples for popular servers are used.
        usage_log: A file in which to keep the searches that led to a call, and learn from them.

    Raises:
        InputError: An option cannot be used.

    >>> import asyncio
    >>> router = ToolRouter(MultiSessionClient({}), strategy="search")
    >>> [tool.name for tool in asyncio.run(router.list_tools())][:2]
    ['mcp_search_tools', 'mcp_search_tool_regex']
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
        pinned: Sequence[str] = (),
        read_only_executor: bool = False,
        check_arguments: bool = True,
        aliases: Mapping[str, str | Sequence[str]] | None = None,
        min_relevance: float = request.DEFAULT_MIN_RELEVANCE,
        extra_stopwords: str | Sequence[str] = (),
        overrides: Mapping[str, Any] | str | PathLike[str] | None = None,
        phrasebook: bool = True,
        usage_log: str | PathLike[str] | None = None,
    ) -> None:
        self._pool = pool_of(client)
        options = {
            "strategy": strategy,
            "max_tools": max_tools,
            "budget_tokens": budget_tokens,
            "groups": groups,
            "active_groups": active_groups,
            "compact_schemas": compact_schemas,
            "exclude_tools": exclude_tools,
            "pinned": pinned,
            "read_only_executor": read_only_executor,
            "check_arguments": check_arguments,
        }
        search_options = {
            "aliases": aliases,
            "min_relevance": min_relevance,
            "extra_stopwords": extra_stopwords,
            "overrides": overrides,
            "phrasebook": phrasebook,
            "usage_log": fspath(usage_log) if isinstance(usage_log, PathLike) else usage_log,
        }
        routing, settings = parse(Routing, options), read_settings(Section(search_options))
        self._reach = Reach(self._pool, routing, settings.overrides)
        self._usage = UsageLog(settings.usage_log) if settings.usage_log else None
        self._searcher = Searcher(self._reach, settings, embed_fn, self._usage)
        self._meta_tools = meta.meta_tools(
            list(self._pool.connections), read_only_executor=routing.read_only_executor
        )
        if routing.strategy != "search":
            needed = [meta.GET_SCHEMA] if routing.compact_schemas else []
            self._meta_tools = {name: self._meta_tools[name] for name in needed}

    @property
    def active_groups(self) -> Sequence[str]:
        """The groups that can be used; empty means all. Assign to it to change them."""
        return self._reach.routing.active_groups

    @active_groups.setter
    def active_groups(self, names: Sequence[str]) -> None:
        self._reach.apply(parse(Routing, dict(self._reach.routing) | {"active_groups": names}))

    def instructions(self) -> str:
        """Say what each server is for, for a system prompt. It never waits for a server.

        >>> client = MultiSessionClient({"time": {"command": "mcp-server-time"}})
        >>> ToolRouter(client, strategy="search").instructions().splitlines()[-1]
        '- time: Time: the current time and time zone conversion'
        """
        tools = self._reach.tools_by_server()
        if self._reach.routing.strategy == "search":
            return search_instructions(tools)
        return listing_instructions(tools, self._reach.instructions())

    async def list_tools(self) -> list[types.Tool]:
        """The tools to show a model, in a stable order."""
        routing = self._reach.routing
        if routing.strategy != "search" or routing.pinned:
            await self._pool.wait_for_start()
        directory = self._reach.directory()
        pinned = [entry for entry in directory.entries.values() if entry.is_pinned]
        if routing.strategy == "search":
            return [*self._meta_tools.values(), *map(_listed, pinned)]
        entries = [*pinned, *(entry for entry in directory.entries.values() if not entry.is_pinned)]
        most = max(routing.max_tools, len(pinned))
        if routing.strategy == "groups" and (cut := entries[most:]):
            names = shortened(", ".join(entry.name for entry in cut), 500)
            self._reach.warn(f"max_tools={routing.max_tools} leaves out {len(cut)} tools: {names}")
            entries = entries[:most]
        tools = [_listed(entry, compact=routing.compact_schemas) for entry in entries]
        return [*tools, *self._meta_tools.values()]

    async def select(
        self,
        query: str,
        *,
        history: Sequence[Any] = (),
        used: Sequence[str] = (),
        max_tools: int = request.DEFAULT_MAX_TOOLS,
        budget_tokens: int | None = None,
    ) -> list[types.Tool]:
        """Pick the tools for one turn of a conversation, under any strategy.

        Args:
            query: The user's latest message.
            history: The earlier messages, as texts or chat messages, oldest first.
            used: The names of the tools called so far, oldest first. Unknown ones are ignored.
            max_tools: The most tools to return.
            budget_tokens: What their definitions may cost. By default no tool is too large.

        Returns:
            The pinned tools and then the best, ready for `call_tool`. None may fit.

        Raises:
            InputError: An argument cannot be used.

        >>> import asyncio
        >>> asyncio.run(ToolRouter(MultiSessionClient({})).select("thanks"))
        []
        """
        await self._pool.wait_for_start()
        budget = sys.maxsize if budget_tokens is None else budget_tokens
        entries = await self._searcher.select(
            query, used, history=history, max_tools=max_tools, budget_tokens=budget
        )
        return [_listed(entry) for entry in entries]

    async def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any] | str | None = None,
        *,
        progress_callback: ProgressFnT | None = None,
    ) -> types.CallToolResult:
        """Call a meta-tool or a server's tool.

        Args:
            name: A listed name, `server/tool`, or a bare name that only one server has.
            arguments: An object, or its JSON text.
            progress_callback: Is given the server's reports of progress.

        Returns:
            The server's result. Any fault comes back as an error result that a model can read.

        >>> import asyncio
        >>> asyncio.run(ToolRouter(MultiSessionClient({})).call_tool("fax")).content[0].text
        "There is no tool 'fax'."
        """
        await self._pool.wait_for_start()
        began = time.perf_counter()
        try:
            if name not in self._meta_tools:
                entry = self._reach.find(name)
            else:
                with located(name):
                    given = meta.read_meta_arguments(self._meta_tools[name], arguments)
                if (server := given.get("server") or None) not in (None, *self._pool.connections):
                    raise InputError(f"server: {unknown_name(server, self._pool.connections)}")
                if name not in meta.EXECUTORS:
                    reply = await self._searcher.answer(name, given, server)
                    return _logged(name, began, success(reply))
                entry = self._reach.find(given["tool_name"], server)
                check_executor(name, entry)
                arguments = given.get("args")
            name, connection = entry.name, self._pool.connections[entry.server]
            checks = self._reach.routing.check_arguments
            result = await execute(
                connection, entry, arguments, progress_callback, check_arguments=checks
            )
        except InputError as error:
            return _logged(name, began, failure(str(error)))
        if self._usage and not result.is_error:
            await self._usage.called(entry.profile.id)
        return _logged(name, began, result)


async def servers_in_use(router: ToolRouter) -> set[str]:
    """The servers that a router's policy leaves open, for the rest of this package."""
    await router._pool.wait_for_start()
    return set(router._reach.tools_by_server())


def _listed(entry: Entry, *, compact: bool = False) -> types.Tool:
    changes: dict[str, Any] = {"name": entry.name}
    if entry.is_pinned:
        changes["meta"] = (entry.tool.meta or {}) | meta.ALWAYS_LOADED
    elif compact:
        changes |= _WITHOUT_SCHEMAS
    return entry.tool.model_copy(update=changes)


def _logged(name: str, began: float, result: types.CallToolResult) -> types.CallToolResult:
    outcome = "failed" if result.is_error else "answered"
    logger.debug("%s %s in %.0f ms", quoted(name), outcome, 1_000 * (time.perf_counter() - began))
    return result
