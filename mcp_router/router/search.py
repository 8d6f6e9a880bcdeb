"""Searching a directory, by a query or by a regular expression."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import Any

import re2

from mcp_router.api import Catalog, select_tools
from mcp_router.common.errors import InputError, quoted
from mcp_router.common.text import shortened
from mcp_router.core.answer import Selection
from mcp_router.router.directory import Directory, Entry
from mcp_router.router.embedder import AnyEmbedFn, Embedder

_MOST_IN_FULL, _MOST_IN_BRIEF = 8, 5
_SUMMARY_WIDTH = 100
_HOW_TO_FETCH = "mcp_get_tool_schema gives the schema of a tool in `others`."


class Searcher:
    """Keeps the catalog of the latest directory. Its work is done off the event loop."""

    def __init__(self, embed_fn: AnyEmbedFn | None) -> None:
        self._embed_fn = embed_fn
        self._indexing = asyncio.Lock()
        self._indexed: tuple[Directory, Catalog] | None = None
        self._vectors: dict[str, Sequence[float]] = {}
        self._embedding_failed = False

    async def search(
        self, directory: Directory, query: str, server: str | None, most: int, budget_tokens: int
    ) -> dict[str, Any]:
        """Definitions of the best hits that fit the budget, and a line each for the next few."""
        async with self._indexing:
            if self._indexed is None or self._indexed[0] is not directory or self._embedding_failed:
                loop = asyncio.get_running_loop()
                self._indexed = directory, await asyncio.to_thread(self._index, directory, loop)
            catalog = self._indexed[1]
        answer = await asyncio.to_thread(
            select_tools,
            query,
            catalog,
            max_tools=min(most, _MOST_IN_FULL),
            budget_tokens=budget_tokens,
            required_permissions=[_membership(server)] if server else [],
        )
        return _result(answer, directory, most, self._embedding_failed)

    def _index(self, directory: Directory, loop: asyncio.AbstractEventLoop) -> Catalog:
        tools = [
            entry.definition()
            | {
                "id": entry.name,
                "name": entry.tool.name,
                "server": entry.server,
                "permissions": _membership(entry.server),
            }
            for entry in directory.entries.values()
        ]
        if self._embed_fn is None:
            return Catalog(tools)
        embed = Embedder(self._embed_fn, loop, self._vectors)
        try:
            catalog = Catalog(tools, embed_fn=embed)
        except Exception:  # the caller's function may fail in any way; the next search retries
            self._embedding_failed = True
            return Catalog(tools)
        self._vectors, self._embedding_failed = embed.stop_recording(), False
        return catalog


def _membership(server: str) -> str:
    """A server as a permission, so that one catalog can be searched a server at a time."""
    return "server-" + server.encode(errors="replace").hex()


def _result(answer: Selection, directory: Directory, most: int, lexical: bool) -> dict[str, Any]:
    cut = [miss.id for miss in answer.rejected if miss.reason in ("budget", "max_tools")]
    brief = cut[: min(_MOST_IN_BRIEF, most - len(answer.selected))]
    result: dict[str, Any] = {
        "tools": [directory.entries[c.id].definition() for c in answer.selected]
    }
    notes = []
    if not answer.selected and not cut:
        notes.append("No tool fits this query.")
    for kind, _, detail in (reason.partition(":") for reason in answer.reasons):
        if kind == "unmatched":
            notes.append(f"Nothing matched: {detail}.")
        elif kind == "best_over_budget":
            notes.append(f"The best match, {detail.partition(':')[0]}, is too large to show here.")
        lexical = lexical or kind == "lexical_only"
    if lexical:
        notes.append("Embeddings failed, so only words were matched.")
    if brief:
        result["others"] = _summaries(directory.entries[name] for name in brief)
        notes.append(_HOW_TO_FETCH)
    if len(cut) > len(brief):
        notes.append(f"{len(cut) - len(brief)} weaker matches are not shown.")
    return result | ({"note": " ".join(notes)} if notes else {})


def search_regex(
    directory: Directory, pattern: str, server: str | None, most: int
) -> dict[str, Any]:
    """A line for each tool whose name or description matches, names first."""
    options = re2.Options()  # RE2 runs in linear time, whatever the pattern
    options.case_sensitive = options.log_errors = False
    try:
        matches = re2.compile(pattern, options).search
    except (re2.error, UnicodeError):
        raise InputError(
            f"pattern: {quoted(pattern)} is not an RE2 expression, or is too large. "
            "Lookaround and backreferences are not supported."
        ) from None
    entries = [entry for entry in directory.entries.values() if server in (None, entry.server)]
    hits = {e.name: e for e in entries if matches(e.name) or matches(e.tool.name)}
    hits |= {e.name: e for e in entries if matches(e.tool.description or "")}
    note = "mcp_get_tool_schema gives a tool's schema." if hits else "No tool matches this pattern."
    if len(hits) > most:
        note += f" {len(hits) - most} more matches are not shown; narrow the pattern."
    return {"matches": _summaries(list(hits.values())[:most]), "note": note}


def _summaries(entries: Iterable[Entry]) -> dict[str, str]:
    return {
        entry.name: shortened(entry.tool.description or "", _SUMMARY_WIDTH) for entry in entries
    }
