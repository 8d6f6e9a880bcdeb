"""Listing a pool's tools for a model, and routing the model's calls to the servers."""

import asyncio
import logging
import time
from collections.abc import Iterable, Sequence
from typing import Any

from mcp import types

from mcp_router.common.errors import InputError, located, quoted
from mcp_router.common.names import GET_SCHEMA
from mcp_router.common.text import shortened
from mcp_router.core.profile import PERMISSIONS_KEY
from mcp_router.core.request import Granted
from mcp_router.files.config import Section
from mcp_router.files.settings import LoadedSettings, read_settings
from mcp_router.menu.meta_tools import (
    ALWAYS_LOADED,
    EXECUTORS,
    Definition,
    meta_tools,
    read_meta_arguments,
)
from mcp_router.menu.overview import listing_instructions, search_instructions
from mcp_router.router.arguments import checked, with_help
from mcp_router.router.client.caller import Caller, Outcome
from mcp_router.router.client.pool import Pool
from mcp_router.router.directory import Directory, Entry, check_groups
from mcp_router.router.recorder import Recorder
from mcp_router.router.results import failure, success
from mcp_router.router.search import AnyEmbedFn, Searcher
from mcp_router.servers.config import OUTDATED, Config
from mcp_router.servers.options import Routing

logger = logging.getLogger("mcp_router.router")

_RESULT_SIZE = "anthropic/maxResultSizeChars"
_WITHOUT_SCHEMAS = {
    "input_schema": {"type": "object", "additionalProperties": True},
    "output_schema": None,
}


class Dispatcher:
    """The implementation of `ToolRouter`. The gateway and the commands use it directly."""

    directory: Directory
    searcher: Searcher

    def __init__(
        self,
        pool: Pool,
        routing: Routing | None = None,
        settings: LoadedSettings | None = None,
        embed_fn: AnyEmbedFn | None = None,
    ) -> None:
        self.pool = pool
        self.recorder = Recorder()
        self.config_fault = ""
        """What the user should be told of the config, such as that it does not load."""
        self._embed_fn = embed_fn
        self._apply(routing or Routing(), settings or read_settings(Section()), pool.by_name)

    def notice(self, granted: Granted = None) -> str:
        """A fault in the config that the model should pass on to the user, or an empty string."""
        fault = self.config_fault
        # The message about a misspelling names a tool, which a restricted user may not see.
        if not fault and granted is None:
            fault = self.directory.misspelling()
        return f"Tell the user: {fault}" if fault else ""

    def configure(self, config: Config) -> None:
        """Apply a config, here and in the pool. A bad config changes nothing."""
        self._apply(config.options, config.settings, config.servers)
        self.config_fault = f"{OUTDATED}." if config.is_outdated else ""
        self.recorder.file = config.activity_file
        if self.recorder.server_changed not in self.pool.on_change:
            self.pool.on_change.append(self.recorder.server_changed)
        self.pool.configure(config)

    def reroute(self, routing: Routing) -> None:
        """Apply new routing options, and keep what the search has indexed and learnt."""
        check_groups(routing, self.pool.by_name)
        self.directory = Directory(self.pool, routing, self.directory.settings)

    def instructions(self, granted: Granted = None) -> str:
        """The instructions that tell a model what each server is for. This waits for no server."""
        about = self.directory.granting(granted).about()
        is_search = self.directory.routing.strategy == "search"
        text = search_instructions(about) if is_search else listing_instructions(about)
        return f"{self.notice(granted)}\n{text}".lstrip()

    async def list_tools(self, granted: Granted = None) -> list[types.Tool]:
        """The tools to show a model, in a stable order."""
        routing = self.directory.routing
        if routing.strategy != "search" or routing.pinned:
            await self.pool.wait_for_start()
        directory = self.directory.granting(granted)
        entries = list(directory.reachable().by_name.values())
        notice = self.notice(granted)
        definitions = _meta_tools(directory).values()
        listed_meta_tools = [
            _listed_meta_tool(definition, entries, notice) for definition in definitions
        ]
        pinned = [entry for entry in entries if entry.is_pinned]
        if routing.strategy == "search":
            return [*listed_meta_tools, *map(_listed, pinned)]
        entries = [*pinned, *(entry for entry in entries if not entry.is_pinned)]
        most = max(routing.max_tools, len(pinned))
        cut = entries[most:]
        if routing.strategy == "groups" and cut:
            names = shortened(", ".join(entry.name for entry in cut), 500)
            directory.warn(f"max_tools={routing.max_tools} leaves out {len(cut)} tools: {names}")
            entries = entries[:most]
        listed = [_listed(entry, compact=routing.compact_schemas) for entry in entries]
        return [*listed, *listed_meta_tools]

    async def select(self, query: str, granted: Granted, **members: Any) -> list[types.Tool]:
        """The tools that `select_tools` picks for a query. `members` are its other arguments."""
        await self.pool.wait_for_start()
        entries = await self.searcher.select(self.directory.granting(granted), query, **members)
        return [_listed(entry) for entry in entries]

    async def dispatch(
        self, name: str, arguments: object, caller: Caller, granted: Granted = None
    ) -> Outcome:
        """Call a meta-tool or a server's tool, on a caller's behalf. Every call takes this path."""
        await self.pool.wait_for_start()
        began = time.perf_counter()
        directory = self.directory.granting(granted)
        executor = server = None
        try:
            if meta_tool := _meta_tools(directory).get(name):
                with located(name):
                    given = read_meta_arguments(meta_tool, arguments)
                server = given.get("server") or None
                directory.check_server(server)
                if name not in EXECUTORS:
                    reply = await self.searcher.answer(directory, name, given, self.notice(granted))
                    return _logged(name, began, Outcome(success(reply)))
                executor = name
                name = given["tool_name"]
                arguments = given.get("args")
            entry, members = await self._checked_call(name, server, arguments, executor, granted)
        except InputError as error:
            if executor or not meta_tool:
                self.recorder.refused(name, began)
            message = f"{error}\n{self.notice(granted)}".strip()
            return _logged(name, began, Outcome(failure(message)))

        outcome = await self.pool.by_name[entry.server].call_tool(entry.tool, members, caller)
        self.recorder.called(entry.profile, outcome.result, began)
        result = with_help(outcome.result, entry, members)
        if self.searcher.usage and not result.is_error:
            await self.searcher.usage.called(entry.profile)
        return _logged(entry.name, began, outcome._replace(result=result))

    async def _checked_call(
        self,
        name: str,
        server: str | None,
        arguments: object,
        executor: str | None,
        granted: Granted,
    ) -> tuple[Entry, dict[str, Any]]:
        """Find the tool and check its arguments. Raises `InputError` if the call is refused.

        A saved listing may be out of date. So before a call is refused, any server that may have
        the tool and is not running yet is started, and the call is checked again.
        """

        def allowed() -> tuple[Entry, dict[str, Any]]:
            directory = self.directory.granting(granted)
            entry = directory.find(name, server)
            entry.check_executor(executor)
            against_schema = directory.routing.check_arguments
            return entry, checked(entry, arguments, against_schema=against_schema)

        try:
            return allowed()
        except InputError:
            unverified = self.directory.granting(granted).unverified_homes(name, server)
            if not unverified:
                raise
        await asyncio.gather(*(each.wake() for each in unverified))
        return allowed()

    def _apply(self, routing: Routing, settings: LoadedSettings, servers: Iterable[str]) -> None:
        check_groups(routing, servers)
        self.searcher = Searcher(settings, self._embed_fn, self.recorder)
        self.directory = Directory(self.pool, routing, settings)


