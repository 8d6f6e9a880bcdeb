"""Finding and describing tools: all that a router does without calling a server."""

import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import partial
from typing import Any, TypeVar

from mcp_router.api import select_tools
from mcp_router.catalog import Catalog, CatalogCache
from mcp_router.common.errors import InputError
from mcp_router.common.names import GET_SCHEMA, SEARCH, SEARCH_REGEX
from mcp_router.core.overrides import with_usage
from mcp_router.files.settings import LoadedSettings
from mcp_router.menu.menu import Menu, asks_for_everything, definition
from mcp_router.router.directory import Directory, Entry
from mcp_router.router.recorder import Recorder
from mcp_router.router.usage import UsageLog
from mcp_router.threads import awaited, in_thread

Result = TypeVar("Result")
Vectors = Iterable[Iterable[float]]
AnyEmbedFn = Callable[[list[str]], Vectors | Awaitable[Vectors]]

_PREFERENCES = ("aliases", "min_relevance", "extra_stopwords")
_LONGEST_INLINE = 500  # characters; a shorter query takes less time than the trip to a thread


class Searcher:
    """Searches and describes a directory's tools. Slow work runs off the event loop."""

    def __init__(
        self, settings: LoadedSettings, embed_fn: AnyEmbedFn | None, recorder: Recorder
    ) -> None:
        self.usage = UsageLog(settings.usage_log) if settings.usage_log else None
        self._has_embeddings = embed_fn is not None
        self._recorder = recorder
        self._preferences = {name: getattr(settings, name) for name in _PREFERENCES}
        embed = None if embed_fn is None else partial(awaited, embed_fn)
        self._catalogs = CatalogCache(1, embed, phrasebook=settings.phrasebook)

    async def select(self, directory: Directory, query: str, **members: Any) -> list[Entry]:
        """The entries that `select_tools` picks for a query. `members` are its other arguments."""
        reachable, catalog = await self._catalog(directory)
        members |= self._preferences_in(directory)
        members["pinned"] = [tool_id for tool_id, entry in reachable.items() if entry.is_pinned]
        select = partial(
            select_tools, query, catalog, omit_rejected=True, no_fallback=True, **members
        )
        answer = await self._run(select, query)
        return [reachable[choice.id] for choice in answer.selected]

    async def answer(
        self, directory: Directory, name: str, given: Mapping[str, Any], notice: str
    ) -> object:
        """Run a meta-tool other than an executor. `given` holds its checked arguments."""
        began = time.perf_counter()
        server = given.get("server") or None
        page = int(given.get("page", 1))
        is_search = name == SEARCH and not asks_for_everything(given["query"])
        if self.usage and (page > 1 or not is_search):
            self.usage.browsed()
        if name == GET_SCHEMA:
            return _described(directory, given, server)
        limit = int(given.get("limit", directory.routing.max_tools))
        menu = self._menu(directory, limit, notice)
        if name == SEARCH_REGEX:
            by_name = directory.reachable().by_name
            reply = await in_thread(menu.matching, given["pattern"], server, page)
            shown = [by_name[each].profile.id for each in reply["matches"]]
            self._recorder.searched(shown, bool(shown), began)
            return reply
        if not is_search:
            return await in_thread(menu.browse, server, page)

        query = given["query"]
        _, catalog = await self._catalog(directory)
        found = await self._run(partial(menu.search, catalog, query, server, page), query)
        if page == 1:
            self._recorder.searched(found.shown, found.fits, began)
            if self.usage:
                self.usage.searched(query, found.shown if found.fits else ())
        return found.reply

    async def _catalog(self, directory: Directory) -> tuple[dict[str, Entry], Catalog]:
        """The directory's entries by id, and the one catalog that serves every user.

        The usage log's queries are indexed as examples, so each change to the log makes the next
        search build a new index.
        """
        entries = directory.reachable().by_id
        unrestricted = directory.granting(None).reachable()
        learnt = await self.usage.examples() if self.usage else {}
        key = unrestricted, tuple(learnt.items())
        catalog = self._catalogs.ready(key)
        if catalog is None:
            tools = partial(with_usage, unrestricted.profiles, learnt)
            catalog = await in_thread(self._catalogs.get, key, tools)
        return entries, catalog

    async def _run(self, work: Callable[[], Result], query: object) -> Result:
        is_short = isinstance(query, str) and len(query) <= _LONGEST_INLINE
        return work() if is_short and not self._has_embeddings else await in_thread(work)

    def _preferences_in(self, directory: Directory) -> dict[str, Any]:
        return self._preferences | {"granted_permissions": directory.granted}

    def _menu(self, directory: Directory, limit: int, notice: str) -> Menu:
        reachable = directory.reachable()
        return Menu(
            reachable.profiles,
            directory.routing.budget_tokens,
            min(limit, directory.routing.max_tools),
            self._preferences_in(directory),
            directory.about(),
            directory.outages(),
            reachable.marks,
            notice,
        )


def _described(directory: Directory, given: Mapping[str, Any], server: str | None) -> object:
    """The reply to a request for schemas: the tools' definitions and their servers' instructions.

    A single `tool_name` gets its definition at the top level. `tool_names` gets a list in `tools`.
    """
    several = given.get("tool_names", [])
    names = [given["tool_name"], *several] if "tool_name" in given else several
    entries, faults = [], []
    for name in dict.fromkeys(names):
        try:
            entries.append(directory.find(name, server))
        except InputError as error:
            faults.append(str(error))
    if not entries:
        raise InputError(" ".join(faults))
    tools = [definition(entry.profile) for entry in entries]
    reply: dict[str, Any] = {"tools": tools} if several else tools[0]
    about = directory.about()
    instructions = {entry.server: about[entry.server].instructions for entry in entries}
    if instructions := {name: text for name, text in instructions.items() if text}:
        reply["instructions"] = instructions
    if faults:
        reply["note"] = " ".join(faults)
    return reply
