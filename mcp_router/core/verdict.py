"""What a request was answered, and why. Its reasons are still values, not text."""

from dataclasses import dataclass
from functools import cached_property

from mcp_router.core.answer import AbstainReason, Cause, Decision, Fallback, Rejection
from mcp_router.core.budget import Kept, declared_fallback, line_up, pinned, replacements
from mcp_router.core.index import CatalogIndex
from mcp_router.core.language.chat import Wording
from mcp_router.core.policy import Policy
from mcp_router.core.profile import ToolProfile
from mcp_router.core.ranking.decision import Ranking
from mcp_router.core.ranking.evidence import evidence_for, unmatched_words
from mcp_router.core.ranking.query import Step
from mcp_router.core.ranking.retrieval import Retriever
from mcp_router.core.request import Request

_LONGEST_WORD = 60
_MOST_MATCHED, _MOST_UNMATCHED, _MOST_WEIGHED = 24, 12, 4
_CLOSE_ENOUGH_TO_SHOW = 0.15  # fainter likenesses would bury the evidence that counts


@dataclass
class Verdict:
    """The outcome of each stage of `select`, and the questions that an answer asks of them."""

    request: Request
    index: CatalogIndex
    retriever: Retriever
    excluded: dict[int, Cause]
    """By policy."""
    steps: list[Step]
    ruled_out: list[str]
    wording: Wording | None
    is_blended: bool
    embedding_fault: str
    """The type of the error that the `embed_fn` raised, if it did."""
    ranking: Ranking
    kept: list[Kept]
    too_large: list[Kept]

    @property
    def decision(self) -> Decision:
        if not self.kept:
            return "abstain"
        return "fallback" if self.request.failed_tool_id else "select"

    @property
    def abstain_reason(self) -> AbstainReason | None:
        if self.kept:
            return None
        if not self.request.failed_tool_id:
            return "no_candidate"
        return "fallback_disabled" if self.request.no_fallback else "no_fallback"

    @cached_property
    def best(self) -> Kept | None:
        """The best of the tools that were kept for their relevance."""
        return self._best_of(self.kept)

    @property
    def best_skipped(self) -> Kept | None:
        """The best tool of all, if it was too large for what was left of the budget."""
        skipped = self._best_of(self.too_large)
        if skipped and self.best and _place_of(self.best) > _place_of(skipped):
            return None
        return skipped

    @property
    def over_budget(self) -> Kept | None:
        """The best tool of all, if it alone costs more than the budget."""
        skipped = self.best_skipped
        return skipped if skipped and skipped.tokens > self.request.budget_tokens else None

    @property
    def unknown_pins(self) -> list[str]:
        return [pin for pin in self.request.pinned if not self.index.named(pin)]

    @cached_property
    def barred(self) -> dict[int, Cause]:
        """The tools that could not be chosen whatever their match."""
        barred = dict(self.excluded)
        if self.request.failed_tool_id:
            for position in self.index.named(self.request.failed_tool_id):
                if barred.get(position) not in ("out_of_scope", "disabled"):
                    barred[position] = "already_failed"
        return dict(sorted(barred.items()))

    @cached_property
    def dropped(self) -> dict[int, Cause]:
        """The tools that a ceiling kept out, best first."""
        kept = {each.ranked.position for each in self.kept}
        too_large = {each.ranked.position for each in self.too_large}
        dropped: dict[int, Cause] = {}
        for ranked in line_up(self.request, self.index, self.ranking, self.excluded):
            if ranked.position in too_large:
                dropped[ranked.position] = "budget"
            elif ranked.position not in kept:
                dropped[ranked.position] = "max_tools"
        return dropped

    def is_pinned(self, kept: Kept) -> bool:
        if not self.request.pinned or self.request.failed_tool_id:
            return False
        return kept.ranked.position in pinned(self.request, self.index)

    def fallback(self) -> Fallback | None:
        """What a request with the best tool as its `failed_tool_id` would turn to."""
        request, index, best = self.request, self.index, self.best
        if best is None or request.no_fallback or request.failed_tool_id:
            return None
        declared = declared_fallback(best.tool, index)
        # Nothing says what an absent tool may do, so it is shown only when nothing is ruled out.
        is_constrained = Policy.of(request, None).checks_permissions
        if best.tool.fallback_id and declared is None and not is_constrained:
            return Fallback(id=best.tool.fallback_id, reasons=("not_in_catalog",))
        failed = [best.ranked.position]
        for other, _ in replacements(failed, request, index, self.ranking, self.excluded):
            if index.cost(other, request.detail) <= request.budget_tokens:
                reason = "declared_fallback" if other == declared else "next_best"
                return Fallback(id=index.tools[other].id, reasons=(reason,))
        return None

    def matched(self, position: int) -> dict[str, str]:
        """The query's words, each with the word of this tool that gave it most."""
        pairs: dict[str, str] = {}
        for each in evidence_for(position, self.steps, self.retriever):
            if each.closeness >= _CLOSE_ENOUGH_TO_SHOW and len(pairs) < _MOST_MATCHED:
                met = each.met[:_LONGEST_WORD]
                if each.in_example:
                    met += " (example)"
                pairs.setdefault(each.word[:_LONGEST_WORD], met)
        if not pairs and position in self.ranking.named:  # a name made of stopwords
            return {self.ranking.named[position]: self.index.tools[position].name}
        return pairs

    def unmatched(self) -> list[str]:
        """The query's words that no competing tool has."""
        words = unmatched_words(self.steps, self.retriever)
        return [word[:_LONGEST_WORD] for word in words[:_MOST_UNMATCHED]]

    def weightiest_words(self) -> dict[str, float]:
        """The words of a person's message that did most to say whether it wants a tool."""
        words = self.wording.words if self.wording else {}
        weightiest = sorted(words, key=lambda word: abs(words[word]), reverse=True)
        return {word[:_LONGEST_WORD]: round(words[word], 2) for word in weightiest[:_MOST_WEIGHED]}

    def words_against(self) -> list[str]:
        """If a person's message seems to want no tool, the words that say so most."""
        if not self.wording or self.ranking.need >= 0.5:
            return []
        words = self.wording.words
        against = sorted((word for word in words if words[word] < 0), key=words.__getitem__)
        return [word[:_LONGEST_WORD] for word in against[:_MOST_WEIGHED]]

    def nearest(self) -> ToolProfile | None:
        """The tool that came nearest, if the query met any."""
        for ranked in self.ranking.above(0.0):
            if ranked.position not in self.barred:
                return self.index.tools[ranked.position] if ranked.score else None
        return None

    def rejections(self) -> list[Rejection]:
        """Nearest miss first, then what policy excluded."""
        tools, irrelevant = self.index.tools, self.index.irrelevant
        placed = {*self.dropped, *self.barred, *(kept.ranked.position for kept in self.kept)}
        rejections = [Rejection(id=tools[at].id, reason=why) for at, why in self.dropped.items()]
        rejections += [irrelevant[at] for at in self.ranking.nearest_first() if at not in placed]
        for position, cause in self.barred.items():
            rejections.append(Rejection(id=tools[position].id, reason=cause))
        for tool in self.index.duplicates:
            rejections.append(Rejection(id=tool.id, reason="duplicate_input"))
        return rejections

    def _best_of(self, tools: list[Kept]) -> Kept | None:
        relevant = [kept for kept in tools if kept.ranked.relevance >= self.request.min_relevance]
        return max(relevant, key=_place_of, default=None)


def _place_of(kept: Kept) -> tuple[float, bool, int]:
    return kept.ranked.score, kept.ranked.look_up_for is None, -kept.ranked.position
