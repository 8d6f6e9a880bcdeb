"""One call: policy, then the ranking, then the budget. Its reasons are still values, not text."""

from collections.abc import Iterator
from functools import cached_property
from itertools import tee
from operator import attrgetter
from typing import NamedTuple

from mcp_router.core.answer import AbstainReason, Cause, Decision, Fallback, Rejection
from mcp_router.core.call import Call
from mcp_router.core.profile import ToolProfile
from mcp_router.core.ranking.decision import Ranked
from mcp_router.core.selector import Selector

_LONGEST_WORD = 60
_MOST_MATCHED, _MOST_UNMATCHED = 24, 12
_CLOSE_ENOUGH_TO_SHOW = 0.15  # fainter likenesses would bury the evidence that counts


class Kept(NamedTuple):
    tool: ToolProfile
    position: int
    score: float
    relevance: float
    tokens: int
    leads: bool
    """Whether it is the best tool for a step of the query."""
    is_pinned: bool


class Verdict:
    """What a call decided, and why. With `server`, only that server's tools compete."""

    def __init__(self, call: Call, selector: Selector, server: str | None = None) -> None:
        self.call = call
        self.selector = selector
        self.excluded, self.ranking = selector.rank(call, server)
        self.embedding_fault = self.ranking.embedding_fault
        self.unknown_pins = [pin for pin in call.pinned if pin not in selector.positions]
        self._too_large: set[int] = set()

        # A pin, or the failed tool's own fallback, comes first whatever its relevance.
        if call.failed_tool_id:
            first = [self._declared_fallback(selector.positions.get(call.failed_tool_id))]
        else:
            first = [selector.positions.get(pin) for pin in dict.fromkeys(call.pinned)]
        self._first = [at for at in first if at is not None and at not in self.excluded]
        self._order = self.ranking.above(call.min_relevance)
        most = int(not call.no_fallback) if call.failed_tool_id else call.max_tools
        self.kept = self._fill(most)

        best = next(map(self._kept, self._relevant()), None) if most else None
        self.over_budget = best if best and best.tokens > call.budget_tokens else None
        """The best tool, if it alone costs more than the budget."""
        self.is_best_kept = best in self.kept
        relevant = [kept for kept in self.kept if kept.relevance >= call.min_relevance]
        self.best = max(relevant, key=attrgetter("score"), default=None)
        """The best of the tools that were kept for their relevance."""

    @property
    def decision(self) -> Decision:
        if not self.kept:
            return "abstain"
        return "fallback" if self.call.failed_tool_id else "select"

    @property
    def abstain_reason(self) -> AbstainReason | None:
        if self.kept:
            return None
        if not self.call.failed_tool_id:
            return "no_candidate"
        return "fallback_disabled" if self.call.no_fallback else "no_fallback"

    @cached_property
    def dropped(self) -> dict[int, Cause]:
        """The tools that a ceiling kept out, best first."""
        kept = {each.position for each in self.kept}
        waiting = [each.position for each in self._in_line() if each.position not in kept]
        return {at: "budget" if at in self._too_large else "max_tools" for at in waiting}

    def fallback(self) -> Fallback | None:
        """What a call with the best tool as its `failed_tool_id` would turn to."""
        call, tools, best = self.call, self.selector.tools, self.best
        if best is None or call.no_fallback or call.failed_tool_id:
            return None
        if (declared := self._declared_fallback(best.position)) is not None:
            return Fallback(id=tools[declared].id, reasons=("declared_fallback",))
        # Nothing says what an absent tool may do, so it is shown only when nothing is ruled out.
        is_constrained = call.required_permissions or call.forbidden_permissions
        wanted = best.tool.fallback_id
        if wanted and self._fallback_position(best.tool) is None and not is_constrained:
            return Fallback(id=wanted, reasons=("not_in_catalog",))
        for other in self._relevant():
            if other.position != best.position and self._is_affordable(other.position):
                return Fallback(id=tools[other.position].id, reasons=("next_best",))
        return None

    def matched(self, position: int) -> dict[str, str]:
        """The query's words, each with the word of this tool that gave it most."""
        pairs: dict[str, str] = {}
        for each in self.ranking.evidence(position):
            if each.closeness >= _CLOSE_ENOUGH_TO_SHOW and len(pairs) < _MOST_MATCHED:
                met = each.met[:_LONGEST_WORD] + " (example)" * each.in_example
                pairs.setdefault(each.word[:_LONGEST_WORD], met)
        if not pairs and position in self.ranking.named:  # a name made of stopwords
            return {self.ranking.named[position]: self.selector.tools[position].name}
        return pairs

    def unmatched(self) -> list[str]:
        """The query's words that no competing tool has."""
        return [word[:_LONGEST_WORD] for word in self.ranking.unmatched()[:_MOST_UNMATCHED]]

    def rejections(self) -> list[Rejection]:
        """Nearest miss first, then what policy excluded."""
        tools, irrelevant = self.selector.tools, self.selector.irrelevant
        placed = {*self.dropped, *(kept.position for kept in self.kept)}
        return [
            *(Rejection(id=tools[at].id, reason=cause) for at, cause in self.dropped.items()),
            *[irrelevant[at] for at in self.ranking.nearest_first() if at not in placed],
            *(Rejection(id=tools[at].id, reason=cause) for at, cause in self.excluded.items()),
            *(Rejection(id=tool.id, reason="duplicate_input") for tool in self.selector.duplicates),
        ]

    def _relevant(self) -> Iterator[Ranked]:
        """The tools over the floor, from the best. They are ranked only as far as they are read."""
        self._order, fresh = tee(self._order)
        return fresh

    def _in_line(self) -> Iterator[Ranked]:
        yield from self.ranking.places(self._first)
        yield from (each for each in self._relevant() if each.position not in self._first)

    def _fill(self, most: int) -> list[Kept]:
        """Fit tools under the two ceilings. One too large is skipped for the next."""
        kept: list[Kept] = []
        room = self.call.budget_tokens
        for each in self._in_line():
            if len(kept) == most:
                break
            if (cost := self.selector.cost(each.position, self.call.detail)) > room:
                self._too_large.add(each.position)
            else:
                kept.append(self._kept(each))
                room -= cost
        return kept

    def _kept(self, ranked: Ranked) -> Kept:
        at = ranked.position
        tool, tokens = self.selector.tools[at], self.selector.cost(at, self.call.detail)
        is_pinned = at in self._first and not self.call.failed_tool_id
        return Kept(tool, at, ranked.score, ranked.relevance, tokens, ranked.leads, is_pinned)

    def _is_affordable(self, position: int) -> bool:
        return self.selector.cost(position, self.call.detail) <= self.call.budget_tokens

    def _declared_fallback(self, position: int | None) -> int | None:
        """The tool's own fallback, if it passes policy and budget."""
        other = None if position is None else self._fallback_position(self.selector.tools[position])
        if other is None or other == position or other in self.excluded:
            return None
        return other if self._is_affordable(other) else None

    def _fallback_position(self, tool: ToolProfile) -> int | None:
        if not tool.fallback_id:
            return None
        # In a catalog file, tools know each other by name: the server is added on loading.
        positions = self.selector.positions
        return positions.get(tool.fallback_id, positions.get(f"{tool.server}/{tool.fallback_id}"))
