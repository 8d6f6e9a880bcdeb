"""The tools to show on each turn of a conversation, whatever the framework.

Nothing is stored about a conversation. The list is worked out afresh from its messages, by
replaying them: each user message, search and call asks for some tools, and those that are new go
to the end. So a list only grows at its end, which keeps a prompt cache warm; a conversation gets
the same list in another process; and two conversations cannot affect each other.

When the list outgrows `max_shown`, only the half that was asked for most lately stays. Dropping
one tool a turn would spoil the cache on every turn, and this spoils it once in several. A weak
match takes only a place that is free, or that another weak match has.
"""

import logging
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Annotated, Any, Literal, NamedTuple, Self, TypedDict

from pydantic import BeforeValidator, Field

from mcp_router.api import select_tools
from mcp_router.catalog import Catalog
from mcp_router.common.errors import InputError, did_you_mean, quoted
from mcp_router.common.text import ends_of
from mcp_router.common.validation import Ceiling, Names, Share, Written, parse
from mcp_router.core.answer import Selection
from mcp_router.core.formats import fields_of
from mcp_router.core.overrides import Overrides, read_overrides
from mcp_router.core.ranking.embeddings import EmbedFn
from mcp_router.core.request import DEFAULT_MAX_TOOLS, DEFAULT_MIN_RELEVANCE
from mcp_router.turns import search

logger = logging.getLogger("mcp_router.adapters")

_CACHED_INDEXES = 8
_CACHED_CHOICES = 2048
_STRONG = 0.5  # the relevance of a match that may push others out


class Options(TypedDict, total=False):
    """How tools are selected on each turn.

    Attributes:
        max_tools: Most tools that one message or search adds. Default: 8.
        budget_tokens: Most tokens that one message's tools may cost. Default: no limit. A search
            ignores it, so that the model can reach a larger tool.
        max_shown: Most tools shown at once, besides the pinned. Default: three times `max_tools`.
        pinned: Names of tools that are always shown, first. They count against no limit.
        min_relevance: The relevance floor, as for `select_tools`.
        aliases: Word to like words, as for `select_tools`.
        overrides: Changes to tools by name or pattern, such as examples, as for `Catalog`.
        embed_fn: A function from texts to their vectors, as for `Catalog`.
        on_select: Is called with the `Selection` for the user's latest message, before each request
            to the model.
    """

    max_tools: int
    budget_tokens: int
    max_shown: int
    pinned: Sequence[str]
    min_relevance: float
    aliases: Mapping[str, str | Sequence[str]]
    overrides: Mapping[str, Mapping[str, Any]]
    embed_fn: EmbedFn
    on_select: Callable[[Selection], object]


class _Settings(Written):
    max_tools: Ceiling = DEFAULT_MAX_TOOLS
    budget_tokens: Ceiling = sys.maxsize
    max_shown: Ceiling | None = None
    pinned: Names = ()
    min_relevance: Share = DEFAULT_MIN_RELEVANCE
    aliases: dict[str, Names] = Field(default_factory=dict)
    overrides: Annotated[Overrides, BeforeValidator(read_overrides)] = Field(default_factory=dict)
    embed_fn: Callable[..., Any] | None = None
    on_select: Callable[..., Any] | None = None


class Event(NamedTuple):
    """One step of a conversation."""

    kind: Literal["user", "assistant", "search", "found", "call"]
    text: str
    """A message, a search's query, or the name of a tool that was found or called."""

    @classmethod
    def of_call(cls, name: str, arguments: object) -> Self:
        """The event for a call to any tool, the search tool included."""
        if name == search.NAME:
            with suppress(InputError):
                return cls("search", search.query_in(arguments))
        return cls("call", name)


@dataclass(frozen=True)
class Candidate:
    """A framework's tool. One with the same name and description needs no new index."""

    name: str
    description: str | None
    tool: object = field(compare=False)
    meta: Mapping[str, Any] | None = field(compare=False)
    """An MCP tool's `_meta`."""


class _Place(NamedTuple):
    """A shown tool's claim to stay. The greater is the better."""

    is_strong: bool
    step: int
    precedence: int


