"""The tools to show on each turn of a conversation, whatever the framework.

Nothing is stored about a conversation. The list is worked out afresh for each request, by replaying
the conversation's events into a `ShownList`. So a conversation gets the same list in another
process, and two conversations cannot affect each other.
"""

import logging
import sys
import warnings
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from mcp_router.api import select_tools
from mcp_router.catalog import Catalog, CatalogCache, index_of
from mcp_router.common.errors import did_you_mean, quoted
from mcp_router.common.names import matches
from mcp_router.common.recent import Recent
from mcp_router.common.text import digest, ends_of
from mcp_router.common.validation import parse
from mcp_router.core.answer import Selection
from mcp_router.core.formats import fields_of
from mcp_router.core.overrides import checked_overrides, overridden, with_examples
from mcp_router.core.policy import Policy, is_granted
from mcp_router.core.profile import ToolProfile, names_of, profiles
from mcp_router.core.request import Granted, read_granted
from mcp_router.files.taught import Taught
from mcp_router.threads import awaited
from mcp_router.turns import search
from mcp_router.turns.conversation import Event, users_words
from mcp_router.turns.options import CheckedOptions
from mcp_router.turns.shown import ShownList, certainty_needed
from mcp_router.turns.tracing import traced

logger = logging.getLogger("mcp_router.adapters")

_CACHED_CATALOGS = 8
_CACHED_CHOICES = 2_048
_CHARACTERS_A_TOKEN = 4
# Early in a conversation, a tool this relevant is shown even if the message reads like talk.
_PLAIN_MATCH = 0.5


@dataclass(frozen=True)
class Candidate:
    """A framework's tool. Two equal lists of candidates use the same cached index."""

    name: str
    description: str | None
    tool: object = field(compare=False)
    meta: Mapping[str, Any] | None = field(default=None, compare=False)
    """An MCP tool's `_meta`."""
    labels: str = ""
    """Metadata that may restrict the tool, as text. It is here to be part of the cache key."""
    server: str = ""
    """The server's prefix, for a name such as `github_create_issue` that has no `__`."""
    competes: bool = True
    """If false, the tool is never selected. It is listed only to check `overrides` against."""


class Selector:
    """One agent's options and indexes. It is safe to share between users and threads.

    Args:
        options: See `mcp_router.turns.options.Options`.
        taught: Examples from `mcp-router teach`.
        phrasebook: Whether the packaged examples are used.

    Raises:
        InputError: An option is unknown, or its value is not allowed.

    >>> names = ["send_email", "read_file", "get_weather"]
    >>> tools = Selector({}).among(Candidate(name, "", {"name": name}) for name in names)
    >>> tools.shown([Event("user", "get the weather"), Event("user", "email Ann")])
    ['get_weather', 'send_email']
    """

    def __init__(
        self, options: Mapping[str, Any], taught: Taught | None = None, *, phrasebook: bool = True
    ) -> None:
        self.options = parse(CheckedOptions, options)
        if not callable(self.options.granted_permissions):
            read_granted(self.options.granted_permissions)
        self._taught = taught or Taught()
        embed = self.options.embed_fn and partial(awaited, self.options.embed_fn)
        self._catalogs = CatalogCache(_CACHED_CATALOGS, embed, phrasebook=phrasebook)
        self.choices = Recent[Selection](_CACHED_CHOICES)

    def among(self, candidates: Iterable[Candidate], context: object = None) -> "Toolset":
        """These tools for one run's user. `context` goes to the `granted_permissions` function."""
        tools = tuple(candidates)
        catalog = self._catalogs.get(tools, partial(self._profiles, tools))
        loaded = [tool.name for tool in tools if search.is_always_loaded(tool.meta)]
        return Toolset(self, catalog, self.granted(context), loaded)

    def granted(self, context: object) -> Granted:
        """The permissions of one run's user. A function that returns None has granted none."""
        permissions = self.options.granted_permissions
        if callable(permissions):
            permissions = awaited(permissions, context) or ()
        return read_granted(permissions)

    def allows(self, candidate: Candidate, granted: Granted) -> bool:
        """Whether one tool is turned on, and needs no permission beyond those granted."""
        [tool], _ = overridden(profiles([_definition(candidate)]), self.options.overrides)
        return tool.enabled and is_granted(tool, granted)

    def _profiles(self, candidates: Iterable[Candidate]) -> list[ToolProfile]:
        tools = profiles(map(_definition, candidates))
        tools = with_examples(tools, self._taught.examples(tools))
        tools, unmatched_warnings = checked_overrides(tools, self.options.overrides)
        for warning in unmatched_warnings:
            warnings.warn(warning, stacklevel=1)
        names = [name for tool in tools for name in names_of(tool)]
        for pin in self.options.pinned:
            if not matches(names, [pin]):  # this is no error, since the tool's server may be down
                guess = did_you_mean(pin, [tool.id for tool in tools])
                warnings.warn(f"pinned: there is no tool {quoted(pin)}.{guess}", stacklevel=1)
        return tools


