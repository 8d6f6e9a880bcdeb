"""Filling the answer with ranked tools, within the limits `max_tools` and `budget_tokens`."""

from collections.abc import Collection, Container, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from mcp_router.core.answer import Cause
from mcp_router.core.index import CatalogIndex
from mcp_router.core.profile import ToolProfile
from mcp_router.core.ranking.decision import Ranked, Ranking
from mcp_router.core.request import Request


class Kept(NamedTuple):
    """A tool in the answer, with the tokens that it costs there."""

    tool: ToolProfile
    ranked: Ranked
    tokens: int
    as_signature: bool = False
    is_pinned: bool = False


@dataclass
class Filling:
    """Which of the pinned and relevant tools were kept, and why the others were not."""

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
    """Keep tools, best first, while they fit both limits.

    If a step's best tool does not fit, only a tool that does the same job may take its place. With
    `may_shorten`, that best tool is first tried as its one-line signature.
    """
    filling = Filling()
    room = request.budget_tokens
    most = request.max_tools
    if request.failed_tool_id:
        most = 0 if request.no_fallback else 1
    is_first = True  # true until a tool that is not pinned has been tried
    unserved: dict[int, int] = {}  # each step's best tool that did not fit, by the step's id()
    for ranked, is_pinned in _in_order(request, index, ranking, excluded):
        position = ranked.position
        step = id(ranked.step)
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
        tool = index.tools[position]
        as_signature = request.detail == "signature"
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
    """The tools that may replace a failed tool, best first, each with its relevance.

    The fallback that the tool declares comes first, whatever its relevance and its job. The preview
    in `Selection.fallback` and the answer to `failed_tool_id` both use this function, so they
    agree.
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
    # In a catalog file, tools refer to each other by name, since the server is added on loading.
    for name in (tool.fallback_id, f"{tool.server}/{tool.fallback_id}"):
        if name in index.positions:
            return index.positions[name]
    found = index.named(tool.fallback_id)
    return found[0] if len(found) == 1 else None


def _in_order(
    request: Request, index: CatalogIndex, ranking: Ranking, excluded: Container[int]
) -> Iterator[tuple[Ranked, bool]]:
    """The tools to try, in order, each with whether it is pinned.

    These are the pinned tools and then the relevant ones, or else the failed tool's substitutes.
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