class Selector:
    """One agent's options and indexes. Safe to share between conversations and threads.

    Args:
        options: How to select.

    Raises:
        InputError: An option is unknown, or its value is not allowed.

    >>> names = ["send_email", "read_file", "get_weather"]
    >>> tools = [Candidate(name, "", {"name": name}, None) for name in names]
    >>> Selector({}).shown(tools, [Event("user", "get the weather"), Event("user", "email Ann")])
    ['get_weather', 'send_email']
    """

    def __init__(self, options: Options) -> None:
        settings = parse(_Settings, options)
        self._max_shown = settings.max_shown or 3 * settings.max_tools
        self._on_select = settings.on_select
        self._indexed = lru_cache(_CACHED_INDEXES)(partial(_Index, settings))

    def shown(self, tools: Iterable[Candidate], conversation: Iterable[Event]) -> list[str]:
        """The names of the tools to show after this conversation, in the order to show them."""
        index = self._indexed(tuple(tools))
        places: dict[str, _Place] = {}  # in the order shown
        latest = None
        for step, (asked, selection) in enumerate(index.replay(conversation)):
            latest = selection or latest
            names = [name for name in asked if name not in index.pinned][: self._max_shown]
            for rank, name in enumerate(names):
                is_strong = asked[name] or (name in places and places[name].is_strong)
                places[name] = _Place(is_strong, step, -rank)
            if len(places) > self._max_shown:
                places = self._thinned(places, [name for name in names if asked[name]])
        shown = [*index.pinned, *places]
        logger.debug("showing %s", shown)
        if latest and self._on_select:
            self._on_select(latest.model_copy(deep=True))  # ours is cached
        return shown

    def found(self, tools: Iterable[Candidate], query: str) -> list[str]:
        """The names of the tools that a search finds, best first."""
        [(names, _)] = self._indexed(tuple(tools)).replay([Event("search", query)])
        return list(names)[: self._max_shown]

    def _thinned(self, places: dict[str, _Place], wanted_now: list[str]) -> dict[str, _Place]:
        """Weak matches go first. Only if the strong ones alone are too many do the older go."""
        room = self._max_shown
        if sum(place.is_strong for place in places.values()) > room:
            room = max(len(wanted_now), self._max_shown // 2)
        kept = sorted(places, key=places.__getitem__)[-room:]
        return {name: place for name, place in places.items() if name in kept}


class _Index:
    """One set of tools, under the framework's names, and the choices lately made among them."""

    def __init__(self, settings: _Settings, tools: tuple[Candidate, ...]) -> None:
        self._settings = settings
        self._catalog = Catalog(
            map(_definition, tools), embed_fn=settings.embed_fn, overrides=settings.overrides
        )
        self._enabled = {tool.id for tool in self._catalog if tool.enabled}
        self._chosen = lru_cache(_CACHED_CHOICES)(self._choose)
        for name in settings.pinned:
            if name not in self._catalog:  # not an error: its server may be down
                guess = did_you_mean(name, self._enabled)
                warnings.warn(f"pinned: there is no tool {quoted(name)}.{guess}", stacklevel=1)
        loaded = [tool.name for tool in tools if search.is_always_loaded(tool.meta)]
        pinned = dict.fromkeys([*settings.pinned, *loaded])
        self.pinned = [name for name in pinned if name in self._enabled]

    def replay(
        self, conversation: Iterable[Event]
    ) -> Iterator[tuple[dict[str, bool], Selection | None]]:
        """The tools that each event asks for, best first, each with whether it does so strongly.

        For a user's message, the selection comes too.
        """
        latest: dict[str, str] = {}  # each role's last message, oldest first
        used: tuple[str, ...] = ()
        for kind, text in conversation:
            if kind == "search":
                yield {choice.id: True for choice in self._chosen(ends_of(text)).selected}, None
            elif kind in ("found", "call"):
                if text in self._enabled:
                    used = (text,) if kind == "call" else used
                    yield {text: True}, None
            elif message := ends_of(text).strip():
                if kind == "user":
                    answer = self._chosen(message, True, tuple(latest.items()), used)
                    yield {each.id: each.relevance >= _STRONG for each in answer.selected}, answer
                latest.pop(kind, None)
                latest[kind] = message

    def _choose(
        self,
        query: str,
        chat: bool = False,
        history: tuple[tuple[str, str], ...] = (),
        used: tuple[str, ...] = (),
    ) -> Selection:
        return select_tools(
            query,
            self._catalog,
            history=[{"role": role, "content": content} for role, content in history],
            used=used,
            max_tools=self._settings.max_tools,
            budget_tokens=self._settings.budget_tokens if chat else sys.maxsize,
            min_relevance=self._settings.min_relevance,
            aliases=self._settings.aliases,
            omit_rejected=True,
            no_fallback=True,
            chat=chat,
        )


def _definition(candidate: Candidate) -> dict[str, Any]:
    # The phrasebook knows a server's tool by its own name, without the prefix that it has here.
    server, _, name = candidate.name.partition("__")
    if not (server and name):
        server, name = "", candidate.name
    identity = {"id": candidate.name, "name": name, "server": server, "_meta": candidate.meta}
    return {**fields_of(candidate.tool), **identity}
