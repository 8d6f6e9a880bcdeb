"""A verdict as the answer that callers get. Its reasons become text here, and are never parsed."""

from typing import Any

from mcp_router.core.answer import Choice, Selection
from mcp_router.core.verdict import Kept, Verdict


def selection_of(verdict: Verdict) -> Selection:
    """A member that does not apply is left unset, so that the answer's JSON lacks it."""
    members: dict[str, Any] = {}
    if verdict.abstain_reason:
        members["abstain_reason"] = verdict.abstain_reason
    if not verdict.call.omit_rejected:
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
    if verdict.call.detail == "signature":
        members["signature"] = verdict.selector.signature(kept.position)
    return Choice(
        id=tool.id,
        name=tool.name,
        server=tool.server,
        score=kept.score,
        relevance=kept.relevance,
        tokens=kept.tokens,
        reasons=_figures(kept),
        matched=verdict.matched(kept.position),
        permissions=tool.permissions,
        max_calls=tool.max_calls,
        **members,
    )


def _figures(kept: Kept) -> tuple[str, ...]:
    return (
        f"relevance={kept.relevance:.2f}",
        f"tokens={kept.tokens}",
        f"efficiency={100 / (100 + kept.tokens):.2f}",
        f"max_calls={kept.tool.max_calls}",
        *["pinned"] * kept.is_pinned,
    )


def _reasons(verdict: Verdict) -> list[str]:
    failed, large = verdict.call.failed_tool_id, verdict.over_budget
    reasons = [f"failed:{failed}"] if failed else []
    if verdict.decision == "fallback":
        reasons += ["bounded_fallback", *_figures(verdict.kept[0])]
    elif best := verdict.best:
        reasons += ["best_match" if verdict.is_best_kept else "next_best", *_figures(best)]
    elif verdict.kept:
        reasons.append("pinned_only")
    if large and verdict.decision != "fallback":
        reasons.append(f"best_over_budget:{large.tool.id}:tokens={large.tokens}")
    elif not failed and not verdict.best and (words := verdict.unmatched()):
        reasons.append(f"unmatched:{','.join(words)}")
    reasons += [f"pinned_not_in_catalog:{pin}" for pin in verdict.unknown_pins]
    if verdict.abstain_reason:
        reasons.append(verdict.abstain_reason)
    if verdict.embedding_fault:
        reasons.append(f"lexical_only:embed_fn failed ({verdict.embedding_fault})")
    return reasons
