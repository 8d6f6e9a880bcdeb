"""The selector: policy, then ranking, then the budget."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mcp_router.common.validation import parse
from mcp_router.core.answer import AbstainReason, Cause, Choice, Fallback, Rejection, Selection
from mcp_router.core.budget import fill
from mcp_router.core.call import (
    DEFAULT_BUDGET_TOKENS,
    DEFAULT_MAX_TOOLS,
    DEFAULT_MIN_RELEVANCE,
    Call,
)
from mcp_router.core.catalog import Catalog
from mcp_router.core.index import efficiency
from mcp_router.core.order import Match
from mcp_router.core.profile import Definition
from mcp_router.core.ranking import Ranking


def select_tools(
    query: str,
    tools: Catalog | Iterable[Definition],
    *,
    max_tools: int = DEFAULT_MAX_TOOLS,
    budget_tokens: int = DEFAULT_BUDGET_TOKENS,
    min_relevance: float = DEFAULT_MIN_RELEVANCE,
    required_permissions: str | Sequence[str] = (),
    forbidden_permissions: str | Sequence[str] = (),
    failed_tool_id: str | None = None,
    no_fallback: bool = False,
    scope: str = "default",
    omit_rejected: bool = False,
    extra_stopwords: str | Sequence[str] = (),
    aliases: Mapping[str, str | Sequence[str]] | None = None,
) -> Selection:
    """Pick the tools that `query` needs, best first, and say why each other was rejected.

    `tools` is a `Catalog`, or profiles and MCP, OpenAI or Anthropic definitions to index for this
    one call. With `failed_tool_id` the answer is one replacement. Bad input raises `InputError`.
    """
    members = {
        "query": query,
        "max_tools": max_tools,
        "budget_tokens": budget_tokens,
        "min_relevance": min_relevance,
        "required_permissions": required_permissions,
        "forbidden_permissions": forbidden_permissions,
        "failed_tool_id": failed_tool_id,
        "no_fallback": no_fallback,
        "scope": scope,
        "omit_rejected": omit_rejected,
        "extra_stopwords": extra_stopwords,
        "aliases": aliases,
    }
    call = parse(Call, members)
    return _Selector(call, tools if isinstance(tools, Catalog) else Catalog(tools)).answer()


class _Selector:
    """The work of one call."""

    def __init__(self, call: Call, catalog: Catalog) -> None:
        self._call = call
        self._catalog = catalog
        self._tools = catalog._tools
        self._failed = catalog._positions.get(call.failed_tool_id)
        self._excluded = catalog._policy.exclusions(call, self._failed)
        self._ranking = Ranking(catalog._ranker, call, self._excluded)
        # Only rejections and a declared replacement need the tools under the floor.
        needs_all = not call.omit_rejected or self._failed is not None
        self._matches = self._ranking.matches(0.0 if needs_all else call.min_relevance)
        self._eligible = [m for m in self._matches if m.relevance >= call.min_relevance]

    def answer(self) -> Selection:
        call = self._call
        if not call.failed_tool_id:
            return self._select()
        reasons = [f"failed:{call.failed_tool_id}"]
        if call.no_fallback:
            dropped = fill(self._eligible, self._tools, 0, 0)[1]
            return self._abstain("fallback_disabled", reasons, dropped)
        return self._replace(reasons)

    def _select(self) -> Selection:
        call = self._call
        kept, dropped = fill(self._eligible, self._tools, call.max_tools, call.budget_tokens)
        too_large = self._best_over_budget()
        if not kept:
            return self._abstain("no_candidate", too_large or self._unmatched(), dropped)
        selected = [self._choice(match) for match in kept]
        reasons = ["next_best" if too_large else "best_match", *selected[0].reasons, *too_large]
        fallback = None if call.no_fallback else self._preview(kept[0].position)
        return self._selection(selected, reasons, dropped, decision="select", fallback=fallback)

    def _replace(self, reasons: list[str]) -> Selection:
        declared = self._declared_fallback(self._failed)
        candidates = [match for match in self._matches if match.position == declared]
        candidates += [match for match in self._eligible if match.position != declared]
        kept, dropped = fill(candidates, self._tools, 1, self._call.budget_tokens)
        if not kept:
            return self._abstain("no_fallback", reasons + self._best_over_budget(), dropped)
        choice = self._choice(kept[0])
        reasons += ["bounded_fallback", *choice.reasons]
        return self._selection([choice], reasons, dropped, decision="fallback", fallback=None)

    def _preview(self, best: int) -> Fallback | None:
        """What a call with `failed_tool_id` would turn to."""
        call, wanted = self._call, self._tools[best].fallback_id
        if (declared := self._declared_fallback(best)) is not None:
            return Fallback(id=self._tools[declared].id, reasons=("declared_fallback",))
        # Nothing says what an absent tool may do, so it is shown only when nothing is ruled out.
        is_constrained = call.required_permissions or call.forbidden_permissions
        if wanted and self._fallback_position(best) is None and not is_constrained:
            return Fallback(id=wanted, reasons=("not_in_catalog",))
        for match in self._eligible:
            tool = self._tools[match.position]
            if match.position != best and tool.tokens <= call.budget_tokens:
                return Fallback(id=tool.id, reasons=("next_best",))
        return None

    def _declared_fallback(self, position: int | None) -> int | None:
        """The tool's own fallback, if it passes policy and budget."""
        other = None if position is None else self._fallback_position(position)
        if other is None or other == position or other in self._excluded:
            return None
        return other if self._tools[other].tokens <= self._call.budget_tokens else None

    def _fallback_position(self, position: int) -> int | None:
        tool, positions = self._tools[position], self._catalog._positions
        if not tool.fallback_id:
            return None
        # In a catalog file, tools know each other by name: the server is added on loading.
        return positions.get(tool.fallback_id, positions.get(f"{tool.server}/{tool.fallback_id}"))

    def _best_over_budget(self) -> list[str]:
        best = self._tools[self._eligible[0].position] if self._eligible else None
        if best and best.tokens > self._call.budget_tokens:
            return [f"best_over_budget:{best.id}:tokens={best.tokens}"]
        return []

    def _unmatched(self) -> list[str]:
        words = self._ranking.unmatched()
        return [f"unmatched:{','.join(words)}"] if words else []

    def _choice(self, match: Match) -> Choice:
        tool = self._tools[match.position]
        return Choice(
            id=tool.id,
            name=tool.name,
            server=tool.server,
            score=match.score,
            tokens=tool.tokens,
            reasons=(
                f"relevance={match.relevance:.2f}",
                f"tokens={tool.tokens}",
                f"efficiency={efficiency(tool):.2f}",
                f"max_calls={tool.max_calls}",
            ),
            matched=self._ranking.matched(match.position),
            permissions=tool.permissions,
            max_calls=tool.max_calls,
        )

    def _abstain(
        self, why: AbstainReason, reasons: list[str], dropped: dict[int, Cause]
    ) -> Selection:
        members = {"decision": "abstain", "fallback": None, "abstain_reason": why}
        return self._selection([], [*reasons, why], dropped, **members)

    def _selection(
        self, selected: list[Choice], reasons: list[str], dropped: dict[int, Cause], **members: Any
    ) -> Selection:
        if not self._call.omit_rejected:
            members["rejected"] = self._rejections({choice.id for choice in selected}, dropped)
        return Selection(
            selected=tuple(selected),
            total_tokens=sum([choice.tokens for choice in selected]),
            reasons=(*reasons, *self._ranking.notes),
            **members,
        )

    def _rejections(self, kept: set[str], dropped: dict[int, Cause]) -> tuple[Rejection, ...]:
        """Nearest miss first, then what policy excluded."""
        causes: list[tuple[str, Cause]] = [
            (self._tools[match.position].id, dropped.get(match.position, "low_relevance"))
            for match in self._matches
            if self._tools[match.position].id not in kept
        ]
        causes += [(self._tools[at].id, cause) for at, cause in sorted(self._excluded.items())]
        causes += [(tool_id, "duplicate_input") for tool_id in self._catalog._duplicates]
        return tuple(Rejection(id=tool_id, reason=cause) for tool_id, cause in causes)
