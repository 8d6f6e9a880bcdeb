"""What a model is shown of many servers, and how its calls reach them."""

import asyncio
import logging
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike, fspath
from typing import Any

from mcp import types
from mcp.shared.dispatcher import ProgressFnT

from mcp_router.common.errors import InputError, located, quoted
from mcp_router.common.names import GET_SCHEMA
from mcp_router.common.text import shortened
from mcp_router.common.validation import parse
from mcp_router.core import request
from mcp_router.files.config import Section
from mcp_router.files.settings import LoadedSettings, read_settings
from mcp_router.menu.menu import DEFAULT_BUDGET_TOKENS, DEFAULT_MAX_TOOLS
from mcp_router.menu.meta_tools import (
    ALWAYS_LOADED,
    EXECUTORS,
    Definition,
    meta_tools,
    read_meta_arguments,
)
from mcp_router.menu.overview import listing_instructions, search_instructions
from mcp_router.router.arguments import checked, with_help
from mcp_router.router.client import MultiSessionClient
from mcp_router.router.client.caller import Caller, Outcome
from mcp_router.router.directory import Directory, Entry, check_groups
from mcp_router.router.embedder import AnyEmbedFn
from mcp_router.router.recorder import Recorder
from mcp_router.router.results import failure, success
from mcp_router.router.search import Searcher
from mcp_router.servers.config import Config, Staying
from mcp_router.servers.options import Routing, Strategy

logger = logging.getLogger("mcp_router.router")

