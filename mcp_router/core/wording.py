"""A verdict as the answer that callers get. Its reasons become text here, and are never parsed."""

from typing import Any

from mcp_router.core.answer import Choice, Selection
from mcp_router.core.budget import Kept
from mcp_router.core.verdict import Verdict


def selection_of(verdict: Verdict) -> Selection:
    """A member that does not apply is left unset, so that the answer's JSON lacks it."""
    members: dict[str, Any] = {}
    if verdict.abstain_reason:
        members["abstain_reason"] = verdict.abstain_reason
    if not verdict.request.omit_rejected:
        members["rejected"] = verdict.rejections()
    return Selection(
        decision=verdict.decision,
        selected=tuple([_choice(kept, verdict) for kept in verdict.kept]),
        fallback=verdict.fallback(),
        total_tokens=sum([kept.tokens for kept in verdict.kept]),
        reasons=tuple(_reasons(verdict)),
        **members,
    )


def _choice(kept: Kept, verdict: Verdict) -> Choice:
    tool = kept.tool
    members: dict[str, Any] = {}
    if verdict.request.detail == "signature":
        members["signature"] = verdict.index.signature(kept.ranked.position)
    return Choice(
        id=tool.id,
        name=tool.name,
        server=tool.server,
        score=kept.ranked.score,
        relevance=kept.ranked.relevance,
        tokens=kept.tokens,
        reasons=tuple(_figures(kept, verdict)),
        matched=verdict.matched(kept.ranked.position),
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
    if verdict.is_pinned(kept):
        figures.append("pinned")
    if kept.ranked.look_up_for is not None:
        figures.append(f"look_up_for:{verdict.index.tools[kept.ranked.look_up_for].id}")
    return figures


def _reasons(verdict: Verdict) -> list[str]:
    failed, large = verdict.request.failed_tool_id, verdict.over_budget
    reasons = [f"failed:{failed}"] if failed else []
    if verdict.decision == "fallback":
        reasons += ["bounded_fallback", *_figures(verdict.kept[0], verdict)]
    elif best := verdict.best:
        reasons += ["next_best" if verdict.best_skipped else "best_match", *_figures(best, verdict)]
    elif verdict.kept:
        reasons.append("pinned_only")
    if large and verdict.decision != "fallback":
        reasons.append(f"best_over_budget:{large.tool.id}:tokens={large.tokens}")
    elif not verdict.best and (words := verdict.words_against()):
        reasons.append(f"needs_no_tool:{','.join(words)}")
    elif not failed and not verdict.best and (words := verdict.unmatched()):
        reasons.append(f"unmatched:{','.join(words)}")
    reasons += [f"pinned_not_in_catalog:{pin}" for pin in verdict.unknown_pins]
    if verdict.abstain_reason:
        reasons.append(verdict.abstain_reason)
    if verdict.embedding_fault:
        reasons.append(f"lexical_only:embed_fn failed ({verdict.embedding_fault})")
    return reasons
