"""What a model gets when it searches or browses. Pure: tools and a query in, JSON values out.

The model is a better judge of a tool than the ranking is, so a search spends its budget on many
candidates and not on a few schemas. The best comes in full if that is cheap, the next few as
signatures that can be called from, and more as a short line each. The less sure the ranking is,
the more tools are named, and the less is said of each.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import re2

from mcp_router.api import Catalog
from mcp_router.common.errors import InputError, quoted
from mcp_router.common.names import exposed_name
from mcp_router.common.text import shortened
from mcp_router.common.validation import parse
from mcp_router.core.budget import Kept
from mcp_router.core.profile import ToolProfile
from mcp_router.core.request import Request
from mcp_router.core.select import select
from mcp_router.router import meta
from mcp_router.router.config.options import DEFAULT_BUDGET_TOKENS, DEFAULT_MAX_TOOLS
from mcp_router.router.overview import what_it_is_for
from mcp_router.router.reply import Reply
from mcp_router.schema.signature import signature, summary
from mcp_router.schema.trim import trimmed


class _Length(NamedTuple):
    """Up to which place a menu gives a tool a signature, a short line, or just its name."""

    signed: int
    described: int
    named: int


_WEAK = 0.3  # below this relevance, the first tool is more often wrong than right
_WHEN_SURE, _WHEN_UNSURE, _WHEN_NONE_FITS = (
    _Length(7, 16, 16),
    _Length(6, 12, 34),
    _Length(5, 8, 20),
)
_LINE_WIDTH, _WIDE_LINE_WIDTH, _INSTRUCTIONS_WIDTH = 60, 100, 400
_HOW_TO_CALL = f"Call from a signature, or get a whole schema with {meta.GET_SCHEMA}."
_HOW_TO_FETCH = f"{meta.GET_SCHEMA} gives a tool's schema."
_HOW_TO_BROWSE = "An empty query with `server` lists that server's tools."
_EVERYTHING = re.compile(
    r"\W*((list|show|what|which|are|do|you|have|me|all|the|your|available|mcp|tools)\b\W*)*",
    re.IGNORECASE,
)


class Found(NamedTuple):
    """A reply, and the ids of the tools in it, best first."""

    reply: dict[str, Any]
    shown: Sequence[str] = ()


def saved_menu(
    catalog: Catalog,
    query: str,
    *,
    budget_tokens: int = DEFAULT_BUDGET_TOKENS,
    max_tools: int = DEFAULT_MAX_TOOLS,
    **preferences: Any,
) -> dict[str, Any]:
    """What `mcp_search_tools` would answer if the catalog's tools were live.

    Args:
        catalog: The tools, such as a folder of snapshots.
        query: The task in words. An empty one lists the servers.
        budget_tokens: What the whole reply may cost.
        max_tools: The most tools in it.
        **preferences: `min_relevance`, `aliases` and `extra_stopwords`.

    Returns:
        The reply, as JSON values.

    Raises:
        InputError: The query or an option cannot be used.

    >>> catalog = Catalog([{"server": "mail", "name": "send", "description": "Send an email."}])
    >>> saved_menu(catalog, "email the report")["tools"][0]["name"]
    'mail__send'
    """
    request = parse(
        Request, {"query": query, "budget_tokens": budget_tokens, "max_tools": max_tools}
    )
    tools = [tool for tool in catalog if tool.enabled and tool.scope == request.scope]
    menu = Menu(tools, request.budget_tokens, request.max_tools, preferences)
    return menu.browse() if asks_for_everything(query) else menu.search(catalog, query).reply


def asks_for_everything(query: str) -> bool:
    """Whether a query is empty, `*`, or words such as "list all tools"."""
    names_tools = "tools" in query.lower() or query.lower().strip() == "all"
    return (names_tools or not re.search(r"\w", query)) and bool(_EVERYTHING.fullmatch(query))


def definition(tool: ToolProfile) -> dict[str, Any]:
    """All that a model needs in order to call a tool."""
    schema = trimmed(tool.input_schema or {"type": "object"})
    members = {"name": _name(tool), "description": tool.description, "inputSchema": schema}
    return members | ({"annotations": tool.annotations} if tool.annotations else {})


@dataclass(frozen=True)
class Menu:
    """One moment's tools, and what shapes the replies about them."""

    tools: Sequence[ToolProfile]
    budget_tokens: int
    max_tools: int
    preferences: Mapping[str, Any]
    """The members of a `Request` that the user's settings give."""
    instructions: Mapping[str, str] = field(default_factory=dict)
    """By server."""
    unavailable: Mapping[str, str] = field(default_factory=dict)
    """Why a server cannot be called now."""
    marks: Mapping[str, str] = field(default_factory=dict)
    """By id, a word on how a tool is called, such as `pinned`."""

    def search(
        self,
        catalog: Catalog,
        query: str,
        server: str | None = None,
        page: int = 1,
        *,
        lexical_only: bool = False,
    ) -> Found:
        """The menu for a query. Later pages have a line each for the weaker matches."""
        request = parse(Request, {**self.preferences, "query": query, "omit_rejected": True})
        unbounded = {"max_tools": sys.maxsize, "budget_tokens": sys.maxsize, "min_relevance": 0.0}
        verdict = select(request.model_copy(update=unbounded), catalog.index, server)
        ranked = [hit for hit in verdict.kept if hit.ranked.score > 0]
        fitting = [hit for hit in ranked if hit.ranked.relevance >= request.min_relevance]
        reply = Reply(self.budget_tokens, tools=[])
        if not fitting:
            reply.say("No tool fits this query.")
            if words := verdict.unmatched():
                reply.say(f"Nothing matched: {shortened(','.join(words), 200)}.")
        elif _is_weak(fitting):
            reply.say("These fit only weakly. If none is right, search in other words.")
        if lexical_only or verdict.embedding_fault:
            reply.say("Embeddings failed, so only words were matched.")
        self._add_outages(reply)
        shown = self._offer(reply, fitting, ranked) if fitting else self._redirect(reply, ranked)
        if page > 1:
            rest = [hit.tool for hit in ranked if hit.tool.id not in shown]
            reply = Reply(self.budget_tokens, tools=[])
            reply.add_page("others", self._lines(rest, _LINE_WIDTH), page, self.max_tools, first=2)
        return Found(reply.to_dict(), shown)

    def browse(self, server: str | None = None, page: int = 1) -> dict[str, Any]:
        """A line for each server, or for each tool of one."""
        reply = Reply(self.budget_tokens, tools=[])
        self._add_outages(reply)
        reply.say(_HOW_TO_FETCH if server else _HOW_TO_BROWSE)
        if server is None:
            reply.add_page("servers", self._servers(_WIDE_LINE_WIDTH), page, sys.maxsize)
        else:
            lines = self._lines((t for t in self.tools if t.server == server), _LINE_WIDTH)
            reply.add_page("others", lines, page, self.max_tools)
        return reply.to_dict()

    def matching(self, pattern: str, server: str | None = None, page: int = 1) -> dict[str, Any]:
        """A line for each tool whose name or description matches, names first."""
        matches = _compiled(pattern).search
        tools = [tool for tool in self.tools if server in (None, tool.server)]
        hits = [tool for tool in tools if matches(_name(tool)) or matches(tool.name)]
        hits += [tool for tool in tools if matches(tool.description)]
        reply = Reply(self.budget_tokens, matches={})
        self._add_outages(reply)
        reply.say(_HOW_TO_FETCH if hits else "No tool matches this pattern.")
        if hits:
            reply.add_page("matches", self._lines(hits, _WIDE_LINE_WIDTH), page, self.max_tools)
        return reply.to_dict()

    def _offer(self, reply: Reply, fitting: Sequence[Kept], ranked: Sequence[Kept]) -> list[str]:
        """Fill the reply, most useful part first. Returns the ids that it shows."""
        best = fitting[0].tool
        leaders = [hit.tool for hit in fitting if hit.ranked.leads]
        candidates = list({hit.tool.id: hit.tool for hit in [*fitting, *ranked]}.values())
        # Without examples of how people ask for it, the right tool is often far down.
        length = _WHEN_UNSURE if _is_weak(fitting) or not best.examples else _WHEN_SURE
        signed = max(length.signed, len(leaders))
        candidates = candidates[: min(max(length.named, signed), self.max_tools)]
        shown = []
        mark = {"note": self.marks[best.id]} if best.id in self.marks else {}
        if reply.add_definition(definition(best) | mark, self.budget_tokens // 3):
            shown.append(best.id)
        else:
            reply.say(f"The best match, {_name(best)}, is too large to show here in full.")
        shown += self._add_signatures(reply, candidates[len(shown) : signed])
        for server in dict.fromkeys(tool.server for tool in [best, *leaders]):
            if text := self.instructions.get(server):
                reply.add("instructions", server, shortened(text, _INSTRUCTIONS_WIDTH))
        if len(candidates) > 1 or best.id not in shown:
            reply.say(_HOW_TO_CALL)
        shown += self._add_tail(reply, candidates[signed:], length.described - signed)
        if cut := sum(hit.tool.id not in shown for hit in fitting):
            reply.say(f"{cut} weaker matches are not shown; ask for page 2.", last_word=True)
        return shown

    def _redirect(self, reply: Reply, ranked: Sequence[Kept]) -> list[str]:
        """Give a search that found nothing a next step. Returns the ids that it shows."""
        signed, described, named = _WHEN_NONE_FITS
        nearest = [hit.tool for hit in ranked[: min(named, self.max_tools)]]
        if shown := self._add_signatures(reply, nearest[:signed]):
            reply.say("`others` has the nearest.")
        reply.say(_HOW_TO_BROWSE)
        added = [reply.add("servers", *line) for line in self._servers(_LINE_WIDTH).items()]
        if not all(added):
            reply.say("An empty query lists every server.", last_word=True)
        return shown + self._add_tail(reply, nearest[signed:], described - signed)

    def _add_signatures(self, reply: Reply, tools: Iterable[ToolProfile]) -> list[str]:
        """Add signatures, or short lines where those do not fit. Returns the ids added."""
        return [
            tool.id
            for tool in tools
            if self._add(reply, tool, signature("", tool.description, tool.input_schema))
            or self._add(reply, tool, summary(tool.description, _LINE_WIDTH))
        ]

    def _add_tail(self, reply: Reply, tools: Iterable[ToolProfile], described: int) -> list[str]:
        """Add short lines for the first `described`, then bare names. Returns the ids added."""
        return [
            tool.id
            for place, tool in enumerate(tools)
            if self._add(reply, tool, summary(tool.description, _LINE_WIDTH) * (place < described))
        ]

    def _add(self, reply: Reply, tool: ToolProfile, line: str) -> bool:
        return reply.add("others", _name(tool), self._marked(tool, line))

    def _add_outages(self, reply: Reply) -> None:
        """Together they get about a quarter of the budget, at four characters a token."""
        shown = list(self.unavailable.items())[: max(1, self.budget_tokens // 100)]
        for server, why in shown:
            reply.add(
                "unavailable", server, shortened(why, max(80, self.budget_tokens // len(shown)))
            )
        if len(shown) < len(self.unavailable):
            reply.say(f"{len(self.unavailable) - len(shown)} more servers are unavailable.")

    def _servers(self, width: int) -> dict[str, str]:
        servers = defaultdict(list)
        for tool in self.tools:
            servers[tool.server].append(tool)
        return {name: what_it_is_for(name, tools, width) for name, tools in servers.items()}

    def _lines(self, tools: Iterable[ToolProfile], width: int) -> dict[str, str]:
        return {_name(tool): self._marked(tool, summary(tool.description, width)) for tool in tools}

    def _marked(self, tool: ToolProfile, line: str) -> str:
        return f"{line} [{self.marks[tool.id]}]".lstrip() if tool.id in self.marks else line


def _is_weak(fitting: Sequence[Kept]) -> bool:
    return max(hit.ranked.relevance for hit in fitting) < _WEAK


def _name(tool: ToolProfile) -> str:
    return exposed_name(tool.server, tool.name) if tool.server else tool.name


def _compiled(pattern: str) -> Any:
    options = re2.Options()  # RE2 runs in linear time, whatever the pattern
    options.case_sensitive = options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except (re2.error, UnicodeError):
        raise InputError(
            f"pattern: {quoted(pattern)} is not an RE2 expression, or is too large. "
            "Lookaround and backreferences are not supported."
        ) from None
