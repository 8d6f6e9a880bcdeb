"""Turning a `Verdict` into the `Selection` that callers get."""

from typing import Any

from mcp_router.core.answer import Choice, Decision, Fallback, Rejection, Selection
from mcp_router.core.budget import Kept, declared_fallback, substitutes
from mcp_router.core.policy import Policy
from mcp_router.core.ranking.evidence import matched_words
from mcp_router.core.remarks import abstain_reason, remarks_on
from mcp_router.core.verdict import Verdict


def selection_of(verdict: Verdict) -> Selection:
    """The answer. A member that does not apply is left unset, so that its JSON lacks it."""
    kept = verdict.filling.kept
    members: dict[str, Any] = {}
    decision: Decision = "fallback" if verdict.request.failed_tool_id else "select"
    if not kept:
        decision = "abstain"
        members["abstain_reason"] = abstain_reason(verdict)
    if not verdict.request.omit_rejected:
        members["rejected"] = _rejections(verdict)
    reasons = _leading_reasons(verdict) + [remark.code for remark in remarks_on(verdict)]
    return Selection(
        decision=decision,
        selected=tuple([_choice(each, verdict) for each in kept]),
        fallback=_fallback(verdict),
        total_tokens=sum([each.tokens for each in kept]),
        reasons=tuple(reasons),
        **members,
    )


def _choice(kept: Kept, verdict: Verdict) -> Choice:
    tool, position = kept.tool, kept.ranked.position
    matched = matched_words(position, verdict.steps, verdict.retriever)
    if not matched and position in verdict.ranking.named:  # its name is made of stopwords
        matched = {verdict.ranking.named[position]: tool.name}
    members: dict[str, Any] = {}
    if kept.as_signature:
        members["signature"] = verdict.index.signature(position)
    return Choice(
        id=tool.id,
        name=tool.name,
        server=tool.server,
        score=kept.ranked.score,
        relevance=kept.ranked.relevance,
        tokens=kept.tokens,
        reasons=tuple(_figures(kept, verdict)),
        matched=matched,
        permissions=tool.permissions,
        max_calls=tool.max_calls,
        **members,
    )


def _figures(kept: Kept, verdict: Verdict) -> list[str]:
    figures = [
        f"relevance={kept.ranked.relevance:.2f}",
        f"tokens={kept.tokens}",
        f"efficiency={100 / (100 + kept.tokens):.2f}",
        f"max_calls={kept.tool.max_calls}",
    ]
    if kept.is_pinned:
        figures.append("pinned")
    if kept.ranked.look_up_for is not None:
        figures.append(f"look_up_for:{verdict.index.tools[kept.ranked.look_up_for].id}")
    return figures


def _leading_reasons(verdict: Verdict) -> list[str]:
    """The first entries of `reasons`: why the best tool was chosen, and that tool's figures."""
    kept = verdict.filling.kept
    best = verdict.best
    if failed := verdict.request.failed_tool_id:
        replaced = ["bounded_fallback", *_figures(kept[0], verdict)] if kept else []
        return [f"failed:{failed}", *replaced]
    if best is None:
        return ["pinned_only"] if kept else []
    too_large = verdict.filling.over_budget
    is_second = any(large.ranked.score >= best.ranked.score for large in too_large)
    return ["next_best" if is_second else "best_match", *_figures(best, verdict)]


def _fallback(verdict: Verdict) -> Fallback | None:
    """A preview of the replacement that a request would get if the best tool failed."""
    request, index, best = verdict.request, verdict.index, verdict.best
    if best is None or request.no_fallback or request.failed_tool_id:
        return None
    declared = declared_fallback(best.tool, index)
    # An absent tool's permissions are unknown, so it is named only if none are being checked.
    is_absent = best.tool.fallback_id and declared is None
    if is_absent and not Policy.of(request, None).checks_permissions:
        return Fallback(id=str(best.tool.fallback_id), reasons=("not_in_catalog",))
    failed = [best.ranked.position]
    for other, _ in substitutes(failed, request, index, verdict.ranking, verdict.excluded):
        if index.cost(other, request.detail) <= request.budget_tokens:
            reason = "declared_fallback" if other == declared else "next_best"
            return Fallback(id=index.tools[other].id, reasons=(reason,))
    return None


def _rejections(verdict: Verdict) -> list[Rejection]:
    """Every tool that was not kept: the nearest miss first, and what policy ruled out last."""
    tools = verdict.index.tools
    irrelevant = verdict.index.irrelevant
    dropped = verdict.filling.dropped
    barred = verdict.barred
    placed = {*dropped, *barred, *(kept.ranked.position for kept in verdict.filling.kept)}
    rejections = [Rejection(id=tools[at].id, reason=cause) for at, cause in dropped.items()]
    rejections += [irrelevant[at] for at in verdict.ranking.nearest_first() if at not in placed]
    rejections += [Rejection(id=tools[at].id, reason=cause) for at, cause in barred.items()]
    for tool in verdict.index.duplicates:
        rejections.append(Rejection(id=tool.id, reason="duplicate_input"))
    return rejections