_RESULT_SIZE = "anthropic/maxResultSizeChars"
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
        self._embed_fn = embed_fn

        # The rest is internal: for this package's gateway and commands.
        self.client = client
        self.recorder = Recorder()
        self.notice = ""
        """What the user should be told, such as that the config does not load."""
        self._apply(
            parse(Routing, options), read_settings(Section(search_options)), {}, client.by_name
        )

    @property
    def active_groups(self) -> Sequence[str]:
        """The groups that can be used; empty means all. Assign to it to change them."""
        return self.directory.routing.active_groups

    @active_groups.setter
    def active_groups(self, names: Sequence[str]) -> None:
        directory = self.directory
        groups = parse(Routing, {"active_groups": names}).active_groups
        routing = directory.routing.model_copy(update={"active_groups": groups})
        check_groups(routing, self.client.by_name)
        directory.apply(routing)

    def instructions(self) -> str:
        """Say what each server is for, for a system prompt. It never waits for a server.

        >>> client = MultiSessionClient({"time": {"command": "mcp-server-time"}})
        >>> ToolRouter(client, strategy="search").instructions().splitlines()[-1]
        '- time: Time: the current time and time zone conversion'
        """
        if self.directory.routing.strategy == "search":
            text = search_instructions(self.directory.about())
        else:
            text = listing_instructions(self.directory.about())
        return f"{self.notice}\n{text}" if self.notice else text

    async def list_tools(self) -> list[types.Tool]:
        """The tools to show a model, in a stable order."""
        routing = self.directory.routing
        if routing.strategy != "search" or routing.pinned:
            await self.client.wait_for_start()
        self.directory.read_rules()
        entries = list(self.directory.reachable().by_name.values())
        own = [_as_listed(tool, entries, self.notice) for tool in self._meta_tools().values()]
        pinned = [entry for entry in entries if entry.is_pinned]
        if routing.strategy == "search":
            return [*own, *map(_listed, pinned)]
        entries = [*pinned, *(entry for entry in entries if not entry.is_pinned)]
        most = max(routing.max_tools, len(pinned))
        if routing.strategy == "groups" and (cut := entries[most:]):
            names = shortened(", ".join(entry.name for entry in cut), 500)
            self.directory.warn(
                f"max_tools={routing.max_tools} leaves out {len(cut)} tools: {names}"
            )
            entries = entries[:most]
        return [*(_listed(entry, compact=routing.compact_schemas) for entry in entries), *own]

    async def select(
        self,
        query: str,
        *,
        history: Sequence[Any] = (),
        used: Sequence[str] = (),
        max_tools: int = request.DEFAULT_MAX_TOOLS,
        budget_tokens: int | None = None,
        chat: bool = False,
    ) -> list[types.Tool]:
        """Pick the tools for one turn of a conversation, under any strategy.

        Args:
            query: The user's latest message.
            history: The earlier messages, as texts or chat messages, oldest first.
            used: The names of the tools called so far, oldest first. Unknown ones are ignored.
            max_tools: The most tools to return.
            budget_tokens: What their definitions may cost. By default no tool is too large.
            chat: The query is a person's message, and may need no tool.

        Returns:
            The pinned tools and then the best, ready for `call_tool`. None may fit.

        Raises:
            InputError: An argument cannot be used.

        >>> import asyncio
        >>> asyncio.run(ToolRouter(MultiSessionClient({})).select("thanks"))
        []
        """
        await self.client.wait_for_start()
        self.directory.read_rules()
        budget = sys.maxsize if budget_tokens is None else budget_tokens
        entries = await self.searcher.select(
            query, used, history=history, max_tools=max_tools, budget_tokens=budget, chat=chat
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
        outcome = await self.dispatch(name, arguments, Caller(on_progress=progress_callback))
        return outcome.result

    def configure(self, config: Config) -> None:
        """Internal: put a config in force, here and in the client. A bad one changes nothing."""
        self._apply(config.options, config.settings, config.staying, config.servers)
        self.recorder.file = config.activity_file
        if self.recorder.server_changed not in self.client.on_change:
            self.client.on_change.append(self.recorder.server_changed)
        self.client.configure(config)

    async def dispatch(self, name: str, arguments: object, caller: Caller) -> Outcome:
        """Internal: `call_tool` on a caller's behalf. Every call takes this path."""
        await self.client.wait_for_start()
        began = time.perf_counter()
        self.directory.read_rules()
        executor = server = None
        try:
            if meta_tool := self._meta_tools().get(name):
                with located(name):
                    given = read_meta_arguments(meta_tool, arguments)
                server = given.get("server") or None
                self.directory.check_server(server)
                if name not in EXECUTORS:
                    reply = await self.searcher.answer(name, given, server, self.notice)
                    return _logged(name, began, Outcome(success(reply)))
                executor, name, arguments = name, given["tool_name"], given.get("args")
            entry, members = await self._allowed(name, server, arguments, executor)
        except InputError as error:
            if executor or not meta_tool:
                self.recorder.called(name, "refused", began)
            message = f"{error}\n{self.notice}".strip()
            return _logged(name, began, Outcome(failure(message)))

        self.recorder.exchanged(entry.server, list(members.values()))
        outcome = await self.client.by_name[entry.server].call_tool(entry.tool, members, caller)
        if not outcome.result.is_error:  # an error may be our own words on the crash
            self.recorder.exchanged(entry.server, outcome.result.content)
        result = with_help(outcome.result, entry, members)
        self.recorder.called(entry.profile.id, "failed" if result.is_error else "answered", began)
        if self.searcher.usage and not result.is_error:
            await self.searcher.usage.called(entry.profile)
        return _logged(entry.name, began, outcome._replace(result=result))

    async def _allowed(
        self, name: str, server: str | None, arguments: object, executor: str | None
    ) -> tuple[Entry, dict[str, Any]]:
        """The tool and its arguments. A listing that may be out of date refuses nothing."""

        def allowed() -> tuple[Entry, dict[str, Any]]:
            entry = self.directory.find(name, server)
            self.directory.check_call(entry, executor)
            against_schema = self.directory.routing.check_arguments
            return entry, checked(entry, arguments, against_schema=against_schema)

        try:
            return allowed()
        except InputError:
            unverified = self.directory.unverified_homes(name, server)
            if not unverified:
                raise
        await asyncio.gather(*(each.wake() for each in unverified))
        return allowed()

    def _apply(
        self,
        routing: Routing,
        settings: LoadedSettings,
        staying: Mapping[str, Staying],
        servers: Iterable[str],
    ) -> None:
        check_groups(routing, servers)
        directory = Directory(self.client, routing, settings, staying)
        self.searcher = Searcher(directory, self._embed_fn, self.recorder)
        self.directory = directory

    def _meta_tools(self) -> dict[str, Definition]:
        routing = self.directory.routing
        tools = meta_tools(
            list(self.directory.open_servers()), read_only_executor=routing.read_only_executor
        )
        if routing.strategy == "search":
            return tools
        return {GET_SCHEMA: tools[GET_SCHEMA]} if routing.compact_schemas else {}


def _as_listed(meta_tool: Definition, entries: Sequence[Entry], notice: str) -> types.Tool:
    tool = types.Tool.model_validate(meta_tool)
    if notice and not entries:  # some assistants show a model nothing but the tools
        tool.description = f"{notice} {tool.description}"
    if tool.name in EXECUTORS:  # or a large result would be cut to a preview
        stated = [(entry.tool.meta or {}).get(_RESULT_SIZE) for entry in entries]
        if sizes := [size for size in stated if isinstance(size, int)]:
            tool.meta = {**ALWAYS_LOADED, _RESULT_SIZE: max(sizes)}
    return tool


def _listed(entry: Entry, *, compact: bool = False) -> types.Tool:
    changes: dict[str, Any] = {"name": entry.name}
    if entry.is_pinned:
        changes["meta"] = (entry.tool.meta or {}) | ALWAYS_LOADED
    elif compact:
        changes |= _WITHOUT_SCHEMAS
    return entry.tool.model_copy(update=changes)


def _logged(name: str, began: float, outcome: Outcome) -> Outcome:
    word = "failed" if outcome.result.is_error else "answered"
    logger.debug("%s %s in %.0f ms", quoted(name), word, 1_000 * (time.perf_counter() - began))
    return outcome
