"""The order in which tools are offered a place, and fitting them under the two ceilings."""

from collections.abc import Collection, Container, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from mcp_router.core.answer import Cause
from mcp_router.core.index import CatalogIndex
from mcp_router.core.profile import ToolProfile
from mcp_router.core.ranking.decision import Ranked, Ranking
from mcp_router.core.request import Request


class Kept(NamedTuple):
    """A tool, and what a place in the answer costs it."""

    tool: ToolProfile
    ranked: Ranked
    tokens: int
    as_signature: bool = False
    is_pinned: bool = False


@dataclass
class Filling:
    """What became of the tools that were offered a place."""

    kept: list[Kept] = field(default_factory=list)
    dropped: dict[int, Cause] = field(default_factory=dict)
    """The tools that were kept out, best first."""
    over_budget: list[Kept] = field(default_factory=list)
    """The tools that were the best for their step, and did not fit."""


def fill(
    request: Request,
    index: CatalogIndex,
    ranking: Ranking,
    excluded: Container[int],
    *,
    may_shorten: bool,
) -> Filling:
    """Offer each tool a place, best first.

    If a step's best tool does not fit, only a tool that does the same job may take its place. With
    `may_shorten`, that best tool is first tried as its one-line signature.
    """
    filling, room, most = Filling(), request.budget_tokens, request.max_tools
    if request.failed_tool_id:
        most = 0 if request.no_fallback else 1
    is_first = True
    unserved: dict[int, int] = {}  # by a step's identity, its best tool, where that did not fit
    for ranked, is_pinned in _line_up(request, index, ranking, excluded):
        position, step = ranked.position, id(ranked.step)
        if len(filling.kept) == most:
            if request.omit_rejected:
                break
            filling.dropped[position] = "max_tools"
            continue
        is_wanted = is_pinned or ranked.leads or position in ranking.named
        if step in unserved and not is_wanted and not index.is_same_job(unserved[step], position):
            filling.dropped[position] = "other_job"
            continue

        is_best = ranked.leads or position in ranking.named or (is_first and not is_pinned)
        is_first = is_first and is_pinned
        tool, as_signature = index.tools[position], request.detail == "signature"
        if may_shorten and is_best and tool.tokens > room and tool.input_schema is not None:
            as_signature = True
        tokens = index.cost(position, "signature" if as_signature else "schema")
        candidate = Kept(tool, ranked, tokens, as_signature, is_pinned)
        if tokens <= room:
            filling.kept.append(candidate)
            room -= tokens
            continue
        filling.dropped[position] = "budget"
        if is_best and ranked.relevance >= request.min_relevance:
            filling.over_budget.append(
                candidate._replace(tokens=index.cost(position, request.detail))
            )
            unserved.setdefault(step, position)
    return filling


def substitutes(
    failed: Collection[int],
    request: Request,
    index: CatalogIndex,
    ranking: Ranking,
    excluded: Container[int],
) -> Iterator[tuple[int, float]]:
    """What may stand in for a failed tool, with its relevance. A preview and a retry both ask here.

    The fallback that the tool declares comes first, whatever its relevance and its job.
    """
    declared = []
    for position in failed:
        other = declared_fallback(index.tools[position], index)
        if other is not None and other not in failed and other not in excluded:
            declared.append(other)
            yield other, 0.0
    for other, relevance in ranking.rivals_of(failed, request.min_relevance):
        if other not in declared and all(index.is_same_job(each, other) for each in failed):
            yield other, relevance


def declared_fallback(tool: ToolProfile, index: CatalogIndex) -> int | None:
    """The tool that a `fallback_id` names, if the catalog has it."""
    if not tool.fallback_id:
        return None
    # In a catalog file, tools know each other by name: the server is added on loading.
    for name in (tool.fallback_id, f"{tool.server}/{tool.fallback_id}"):
        if name in index.positions:
            return index.positions[name]
    found = index.named(tool.fallback_id)
    return found[0] if len(found) == 1 else None


def _line_up(
    request: Request, index: CatalogIndex, ranking: Ranking, excluded: Container[int]
) -> Iterator[tuple[Ranked, bool]]:
    """The pins and then the relevant tools, or else the substitutes for the tool that failed.

    Each comes with whether it is pinned.
    """
    if request.failed_tool_id:
        failed = index.named(request.failed_tool_id)
        for position, relevance in substitutes(failed, request, index, ranking, excluded):
            ranked = ranking.place_of(position)
            yield ranked._replace(relevance=max(relevance, ranked.relevance)), False
        return
    named = (position for name in request.pinned for position in index.named(name))
    pins = [position for position in dict.fromkeys(named) if position not in excluded]
    for position in pins:
        yield ranking.place_of(position), True
    for ranked in ranking.above(request.min_relevance):
        if ranked.position not in pins:
            yield ranked, False
