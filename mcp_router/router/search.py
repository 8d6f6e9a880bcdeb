"""Finding and describing tools: all that a router does without calling a server."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from mcp_router.api import Catalog, select_tools
from mcp_router.common.errors import InputError
from mcp_router.common.names import GET_SCHEMA, SEARCH, SEARCH_REGEX
from mcp_router.core.profile import ToolProfile
from mcp_router.menu.menu import Menu, asks_for_everything, definition
from mcp_router.menu.suggestions import SUGGESTING
from mcp_router.router.directory import Directory, Entry
from mcp_router.router.embedder import AnyEmbedFn
from mcp_router.router.indexer import Indexer
from mcp_router.router.recorder import Recorder
from mcp_router.router.usage import UsageLog

_PREFERENCES = ("aliases", "min_relevance", "extra_stopwords")
_LONGEST_INLINE = 500  # characters; a shorter query takes less time than the trip to a thread


class Searcher:
    """Answers from a directory's tools. Work that may be long is done off the event loop."""

    def __init__(
        self, directory: Directory, embed_fn: AnyEmbedFn | None, recorder: Recorder
    ) -> None:
        settings = directory.settings
        self.usage = UsageLog(settings.usage_log) if settings.usage_log else None
        self._directory, self._embed_fn, self._recorder = directory, embed_fn, recorder
        self._preferences = {name: getattr(settings, name) for name in _PREFERENCES}
        self._indexer = Indexer(embed_fn, settings.phrasebook, self.usage)
        self._wider_indexer = Indexer(embed_fn, settings.phrasebook, self.usage)

    async def select(self, query: str, used: Sequence[str], **members: Any) -> list[Entry]:
        """What `select_tools` keeps, given these `members` and the names of the tools used."""
        reachable = self._directory.reachable()
        catalog = await self._indexer.catalog(reachable, reachable.profiles)
        pinned = [tool_id for tool_id, entry in reachable.by_id.items() if entry.is_pinned]
        ids = await self._selected(query, catalog, used=used, pinned=pinned, **members)
        return [reachable.by_id[tool_id] for tool_id in ids]

    async def suggest(self, message: str, **members: Any) -> list[ToolProfile]:
        """What a person's message needs, among our tools and those that stayed in the assistant."""
        catalog = await self.catalog_for_suggestions()
        ids = await self._selected(message, catalog, **SUGGESTING, **members)
        return [catalog.index.tools[catalog.index.positions[tool_id]] for tool_id in ids]

    async def catalog_for_suggestions(self) -> Catalog:
        """Those tools, indexed."""
        reachable = self._directory.reachable()
        indexer = self._wider_indexer if reachable.staying else self._indexer
        return await indexer.catalog(reachable, reachable.profiles + reachable.staying)

    async def answer(
        self, name: str, given: Mapping[str, Any], server: str | None, notice: str
    ) -> object:
        """The reply of a meta-tool that is no executor, to arguments that have been checked."""
        began, page = time.perf_counter(), int(given.get("page", 1))
        is_search = name == SEARCH and not asks_for_everything(given["query"])
        if self.usage and (page > 1 or not is_search):
            self.usage.browsed()
        if name == GET_SCHEMA:
            return self._describe(given, server)
        menu = self._menu(int(given.get("limit", self._directory.routing.max_tools)), notice)
        if name == SEARCH_REGEX:
            by_name = self._directory.reachable().by_name
            reply = await asyncio.to_thread(menu.matching, given["pattern"], server, page)
            shown = [by_name[each].profile.id for each in reply["matches"]]
            self._recorder.searched(given["pattern"], shown, bool(shown), began)
            return reply
        if not is_search:
            return await asyncio.to_thread(menu.browse, server, page)

        query, reachable = given["query"], self._directory.reachable()
        catalog = await self._indexer.catalog(reachable, reachable.profiles)
        lexical_only = self._indexer.embedding_failed
        search = partial(menu.search, catalog, query, server, page, lexical_only=lexical_only)
        found = search() if self._is_quick(query) else await asyncio.to_thread(search)
        if page == 1:
            self._recorder.searched(query, found.shown, found.fits, began)
            if self.usage:
                self.usage.searched(query, found.shown if found.fits else ())
        return found.reply

    async def _selected(self, query: str, catalog: Catalog, **members: Any) -> list[str]:
        members = self._preferences | {"omit_rejected": True, "no_fallback": True} | members
        select = partial(select_tools, query, catalog, **members)
        answer = select() if self._is_quick(query) else await asyncio.to_thread(select)
        return [choice.id for choice in answer.selected]

    def _is_quick(self, query: object) -> bool:
        return self._embed_fn is None and isinstance(query, str) and len(query) <= _LONGEST_INLINE

    def _menu(self, limit: int, notice: str) -> Menu:
        directory, reachable = self._directory, self._directory.reachable()
        return Menu(
            reachable.profiles,
            directory.routing.budget_tokens,
            min(limit, directory.routing.max_tools),
            self._preferences,
            directory.about(),
            directory.outages(),
            reachable.marks,
            notice,
        )

    def _describe(self, given: Mapping[str, Any], server: str | None) -> object:
        """One definition, or a list of them in `tools`, and their servers' instructions whole."""
        several = given.get("tool_names", [])
        names = [given["tool_name"], *several] if "tool_name" in given else several
        entries, faults = [], []
        for name in dict.fromkeys(names):
            try:
                entries.append(self._directory.find(name, server))
            except InputError as error:
                faults.append(str(error))
        if not entries:
            raise InputError(" ".join(faults))
        tools = [definition(entry.profile) for entry in entries]
        reply: dict[str, Any] = {"tools": tools} if several else tools[0]
        about = self._directory.about()
        instructions = {entry.server: about[entry.server].instructions for entry in entries}
        if instructions := {name: text for name, text in instructions.items() if text}:
            reply["instructions"] = instructions
        if faults:
            reply["note"] = " ".join(faults)
        return reply
