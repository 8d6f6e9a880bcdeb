"""Fitting ranked tools under the two ceilings."""

from collections.abc import Iterable, Sequence

from mcp_router.core.answer import Cause
from mcp_router.core.order import Match
from mcp_router.core.profile import ToolProfile


def fill(
    matches: Iterable[Match], tools: Sequence[ToolProfile], max_tools: int, budget_tokens: int
) -> tuple[list[Match], dict[int, Cause]]:
    """The matches kept, and why each other was not. One too large is skipped for the next."""
    kept: list[Match] = []
    dropped: dict[int, Cause] = {}
    for match in matches:
        cost = tools[match.position].tokens
        if len(kept) == max_tools:
            dropped[match.position] = "max_tools"
        elif cost > budget_tokens:
            dropped[match.position] = "budget"
        else:
            kept.append(match)
            budget_tokens -= cost
    return kept, dropped
