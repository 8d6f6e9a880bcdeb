"""The options of the framework adapters."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, TypedDict

from pydantic import BeforeValidator, Field

from mcp_router.common.validation import Ceiling, Names, Share, Written
from mcp_router.core.answer import Selection
from mcp_router.core.overrides import Overrides, read_overrides
from mcp_router.core.ranking.embeddings import EmbedFn
from mcp_router.core.request import DEFAULT_MAX_TOOLS

# This is lower than the selector's own floor. Whenever the list changes, one more tool costs only
# its own tokens, and a missing tool costs a search.
_GENEROUS_FLOOR = 0.1


class Options(TypedDict, total=False):
    """How tools are selected on each turn.

    Attributes:
        granted_permissions: What the user may do: a list, or a function from the framework's run
            context to a list. A tool that needs any other permission is never shown, found, named
            or run. By default, permissions are not checked.
        max_tools: The most tools that one message or search adds. The default is 8.
        budget_tokens: The most tokens that one message's tools may cost. By default there is no
            limit. A search ignores it, so that the model can reach a larger tool.
        max_shown: The most tools shown at once, besides the pinned ones. The default is three
            times `max_tools`.
        pinned: The names of tools that are always shown, first. They count against no limit.
        min_relevance: The relevance floor, as for `select_tools`. The default is 0.1.
        aliases: Words that mean the same, as for `select_tools`.
        overrides: Changes to tools by name or pattern, as for `Catalog`. Use it to give a tool
            its `permissions`, or to turn it off. Where a router has meta-tools, such restrictions
            on its servers' tools must be in the router's own `overrides`.
        embed_fn: A function from a list of texts to their vectors, as for `Catalog`.
        on_select: A function that is given the `Selection` for the user's latest message, before
            each request to the model.

    Each of the three functions may be async. If `embed_fn` or `on_select` raises, a warning is
    logged and the run goes on.
    """

    granted_permissions: Sequence[str] | Callable[[Any], Any]
    max_tools: int
    budget_tokens: int
    max_shown: int
    pinned: Sequence[str]
    min_relevance: float
    aliases: Mapping[str, str | Sequence[str]]
    overrides: Mapping[str, Mapping[str, Any]]
    embed_fn: EmbedFn
    on_select: Callable[[Selection], object]


class CheckedOptions(Written):
    """`Options`, validated and with their defaults."""

    granted_permissions: Any = None
    max_tools: Ceiling = DEFAULT_MAX_TOOLS
    budget_tokens: Ceiling = sys.maxsize
    max_shown: Ceiling | None = None
    pinned: Names = ()
    min_relevance: Share = _GENEROUS_FLOOR
    aliases: dict[str, Names] = Field(default_factory=dict)
    overrides: Annotated[Overrides, BeforeValidator(read_overrides)] = Field(default_factory=dict)
    embed_fn: Callable[..., Any] | None = None
    on_select: Callable[..., Any] | None = None
