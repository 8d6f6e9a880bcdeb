"""The tools to show on each turn of a conversation, whatever the framework.

Nothing is stored about a conversation. The list is worked out afresh from its messages, by
replaying them: each user message, search and call asks for some tools, and those that are new go
to the end. So a list only grows at its end, which keeps a prompt cache warm; a conversation gets
the same list in another process; and two conversations cannot affect each other.

When the list outgrows `max_shown`, only the half that was asked for most lately stays. Dropping
one tool a turn would spoil the cache on every turn, and this spoils it once in several.
"""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Annotated, Any, Literal, NamedTuple, Self, TypedDict

from pydantic import BeforeValidator, Field

from mcp_router.adapters import search
from mcp_router.api import Catalog, select_tools
from mcp_router.common.errors import InputError, did_you_mean, quoted
from mcp_router.common.validation import Ceiling, Names, Share, Written, parse
from mcp_router.core.formats import fields_of
from mcp_router.core.overrides import Overrides, read_overrides
from mcp_router.core.ranking.embeddings import EmbedFn
from mcp_router.core.request import DEFAULT_MAX_TOOLS, DEFAULT_MIN_RELEVANCE

_CACHED_INDEXES = 8
_CACHED_CHOICES = 2048
_ENDS_READ = 2000  # characters; between a long message's ends is what the user pasted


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
    """

    max_tools: int
    budget_tokens: int
    max_shown: int
    pinned: Sequence[str]
    min_relevance: float
    aliases: Mapping[str, str | Sequence[str]]
    overrides: Mapping[str, Mapping[str, Any]]
    embed_fn: EmbedFn


class _Settings(Written):
    max_tools: Ceiling = DEFAULT_MAX_TOOLS
    budget_tokens: Ceiling = sys.maxsize
    max_shown: Ceiling | None = None
    pinned: Names = ()
    min_relevance: Share = DEFAULT_MIN_RELEVANCE
    aliases: dict[str, Names] = Field(default_factory=dict)
    overrides: Annotated[Overrides, BeforeValidator(read_overrides)] = Field(default_factory=dict)
    embed_fn: Callable[..., Any] | None = None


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


class Selector:
    """One agent's options and indexes. Safe to share between conversations and threads.

    Args:
        options: How to select.

    Raises:
        InputError: An option is unknown, or its value is not allowed.

    >>> names = ["send_email", "read_file", "get_weather"]
    >>> tools = [Candidate(name, "", {"name": name}, None) for name in names]
    >>> Selector({}).shown(tools, [Event("user", "the weather"), Event("user", "email Ann")])
    ['get_weather', 'send_email']
    """

    def __init__(self, options: Options) -> None:
        settings = parse(_Settings, options)
        self._max_shown = settings.max_shown or 3 * settings.max_tools
        self._indexed = lru_cache(_CACHED_INDEXES)(partial(_Index, settings))

    def shown(self, tools: Iterable[Candidate], conversation: Iterable[Event]) -> list[str]:
        """The names of the tools to show after this conversation, in the order to show them."""
        index = self._indexed(tuple(tools))
        last_asked: dict[str, tuple[int, int]] = {}  # in the order shown
        for step, asked in enumerate(index.replay(conversation)):
            names = [name for name in asked if name not in index.pinned][: self._max_shown]
            last_asked |= {name: (step, -rank) for rank, name in enumerate(names)}
            if len(last_asked) > self._max_shown:
                room = max(len(names), self._max_shown // 2)
                kept = sorted(last_asked, key=last_asked.__getitem__)[-room:]
                last_asked = {name: when for name, when in last_asked.items() if name in kept}
        return [*index.pinned, *last_asked]

    def found(self, tools: Iterable[Candidate], query: str) -> list[str]:
        """The names of the tools that a search finds, best first."""
        [names] = self._indexed(tuple(tools)).replay([Event("search", query)])
        return list(names[: self._max_shown])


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

    def replay(self, conversation: Iterable[Event]) -> Iterator[Sequence[str]]:
        """The tools that each event asks for, best first."""
        latest: dict[str, str] = {}  # each role's last message, oldest first
        used: tuple[str, ...] = ()
        for kind, text in conversation:
            if kind == "search":
                yield self._chosen(_ends(text))
            elif kind in ("found", "call"):
                if text in self._enabled:
                    used = (text,) if kind == "call" else used
                    yield [text]
            elif message := _ends(text).strip():
                if kind == "user":
                    budget = self._settings.budget_tokens
                    yield self._chosen(message, budget, tuple(latest.items()), used)
                latest.pop(kind, None)
                latest[kind] = message

    def _choose(
        self,
        query: str,
        budget_tokens: int = sys.maxsize,
        history: tuple[tuple[str, str], ...] = (),
        used: tuple[str, ...] = (),
    ) -> tuple[str, ...]:
        answer = select_tools(
            query,
            self._catalog,
            history=[{"role": role, "content": content} for role, content in history],
            used=used,
            max_tools=self._settings.max_tools,
            budget_tokens=budget_tokens,
            min_relevance=self._settings.min_relevance,
            aliases=self._settings.aliases,
            omit_rejected=True,
            no_fallback=True,
        )
        return tuple(choice.id for choice in answer.selected)


def _definition(candidate: Candidate) -> dict[str, Any]:
    # The phrasebook knows a server's tool by its own name, without the prefix that it has here.
    server, _, name = candidate.name.partition("__")
    if not (server and name):
        server, name = "", candidate.name
    identity = {"id": candidate.name, "name": name, "server": server, "_meta": candidate.meta}
    return {**fields_of(candidate.tool), **identity}


def _ends(text: str) -> str:
    return text if len(text) <= 2 * _ENDS_READ else f"{text[:_ENDS_READ]}\n{text[-_ENDS_READ:]}"
