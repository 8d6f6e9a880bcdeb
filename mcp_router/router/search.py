"""Finding and describing tools: all that a router does without calling a server."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from mcp_router.api import select_tools
from mcp_router.common.errors import InputError
from mcp_router.common.validation import parse
from mcp_router.core.request import Request
from mcp_router.files.settings import Settings
from mcp_router.router import meta
from mcp_router.router.directory import Directory, Entry
from mcp_router.router.embedder import AnyEmbedFn
from mcp_router.router.indexer import Indexer
from mcp_router.router.menu import Menu, asks_for_everything, definition
from mcp_router.router.reach import Reach
from mcp_router.router.usage import UsageLog

PREFERENCES = ("aliases", "min_relevance", "extra_stopwords")
"""The settings that go with each query."""


class Searcher:
    """Answers from the tools within reach. Its work is done off the event loop."""

    def __init__(
        self, reach: Reach, settings: Settings, embed_fn: AnyEmbedFn | None, usage: UsageLog | None
    ) -> None:
        self._reach, self._usage = reach, usage
        self._preferences = {name: getattr(settings, name) for name in PREFERENCES}
        self._indexer = Indexer(embed_fn, settings.phrasebook, usage)

    async def select(self, query: str, used: Sequence[str], **members: Any) -> list[Entry]:
        """What `select_tools` keeps, given these `members` and the names of the tools used."""
        directory = self._reach.directory()
        called = map(directory.named, parse(Request, {"query": query, "used": used}).used)
        answer = await asyncio.to_thread(
            select_tools,
            query,
            await self._indexer.catalog(directory),
            used=[entries[0].profile.id for entries in called if len(entries) == 1],
            pinned=[tool_id for tool_id, entry in directory.by_id.items() if entry.is_pinned],
            omit_rejected=True,
            **self._preferences | members,
        )
        return [directory.by_id[choice.id] for choice in answer.selected]

    async def answer(self, name: str, given: Mapping[str, Any], server: str | None) -> object:
        """The reply of a meta-tool that is no executor, to arguments that have been checked."""
        if name == meta.GET_SCHEMA:
            return self._describe(given, server)
        directory, page = self._reach.directory(), int(given.get("page", 1))
        menu = self._menu(directory, int(given.get("limit", self._reach.routing.max_tools)))
        if name == meta.SEARCH_REGEX:
            return await asyncio.to_thread(menu.matching, given["pattern"], server, page)
        if asks_for_everything(query := given["query"]):
            return await asyncio.to_thread(menu.browse, server, page)
        catalog = await self._indexer.catalog(directory)
        found = await asyncio.to_thread(
            menu.search, catalog, query, server, page, lexical_only=self._indexer.embedding_failed
        )
        if self._usage and page == 1:
            self._usage.searched(query, found.shown)
        return found.reply

    def _menu(self, directory: Directory, limit: int) -> Menu:
        routing = self._reach.routing
        return Menu(
            directory.profiles,
            routing.budget_tokens,
            min(limit, routing.max_tools),
            self._preferences,
            self._reach.instructions(),
            self._reach.outages(),
            marks={
                tool_id: "pinned: call it directly" if entry.is_pinned else "read-only"
                for tool_id, entry in directory.by_id.items()
                if entry.is_pinned or (routing.read_only_executor and entry.is_read_only)
            },
        )

    def _describe(self, given: Mapping[str, Any], server: str | None) -> object:
        """One definition, or a list of them in `tools`, and their servers' instructions whole."""
        several = given.get("tool_names", [])
        names = [given["tool_name"], *several] if "tool_name" in given else several
        entries, faults = [], []
        for name in dict.fromkeys(names):
            try:
                entries.append(self._reach.find(name, server))
            except InputError as error:
                faults.append(str(error))
        if not entries:
            raise InputError(" ".join(faults))
        tools = [definition(entry.profile) for entry in entries]
        own = self._reach.instructions()
        extras = {
            "instructions": {e.server: own[e.server] for e in entries if e.server in own},
            "note": " ".join(faults),
        }
        reply = {"tools": tools} if several else tools[0]
        return reply | {key: value for key, value in extras.items() if value}