def _meta_tools(directory: Directory) -> dict[str, Definition]:
    routing = directory.routing
    servers = list(directory.open_servers())
    tools = meta_tools(servers, read_only_executor=routing.read_only_executor)
    if routing.strategy == "search":
        return tools
    return {GET_SCHEMA: tools[GET_SCHEMA]} if routing.compact_schemas else {}


def _listed_meta_tool(meta_tool: Definition, entries: Sequence[Entry], notice: str) -> types.Tool:
    tool = types.Tool.model_validate(meta_tool)
    if notice and not entries:  # some assistants show a model nothing but the tools
        tool.description = f"{notice} {tool.description}"
    if tool.name in EXECUTORS:  # without this, Claude Code would cut a large result to a preview
        stated = [(entry.tool.meta or {}).get(_RESULT_SIZE) for entry in entries]
        if sizes := [size for size in stated if isinstance(size, int)]:
            tool.meta = {**ALWAYS_LOADED, _RESULT_SIZE: max(sizes)}
    return tool


def _listed(entry: Entry, *, compact: bool = False) -> types.Tool:
    changes: dict[str, Any] = {"name": entry.name}
    meta: dict[str, Any] = {}
    if entry.profile.permissions:  # so that an adapter's `granted_permissions` can heed them
        meta[PERMISSIONS_KEY] = list(entry.profile.permissions)
    if entry.is_pinned:
        meta |= ALWAYS_LOADED
    elif compact:
        changes |= _WITHOUT_SCHEMAS
    if meta:
        changes["meta"] = (entry.tool.meta or {}) | meta
    return entry.tool.model_copy(update=changes)


def _logged(name: str, began: float, outcome: Outcome) -> Outcome:
    word = "failed" if outcome.result.is_error else "answered"
    logger.debug("%s %s in %.0f ms", quoted(name), word, 1_000 * (time.perf_counter() - began))
    return outcome
