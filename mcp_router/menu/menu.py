"""Building the menu: the reply that a model gets when it searches for tools or browses them.

The model is a better judge of a tool than the ranking is, so a search spends its budget on many
candidates and not on a few schemas. The best tool gets its full definition if that is cheap, the
next few get signatures, and further tools get a short line or only a name. The less sure the
ranking is, the more tools are named, and the less is said of each. When the best tool is far ahead,
the menu is short.
"""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import Any, NamedTuple

from mcp_router.catalog import Catalog, index_of
from mcp_router.common.errors import InputError, needs_extra, quoted
from mcp_router.common.names import GET_SCHEMA, exposed_name
from mcp_router.common.text import shortened
from mcp_router.common.validation import parse
from mcp_router.core.index import CatalogIndex
from mcp_router.core.profile import ToolProfile
from mcp_router.core.ranking.decision import Ranked
from mcp_router.core.remarks import absent_products, embedding_faults, why_nothing_fits
from mcp_router.core.request import Request
from mcp_router.core.select import select
from mcp_router.menu.overview import About, what_it_is_for
from mcp_router.menu.reply import Reply
from mcp_router.schema.signature import summary
from mcp_router.schema.trim import trimmed

DEFAULT_MAX_TOOLS = 40
DEFAULT_BUDGET_TOKENS = 1200


class _Length(NamedTuple):
    """The last rank that gets a signature, the last with a short line, and the last named."""

    signed: int
    described: int
    named: int


_WEAK = 0.3  # below this relevance, the first tool is more often wrong than right
_SURE = 0.9  # if the first tool is this relevant, a tool that is far behind it is seldom right
_FAR_BEHIND = 0.6  # a tool is far behind if it has less than this share of the first tool's score
_FEWEST = 3
_WHEN_SURE = _Length(7, 16, 16)
_WHEN_UNSURE = _Length(6, 12, 34)
_WHEN_NONE_FITS = _Length(5, 8, 20)
_LINE_WIDTH = 60
_WIDE_LINE_WIDTH = 100
_INSTRUCTIONS_WIDTH = 400
_HOW_TO_CALL = f"Call from a signature, or get a whole schema with {GET_SCHEMA}."
_HOW_TO_FETCH = f"{GET_SCHEMA} gives a tool's schema."
_HOW_TO_BROWSE = "An empty query with `server` lists that server's tools."
_EVERYTHING = re.compile(
    r"\W*((list|show|what|which|are|do|you|have|me|all|the|your|available|mcp|tools)\b\W*)*",
    re.IGNORECASE,
)


class Found(NamedTuple):
    """A search's reply, the ids of the tools on its first page, and whether any tool fits."""

    reply: dict[str, Any]
    shown: Sequence[str] = ()
    fits: bool = True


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
    members = {"name": listed_name(tool), "description": tool.description, "inputSchema": schema}
    return members | ({"annotations": tool.annotations} if tool.annotations else {})


