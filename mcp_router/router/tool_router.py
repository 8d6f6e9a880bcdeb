"""`ToolRouter`, the public class that puts many live servers behind a few tools."""

import sys
from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from typing import Any

from mcp import types
from mcp.shared.dispatcher import ProgressFnT

from mcp_router.common.errors import InputError
from mcp_router.common.validation import parse
from mcp_router.core.request import DEFAULT_MAX_TOOLS, read_granted
from mcp_router.files.config import Section
from mcp_router.files.settings import read_settings
from mcp_router.router.client import MultiSessionClient, pool_of
from mcp_router.router.client.caller import Caller
from mcp_router.router.dispatcher import Dispatcher
from mcp_router.router.search import AnyEmbedFn
from mcp_router.servers.options import Routing

Permissions = str | Sequence[str] | None

# In a config, these options stand in the `mcp-router` section, and the rest in `tool-router`.
_SETTINGS = ("aliases", "min_relevance", "extra_stopwords", "overrides", "phrasebook", "usage_log")


class ToolRouter:
    """Shows a model the tools of a client's servers, and carries its calls to them.

    A tool that is excluded, in no active group or disabled by an override cannot be found,
    described or called. A pattern is a name or a glob, ignores case, and is tried on `tool`,
    `server/tool` and `server__tool`.

    Args:
        client: The servers.
        embed_fn: Maps a list of texts to their vectors, for the search. It may be async.
        **options: Any of the following.
        strategy: `all`, the default, lists every tool. `search` lists meta-tools that find and
            call the tools, and `groups` lists the tools of the active groups.
        max_tools: The most tools in a search's reply, or listed by `groups`. The default is 40.
        budget_tokens: What a search's whole reply may cost. The default is 1,200.
        groups: Maps a group's name to its patterns. By default, each server is a group.
        active_groups: The groups that can be used. The default is all. An empty list is none.
        compact_schemas: List tools without their schemas, and add a meta-tool to fetch a schema.
        exclude_tools: Patterns of the tools to hide.
        pinned: Patterns of the tools that are always listed, and that no executor will call.
        read_only_executor: Under `search`, add a read-only meta-tool for read-only tools.
        descriptions: Maps a server's name to a line that says what the server is for.
        check_arguments: Convert arguments by the tool's schema, and refuse those that are
            certainly wrong. It is on by default.
        aliases: Maps a query's word to words that mean the same.
        min_relevance: The relevance, from 0 to 1, under which a tool does not fit.
        extra_stopwords: Words of a query to ignore.
        overrides: Maps a tool's id or a glob to the fields to override. It may also be a file.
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
        self, client: MultiSessionClient, *, embed_fn: AnyEmbedFn | None = None, **options: Any
    ) -> None:
        settings = {name: options.pop(name) for name in _SETTINGS if name in options}
        if isinstance(settings.get("usage_log"), PathLike):
            settings["usage_log"] = fspath(settings["usage_log"])
        routing = parse(Routing, {"strategy": "all"} | options)
        self._dispatcher = Dispatcher(
            pool_of(client), routing, read_settings(Section(settings)), embed_fn
        )

    @property
    def active_groups(self) -> Sequence[str] | None:
        """The groups that can be used, or None for all groups. It can be assigned to."""
        return self._dispatcher.directory.routing.active_groups

    @active_groups.setter
    def active_groups(self, names: Sequence[str] | None) -> None:
        options = dict(self._dispatcher.directory.routing) | {"active_groups": names}
        self._dispatcher.reroute(parse(Routing, options))

    def instructions(self, *, granted_permissions: Permissions = None) -> str:
        """Say what each server is for, for a system prompt. It never waits for a server.

        Args:
            granted_permissions: As for `select`.

        >>> client = MultiSessionClient({"time": {"command": "mcp-server-time"}})
        >>> ToolRouter(client, strategy="search").instructions().splitlines()[-1]
        '- time: Time: the current time and time zone conversion'
        """
        return self._dispatcher.instructions(read_granted(granted_permissions))

    async def list_tools(self, *, granted_permissions: Permissions = None) -> list[types.Tool]:
        """The tools to show a model, in a stable order.

        Args:
            granted_permissions: As for `select`.

        Raises:
            InputError: An exclusion or a restricting override misspells a tool's name.
        """
        tools = await self._dispatcher.list_tools(read_granted(granted_permissions))
        self._refuse_a_misspelling()
        return tools

    async def select(
        self,
        query: str,
        *,
        history: Sequence[Any] = (),
        used: Sequence[str] = (),
        max_tools: int = DEFAULT_MAX_TOOLS,
        budget_tokens: int | None = None,
        chat: bool = False,
        granted_permissions: Permissions = None,
    ) -> list[types.Tool]:
        """Pick the tools for one turn of a conversation, under any strategy.

        Args:
            query: The user's latest message.
            history: The earlier messages, as texts or chat messages, oldest first.
            used: The names of the tools called so far, oldest first. Unknown ones are ignored.
            max_tools: The most tools to return.
            budget_tokens: What the tools' definitions may cost. By default there is no limit.
            chat: The query is a person's message, and may need no tool.
            granted_permissions: What this user may do, as for `select_tools`. A tool that needs
                any other permission is treated as if it did not exist.

        Returns:
            The pinned tools and then the best matches, ready for `call_tool`. The list may be
            empty.

        Raises:
            InputError: An argument cannot be used, or a restriction misspells a tool's name.

        >>> import asyncio
        >>> asyncio.run(ToolRouter(MultiSessionClient({})).select("thanks"))
        []
        """
        tools = await self._dispatcher.select(
            query,
            read_granted(granted_permissions),
            history=history,
            used=used,
            max_tools=max_tools,
            budget_tokens=sys.maxsize if budget_tokens is None else budget_tokens,
            chat=chat,
        )
        self._refuse_a_misspelling()
        return tools

    async def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any] | str | None = None,
        *,
        progress_callback: ProgressFnT | None = None,
        granted_permissions: Permissions = None,
    ) -> types.CallToolResult:
        """Call a meta-tool or a server's tool.

        Args:
            name: A listed name, `server/tool`, or a bare name that only one server has.
            arguments: An object, or its JSON text.
            progress_callback: Called with each of the server's progress reports.
            granted_permissions: As for `select`. It also limits what a meta-tool finds and runs.

        Returns:
            The server's result. Any fault comes back as an error result that a model can read.

        >>> import asyncio
        >>> asyncio.run(ToolRouter(MultiSessionClient({})).call_tool("fax")).content[0].text
        "There is no tool 'fax'."
        """
        caller, granted = Caller(on_progress=progress_callback), read_granted(granted_permissions)
        outcome = await self._dispatcher.dispatch(name, arguments, caller, granted)
        return outcome.result

    def _refuse_a_misspelling(self) -> None:
        if message := self._dispatcher.directory.misspelling():
            raise InputError(message)