class Toolset:
    """The tools of one request, limited to those that its user is permitted."""

    def __init__(
        self, selector: Selector, catalog: Catalog, granted: Granted, loaded: list[str]
    ) -> None:
        self.granted = granted
        self._options = selector.options
        self._choices = selector.choices
        self._catalog = catalog
        index = index_of(catalog)
        policy = Policy("default", granted, frozenset(), frozenset(), server=None)
        competing = index.competition(policy).retriever.competing
        self.allowed = {index.tools[position].id: index.tools[position] for position in competing}
        """By name, the tools that are turned on and granted. No other is shown, named or run."""
        pins = [index.tools[at].id for pin in self._options.pinned for at in index.matching(pin)]
        self.pinned = [name for name in dict.fromkeys(pins + loaded) if name in self.allowed]
        self._limit = self._options.max_shown or 3 * self._options.max_tools

    def names(self, conversation: Iterable[Event]) -> list[str]:
        """What `shown` would return, but without a trace, a log line or a call to `on_select`."""
        shown, _ = self._replay(conversation)
        return [*self.pinned, *shown]

    def shown(self, conversation: Iterable[Event]) -> list[str]:
        """The names of the tools to show after this conversation, in the order to show them."""
        with traced("select", len(self.allowed)) as names:
            shown, latest = self._replay(conversation)
            names += [*self.pinned, *shown]
        logger.debug("showing %s", names)
        if latest and self._options.on_select:
            try:
                # The callback gets a copy, since the selection is cached.
                awaited(self._options.on_select, latest.model_copy(deep=True))
            except Exception as error:  # a fault in an observer must not end the run
                logger.warning("on_select failed (%s)", type(error).__name__, exc_info=True)
        return names

    def search(self, query: str) -> list[str]:
        """Answer a search that the model has just made, with the names of the tools found."""
        with traced("search", len(self.allowed)) as names:
            names += self.found(query)
        return names

    def found(self, query: str) -> list[str]:
        """The names of the tools that a search finds, best first."""
        return [choice.id for choice in self.choose(ends_of(query)).selected][: self._limit]

    def choose(self, query: str, **members: Any) -> Selection:
        """Call `select_tools` with the options. Requests repeat old calls, so those are cached."""
        options = self._options
        members = {
            "max_tools": options.max_tools,
            "budget_tokens": sys.maxsize,
            "min_relevance": options.min_relevance,
            "granted_permissions": self.granted,
        } | members
        select = partial(select_tools, query, self._catalog, aliases=options.aliases, **members)
        key = weakref.ref(self._catalog), digest(repr((query, members)))
        return self._choices.get(key, partial(select, omit_rejected=True, no_fallback=True))

    def _replay(self, conversation: Iterable[Event]) -> tuple[ShownList, Selection | None]:
        """The list after these events, and the selection for the user's latest message."""
        shown = ShownList(self._limit, set(self.pinned))
        latest = None
        history: dict[str, str] = {}  # each role's last message, the older first
        used: list[str] = []
        characters = cached_tokens = 0
        for kind, text in conversation:
            if kind in ("assistant", "search", "call"):  # a model has read all that came before
                cached_tokens = characters // _CHARACTERS_A_TOKEN
            characters += len(text)
            if kind == "search":
                shown.add(self.found(text))
            elif kind in ("found", "call") and text in self.allowed:
                shown.add([text])
                if kind == "call":
                    used = [text]
            elif kind in ("user", "assistant"):
                message = ends_of(users_words(text) if kind == "user" else text).strip()
                if message and kind == "user":
                    latest = self._guess(message, history, used, cached_tokens)
                    relevances = {each.id: each.relevance for each in latest.selected}
                    shown.guess(relevances, cached_tokens)
                if message:
                    history.pop(kind, None)
                    history[kind] = message
        return shown, latest

    def _guess(
        self, message: str, history: Mapping[str, str], used: list[str], cached_tokens: int
    ) -> Selection:
        members: dict[str, Any] = {"used": used, "budget_tokens": self._options.budget_tokens}
        members["history"] = [{"role": role, "content": text} for role, text in history.items()]
        answer = self.choose(message, chat=True, **members)
        if answer.selected or certainty_needed(cached_tokens) > _PLAIN_MATCH:
            return answer
        # "How do I reset my password?" reads like a question that needs no tool. But the agent has
        # a tool for just that, and early in a conversation it costs little to show it.
        floor = max(_PLAIN_MATCH, self._options.min_relevance)
        plain = self.choose(message, min_relevance=floor, **members)
        return plain if plain.selected else answer


def _definition(candidate: Candidate) -> dict[str, Any]:
    # The phrasebook knows a server's tool by its own name, without the prefix that it has here.
    server, _, name = candidate.name.partition("__")
    if candidate.server:
        server, name = candidate.server, candidate.name.partition(candidate.server)[2].lstrip("_-")
    if not (server and name):
        server, name = "", candidate.name
    identity = {"id": candidate.name, "name": name, "server": server, "_meta": candidate.meta}
    if not candidate.competes:
        identity["scope"] = "unselected"
    return {**fields_of(candidate.tool), **identity}