@dataclass(frozen=True)
class Menu:
    """A snapshot of the available tools, with the settings that shape replies about them."""

    tools: Sequence[ToolProfile]
    budget_tokens: int
    max_tools: int
    preferences: Mapping[str, Any]
    """The members of a `Request` that the user's settings give."""
    servers: Mapping[str, About] = field(default_factory=dict)
    """What is known of each server. A server that is missing here is described by its tools."""
    unavailable: Mapping[str, str] = field(default_factory=dict)
    """For each server that cannot be called, the reason."""
    marks: Mapping[str, str] = field(default_factory=dict)
    """By tool id, a note on how to call the tool, such as `read-only`."""
    notice: str = ""
    """What the user should be told, such as that the config does not load."""

    def search(
        self, catalog: Catalog, query: str, server: str | None = None, page: int = 1
    ) -> Found:
        """The menu for a query. Later pages have a line each for the weaker matches."""
        members = {**self.preferences, "query": query, "max_tools": 1, "budget_tokens": sys.maxsize}
        request = parse(Request, members | {"omit_rejected": True})
        index = index_of(catalog)
        verdict = select(request, index, server)
        ranking = verdict.ranking
        tools = index.tools
        fitting = list(_matching(ranking.above(request.min_relevance)))
        ranked = (tools[hit.position] for hit in _matching(ranking.above(0.0)))
        reply = Reply(self.budget_tokens, tools=[])
        remarks = [*absent_products(verdict), *embedding_faults(verdict)]
        if not fitting:
            reply.say("No tool fits this query.")
            remarks += why_nothing_fits(verdict)
        elif _is_weak(fitting):
            reply.say("These fit only weakly. If none is right, search in other words.")
        for remark in remarks:
            reply.say(shortened(remark.sentence, 200).removesuffix(".") + ".")
        self._add_outages(reply)
        if fitting:
            shown = self._offer(reply, fitting, index, ranked)
        else:
            shown = self._redirect(reply, index, ranked)
        if page > 1:
            matching = [tools[hit.position] for hit in _matching(ranking.above(0.0))]
            rest = self._lines((tool for tool in matching if tool.id not in shown), _LINE_WIDTH)
            reply = Reply(self.budget_tokens, tools=[])
            reply.add_page("others", rest, page, self.max_tools, first=2)
        return Found(reply.to_dict(), shown, bool(fitting))

    def browse(self, server: str | None = None, page: int = 1) -> dict[str, Any]:
        """A line for each server, or with `server`, a line for each of that server's tools."""
        reply = Reply(self.budget_tokens, tools=[])
        self._add_outages(reply)
        reply.say(_HOW_TO_FETCH if server else _HOW_TO_BROWSE)
        if server is None:
            reply.add_page("servers", self._servers(_WIDE_LINE_WIDTH), page, sys.maxsize)
        else:
            tools = [tool for tool in self.tools if tool.server == server]
            lines = self._lines(tools, _LINE_WIDTH)
            reply.add_page("others", lines, page, self.max_tools)
        return reply.to_dict()

    def matching(self, pattern: str, server: str | None = None, page: int = 1) -> dict[str, Any]:
        """A line for each tool whose name or description matches, names first."""
        matches = _compiled(pattern).search
        tools = [tool for tool in self.tools if server in (None, tool.server)]
        hits = [tool for tool in tools if matches(listed_name(tool)) or matches(tool.name)]
        hits += [tool for tool in tools if matches(tool.description)]
        reply = Reply(self.budget_tokens, matches={})
        self._add_outages(reply)
        reply.say(_HOW_TO_FETCH if hits else "No tool matches this pattern.")
        if hits:
            reply.add_page("matches", self._lines(hits, _WIDE_LINE_WIDTH), page, self.max_tools)
        return reply.to_dict()

    def _offer(
        self,
        reply: Reply,
        fitting: Sequence[Ranked],
        index: CatalogIndex,
        ranked: Iterable[ToolProfile],
    ) -> list[str]:
        """Fill the reply, most useful part first. Returns the ids that it shows."""
        tools = index.tools
        best = tools[fitting[0].position]
        # A leader is the best tool for a major step of the query.
        leaders = [tools[hit.position] for hit in fitting if hit.leads]
        length = _length_for(fitting, best)
        signed = max(length.signed, len(leaders))
        most = min(max(length.named, signed), self.max_tools)
        by_id = {tools[hit.position].id: tools[hit.position] for hit in fitting[:most]}
        if len(by_id) < most:
            by_id |= {tool.id: tool for tool in islice(ranked, most)}
        candidates = list(by_id.values())[:most]
        shown = []
        mark = {"note": self.marks[best.id]} if best.id in self.marks else {}
        if reply.add_definition(definition(best) | mark, self.budget_tokens // 3):
            shown.append(best.id)
        else:
            reply.say(f"The best match, {listed_name(best)}, is too large to show here in full.")
        shown += self._add_signatures(reply, index, candidates[len(shown) : signed])
        for server in dict.fromkeys(tool.server for tool in [best, *leaders]):
            if text := self.servers.get(server, About()).instructions:
                reply.add("instructions", server, shortened(text, _INSTRUCTIONS_WIDTH))
        if len(candidates) > 1 or best.id not in shown:
            reply.say(_HOW_TO_CALL)
        shown += self._add_tail(reply, candidates[signed:], length.described - signed)
        fitting_ids = {tools[hit.position].id for hit in fitting}
        if cut := len(fitting_ids.difference(shown)):
            reply.say(f"{cut} weaker matches are not shown; ask for page 2.", last_word=True)
        return shown

    def _redirect(
        self, reply: Reply, index: CatalogIndex, ranked: Iterable[ToolProfile]
    ) -> list[str]:
        """Offer the nearest tools and the servers when no tool fits. Returns the ids shown."""
        signed, described, named = _WHEN_NONE_FITS
        nearest = list(islice(ranked, min(named, self.max_tools)))
        if shown := self._add_signatures(reply, index, nearest[:signed]):
            reply.say("`others` has the nearest.")
        reply.say(_HOW_TO_BROWSE)
        is_whole = True
        for server, line in self._servers(_LINE_WIDTH).items():
            if not reply.add("servers", server, line):
                is_whole = False
        if not is_whole:
            reply.say("An empty query lists every server.", last_word=True)
        return shown + self._add_tail(reply, nearest[signed:], described - signed)

    def _add_signatures(
        self, reply: Reply, index: CatalogIndex, tools: Iterable[ToolProfile]
    ) -> list[str]:
        """Add signatures, or short lines where those do not fit. Returns the ids added."""
        added = []
        for tool in tools:
            line = index.signature(index.positions[tool.id], is_named=False)
            is_added = self._add(reply, tool, line)
            if not is_added:
                is_added = self._add(reply, tool, summary(tool.description, _LINE_WIDTH))
            if is_added:
                added.append(tool.id)
        return added

    def _add_tail(self, reply: Reply, tools: Iterable[ToolProfile], described: int) -> list[str]:
        """Add short lines for the first `described`, then bare names. Returns the ids added."""
        added = []
        for place, tool in enumerate(tools):
            line = summary(tool.description, _LINE_WIDTH) if place < described else ""
            if self._add(reply, tool, line):
                added.append(tool.id)
        return added

    def _add(self, reply: Reply, tool: ToolProfile, line: str) -> bool:
        return reply.add("others", listed_name(tool), self._marked(tool, line))

    def _add_outages(self, reply: Reply) -> None:
        """Add the notice, and why each unavailable server is down.

        The reasons together get about a quarter of the budget, at four characters a token.
        """
        if self.notice:
            reply.say(shortened(self.notice, 500))
        shown = list(self.unavailable.items())[: max(1, self.budget_tokens // 100)]
        for server, why in shown:
            width = max(80, self.budget_tokens // len(shown))
            reply.add("unavailable", server, shortened(why, width))
        if len(shown) < len(self.unavailable):
            reply.say(f"{len(self.unavailable) - len(shown)} more servers are unavailable.")

    def _servers(self, width: int) -> dict[str, str]:
        tools: dict[str, list[ToolProfile]] = {}
        for tool in self.tools:
            tools.setdefault(tool.server, []).append(tool)
        lines = {}
        for name in tools:
            about = self.servers.get(name, About(tools[name]))
            lines[name] = what_it_is_for(name, about, width)
        return lines

    def _lines(self, tools: Iterable[ToolProfile], width: int) -> dict[str, str]:
        return {
            listed_name(tool): self._marked(tool, summary(tool.description, width))
            for tool in tools
        }

    def _marked(self, tool: ToolProfile, line: str) -> str:
        return f"{line} [{self.marks[tool.id]}]".lstrip() if tool.id in self.marks else line


def _matching(ranked: Iterable[Ranked]) -> Iterable[Ranked]:
    return takewhile(lambda hit: hit.score > 0, ranked)


def _is_weak(fitting: Sequence[Ranked]) -> bool:
    return max(hit.relevance for hit in fitting) < _WEAK


def _length_for(fitting: Sequence[Ranked], best: ToolProfile) -> _Length:
    """How long the menu should be, given how sure the ranking is."""
    if fitting[0].relevance >= _SURE:
        close = [hit for hit in fitting if hit.leads or hit.score >= _FAR_BEHIND * fitting[0].score]
        if len(close) < _WHEN_SURE.signed:
            count = max(_FEWEST, len(close))
            return _Length(count, count, count)
    # Without examples of how people ask for it, the right tool is often far down.
    return _WHEN_UNSURE if _is_weak(fitting) or not best.examples else _WHEN_SURE


def listed_name(tool: ToolProfile) -> str:
    """What a model calls a tool."""
    return exposed_name(tool.server, tool.name) if tool.server else tool.name


def _compiled(pattern: str) -> Any:
    with needs_extra("mcp"):
        import re2

    options = re2.Options()  # RE2 runs in linear time, whatever the pattern
    options.case_sensitive = options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except (re2.error, UnicodeError):
        raise InputError(
            f"pattern: {quoted(pattern)} is not an RE2 expression, or is too large. "
            "Lookaround and backreferences are not supported."
        ) from None
